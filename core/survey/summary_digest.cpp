#include "core/survey/summary_digest.hpp"

#include "core/analysis/watch/judge_run.hpp"

namespace gpu_profile {
namespace {

std::vector<int> rank_numbers(const std::vector<Rank>& ranks) {
  std::vector<int> numbers;
  for (const Rank rank : ranks) numbers.push_back(number(rank));
  return numbers;
}

void add_costs(const Findings& findings, size_t program, DigestSource& source) {
  for (const Finding& finding : findings) {
    source.costs.push_back({{finding.kind, finding.cause, finding.reason, finding.cost_total},
                            finding.cost_per_step,
                            finding.period.has_value(),
                            rank_numbers(finding.ranks),
                            program});
  }
}

void add_watch(const Summary& summary, const WholeRun& run, DigestSource& source) {
  source.known.length = std::max(source.known.length, run.watch->until);
  DigestSource::Watched& watched = source.watched.emplace(DigestSource::Watched{});
  watched.steps = run.watch->steps;
  for (const JudgedStalls& stalls : run.stalls) {
    if (stalls.kind == JudgedStalls::Kind::fault)
      watched.losses.push_back({"slow-steps", "", stalls.finding.reason, stalls.seen.lost});
  }
  for (const JudgedSlowdown& slowdown : run.slowdowns) {
    watched.losses.push_back({"slowdown", "", "", slowdown.finding.cost_total});
    watched.slowdowns.push_back({slowdown.seen.since, slowdown.seen.ended.value_or(never)});
  }
  watched.step = run.watch->step_length;
  for (const WatchedRank& rank : run.watch->ranks) {
    if (rank.rank && rank.lateness) watched.lateness[number(*rank.rank)] = *rank.lateness;
  }
  if (!summary.ranks.empty()) return;
  for (const WatchedRank& rank : run.watch->ranks) {
    source.processes.push_back(
        {rank.rank ? std::optional(number(*rank.rank)) : std::nullopt, 0, rank.host, {}});
    for (const GpuState& gpu : rank.gpus) source.processes.back().gpus.emplace_back(gpu.uuid, gpu.index);
  }
}

Digest digest_with(const Summary& summary, const WholeRun& run) {
  DigestSource source;
  Digest& known = source.known;
  known.job = summary.job;
  known.step = summary.step;
  known.name = summary.name;
  known.origin_wall = summary.origin_wall;
  if (summary.window) source.window = summary.window->span;
  source.start_and_end = summary.time_in(Phase::Kind::start_up) + summary.time_in(Phase::Kind::end);
  source.has_gpu_work = sum_of(steady_breakdown(summary.main_ranks())) > Time(0);
  for (const RankSummary& rank : summary.ranks) {
    known.length = std::max(known.length, rank.process.ending.at.value_or(Time(0)));
    source.processes.push_back({number(rank.identity.rank), rank.identity.program, rank.process.host, {}});
    for (const DeviceTime& device : rank.gpus)
      source.processes.back().gpus.emplace_back(device.gpu.uuid, device.gpu.ordinal);
  }
  add_costs(summary.findings, summary.longest_program, source);
  for (size_t program = 0; program < summary.programs.size(); ++program) {
    if (program != summary.longest_program) add_costs(summary.programs[program].findings, program, source);
  }
  for (const Alert& alert : run.alerts) {
    source.alerts.push_back({name_of(alert.kind), alert.hosts, alert.gpus, rank_numbers(alert.ranks),
                             alert.since, alert.ended.has_value()});
  }
  if (run.watch) add_watch(summary, run, source);
  return make_digest(std::move(source));
}

}  // namespace

Digest digest_of(const Summary& summary) {
  return digest_with(summary, whole_run_of(summary));
}

// It is judged as the report of a job with no window would be.
Digest digest_of(const Session& session, const RunWatch& watch) {
  Summary summary;
  summary.job = session.job;
  summary.step = session.step;
  summary.name = session.name;
  summary.origin_wall = session.launched_wall;
  Settings settings;
  settings.watch = true;
  const std::shared_ptr<const RunWatch> borrowed(&watch, [](const RunWatch*) {});
  const WholeRun run = judge_whole_run(borrowed, settings, summary);
  Digest digest = digest_with(summary, run);
  digest.state = run_state_names.at(static_cast<size_t>(watch.state));
  return digest;
}

}  // namespace gpu_profile
