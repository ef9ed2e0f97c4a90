// What a site gets: always=watch, the on-alert command, metrics, the spool, digests and the survey.
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "core/base/text.hpp"
#include "core/pipeline/build.hpp"
#include "core/recording/folder.hpp"
#include "core/report/json.hpp"
#include "core/report/watch_file.hpp"
#include "core/session/unasked.hpp"
#include "core/supervisor/agent_network.hpp"
#include "core/supervisor/alert_commands.hpp"
#include "core/supervisor/leavings.hpp"
#include "core/survey/metrics.hpp"
#include "core/survey/publish.hpp"
#include "core/survey/spool.hpp"
#include "core/survey/summary_digest.hpp"
#include "core/survey/survey.hpp"
#include "tests/jobs/model.hpp"
#include "tests/jobs/troubled_watch.hpp"
#include "tests/unit/unit.hpp"

namespace sites_test {
namespace {

using namespace gpu_profile;
namespace fs = std::filesystem;

Request request_at(const std::vector<std::string>& settings, const GivenOptions& given = {}) {
  std::vector<std::string> notes;
  return make_request(parse_site(settings), given, {"41", "0", "train", "41", "0", "ann"},
                      unit::scratch_folder(), notes);
}

Session spooling_session() {
  const std::string spool = unit::scratch_folder();
  ::chmod(spool.c_str(), 01777);
  return request_at({"spool=" + spool}, {{"with", "watch"}}).session;
}

std::string spooled(const Session& session, std::string_view suffix) {
  return session.spool + "/41.0-" + profile_id(session) + std::string(suffix);
}

Json surveyed(const std::vector<std::string>& paths, Time now = wall_now()) {
  return Json::parse(survey_json(survey_of(search_profiles(paths)), now));
}

Summary reported(const jobs::Job& job, const std::string& folder) {
  jobs::write_recordings(job, folder);
  save_watch(folder, jobs::troubled_watch(4));
  LocalExchange local;
  JobAnalyser analyser(recording::list_recordings(folder), local);
  return build_reports(folder, analyser, local).value().summary;
}

// An hour on two GPUs of one node, of which a window of 36 s shows that a quarter is lost.
DigestSource briefly_traced() {
  DigestSource source;
  source.known.length = 1h;
  source.window = {0s, 36s};
  source.has_gpu_work = true;
  source.processes = {{0, 0, "n1", {{"GPU-a", 0}}}, {1, 0, "n1", {{"GPU-b", 1}}}};
  source.costs = {{{"straggler", "gpu", "slow-gpu", 9s}, 250ms, false, {1}}};
  return source;
}

void put_digest(const std::string& path, const std::string& job, const std::string& step,
                DigestSource source) {
  source.known.job = job;
  source.known.step = step;
  replace_file(path + std::string(digest_suffix), json_text(digest_json(make_digest(std::move(source)))));
}

TEST(an_unasked_watch_takes_no_default_that_opens_a_window_binds_or_costs) {
  const std::vector<std::string> site{
      "always=watch",     "default.start=slow",  "default.with=operators,no-stacks",
      "default.stop=10s", "default.bind=single", "default.hang-after=5m"};
  const Session session = request_at(site).session;
  EXPECT(session.unasked);
  EXPECT_EQ(session.options, Fields{{"with", "watch,no-stacks"}, {"bind", "none"}, {"hang-after", "5m"}});
  EXPECT(parse_settings(session.options).start.kind == Trigger::Kind::manual);
  EXPECT(request_at(site, {{"hang-after", "9s"}, {"on-alert", "true"}}).session.unasked);

  const Session asked = request_at(site, {{"with", ""}}).session;
  EXPECT(!asked.unasked && parse_settings(asked.options).operators);
  EXPECT(!request_at({"always=none"}).session.unasked);
  EXPECT_EQ(parse_site({"always=trace", "spool=relative"}).complaints.size(), 2);
}

TEST(a_sites_command_that_is_not_quoted_whole_is_not_run_in_part) {
  for (const std::string command : {"scancel --signal=USR1 $GPU_PROFILE_JOB", R"("mail -s \"a b\" root")"}) {
    const Site site = parse_site(split("default.on-alert=" + command + " always=watch", ' '));
    EXPECT(site.defaults.empty() && site.watches_always && site.complaints.size() == 1);
    EXPECT_HAS(site.complaints[0], "put the whole command in quotes");
  }
  const Site site = parse_site({"always=watch", "always=Off", "hang-after=5m"});
  EXPECT(!site.watches_always && site.complaints.size() == 1);
  EXPECT_HAS(site.complaints[0], "write default.hang-after");
}

TEST(the_ends_of_a_host_list_are_found) {
  EXPECT_EQ(join(ends_of_host_list("n1"), " "), "n1 n1");
  EXPECT_EQ(join(ends_of_host_list("gpu-[007-012,20]"), " "), "gpu-007 gpu-20");
  EXPECT_EQ(join(ends_of_host_list("a-1,r[1-2]n[3,5-8]-ib"), " "), "a-1 r2n8-ib");
  EXPECT_EQ(join(ends_of_host_list("n[01-04,7],m3"), " "), "n01 m3");
}

TEST(gpus_are_told_in_each_releases_spelling_of_resources) {
  for (const char* list : {"cpu:1,gres:gpu:1", "gres/gpu:a100:10", "gres/gpu=2", "gpu", "gres:shard:3"})
    EXPECT(has_gpu_resource(list));
  for (const char* list : {"", "cpu:4", "gres:gpu:0", "gres/gpu=0", "gres:gpumem:8G", "gres:nic:gpu:1"})
    EXPECT(!has_gpu_resource(list));
}

TEST(a_command_or_script_that_names_a_profiler_is_left_alone) {
  const std::string folder = unit::scratch_folder();
  replace_file(folder + "/calls", "#!/bin/sh\n$CUDA_HOME/bin/ncu -o out ./app\n");
  replace_file(folder + "/mentions", "#!/bin/sh\n# once ran under nsys\n./app --ncurses --ncu_like\n");
  ::mkfifo((folder + "/fifo.sh").c_str(), 0600);
  const auto may_run = [](const std::vector<std::string>& words) { return may_run_rival_tool(words); };
  EXPECT(may_run({"bash", "-c", "cd x; nsys profile ./app"}));
  EXPECT(may_run({"bash", folder + "/calls"}));
  EXPECT(!may_run({folder + "/mentions", folder + "/fifo.sh"}));
}

TEST(the_alert_command_gets_the_alert_as_data_and_stays_out_of_the_session) {
  Request request =
      request_at({"default.on-alert=\"cat >>got; echo $SLURM_JOB_ID $KEPT $CUDA_INJECTION64_PATH "
                  "$SLURM_GPU_PROFILE_SESSION >seen\""},
                 {{"with", ""}});
  EXPECT(!has_any(encode_fields(to_fields(request.session)), {"on-alert", "got"}));
  request.job_environment = {{"KEPT", "yes"},
                             {"PATH", "/usr/bin:/bin"},
                             {session_variable, "ours"},
                             {cuda_injection_variable, "/lib/libgpu-profile-collector.so"}};
  request = to_request(to_fields(request)).value();
  const std::string text = "'; touch harmed; $(touch harmed) \"";
  Fields alert{{"kind", "hang"}, {"json", Json{{"kind", "hang"}, {"text", text}}.dump()}};
  AlertCommands commands(request);
  commands.start(alert);
  alert["ended"] = "1";
  commands.start(alert);
  while (commands.is_busy()) commands.finish();
  const Json got = Json::parse(read_small_file(request.working_folder + "/got"));
  EXPECT(got["text"] == text && got["job"] == 41 && got["step"] == 0);
  EXPECT_EQ(read_small_file(request.working_folder + "/seen"), "41 yes\n");
  EXPECT_EQ(names_in_folder(request.working_folder).size(), 2);
}

TEST(the_alert_command_can_name_one_task_of_an_array_alone) {
  for (const auto& [array, name] : {std::pair("41", "41_7\n"), {"38", "41\n"}, {"", "41\n"}}) {
    Request request = request_at({}, {{"on-alert", "echo $GPU_PROFILE_JOB >seen"}});
    request.job_environment = {{"SLURM_ARRAY_JOB_ID", array}, {"SLURM_ARRAY_TASK_ID", "7"}};
    AlertCommands commands(request);
    commands.start({{"kind", "hang"}, {"json", "{}"}});
    while (commands.is_busy()) commands.finish();
    EXPECT_EQ(read_small_file(request.working_folder + "/seen"), name);
  }
}

TEST(an_unasked_watch_that_could_record_nothing_has_nothing_to_say) {
  const Session session = request_at({"always=watch"}).session;
  const std::string folder = recording::claim_folder(session.folder, session.token);
  hide_from_git(session);
  EXPECT_EQ(read_small_file(folder + "/.gitignore"), "*\n");
  recording::create_agent_recording(folder, "n1");
  recording::create_process_recording(folder, "n1", 7);
  LocalExchange local;
  JobAnalyser analyser(recording::list_recordings(folder), local);
  EXPECT(!is_eventful(session, build_reports(folder, analyser, local).value().summary));
  leave_nothing(session, folder);
  EXPECT(!fs::exists(folder));
}

TEST(metrics_have_base_units_escaped_labels_and_a_bounded_size) {
  Session session = spooling_session();
  session.name = "a\"b\\c\nd\xff";
  const std::string own = R"({slurm_job="41",slurm_step="0",profile=")" + profile_id(session) + '"';
  RunWatch watch = jobs::troubled_watch(4);
  const std::string text = metrics_text(session, watch, 1'800'000'000s);
  EXPECT_HAS(text, "gpu_profile_info" + own + R"(,name="a\"b\\c\\x0ad\\xff"} 1)");
  EXPECT_HAS(text, "gpu_profile_updated_timestamp_seconds" + own + "} 1800000000\n");
  EXPECT_HAS(text, "gpu_profile_steps_per_second" + own + "} 0.8\n");
  EXPECT_HAS(text, "gpu_profile_step_trend_ratio" + own + "} 1.25\n");
  EXPECT_HAS(text, "gpu_profile_rank_gpu_use_ratio" + own + R"(,rank="3",node="n1"} 0.9)");
  EXPECT_HAS(text, "gpu_profile_active_alerts" + own + R"(,kind="straggler"} 1)");
  EXPECT(metrics_text(session, jobs::troubled_watch(16384), 0s).size() < text.size());

  watch.state = RunState::ended;
  const std::string ended = metrics_text(session, watch, 0s);
  EXPECT_HAS(ended, "gpu_profile_steps_per_second" + own + "} 0\n");
  EXPECT_HAS(ended, "gpu_profile_active_alerts" + own + R"(,kind="straggler"} 0)");
  EXPECT(!has_any(ended, {"gpu_use_ratio"}));
}

TEST(a_running_job_leaves_a_readable_digest_with_nothing_of_its_code) {
  const Session session = spooling_session();
  const std::string folder = unit::scratch_folder();
  ::umask(077);
  publish_watch(session, folder, jobs::troubled_watch(4));
  EXPECT_EQ(names_in_folder(folder), std::vector<std::string>{"metrics.prom"});
  EXPECT_EQ(names_in_folder(session.spool).size(), 2);
  for (const std::string_view suffix : {digest_suffix, metrics_suffix}) {
    EXPECT(fs::status(spooled(session, suffix)).permissions() == fs::perms(0644));
    EXPECT(!has_any(read_small_file(spooled(session, suffix)), {"private", session.token, session.folder}));
  }
  // 100 s of stalls, and 400 steps that take 250 ms more.
  const Json row = surveyed({session.spool})["profiles"].at(0);
  EXPECT(row["basis"] == "watched" && row["state"] == "running" && row["gpus"] == 4);
  EXPECT(std::abs(row["lost_gpu_hours"].get<double>() - 4 * 200.0 / 3600) < 1e-3);
  EXPECT(surveyed({session.spool}, wall_now() + 1h)["profiles"][0]["state"] == "cut-off");

  publish_watch(session, folder, jobs::troubled_watch(16384));
  EXPECT(fs::file_size(spooled(session, digest_suffix)) < 150'000);
}

TEST(what_lies_at_our_names_in_the_spool_is_never_opened) {
  const Session session = spooling_session();
  const std::string victim = unit::scratch_folder() + "/victim";
  replace_file(victim, "kept");
  fs::create_symlink(victim, spooled(session, ".link"));
  ::mkfifo(spooled(session, ".fifo").c_str(), 0666);
  fs::create_directory(spooled(session, ".taken"));
  for (const char* contents : {"first", "second"})
    leave_in_spool(session, {{".link", contents}, {".fifo", contents}, {".taken", contents}});
  EXPECT_EQ(read_small_file(victim), "kept");
  EXPECT_EQ(names_in_folder(session.spool).size(), 4);
  for (const fs::directory_entry& entry : fs::directory_iterator(session.spool))
    EXPECT(entry.is_directory() || read_small_file(entry.path()) == "second");
}

TEST(a_spool_that_is_missing_or_not_sticky_gets_nothing) {
  Session session = spooling_session();
  const std::string spool = session.spool, folder = unit::scratch_folder();
  ::chmod(spool.c_str(), 0777);
  publish_watch(session, folder, jobs::troubled_watch(1));
  session.spool += "/missing";
  publish_watch(session, folder, jobs::troubled_watch(1));
  EXPECT(names_in_folder(spool).empty() && fs::exists(folder + "/metrics.prom"));
  EXPECT_HAS(why_spool_is_unfit(spool).value_or(""), "not sticky");
}

TEST(a_short_window_gives_an_estimate_that_says_so) {
  DigestSource source = briefly_traced();
  Digest digest = make_digest(source);
  EXPECT(digest.basis == Digest::Basis::estimated && digest.findings.at(0).is_estimate);
  EXPECT_EQ(digest.lost(), 15min);

  // The watch knows how many steps there were, and counts the stalls itself.
  source.costs.push_back({{"idle-gap", "", "checkpoint", 5s}, 100ms, true});
  source.watched = {{2000, {{"slow-steps", "", "checkpoint", 70s}}}};
  EXPECT_EQ(make_digest(source).lost(), 570s);

  source.watched->slowdowns = {{30s, never}};
  digest = make_digest(source);
  EXPECT(digest.basis == Digest::Basis::watched && digest.findings.at(0).kind == "straggler");
  EXPECT_EQ(digest.lost(), 70s);

  source = briefly_traced();
  source.window = {};
  source.costs.clear();
  EXPECT(!make_digest(source).lost());
}

TEST(a_profile_and_its_digest_agree_and_count_once) {
  const std::string folder = unit::scratch_folder();
  const Session session = spooling_session();
  const Summary summary =
      reported({.data = 4, .steps = 12, .cause = "host", .slow_rank = 2, .delay = 20ms}, folder + "/deep/p");
  publish_report(session, summary);
  const Surveyed profile = search_profiles({folder}).read.at(0),
                 digest = search_profiles({session.spool}).read.at(0);
  EXPECT_EQ(digest_json(digest.digest).dump(), digest_json(profile.digest).dump());
  EXPECT(profile.digest.basis == Digest::Basis::traced && profile.digest.findings.at(0).kind == "straggler");
  EXPECT_EQ(profile.digest.findings[0].lost, summary.findings.at(0).cost_total);

  fs::create_directory_symlink(folder + "/deep/p", folder + "/latest");
  const Json both = surveyed({session.spool, folder, folder + "/deep/"});
  EXPECT(both["profiles"].size() == 1 && both["profiles"][0]["path"] == folder + "/deep/p");
}

TEST(a_summary_of_the_first_release_counts_and_never_loses_more_than_its_time) {
  const std::string folder = unit::scratch_folder();
  replace_file(folder + "/summary.json", R"({"format": 1, "origin_unix_ns": 5, "steps": null,
    "job": {"id": 7, "step": "batch", "name": "old"},
    "window": {"index": 1, "start_ns": 0, "stop_ns": 3600000000000},
    "ranks": [{"rank": 0, "host": "n1", "span_ns": 9, "gpus": [{"uuid": null, "device": 0}]},
              {"rank": 1, "host": "n2", "span_ns": 9, "gpus": [{"uuid": null, "device": 0}]}],
    "findings": [{"kind": "straggler", "cause": "host", "ranks": [1], "cost_total_ns": 3600000000000, "text": "Late."},
                 {"kind": "idle-gap", "cause": null, "ranks": [1], "cost_total_ns": 3600000000000, "text": "Idle."}]})");
  const Json row = surveyed({folder})["profiles"].at(0);
  EXPECT(row["gpu_hours"] == 2 && row["lost_gpu_hours"] == 2 && row["first_finding"]["text"] == "Late.");
}

TEST(the_survey_counts_the_jobs_that_blame_a_gpu_among_those_that_had_it) {
  const std::string spool = unit::scratch_folder();
  DigestSource healthy = briefly_traced(), elsewhere = briefly_traced(), more_work = briefly_traced();
  healthy.costs.clear();
  elsewhere.costs.clear();
  elsewhere.processes.pop_back();
  more_work.costs[0].what = {"straggler", "imbalance", "more-work", 18s};
  DigestSource alerted = healthy;
  alerted.alerts = {{"hardware", {"n1"}, {"GPU-b"}}, {"memory", {"n1"}, {"GPU-a"}}};
  put_digest(spool + "/a", "1", "0", briefly_traced());
  put_digest(spool + "/b", "1", "2", briefly_traced());
  EXPECT(surveyed({spool})["nodes"].empty());
  put_digest(spool + "/c", "2", "0", alerted);
  put_digest(spool + "/d", "3", "0", healthy);
  put_digest(spool + "/e", "4", "0", elsewhere);
  put_digest(spool + "/f", "5", "0", more_work);

  const Json survey = surveyed({spool});
  EXPECT_EQ(survey["gpus"].dump(), R"([{"host":"n1","uuid":"GPU-b","jobs":2,"users":1,"jobs_there":4,)"
                                   R"("kinds":{"hardware":1,"straggler":1}}])");
  EXPECT(survey["nodes"].size() == 1 && survey["nodes"][0]["jobs_there"] == 5);
  EXPECT(survey["profiles"][0]["job"]["id"] == 5 && survey["profiles"][0]["lost_share"] == 0.5);
  EXPECT(survey["gpu_hours"] == 11 && survey["lost_gpu_hours"] == 2 && survey["causes"].size() == 2);
}

TEST(the_survey_skips_each_bad_file_by_name_and_goes_on) {
  const std::string spool = unit::scratch_folder();
  const auto path = [&](const char* name) { return spool + "/" + name + std::string(digest_suffix); };
  put_digest(spool + "/good", "1", "0", briefly_traced());
  const std::string good = read_small_file(path("good"));
  const auto forge = [&](const char* name, const char* member, const Json& value) {
    Json forged = Json::parse(good);
    forged[member] = value;
    replace_file(path(name), forged.dump());
  };
  replace_file(path("cut"), good.substr(0, good.size() / 2));
  replace_file(path("deep"), std::string(100'000, '[') + std::string(100'000, ']'));
  ::mkfifo(path("fifo").c_str(), 0666);
  replace_file(path("huge"), good);
  fs::resize_file(path("huge"), 1 << 30);
  fs::create_symlink(path("good"), path("link"));
  forge("many", "gpus", INT64_MAX);
  forge("over", "length_ns", 1);
  forge("type", "findings", "none");
  forge("user", "user", "somebody-else");
  fs::create_directory(spool + "/z");
  replace_file(spool + "/z/summary.json", "[]");

  const SearchResult found = search_profiles({spool});
  EXPECT(found.read.size() == 2 && found.read[1].owner == ::geteuid());
  std::string skipped;
  for (const auto& [file, reason] : found.skipped)
    skipped += file.substr(spool.size() + 1, 4) + ": " + reason + "\n";
  EXPECT_EQ(skipped, R"(cut.: it is cut short, or is not JSON in UTF-8
deep: it is cut short, or is not JSON in UTF-8
fifo: it is not a plain file
huge: it has 1.07 GB, far more than any job writes
link: it is a symbolic link
many: its 'gpus' is not valid
over: it loses more time than the job took
type: its 'findings' is not valid
z/su: its 'top level' is not valid
)");
}

}  // namespace
}  // namespace sites_test
