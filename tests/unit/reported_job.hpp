// Watches written by hand, and the reports of modelled jobs that have one.
#pragma once

#include "core/base/descriptor.hpp"
#include "core/model/table.hpp"
#include "core/pipeline/build.hpp"
#include "core/recording/folder.hpp"
#include "core/report/watch_file.hpp"
#include "tests/jobs/model.hpp"
#include "tests/unit/unit.hpp"

namespace unit {

using namespace gpu_profile;

// Of two ranks, whose first step begins 5 s after the launch. `merged` steps share each stretch.
inline RunWatch watch_of_steps(uint64_t steps, const std::function<Time(uint64_t)>& length,
                               uint64_t merged = 1) {
  RunWatch watch{.until = 5s,
                 .state = RunState::ended,
                 .sign = StepSign::optimizer,
                 .step_name = "Optimizer.step#SGD.step",
                 .steps = steps};
  for (uint64_t step = 1; step <= steps; ++step) {
    if ((step - 1) % merged == 0)
      watch.history.push_back({.first = step, .start = watch.until, .shortest = never});
    StepStretch& stretch = watch.history.back();
    const Time own = length(step);
    ++stretch.count;
    stretch.length += own;
    stretch.waited += 10ms;
    stretch.shortest = std::min(stretch.shortest, own);
    stretch.longest = std::max(stretch.longest, own);
    watch.until += own;
  }
  watch.step_length = length(steps - 1);
  watch.usual_length = length(2);
  for (const int rank : {0, 1}) {
    watch.ranks.push_back(
        {.rank = Rank{rank},
         .host = "n1",
         .pid = 100 + rank,
         .steps = steps,
         .pace = Pace{length(steps - 1), 10ms, 120, 1980},
         .lateness = rank * 2ms,
         .allocator = AllocatorTotals{1'000'000'000, 20'000'000'000, 24'000'000'000, 0},
         .gpus = {{.uuid = "GPU-" + std::to_string(rank),
                   .name = "H100",
                   .index = 0,
                   .sm_clock_mhz = 1980,
                   .celsius = 60,
                   .used_bytes = 25'000'000'000 + 1'000'000'000ULL * static_cast<uint64_t>(rank),
                   .total_bytes = 80'000'000'000}},
         .mean_use_percent = 90 - 30 * rank});
  }
  return watch;
}

inline PulsedStack saving_stack() {
  return {{{"<module>", "/home/u/train.py", 200},
           {"keep", "/home/u/train.py", 141},
           {"save", "/env/lib/python3.11/site-packages/torch/serialization.py", 850}}};
}

// A step takes 100 ms, and from step 601 on 130 ms. Every 20th saves for 400 ms. In the end rank 1 hangs.
inline RunWatch eventful_watch() {
  RunWatch watch = watch_of_steps(1000, [](uint64_t step) {
    return (step == 1 ? 3s : step > 600 ? 130ms : 100ms) + (step % 20 == 0 ? 400ms : 0ms);
  });
  const Time slowed = watch.history[600].start, end = watch.until;
  watch.stalls.push_back({.stack = saving_stack(),
                          .state = recording::ThreadState::io,
                          .count = 50,
                          .lost = 20s,
                          .longest = 400ms,
                          .first_step = 20,
                          .last_step = 1000,
                          .first_at = 10s,
                          .last_at = end});
  const PulsedStack loading{{{"<module>", "/home/u/train.py", 190}, {"augment", "/home/u/data.py", 88}}};
  watch.slowdowns.push_back({.step = 601,
                             .since = slowed,
                             .rank = Rank{1},
                             .before = {100ms, 10ms, 120, 1980},
                             .after = {130ms, 10ms, 120, 1980},
                             .line = GrownLine{loading, 2ms, 31ms}});
  watch.alerts.push_back(
      {.kind = AlertKind::slowdown, .at = slowed + 2s, .since = slowed, .text = "Steps take 30% longer."});
  watch.alerts.push_back({.kind = AlertKind::hardware,
                          .at = 90s,
                          .since = 85s,
                          .ranks = {Rank{0}},
                          .hosts = {"n1"},
                          .gpus = {"GPU-0"},
                          .text = "The GPU of rank 0 is too hot: \"<b>\"\n\xff.",
                          .ended = 100s,
                          .end_text = "It has cooled."});
  const Stack stuck{{"<module>", "/home/u/train.py", 195}, {"fetch", "/home/u/data.py", 12}};
  const Stack waiting{{"<module>", "/home/u/train.py", 197},
                      {"cudaStreamSynchronize", "libcudart.so", 0, true}};
  watch.alerts.push_back({.kind = AlertKind::hang,
                          .at = end + 60s,
                          .since = end,
                          .ranks = {Rank{1}},
                          .text = "Rank 1 has not entered the all-reduce.",
                          .where = Where{stuck[1], stuck},
                          .stacks = {{{Rank{1}}, stuck}, {{Rank{0}}, waiting}}});
  watch.alerts_raised = {1, 1, 0, 0, 1};
  watch.until += 70s;
  watch.progressed = end;
  watch.left_by_tracing = 1.06;
  return watch;
}

// The recordings of a modelled job, and what the reports make of them.
struct ReportedJob {
  explicit ReportedJob(Fields options = {{"with", "watch"}}, jobs::Job job = {}) {
    job.options = std::move(options);
    jobs::write_recordings(job, folder);
  }

  // Returns the closing message, in one line.
  std::string report(const std::optional<RunWatch>& watch, WindowRange wanted = {},
                     const UserCode& user_code = {}) {
    if (watch) save_watch(folder, *watch);
    LocalExchange local;
    JobAnalyser analyser(recording::list_recordings(folder), local);
    analyser.set_user_code(user_code);
    const std::string message = closing_message(build_reports(folder, analyser, local, wanted).value(), "p");
    summary = json_of("/summary.json");
    std::string line;
    for (const std::string& part : split(message, '\n')) line.append(trim(part)).append(" ");
    return std::string(trim(line));
  }

  [[nodiscard]] Json json_of(const std::string& name) const {
    return Json::parse(read_small_file(folder + name));
  }
  // "1,\"hang\"": the values of summary.json at those pointers.
  [[nodiscard]] std::string values(std::initializer_list<const char*> pointers) const {
    std::vector<std::string> texts;
    for (const char* pointer : pointers) texts.push_back(summary.at(Json::json_pointer(pointer)).dump());
    return join(texts, ",");
  }

  const std::string folder = scratch_folder() + "/p";
  Json summary;
};

}  // namespace unit
