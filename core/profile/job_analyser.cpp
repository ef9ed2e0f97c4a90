#include "core/profile/job_analyser.hpp"

#include <mutex>

#include "core/analysis/job_analysis.hpp"
#include "core/analysis/windows.hpp"
#include "core/control/session.hpp"
#include "core/profile/load_timeline.hpp"
#include "core/profile/match_across.hpp"
#include "core/profile/parallel.hpp"
#include "core/profile/wire.hpp"

namespace gpu_profile {
namespace {

// Timelines are needed before the matching and after it. Past this many events they are read twice.
constexpr size_t most_kept_events = 4'000'000;

struct Contribution {
  std::vector<RankSummary> ranks;
  Totals totals;

  void serialize(auto& archive) { archive(ranks, totals); }
};

}  // namespace

struct JobAnalyser::OwnRank {
  const RankIdentity& identity;
  const ProcessInfo& process;
  const Seats& seats;
  std::optional<std::pair<Timeline, RangeTree>> kept;
  Operations operations;
  std::optional<StepStatistics> steps;
};

// What some ranks have found in their first look at their events.
struct JobAnalyser::Survey {
  // The job's steps are those of the lowest rank among those that know them best.
  std::optional<Steps> steps;
  Rank steps_of{};
  Interval shared{-never, never};
  size_t rounds = 1;

  void add(const Survey& other) {
    const auto merit = [](const Survey& one) {
      return std::tuple(one.steps && one.steps->as_asked,
                        one.steps && !one.steps->range.empty() && one.steps->count() > 1,
                        one.steps.has_value(), -number(one.steps_of));
    };
    if (merit(other) > merit(*this)) std::tie(steps, steps_of) = std::tie(other.steps, other.steps_of);
    shared = shared.within(other.shared);
    rounds = std::max(rounds, other.rounds);
  }
  void serialize(auto& archive) { archive(steps, steps_of, shared, rounds); }
};

JobAnalyser::JobAnalyser(const std::vector<std::string>& recordings, Exchange& exchange,
                         const std::vector<Problem>& known_problems)
    : exchange_(exchange), own_(open_recordings(recordings)) {
  own_.inventory.problems.insert(own_.inventory.problems.end(), known_problems.begin(), known_problems.end());
  for (std::string& bytes : exchange.gather(to_wire(own_.inventory)))
    inventory_.add(from_wire<Inventory>(std::move(bytes)));
  if (exchange.is_root()) {
    roster_ = {assign_ranks(inventory_.processes), settle_windows(inventory_),
               find_seats(inventory_.processes), has_measured_clocks(inventory_),
               to_session(inventory_.session).value_or(Session()).options};
  }
  roster_ = from_wire<Roster>(exchange.broadcast(to_wire(roster_)));
  settings_ = parse_settings(roster_.options);
}

JobAnalyser::~JobAnalyser() = default;

std::optional<Window> JobAnalyser::latest_window() const {
  return roster_.windows.empty() ? std::nullopt : std::optional(roster_.windows.back());
}

Timeline JobAnalyser::load(const OwnRank& rank) const {
  if (!window_) return {};
  Timeline timeline = load_timeline(own_.sources.at(rank.process.file), rank.process, window_->span);
  cut_to_window(timeline, rank.process, *window_, settings_);
  return timeline;
}

void JobAnalyser::look_at(OwnRank& rank,
                          const std::function<void(const Timeline&, const RangeTree&)>& look) const {
  if (rank.kept) return look(rank.kept->first, rank.kept->second);
  const Timeline timeline = load(rank);
  // The recording of a job that still runs may have grown meanwhile.
  rank.operations.find_work_again(timeline);
  look(timeline, build_range_tree(timeline));
}

JobAnalyser::Survey JobAnalyser::survey(std::vector<OwnRank>& ranks) const {
  Survey all;
  size_t arrivals = 0;
  size_t events = 0;
  std::mutex mutex;
  for_each_in_parallel(ranks.size(), [&](size_t index) {
    OwnRank& rank = ranks[index];
    Timeline timeline = load(rank);
    RangeTree tree = build_range_tree(timeline);
    rank.operations =
        find_operations(timeline, rank.seats, static_cast<Index>(index), roster_.measured_clocks);
    Survey own{find_steps(timeline, tree, settings_.step), rank.identity.rank};
    if (own.steps) rank.steps = step_statistics(*own.steps);
    if (!timeline.work.empty())
      own.shared =
          Interval{timeline.work.front().span.start, timeline.work.back().span.end}.within(timeline.window);

    const std::lock_guard lock(mutex);
    if (rank.identity.latest) all.add(own);
    arrivals += rank.operations.arrivals.size();
    events += timeline.work.size() + timeline.calls.size() + timeline.ranges.size();
    if (events <= most_kept_events || ranks.size() == 1)
      rank.kept.emplace(std::move(timeline), std::move(tree));
  });
  all.rounds = rounds_for(arrivals);
  return all;
}

JobAnalyser::Survey JobAnalyser::agree(const Survey& own) {
  const auto combine = [](std::string left, std::string right) {
    auto sum = from_wire<Survey>(std::move(left));
    sum.add(from_wire<Survey>(std::move(right)));
    return to_wire(sum);
  };
  return from_wire<Survey>(exchange_.broadcast(exchange_.reduce(to_wire(own), combine)));
}

std::optional<Summary> JobAnalyser::analyse(const std::optional<Window>& window, const RankVisitor& visit) {
  window_ = window;
  std::map<std::string, const RankIdentity*> identities;
  for (const RankIdentity& identity : roster_.ranking.ranks) identities[identity.file] = &identity;
  std::vector<OwnRank>& ranks = ranks_;
  ranks.clear();
  for (const ProcessInfo& process : own_.inventory.processes) {
    if (identities.contains(process.file))
      ranks.push_back({*identities[process.file], process, roster_.seats[process.file], {}, {}, {}});
  }

  const Survey job = agree(survey(ranks));
  std::vector<Operations*> operations;
  for (OwnRank& rank : ranks) operations.push_back(&rank.operations);
  match_across(exchange_, operations, job.rounds);
  const StepGrid grid = make_step_grid(job.steps, job.shared.end == never ? Interval() : job.shared,
                                       roster_.ranking.ranks.size());

  Contribution own;
  std::mutex mutex;
  for_each_in_parallel(ranks.size(), [&](size_t index) {
    OwnRank& rank = ranks[index];
    RankReport report;
    look_at(rank, [&](const Timeline& timeline, const RangeTree& tree) {
      const RankInput input{
          rank.identity, roster_.ranking.source, rank.process, rank.seats, window_, timeline,
          tree,          rank.operations,        rank.steps,   grid};
      report = analyse_rank(input);
      if (visit) visit(input, report);
    });
    const std::lock_guard lock(mutex);
    own.totals.add(report);
    own.ranks.push_back(std::move(report.summary));
  });

  const auto combine = [](std::string left, std::string right) {
    auto sum = from_wire<Contribution>(std::move(left));
    auto added = from_wire<Contribution>(std::move(right));
    std::move(added.ranks.begin(), added.ranks.end(), std::back_inserter(sum.ranks));
    sum.totals.add(added.totals);
    return to_wire(sum);
  };
  if (exchange_.size() > 1) {
    std::string bytes = exchange_.reduce(to_wire(own), combine);
    if (!exchange_.is_root()) return std::nullopt;
    own = from_wire<Contribution>(std::move(bytes));
  }
  return summarise_job(inventory_, {roster_.ranking.expected, window_, job.steps, settings_.step, grid,
                                    std::move(own.ranks), std::move(own.totals)});
}

std::vector<CloseUp> JobAnalyser::close_ups(const CloseUpPlan& roots_plan) {
  const auto plan = from_wire<CloseUpPlan>(exchange_.broadcast(to_wire(roots_plan)));
  std::vector<OwnRank*> wanted;
  for (OwnRank& rank : ranks_) {
    if (std::find(plan.files.begin(), plan.files.end(), rank.process.file) != plan.files.end())
      wanted.push_back(&rank);
  }
  std::vector<CloseUp> own(wanted.size());
  for_each_in_parallel(wanted.size(), [&](size_t index) {
    OwnRank& rank = *wanted[index];
    look_at(rank, [&](const Timeline& timeline, const RangeTree& tree) {
      own[index] = close_up_of(rank.process.file, timeline, tree, rank.operations, plan);
    });
  });
  std::vector<CloseUp> all;
  for (std::string& bytes : exchange_.gather(to_wire(own))) {
    for (CloseUp& close_up : from_wire<std::vector<CloseUp>>(std::move(bytes)))
      all.push_back(std::move(close_up));
  }
  return all;
}

}  // namespace gpu_profile
