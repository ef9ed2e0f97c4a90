// What the page's timeline holds: the instance of a finding, merged events, the critical path and source
// lines.
#include <sys/stat.h>

#include <filesystem>

#include "core/base/descriptor.hpp"
#include "core/pipeline/job_analyser.hpp"
#include "core/recording/folder.hpp"
#include "core/report/code_secrets.hpp"
#include "core/report/source_lines.hpp"
#include "core/report/timeline/lanes.hpp"
#include "core/report/timeline/marks.hpp"
#include "tests/jobs/model.hpp"
#include "tests/unit/timelines.hpp"
#include "tests/unit/unit.hpp"

namespace {

using namespace gpu_profile;

struct ShownJob {
  explicit ShownJob(const jobs::Job& job) {
    const std::string folder = unit::scratch_folder() + "/job";
    jobs::write_recordings(job, folder);
    LocalExchange local;
    JobAnalyser analyser(recording::list_recordings(folder), local);
    summary = analyser.analyse(analyser.latest_window()).value();
    plan = plan_excerpts(summary, 100'000);
    for (const Excerpt& excerpt : analyser.excerpts(plan)) {
      for (const Mark& mark : excerpt.marks) marks[mark.finding] = mark;
    }
  }

  [[nodiscard]] int rank_in(const std::string& file) const {
    const auto is_it = [&](const RankSummary& rank) { return rank.process.file == file; };
    return file.empty() ? -1 : number(std::ranges::find_if(summary.ranks, is_it)->identity.rank);
  }
  [[nodiscard]] size_t step_of(const Probe& probe) const {
    const Stretch steps = known_steps(summary);
    return std::ranges::find(steps, probe.within, &ReplayedStep::span)->number;
  }

  Summary summary;
  ExcerptPlan plan;
  std::map<std::string, Mark> marks;
};

bool is_about(Time time, Time planted) {
  return time > scaled(planted, 0.75) && time < scaled(planted, 1.35);
}

TEST(a_stragglers_instance_has_the_planted_delay_and_a_peer_that_does_the_same_work) {
  const std::map<std::string, Sign> signs{
      {"host", Sign::long_gaps}, {"copies", Sign::copies}, {"gpu", Sign::lateness}};
  for (const auto& [cause, sign] : signs) {
    const ShownJob shown(
        {.data = 10, .stages = 2, .steps = 20, .cause = cause, .slow_rank = 10, .delay = 30ms});
    const Probe& probe = shown.plan.probes.at(0);
    EXPECT_EQ(probe.sign, sign);
    EXPECT_EQ(shown.rank_in(probe.file), 10);
    // Rank 9 is as near, but in the other stage.
    EXPECT_EQ(shown.rank_in(probe.peer), 11);
    EXPECT(shown.marks.at(probe.finding).total > 20ms);
    EXPECT(shown.plan.ranks.size() < 8);
  }
}

TEST(a_slow_gpu_in_the_last_stage_is_not_marked_while_the_pipeline_fills) {
  const ShownJob shown({.data = 4, .stages = 4, .steps = 20, .cause = "gpu", .slow_rank = 13, .delay = 8ms});
  const Probe& probe = shown.plan.probes.at(0);
  // Its peers wait for it in their all-reduces, after the last micro-batch.
  for (const Interval& late : shown.marks.at(probe.finding).instances)
    EXPECT(late.start > probe.within.start + probe.within.length() / 2);
  EXPECT(shown.marks.at(probe.finding).total > 4ms);
}

TEST(the_peer_is_another_replica_rather_than_a_rank_in_lockstep) {
  const ShownJob shown({.data = 2, .tensor = 4, .steps = 20, .cause = "gpu", .slow_rank = 5, .delay = 8ms});
  EXPECT_EQ(shown.rank_in(shown.plan.probes.at(0).peer), 1);
}

TEST(a_delay_in_some_steps_is_shown_in_one_of_those) {
  const ShownJob straggler({.steps = 60, .cause = "host", .slow_rank = 1, .delay = 100ms, .every = 10});
  EXPECT(is_about(straggler.marks.at(straggler.summary.findings.at(0).text).typical.length(), 100ms));
  const ShownJob stalls({.steps = 60, .stall_every = 10, .stall = 200ms});
  EXPECT(is_about(stalls.marks.at(stalls.summary.findings.at(0).text).typical.length(), 200ms));
  EXPECT_EQ(stalls.step_of(stalls.plan.probes.at(0)) % 10, 0);
  EXPECT_EQ(stalls.rank_in(stalls.plan.probes.at(0).peer), -1);
}

TEST(the_critical_path_runs_through_its_step_in_order_and_has_the_tables_time) {
  const ShownJob shown({.data = 4, .cause = "host", .slow_rank = 2, .delay = 10ms});
  const Interval step = shown.plan.stretches.at(0).second;
  Time end = step.start - 1ms, on_slow_host{0};
  for (const auto& [rank, what, span] : shown.summary.replay.critical_path.stretches) {
    EXPECT(span.start >= end - 10us && span.start < end + 2ms);
    end = span.end;
    if (rank == Rank{2} && what == "host") on_slow_host += span.length();
  }
  EXPECT(std::chrono::abs(end - step.end) < 1ms);
  EXPECT(is_about(on_slow_host, 11ms));
}

TEST(only_the_gaps_at_the_findings_line_are_marked) {
  const Frame load{"load", "/u/train.py", 7}, log{"log", "/u/train.py", 9};
  unit::TimelineMaker maker;
  for (const int start : {0, 3000, 9000, 11'000, 12'500}) maker.work("gemm", start, start, start + 1000);
  maker.sample(1000, 2000, {{load, {"read", "/usr/lib/python3/io.py", 1}}});
  maker.sample(4000, 5000, {{log}});
  maker.sample(10'000, 1000, {{load}});
  maker.sample(12'000, 500, {{load}});
  const Timeline timeline = maker.make();
  const auto mark_at = [&](const Frame& line) {
    return mark_of({"", "", "", Sign::long_gaps, {0ms, 14ms}, line},
                   {{}, timeline, build_range_tree(timeline), {}});
  };
  EXPECT(mark_at(load).instances == std::vector<Interval>({{1ms, 3ms}, {10ms, 11ms}}));  // not the short one
  EXPECT(mark_at(load).typical == Interval{1ms, 3ms});
  EXPECT_EQ(mark_at({"save", "/u/train.py", 11}).count, 0);
}

TEST(merging_keeps_the_count_and_the_time_and_spares_the_detail) {
  const Interval detail{500ms, 501ms};
  LaneSet lanes(IntervalSet({detail}), true, 1000);
  for (Time start{0}; start < 1s; start += 10us) lanes.add({}, {.span = {start, start + 4us}, .wait = 1us});
  Excerpt excerpt;
  const std::vector<Bar> bars = std::move(lanes).finish(excerpt).at({});
  Bar sum{.span = {}, .count = 0};
  for (const Bar& bar : bars) {
    sum = {
        .span = {}, .busy = sum.busy + bar.busy, .wait = sum.wait + bar.wait, .count = sum.count + bar.count};
    EXPECT(bar.count == 1 ||
           (bar.span.within(detail).length() == 0ms && bar.span.length() < excerpt.merged_elsewhere));
  }
  EXPECT(bars.size() <= 1000 && bars.size() > 400);
  EXPECT(sum.count == 100'000 && sum.busy == 400ms && sum.wait == 100ms);
  EXPECT(excerpt.merged_in_detail == 0ms);
}

TEST(secrets_leave_the_strings_of_code_and_the_code_itself_stays) {
  const std::vector<std::pair<const char*, const char*>> changed{
      {R"(API_KEY: str = "hunter2")", R"(API_KEY: str = "REDACTED")"},
      {R"(token = os.getenv("HF_TOKEN", 'hunter2'))", R"(token = os.getenv("HF_TOKEN", 'REDACTED'))"},
      {R"(char password[] = "a\"b";)", R"(char password[] = "REDACTED";)"},
      {R"(get("u", auth=("bob", "hunter2")))", R"(get("u", auth=("REDACTED", "REDACTED")))"},
      {R"({"api_key": "hunter2")", R"({"api_key": "REDACTED")"},
      {R"(run("x --token hunter2")  # password=hunter2)",
       R"(run("x --token REDACTED")  # password=REDACTED)"},
      {"see https://bob:hunter2@host/", "see https://REDACTED@host/"},
      {"hf_abcdefghijklmnopqrstuvwxyzABCDEFGH", "REDACTED"}};
  for (const auto& [line, shown] : changed) EXPECT_EQ(code_without_secrets("", line), shown);
  EXPECT_EQ(code_without_secrets("SECRET = (", "  'hunter2'"), "  'REDACTED'");
  for (const char* line :
       {"token = tokens[i]", "if token == eos: break", "sorted(rows, key=lambda row: row['loss'])",
        "pad_token = '<pad>'", "it's", "x = '\\"})
    EXPECT_EQ(code_without_secrets("password = ask()", line), line);
}

TEST(source_lines_are_read_from_source_files_alone) {
  const std::string folder = unit::scratch_folder();
  replace_file(folder + "/a.py",
               "\xef\xbb\xbfimport x\r\n\tpassword = 'hunter2'\r\nrun()  # caf\xe9\r\n4\n5\n6\n7\n");
  replace_file(folder + "/key", "secret\nsecret\nsecret\n");
  std::filesystem::create_symlink("key", folder + "/link.py");
  EXPECT_EQ(mkfifo((folder + "/pipe.py").c_str(), 0600), 0);
  Summary summary;
  for (const char* name : {"a.py", "key", "link.py", "pipe.py", "missing.py", "other.py"})
    summary.findings.push_back(
        {.kind = "", .ranks = {}, .text = "", .where = Where{{"run", folder + "/" + name, 3}, {}}});
  replace_file(folder + "/other.py", "1\n2\n3\n");
  const Json files = source_lines_json(summary, {});
  EXPECT_EQ(files.size(), 1);
  EXPECT_EQ(files.at(folder + "/a.py").dump(),
            R"({"changed":true,"lines":{"1":"import x","2":" password = 'REDACTED'","3":"run()  # caf\\xe9",)"
            R"("4":"4","5":"5","6":"6"}})");
  summary.origin_wall = std::chrono::system_clock::now().time_since_epoch() + 1s;
  EXPECT_EQ(source_lines_json(summary, {}).at(folder + "/a.py").at("changed").dump(), "false");
}

}  // namespace
