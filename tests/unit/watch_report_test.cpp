// The watch's file, the report of a whole run, and the windows side by side.
#include <zstd.h>

#include <filesystem>

#include "core/analysis/watch/slowdowns.hpp"
#include "core/model/wire.hpp"
#include "core/report/watch_json.hpp"
#include "tests/unit/reported_job.hpp"

using namespace gpu_profile;
using unit::eventful_watch;
using unit::ReportedJob;
using unit::watch_of_steps;

namespace {

std::string folder_for_watch() {
  std::string folder = unit::scratch_folder();
  std::filesystem::create_directory(folder + "/recordings");
  return folder;
}

void write_watch_lines(const std::string& folder, const std::string& text) {
  std::string packed(ZSTD_compressBound(text.size()), '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), text.data(), text.size(), 1));
  replace_file(recording::watch_path(folder), packed);
}

RunWatch even_watch(uint64_t steps = 200) {
  return watch_of_steps(steps, [](uint64_t /*step*/) { return Time(100ms); });
}

// Each of those steps takes 400 ms longer.
RunWatch stalling_watch(WatchedStalls stalls, const std::vector<uint64_t>& steps) {
  RunWatch watch = watch_of_steps(
      100, [&](uint64_t step) { return Time(100ms + 400ms * std::count(steps.begin(), steps.end(), step)); });
  stalls.count = steps.size();
  stalls.lost = 400ms * steps.size();
  stalls.longest = 400ms;
  stalls.first_step = steps.front();
  stalls.last_step = steps.back();
  watch.stalls = {stalls};
  return watch;
}

Fields three_windows() {
  return {{"start", "1s"}, {"stop", "500ms"}, {"windows", "3"}};
}

}  // namespace

TEST(the_watch_comes_back_from_its_file_and_so_does_the_released_sample) {
  const std::string folder = folder_for_watch();
  EXPECT(!load_watch(folder));
  RunWatch watch = eventful_watch();
  watch.stalls[0].stack.native = {{"", "/lib/libc.so.6", 0, "ab12", UINT64_MAX}};
  save_watch(folder, watch);
  watch.alerts[1].text.replace(watch.alerts[1].text.find('\xff'), 1, "\xef\xbf\xbd");
  EXPECT(to_wire(load_watch(folder).value()) == to_wire(watch));

  const char* source = std::getenv("GPU_PROFILE_SOURCE");
  const RunWatch released =
      load_watch(std::string(source != nullptr ? source : ".") + "/tests/fixtures/watch-1").value();
  EXPECT(to_wire(released) == to_wire(watch));
}

TEST(a_watch_that_is_cut_flipped_or_forged_is_refused_by_name) {
  const std::string folder = folder_for_watch(), path = recording::watch_path(folder);
  const auto error = [&] { return unit::error_of([&] { load_watch(folder); }); };
  const RunWatch watch = even_watch(3);
  save_watch(folder, watch);
  const std::string whole = read_small_file(path);
  for (size_t place = 0; place < whole.size(); place += 7) {
    replace_file(path, whole.substr(0, place));
    EXPECT_HAS(error(), "cannot read " + path + ": ");
    std::string flipped = whole;
    flipped[place] ^= 4;
    replace_file(path, flipped);
    EXPECT(!error().empty() || to_wire(load_watch(folder).value()) == to_wire(watch));
  }
  const std::string head = "{\"format\":1}\n";
  for (const auto& [text, cause] : std::initializer_list<std::pair<std::string, const char*>>{
           {"{\"format\":2}\n", "a later release"},
           {"{\"run\":{}}\n", "names no format"},
           {head + "{\"run\":{\"until_ns\":1e300}}\n", "wrong kind"},
           {head + "{\"alert\":{\"ranks\":[-1]}}\n", "wrong kind"},
           {head + "{\"rank\":{\"host\":3}}\n", "malformed"},
           {head + std::string(10'000, '[') + "\n", "malformed"},
           {head + std::string(5 << 20, ' '), "more than any job writes"}}) {
    write_watch_lines(folder, text);
    EXPECT_HAS(error(), cause);
  }
  write_watch_lines(folder, head + "{\"later\":1}\n{\"run\":{\"steps\":7,\"later\":[1]}}\n");
  EXPECT_EQ(load_watch(folder).value().steps, 7);
}

TEST(the_state_of_a_watch_has_its_rate_trend_and_fullest_gpu) {
  RunWatch watch = eventful_watch();
  Json state = watch_state_json(watch);
  EXPECT(std::abs(state["trend"].get<double>() - 1.3) < 1e-9);
  EXPECT(std::abs(state["steps_per_s"].get<double>() - 1 / 0.13) < 1e-9);
  EXPECT_EQ(state["memory"]["rank"].dump() + " " + state["memory"]["used_bytes"].dump(), "1 26000000000");
  EXPECT_EQ(state["alerts"][2]["stacks"][1]["ranks"].dump(), "[0]");
  watch.state = RunState::hung;
  EXPECT_EQ(watch_state_json(watch)["steps_per_s"].get<double>(), 0.0);
  state = watch_state_json({});
  for (const char* name : {"steps", "step_ns", "steps_per_s", "trend", "memory"})
    EXPECT(state.at(name).is_null());
}

TEST(a_healthy_watched_job_is_complete_and_says_how_to_learn_more) {
  ReportedJob job;
  EXPECT_EQ(
      job.report(even_watch()),
      "gpu-profile: watched 2 of 2 ranks on 1 node for 25.0 s start-up 5.00 s; then 200 steps of 100 ms on "
      "average (median 100 ms), from PyTorch's range \"Optimizer.step#SGD.step\" a step took 100 ms at "
      "first, "
      "and 100 ms in the end GPU use 75%, but 60% on rank 1; memory: up to 20.0 GB of 80.0 GB allocated on "
      "rank 0 Only a window tells where the time of a usual step goes, and which rank the others wait for. "
      "Open one with 'gpu-profile start local --for 10s' while the job runs, or with "
      "--gpu-profile-start=slow. report: p/report.html");
  EXPECT_EQ(job.values({"/complete", "/problems", "/findings", "/alerts", "/windows", "/window", "/shares",
                        "/no_steps"}),
            "true,[],[],[],[],null,null,null");
  EXPECT_EQ(job.values({"/steps/count", "/steps/p90_ns", "/steps/source", "/watch/ranks/1/use_percent"}),
            "200,100000000,\"framework:Optimizer.step#SGD.step\",60.0");

  RunWatch idle = even_watch();
  idle.progressed = std::exchange(idle.until, idle.until + 2h);
  EXPECT_HAS(job.report(idle), "no progress was seen in the last 2 h 0 min");

  ReportedJob slow(Fields{{"start", "slow"}});
  EXPECT_HAS(slow.report(even_watch()), "None opened, since no slowdown was seen.");
  EXPECT_EQ(slow.values({"/complete", "/problems"}), "true,[]");
  RunWatch brief = even_watch();
  brief.usual_length.reset();
  EXPECT_HAS(slow.report(brief), "None opened, since there were too few steps to tell a slowdown by.");
  EXPECT_HAS(slow.report(RunWatch{.until = 3h}),
             "None opened, since a slowdown cannot be seen without steps.");
  EXPECT_HAS(slow.report(RunWatch{.until = 3h, .state = RunState::unknown}),
             "for 3 h 0 min, and the job was still running then no steps were seen");
  EXPECT_EQ(slow.values({"/steps", "/watch/steps"}), "null,null");

  ReportedJob server(Fields{{"start", "slow"}, {"step", "none"}});
  EXPECT_HAS(server.report(RunWatch{.until = 3h}),
             "no steps were looked for, as --gpu-profile-step=none asks");
}

TEST(a_lasting_hang_comes_first_and_then_the_stalls_and_the_slowdown) {
  ReportedJob job;
  const std::string message = job.report(eventful_watch());
  EXPECT_EQ(job.values({"/findings/0/kind", "/findings/0/ranks", "/findings/0/waiting_ranks",
                        "/findings/0/where/line", "/findings/0/cost_total_ns"}),
            "\"hang\",[1],[0],12,70000000000");
  EXPECT_EQ(job.values({"/findings/1/kind", "/findings/1/reason", "/findings/1/where/line",
                        "/findings/1/period_steps", "/findings/1/saving_per_step_ns", "/findings/1/ranks"}),
            "\"idle-gap\",\"checkpoint\",141,20,20020020,[0,1]");
  EXPECT_EQ(job.values({"/findings/2/kind", "/findings/2/where/line", "/findings/2/cost_total_ns",
                        "/steps/warm_up"}),
            "\"slowdown\",88,12000000000,1");
  EXPECT_HAS(message, "Save 20.0 ms a step (15%): one step in 20 stalls for 400 ms");
  EXPECT_HAS(message, "in torch.save, from train.py:141 in keep");
  EXPECT_HAS(message, "a step took 100 ms at first, and 130 ms in the end (30% longer)");
  EXPECT_HAS(message, "tracing has left each step 6% longer");
  EXPECT_HAS(message, "Hardware at 90.0 s: The GPU of rank 0 is too hot: \"<b>\"\\x0a");
  EXPECT_HAS(read_small_file(job.folder + "/summary.txt"), "> /home/u/data.py:12 in fetch");

  job.report({}, {}, {"*/serialization.py"});
  EXPECT_EQ(job.values({"/findings/1/where/line"}), "850");
}

TEST(only_a_stall_that_the_host_causes_is_blamed_on_its_line) {
  ReportedJob job;
  const PulsedStack line{{{"main", "/home/u/train.py", 30}}};
  const std::vector<uint64_t> regular{20, 40, 60, 80}, uneven{20, 33, 71, 80};
  const auto verdict = [&](const RunWatch& watch) {
    job.report(watch);
    const Json& findings = job.summary["findings"];
    return job.values({"/watch/stalls/0/kind"}) +
           (findings.empty()
                ? ""
                : " " + job.values({"/findings/0/kind", "/findings/0/reason", "/findings/0/period_steps"}) +
                      (findings[0]["where"].is_null() ? "" : " at the line"));
  };
  const WatchedStalls sleeps{.stack = line, .state = recording::ThreadState::sleep};
  EXPECT_EQ(verdict(stalling_watch(sleeps, regular)), R"("stall" "idle-gap","sleep",20 at the line)");
  EXPECT_EQ(verdict(stalling_watch(sleeps, uneven)), R"("stall" "idle-gap","sleep",null at the line)");
  EXPECT_EQ(verdict(stalling_watch(sleeps, {50})), R"("stall")");
  EXPECT_EQ(verdict(stalling_watch({.stack = line, .waits_for_gpu = true}, regular)),
            R"("stall" "slow-steps",null,20)");
  EXPECT_EQ(verdict(stalling_watch({}, regular)), R"("stall" "slow-steps",null,20)");
  EXPECT_EQ(verdict(stalling_watch({.stack = line, .state = recording::ThreadState::gil}, regular)),
            R"("stall" "idle-gap","gil",20)");
  RunWatch server = stalling_watch(sleeps, uneven);
  server.sign = StepSign::graphs;
  EXPECT_EQ(verdict(server), R"("may-await-requests")");
  EXPECT_HAS(job.report(server), "%), at train.py:30 in main");
  RunWatch hung = stalling_watch(sleeps, {50});
  hung.sign = StepSign::range;
  EXPECT_EQ(verdict(hung), R"("may-await-requests")");
  const Time began = hung.stalls[0].last_at;
  hung.alerts.push_back({.at = began + 1s, .since = began, .ended = began + 2s});
  EXPECT_EQ(verdict(hung), R"("stall")");
  EXPECT_EQ(verdict(stalling_watch({.stack = line, .has_gpu_work = true}, regular)), R"("other-work")");
  EXPECT_EQ(job.values({"/steps/mean_ns"}), "100000000");
}

TEST(merged_steps_have_an_exact_mean_an_estimated_median_and_no_percentiles) {
  const auto length = [](uint64_t step) { return Time(step == 1 ? 60s : step % 100 == 1 ? 1100ms : 100ms); };
  const WatchedSteps steps = watched_steps(watch_of_steps(100'001, length, 100)).value();
  EXPECT_EQ(steps.warm_up_time, Time(60s));
  EXPECT_EQ(steps.mean, Time(110ms));
  EXPECT_EQ(steps.median, Time(100ms));
  EXPECT_EQ(steps.max, Time(1100ms));
  EXPECT(!steps.p90);
}

TEST(a_damaged_or_missing_watch_is_a_problem_and_the_window_is_still_reported) {
  ReportedJob job(Fields{{"with", "watch"}, {"start", "launch"}});
  EXPECT_HAS(job.report({}), "There is no recordings/watch.jsonl.zst");
  EXPECT_EQ(job.values({"/complete", "/problems/0/kind"}), "false,\"watch-missing\"");
  replace_file(recording::watch_path(job.folder), "nonsense");
  EXPECT_HAS(job.report({}), "/recordings/watch.jsonl.zst: ");
  EXPECT_EQ(job.values({"/complete", "/problems/0/kind", "/steps/count", "/watch", "/alerts"}),
            "false,\"watch-damaged\",40,null,[]");
}

TEST(forged_figures_in_a_watch_crash_no_report) {
  ReportedJob job;
  for (const int64_t extreme : {int64_t{0}, int64_t{-1}, INT64_MIN, INT64_MAX}) {
    RunWatch watch = eventful_watch();
    const auto count = static_cast<uint64_t>(extreme);
    const Time time(extreme);
    watch.history.resize(60);
    watch.history[3] = {count, count, time, time, time, time, time, count};
    watch.stalls.push_back({.count = count, .lost = time, .first_step = 7, .last_step = count});
    watch.slowdowns.push_back(
        {.step = count, .since = time, .before = {time, time, -1e300}, .after = {0s, time, 1e300}});
    watch.until = time;
    watch.step_length = time;
    EXPECT_HAS(job.report(watch), "report: p/report.html");
  }
}

TEST(a_hang_after_the_window_is_the_first_finding_of_a_job_that_was_not_watched) {
  jobs::Job straggling;
  straggling.cause = "host";
  straggling.delay = 8ms;
  ReportedJob job({{"stop", "1s"}}, straggling);
  job.report({});
  EXPECT_EQ(job.values({"/findings/0/kind", "/alerts", "/windows/0/path", "/windows/0/opened_by"}),
            R"("straggler",[],".","launch")");
  const std::string message = job.report(eventful_watch());
  EXPECT_EQ(job.values({"/findings/0/kind", "/findings/1/kind", "/alerts/2/kind", "/watch"}),
            R"("hang","straggler","hang",null)");
  EXPECT_HAS(message, "Slowdown at 81.9 s: Steps take 30% longer.");
  EXPECT_HAS(message, "report: p/report.html");
  EXPECT(!std::filesystem::exists(job.folder + "/windows"));
}

TEST(each_window_keeps_its_path_and_the_top_lists_them_from_their_rows) {
  jobs::Job longer;
  longer.steps = 250;
  ReportedJob job(three_windows(), longer);
  EXPECT_HAS(job.report({}, {1, 1}), "report: p/windows/001/report.html");
  EXPECT_HAS(job.report({}, {2, 2}), "report: p/windows/002/report.html");
  const Json first = job.json_of("/windows/001/summary.json");
  std::filesystem::remove(job.folder + "/windows/001/summary.json");
  replace_file(job.folder + "/windows/002/row.json", "{\"index\":2,\"steps\":[");
  EXPECT_HAS(job.report({}, {3}), "all windows: p/report.html report: p/windows/003/report.html");
  EXPECT_EQ(job.values({"/window/index", "/windows/0/path", "/windows/0/opened_by", "/windows/1/steps",
                        "/windows/1/start_ns", "/windows/2/path"}),
            R"(3,"windows/001","delay",null,2500000000,"windows/003")");
  const Json& row = job.summary["windows"][0];
  EXPECT(row["steps"] > 2 && row["steps"] == first["steps"]["count"] && row["shares"] == first["shares"]);
  EXPECT(row["mean_step_ns"] == first["steps"]["mean_ns"]);
  EXPECT_HAS(read_small_file(job.folder + "/summary.txt"), "\nWindows\n");
}

TEST(a_jobs_only_window_has_a_folder_only_if_it_was_reported_while_more_could_follow) {
  ReportedJob job({{"start", "500ms"}, {"stop", "1h"}, {"windows", "3"}});
  EXPECT_HAS(job.report({}), "report: p/report.html");
  EXPECT(!std::filesystem::exists(job.folder + "/windows"));
  EXPECT_HAS(job.report({}, {1, 1}), "report: p/windows/001/report.html");
  EXPECT_HAS(job.report({}), "report: p/windows/001/report.html");
}

TEST(a_window_that_a_slowdown_opened_says_what_changed) {
  jobs::Job straggling;
  straggling.cause = "host";
  straggling.delay = 8ms;
  ReportedJob job({{"with", "watch"}, {"start", "50ms"}, {"stop", "1s"}}, straggling);
  RunWatch watch = eventful_watch();
  watch.slowdowns[0] = {.step = 601,
                        .since = 80s,
                        .before = {20ms, 10ms, 120, 1980},
                        .after = {28ms, 2ms, 120, 1200},
                        .window = 1};
  const std::string message = job.report(watch, {1, 1});
  EXPECT(message.starts_with("gpu-profile: 2 of 2 ranks"));
  EXPECT_HAS(message,
             "This window opened because the steps slowed. From about step 601, at 80.0 s, a step takes "
             "28.0 ms instead of 20.0 ms (40% longer). The wait for the GPU went from 10.0 ms to 2.00 ms "
             "and the GPU's clock went from 1,980 to 1,200 MHz. The launches in a step (120) did not "
             "change. Finding 1 costs ");
  EXPECT_HAS(message, "own steps also include the cost of tracing");
  const Json own = job.json_of("/windows/001/summary.json");
  EXPECT(own["change"]["finding"] == 0 && own["alerts"].empty() && own["watch"].is_null());
  EXPECT_EQ(job.values({"/findings/0/kind", "/change/finding", "/watch/stalls/0/reason"}),
            R"("hang",1,"checkpoint")");
  EXPECT_HAS(job.report({}), "whole run: p/report.html report: p/windows/001/report.html");
}

TEST(a_slowdown_is_tied_only_to_a_finding_that_agrees) {
  RunWatch watch = eventful_watch();
  const auto tied = [&](uint32_t line, Time cost) {
    Program window;
    window.findings.push_back({.kind = "idle-gap",
                               .ranks = {},
                               .cost_per_step = cost,
                               .text = "",
                               .where = Where{{"augment", "/home/u/data.py", line}, {}}});
    return change_before(judge_slowdown(watch.slowdowns[0], watch, {}), window).finding.has_value();
  };
  EXPECT(tied(88, 5ms) && !tied(89, 30ms));
  watch.slowdowns[0].line.value().waits_for_gpu = true;
  EXPECT(!judge_slowdown(watch.slowdowns[0], watch, {}).line);
  watch.slowdowns[0].after.waited = 40ms;
  const JudgedSlowdown waiting = judge_slowdown(watch.slowdowns[0], watch, {});
  EXPECT(waiting.line && !waiting.finding.where);
  EXPECT(!tied(88, 30ms));
  watch.slowdowns[0].line.reset();
  watch.slowdowns[0].after.waited = 10ms;
  EXPECT(tied(89, 30ms) && !tied(88, 5ms) && !tied(88, 90ms));
}
