#include "core/options/options.hpp"

#include "core/base/text.hpp"
#include "core/options/output_pattern.hpp"
#include "core/options/quantities.hpp"
#include "core/session/injection.hpp"
#include "core/session/session.hpp"
#include "core/session/socket.hpp"
#include "core/session/window_plan.hpp"
#include "tests/unit/unit.hpp"

using namespace gpu_profile;

namespace {

GivenOptions given(std::initializer_list<std::pair<const char*, const char*>> options) {
  GivenOptions all;
  for (const auto& [name, value] : options)
    give_option(all, *find_option(name), value, std::string("--") + name);
  return all;
}

}  // namespace

TEST(durations_need_a_unit) {
  EXPECT_EQ(parse_duration("500ms"), Time(500ms));
  EXPECT_EQ(parse_duration("1.5S"), Time(1500ms));
  EXPECT_EQ(parse_duration("5m"), Time(5min));
  EXPECT_EQ(parse_duration(".25h"), Time(15min));
  for (const char* bad : {"", "90", "s", ".s", "-1s", "1e3s", "1..2s", "1,5s", "nans", "99999999d",
                          "99999999999999999999999s"}) {
    EXPECT_EQ(parse_duration(bad), std::optional<Time>());
  }
}

TEST(sizes_need_a_unit) {
  EXPECT_EQ(parse_size("256M"), uint64_t{256} << 20);
  EXPECT_EQ(parse_size("1.5gib"), uint64_t{3} << 29);
  EXPECT_EQ(parse_size("64KB"), uint64_t{65536});
  for (const char* bad : {"", "256", "0M", "-1M", "1X", "9999999999T"}) EXPECT(!parse_size(bad));
  EXPECT_EQ(format_size(uint64_t{3} << 29), "1536M");
}

TEST(keywords_may_be_in_any_case) {
  const Settings settings =
      parse_settings(given({{"start", "LAUNCH"}, {"stop", "Exit"}, {"bind", "SINGLE"}}));
  EXPECT_EQ(settings.start.time, 0s);
  EXPECT_EQ(settings.stop.kind, Trigger::Kind::exit);
  EXPECT_EQ(settings.bind, BindMode::single);
}

TEST(numbers_are_decimal_and_may_have_blanks_and_a_plus_sign) {
  const Settings settings = parse_settings(given({{"start", " nvtx:step @+010\r"},
                                                  {"stop", "+08 s "},
                                                  {"windows", " +010"},
                                                  {"ranks", "+00, 008 - 010\r"},
                                                  {"max-size", " 010M"},
                                                  {"bind", "none\r"},
                                                  {"output", " p\r"},
                                                  {"step", "Step: \r"}}));
  EXPECT_EQ(settings.start.glob, "step ");
  EXPECT_EQ(settings.start.occurrence, 10);
  EXPECT_EQ(settings.stop.time, 8s);
  EXPECT_EQ(settings.windows, 10);
  EXPECT_EQ(settings.ranks, std::vector{0, 8, 9, 10});
  EXPECT_EQ(settings.max_size, 10 << 20);
  EXPECT_EQ(settings.bind, BindMode::none);
  EXPECT_EQ(settings.output, "p");
  EXPECT_EQ(settings.step, "Step: ");
  for (const char* bad : {"+", "+-1", "++1", "+ 1", "1 0", "0x10"}) EXPECT(!parse_number<int>(bad));
}

TEST(no_steps_may_be_asked_for_in_any_case) {
  for (const char* typed : {"none", "None", " NONE \r"})
    EXPECT_EQ(parse_settings(given({{"step", typed}})).step, "none");
}

TEST(a_bad_value_names_the_option_and_what_it_accepts) {
  EXPECT_EQ(unit::error_of([] {
              given({{"bind", "far"}});
            }),
            "--bind=far is not valid: it accepts near, single or none");
  EXPECT_HAS(unit::error_of([] { given({{"stop", "0s"}}); }), "above zero");
  EXPECT_HAS(unit::error_of([] { given({{"output", "a%q"}}); }), "% is followed by");
}

TEST(all_values_together_have_at_most_16384_bytes) {
  const std::string half(8192, 'x');
  GivenOptions all = given({{"output", half.c_str()}, {"step", half.c_str()}, {"step", half.c_str()}});
  EXPECT_EQ(unit::error_of([&] { give_option(all, *find_option("windows"), "2", "--windows"); }),
            "--windows=2 is too long: all options' values together may have 16,384 bytes");
  EXPECT_EQ(unit::error_of([&] {
              given({{"bind", half.c_str()}});
            }),
            "--bind=" + half.substr(0, 197) + "... is not valid: it accepts near, single or none");
}

TEST(a_later_value_wins_but_nothing_beats_none) {
  EXPECT_EQ(parse_settings(given({{"start", "1s"}, {"start", "2s"}})).start.time, 2s);
  EXPECT(parse_settings(given({{"with", "None"}, {"with", ""}, {"start", "1s"}})).off);
}

TEST(unlimited_windows_end_at_a_million) {
  WindowPlan plan(parse_settings(given({{"stop", "1ms"}, {"windows", "unlimited"}})));
  plan.advance(1000h);
  EXPECT_EQ(plan.windows().size(), 1'000'000);
}

TEST(a_window_that_was_called_off_counts_towards_no_limit) {
  WindowPlan plan(parse_settings(given({{"start", "manual"}, {"windows", "1"}})));
  plan.open(1, 2s);
  plan.close(1, 1s, recording::StopCause::command);
  plan.open(2, 3s);
  EXPECT(plan.count() == 2 && plan.windows()[0].is_cancelled() && !plan.may_open_more());
  WindowPlan other(parse_settings(given({{"start", "manual"}, {"windows", "1"}})));
  for (int times = 0; times < 2; ++times) other.adopt(plan.windows()[0]);
  EXPECT(other.may_open_more());
  other.adopt(plan.windows()[1]);
  EXPECT(!other.may_open_more());
}

TEST(output_patterns_expand_as_in_sbatch) {
  const JobNames names{"42", "batch", "../a/b", "40", "2", "ada"};
  EXPECT_EQ(expand_output_pattern("%u/%x-%j.%s_%A_%3a%%", names), "ada/.._a_b-42.batch_40_002%");
  EXPECT(!expand_output_pattern("ends-in-%", names));
  EXPECT_EQ(expand_output_pattern("%x%x", {"", "", std::string(3000, 'n'), "", "", ""}),
            std::string(4096, 'n'));
}

TEST(the_site_gives_defaults_and_limits) {
  const Site site = parse_site(
      {"default.start=5s", "default.bind=none", "max.size=1M", "finish-timeout=10s", "agent-env.A=b=c"});
  EXPECT(site.complaints.empty());
  EXPECT_EQ(site.finish_timeout, 10s);
  EXPECT_EQ(field(site.agent_environment, "A"), "b=c");
  std::vector<std::string> notes;
  const Settings settings = parse_settings(apply_site(site, given({{"start", "1s"}}), notes));
  EXPECT_EQ(settings.start.time, 1s);
  EXPECT_EQ(settings.bind, BindMode::none);
  EXPECT_EQ(settings.max_size, 1 << 20);
  EXPECT(notes.empty());
  apply_site(site, given({{"max-size", "1G"}}), notes);
  EXPECT_EQ(notes, std::vector<std::string>{"a maximum size of 1G is more than this site allows; using 1M"});
  const Site with_mpi = parse_site({"default.with=mpi"});
  EXPECT(parse_settings(apply_site(with_mpi, given({{"with", ""}}), notes)).mpi);
  EXPECT(!parse_settings(apply_site(with_mpi, given({{"with", "cuda-calls"}}), notes)).mpi);
}

TEST(the_sites_line_means_the_same_however_it_was_saved) {
  for (const char* line : {"default.output=p max.size=2G agent-env.Ab=c allow.counters=no\r",
                           "allow.counters=no agent-env.Ab=c max.size=2G default.output=p \r",
                           "default.output=\"p\" 'max.size=2G' agent-env.Ab='c' allow.counters=\"no\"\r",
                           "Default.Output=p MAX.SIZE=2g Agent-Env.Ab=c allow.counters=No",
                           "default.output = p max.size= 2G agent-env.Ab =c allow.counters = 'no'"}) {
    const Site site = parse_site(split(line, ' '));
    EXPECT_EQ(site.complaints, std::vector<std::string>());
    EXPECT_EQ(site.defaults, Fields{{"output", "p"}});
    EXPECT_EQ(site.max_size, uint64_t{2} << 30);
    EXPECT_EQ(site.agent_environment, Fields{{"Ab", "c"}});
    EXPECT(!site.allows_counters);
  }
  const Site site = parse_site(
      split("default.output=\"my own runs\" agent-env.A= agent-env.B=it's default.step='x max.size=1M", ' '));
  EXPECT_EQ(site.defaults, Fields{{"output", "my own runs"}});
  EXPECT_EQ(site.agent_environment, Fields{{"A", ""}, {"B", "it's"}});
  EXPECT_EQ(site.max_size, uint64_t{1} << 20);
  EXPECT_HAS(join(site.complaints, ""), "default.step='x is not valid: its quote is not closed");
}

TEST(a_mistake_of_the_site_is_ignored_with_a_complaint) {
  const Site site =
      parse_site({"default.bind=far", "max.size=7", "colour=blue", "default.with=none", "finish-timeout"});
  EXPECT_EQ(site.complaints.size(), 5);
  EXPECT(site.defaults.empty() && !site.max_size);
  EXPECT_EQ(site.finish_timeout, 30s);
}

TEST(a_session_survives_any_bytes_as_one_shell_word) {
  Session session;
  session.token = make_token();
  for (int byte = 1; byte < 256; ++byte) session.folder += static_cast<char>(byte);
  session.options = {{"output", "%j+a:b"}};
  const std::string word = encode_fields(to_fields(session));
  EXPECT_EQ(word.find_first_of(" \t\n\"'\\$`;&|<>(){}[]*?!#~=,"), std::string::npos);
  EXPECT_EQ(to_fields(to_session(decode_fields(word)).value()), to_fields(session));
  EXPECT(!to_session({{"token", session.token}, {"max-job-size", "-1"}}).value().max_job_size);
  EXPECT(!to_session({{"token", "../../../../../../etc/x"}}));
}

TEST(a_session_with_the_longest_options_fits_a_message_and_none_is_cut) {
  Session session;
  session.token = make_token();
  session.options = given({{"step", std::string(16'384, ' ').c_str()}});
  const auto [ours, theirs] = socket_pair(SOCK_SEQPACKET);
  EXPECT(send_message(ours, to_fields(session)));
  EXPECT(receive_message(theirs).value().fields == to_fields(session));
  EXPECT(!send_message(ours, {{"text", std::string(100'000, 'x')}}));
}

TEST(only_apptainers_own_w_keeps_the_collector_from_being_bound) {
  Session session;
  session.options = given({{"with", "containers"}});
  const auto binds = [&](const std::vector<std::string>& command) {
    return injection_variables(
               session, [](const char*) { return std::nullopt; }, command)
        .contains("APPTAINER_BIND");
  };
  EXPECT(binds({"srun", "-w", "n1", "apptainer", "exec", "image", "train"}));
  EXPECT(!binds({"/usr/bin/apptainer", "exec", "-w", "image", "train"}));
  EXPECT(!binds({"./contained", "--writable"}));
}

TEST(lists_of_numbers_go_both_ways) {
  EXPECT_EQ(parse_ranges("8, 0-2,1\n"), std::vector{0, 1, 2, 8});
  EXPECT_EQ(format_ranges({8, 2, 0, 1, 1}), "0-2,8");
  EXPECT_EQ(parse_ranges(join(std::vector<std::string>(1000, "1-1048575"), ",")).value().size(), 1048575);
  for (const char* bad : {"a", "3-1", "-1", "1,", "0-99999999"}) EXPECT(!parse_ranges(bad));
}

TEST(text_cannot_steer_a_terminal) {
  EXPECT_EQ(printable("a\x1b[2J\n\xc2\x9b\xff \xe4\xb8\xad\xe4"),
            "a\\x1b[2J\\x0a\\xc2\\x9b\\xff \xe4\xb8\xad\\xe4");
}
