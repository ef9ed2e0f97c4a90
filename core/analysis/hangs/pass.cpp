#include "core/analysis/hangs/pass.hpp"

#include <sys/wait.h>

#include "core/analysis/hangs/hang_text.hpp"
#include "core/model/wording.hpp"

namespace gpu_profile {
namespace {

using Shape = Hang::Shape;
using How = Ending::How;

// With fewer steps, the first cannot be told from the rest.
constexpr size_t steps_to_know_start_up = 3;
// A task may get its SIGTERM this long before its agent does.
constexpr Time spread_of_signals = 1s;
// A silence that is less than this many times a pause that the job came back from may be another such pause.
constexpr int hang_over_earlier_pause = 2;
// An idle collector writes ever more rarely: after an eighth of its idle time, and every 5 s at least. A busy
// host may delay that by a second.
constexpr int idle_time_per_write = 8;
constexpr Time longest_between_idle_writes = 5s, write_delay = 1s;

RankGroup those(RankGroup ranks, const std::function<bool(const RankSummary*)>& wanted) {
  std::erase_if(ranks, std::not_fn(wanted));
  return ranks;
}

// What the recordings prove about each rank's last stretch without progress.
class Evidence {
 public:
  Evidence(const Inventory& inventory, const Summary& summary, Interval window, Time least)
      : inventory_(inventory), window_(window), least_(least) {
    if (!summary.steps) return;
    least_ = std::max(least_, least_hang_steps * summary.steps->median);
    // Loading and compiling pause a job once, and say nothing of its steps.
    const std::vector<Time>& edges = summary.grid.edges;
    if (summary.steps->count >= steps_to_know_start_up && edges.size() > 1)
      started_up_ = std::min(edges[1], edges[0] + summary.steps->warm_up_time + summary.steps->median);
  }

  // What it does after Slurm's SIGTERM, such as saving a checkpoint, does not count.
  [[nodiscard]] Interval silence(const RankSummary* rank) const {
    Interval silent = Interval{rank->get<LastMoments>().progressed, watched_until(*rank)}.within(window_);
    const std::optional<JobEnd> cancelled = job_end_near(inventory_, silent.end);
    if (!cancelled) return silent;
    silent.end = std::min(silent.end, cancelled->at);
    for (const Interval& pause : rank->get<LastMoments>().pauses) {
      if (pause.start < silent.end && pause.end > silent.end - spread_of_signals)
        return pause.within({-never, silent.end});
    }
    return silent;
  }

  // The longest silence among those that did not merely end; nothing if that is too short for a hang.
  [[nodiscard]] std::optional<Interval> longest_silence(const RankGroup& ranks) const {
    std::optional<Interval> longest;
    for (const RankSummary* rank : ranks) {
      if (is_silent(rank) && (!longest || silence(rank).length() > longest->length()))
        longest = silence(rank);
    }
    return longest;
  }

  [[nodiscard]] bool is_silent(const RankSummary* rank) const {
    return rank->get<LastMoments>().progressed != -never && silence(rank).length() >= least_ &&
           !merely_ended(*rank);
  }

  // It ended while the others went on waiting until `end`, and had not waited long itself.
  [[nodiscard]] bool has_left(const RankSummary* rank, Time end) const {
    const Ending& ending = rank->process.ending;
    return ending.how != How::running && ending.at.value_or(never) < end - spread_of_endings &&
           !is_silent(rank);
  }

  // Whether its recording would show a call that it made before `end`.
  [[nodiscard]] bool is_watched(const RankSummary* rank, Time end) const {
    const ProcessInfo& process = rank->process;
    return process.problems.empty() && process.dropped == 0 && !process.damaged &&
           !process.ending.unwritable &&
           (process.ending.at || watched_until(*rank) > end - spread_of_endings);
  }

  [[nodiscard]] bool is_at_work(const RankSummary* rank, Time end) const {
    return silence(rank).start > end - least_ && rank->get<LastMoments>().progressed != -never;
  }

  // Why it may be no hang; empty if it is one.
  [[nodiscard]] std::string doubt_about(const Hang& hang, const RankGroup& waiting,
                                        const RankGroup& members) const {
    if (const RankGroup busy = those(members, [&](auto* rank) { return is_at_work(rank, hang.end); });
        !busy.empty())
      return capitalised(name_ranks(numbers_of(busy))) + " still made progress, so this need not be a hang.";
    if (those(waiting, [&](auto* rank) { return is_silent(rank) && was_killed(*rank); }).empty())
      return "It was still running, so this may be a pause.";
    if (const Time before = longest_pause_before(waiting);
        before >= least_ && hang.length < hang_over_earlier_pause * before)
      return "It had come back from a pause of " + format_time(before) + " before, so this may be another.";
    const bool rests_on_gpu = hang.shape == Shape::silent || hang.shape == Shape::unfinished;
    if (rests_on_gpu &&
        !those(waiting, [&](auto* rank) { return may_work_unseen(*rank, hang.length); }).empty())
      return "CUPTI gives no times while a thread is blocked, so the GPU may still have been at work.";
    if (!those(hang.culprits, [](auto* rank) { return rank->process.ending.unwritable; }).empty())
      return "That recording could not be written, so this need not be a hang.";
    return "";
  }

 private:
  // Until when its recording would have shown any progress.
  static Time watched_until(const RankSummary& rank) {
    const ProcessInfo& process = rank.process;
    const Time end = process.ending.at.value_or(process.alive.end);
    const Time allowed =
        write_delay +
        std::clamp<Time>((process.alive.end - rank.get<LastMoments>().progressed) / idle_time_per_write, 0s,
                         longest_between_idle_writes);
    const bool is_explained = process.ending.stopped_at || end - process.alive.end <= allowed;
    return is_explained && !process.ending.unwritable ? std::max(end, process.alive.end) : process.alive.end;
  }

  [[nodiscard]] bool is_cancelled(const RankSummary& rank) const {
    return job_end_near(inventory_, watched_until(rank)).has_value();
  }

  // One that fails while it waits for other ranks has met a timeout of its own. Else it has crashed.
  [[nodiscard]] bool merely_ended(const RankSummary& rank) const {
    constexpr int code_of_timeout = 124;  // the command of that name
    const Ending& ending = rank.process.ending;
    const int task = ending.at > window_.end - least_hang ? ending.task_status.value_or(0) : 0;
    const bool task_was_ended =
        WIFSIGNALED(task) ? ends_jobs(WTERMSIG(task)) : WEXITSTATUS(task) == code_of_timeout;
    if (is_cancelled(rank) || task_was_ended) return false;
    if (ending.has_failed_by_itself())
      return !rank.get<LastMoments>().unfinished.communicates && !rank.get<LastMoments>().inside;
    return ending.how == How::exec || (ending.how == How::exited && ending.number.value_or(0) == 0);
  }

  [[nodiscard]] bool was_killed(const RankSummary& rank) const {
    return rank.process.ending.how != How::running || is_cancelled(rank);
  }

  [[nodiscard]] Time longest_pause_before(const RankGroup& ranks) const {
    Time longest{0};
    for (const RankSummary* rank : ranks) {
      for (const Interval& pause : rank->get<LastMoments>().pauses) {
        if (pause.end > started_up_ && pause.end <= silence(rank).start)
          longest = std::max(longest, pause.length());
      }
    }
    return longest;
  }

  // Whether the work in its queue, at the usual pace, could have filled that time.
  [[nodiscard]] bool may_work_unseen(const RankSummary& rank, Time length) const {
    const LastMoments& last = rank.get<LastMoments>();
    return last.unfinished.is_blocked &&
           (!last.mean_work ||
            length - *last.mean_work * static_cast<int64_t>(last.unfinished.count) < least_);
  }

  const Inventory& inventory_;
  Interval window_;
  Time least_;
  Time started_up_ = -never;
};

// The ranks whose call is not the one that most made; all of them if no call is.
RankGroup odd_callers(const Stall& stall) {
  std::map<std::pair<std::string, uint64_t>, size_t> counts;
  for (const auto& [rank, call] : stall.entered) ++counts[{call.name, call.bytes}];
  RankGroup odd;
  for (const auto& [rank, call] : stall.entered) {
    if (counts[{call.name, call.bytes}] * 2 <= stall.entered.size()) odd.push_back(rank);
  }
  return odd;
}

// For each rank, the stall that it entered first. One that all have entered counts only if the rank's GPU
// was seen not to finish it, or if `unseen_too`.
std::map<const RankSummary*, const Stall*> first_stalls(const std::vector<Stall>& stalls, bool unseen_too) {
  std::map<const RankSummary*, std::pair<Time, const Stall*>> first;
  for (const Stall& stall : stalls) {
    for (const auto& [rank, call] : stall.entered) {
      if (!unseen_too && stall.absent.empty() && !stall.calls_differ &&
          rank->get<LastMoments>().unfinished.is_blocked)
        continue;
      auto& known = first.try_emplace(rank, call.time, &stall).first->second;
      known = std::min(known, {call.time, &stall});
    }
  }
  std::map<const RankSummary*, const Stall*> stalls_by_rank;
  for (const auto& [rank, known] : first) stalls_by_rank[rank] = known.second;
  return stalls_by_rank;
}

// Decides who is to blame for each stall, given all the others.
class Blame {
 public:
  Blame(const std::vector<Stall>& stalls, const Evidence& evidence)
      : evidence_(evidence),
        stuck_in_(first_stalls(stalls, false)),
        entered_first_(first_stalls(stalls, true)) {}

  [[nodiscard]] Hang of(const Stall& stall, Interval silence) const {
    const auto as = [&](Shape shape, const RankGroup& culprits, const EnteredCall* instead = nullptr) {
      return Hang{shape, stall, culprits, instead, silence.length(), silence.end, ""};
    };
    const auto is_watched = [&](auto* rank) { return evidence_.is_watched(rank, silence.end); };
    const RankGroup free = those(stall.absent, [&](auto* rank) { return !stuck_in_.contains(rank); });
    const RankGroup held_up = those(stall.waiting(), [&](auto* rank) {
      return is_stuck_alone(*rank) || evidence_.has_left(rank, silence.end);
    });
    if (stall.calls_differ) return as(Shape::differs, odd_callers(stall));
    if (const RankGroup watched = those(free, is_watched); !watched.empty())
      return as(Shape::absent, watched);
    if (!held_up.empty() && held_up.size() < stall.entered.size()) return as(Shape::held_up, held_up);
    if (!free.empty()) return as(Shape::unseen, free);
    if (!stall.absent.empty())
      return as(Shape::crossed, stall.absent, stuck_in_.at(stall.absent[0])->call_of(stall.absent[0]));
    const RankGroup late = those(stall.waiting(), [&](auto* rank) { return has_other_order(rank, stall); });
    if (!late.empty()) return as(Shape::crossed, late, entered_first_.at(late[0])->call_of(late[0]));
    return as(Shape::unfinished, {});
  }

 private:
  // Whether it entered another collective first, which some rank entered only after this one.
  [[nodiscard]] bool has_other_order(const RankSummary* rank, const Stall& stall) const {
    const Stall& other = *entered_first_.at(rank);
    return &other != &stall && !stall.point_to_point && !other.point_to_point &&
           !those(other.waiting(), [&](auto* peer) { return entered_first_.at(peer) == &stall; }).empty();
  }

  const Evidence& evidence_;
  const std::map<const RankSummary*, const Stall*> stuck_in_, entered_first_;
};

// The lower, the nearer to the root of the hang.
std::pair<int, Time> distance_from_root(const Hang& hang) {
  constexpr std::array order{Shape::differs, Shape::absent,  Shape::held_up,
                             Shape::unseen,  Shape::crossed, Shape::unfinished};
  return {static_cast<int>(std::find(order.begin(), order.end(), hang.shape) - order.begin()),
          hang.stall.entered[0].call.time};
}

// No rank waits in a collective that we know of, so only the silence of all of them is evidence.
std::optional<Hang> silent_job(const RankGroup& ranks, const Evidence& evidence) {
  const std::optional<Interval> silence = evidence.longest_silence(ranks);
  if (!silence) return std::nullopt;
  const Time end = silence->end;
  Time since = silence->start;
  for (const RankSummary* rank : ranks) {
    // A process that its job has left behind, such as a daemon, is expected to be idle.
    const bool outlived = rank->process.ended && rank->process.ending.how == How::running;
    if (outlived || !evidence.is_watched(rank, end) || evidence.is_at_work(rank, end)) return std::nullopt;
    since = std::max(since, evidence.silence(rank).start);
  }
  RankGroup culprits = those(ranks, [&](auto* rank) {
    return is_stuck_alone(*rank) || rank->process.ending.stopped_at ||
           (evidence.has_left(rank, end) && !rank->process.ended);
  });
  if (culprits.empty()) culprits = those(ranks, [&](auto* rank) { return evidence.is_silent(rank); });
  Hang hang{Shape::silent, {}, culprits, nullptr, end - since, end, ""};
  hang.doubt = evidence.doubt_about(hang, ranks, ranks);
  return hang;
}

bool is_plain_absence(const Hang& hang) {
  return hang.shape == Shape::absent && hang.doubt.empty() && hang.stall.entered[0].call.sequence;
}

std::optional<Finding> hang_among(RankGroup ranks, const Inventory& inventory, const Evidence& evidence,
                                  const StandingBook& book, bool only_absence) {
  const RankGroup silent = those(ranks, [&](auto* rank) { return evidence.is_silent(rank); });
  if (silent.empty()) return std::nullopt;
  // A script may run other programs before and after the one that hung.
  const Interval life = silent.back()->process.alive;
  std::erase_if(ranks, [&](auto* rank) {
    return rank->process.alive.end < life.start ||
           rank->process.alive.start > evidence.silence(silent.back()).end;
  });
  const auto is_brief = [&](const Stall& stall) { return !evidence.longest_silence(stall.waiting()); };
  std::vector<Stall> stalls = stalls_in_nccl(ranks, find_communicator_ranks(inventory.processes));
  std::erase_if(stalls, is_brief);
  if (Stall of_job = stall_of_job(ranks); stalls.empty() && !is_brief(of_job))
    stalls.push_back(std::move(of_job));

  std::optional<Hang> root = stalls.empty() ? silent_job(ranks, evidence) : std::nullopt;
  const Blame blame(stalls, evidence);
  for (const Stall& stall : stalls) {
    RankGroup members = stall.waiting();
    Hang hang = blame.of(stall, evidence.longest_silence(members).value_or(Interval()));
    members.insert(members.end(), stall.absent.begin(), stall.absent.end());
    hang.doubt = evidence.doubt_about(hang, stall.waiting(), members);
    if (!root || distance_from_root(hang) < distance_from_root(*root)) root = std::move(hang);
  }
  if (!root || (only_absence && !is_plain_absence(*root))) return std::nullopt;
  return hang_finding(*root, inventory, book);
}

class LastMomentsReader final : public RankReader {
 public:
  explicit LastMomentsReader(const RankInput& rank) : rank_(rank) {}

  void add(const Timeline& piece, LocalResults& /*shared*/) override {
    finder_.add(piece);
    stacks_.add(piece);
  }

  void finish(const Timeline& last_piece, RankReport& report) override {
    LastMoments last = std::move(finder_).find(rank_.timeline, rank_.process, rank_.communicator_ranks);
    StandingBook book;
    LastStacks stacks = stacks_.find(last_piece, rank_.process, last, rank_.cancelled_at, book);
    report.summary.results.put(std::move(last));
    if (stacks.stretches.empty()) return;
    report.summary.results.put(std::move(stacks));
    report.totals.put(std::move(book));
  }

 private:
  const RankInput& rank_;
  LastMomentsFinder finder_;
  LastStacksFinder stacks_;
};

void find_hang(const Inventory& inventory, Summary& summary) {
  // What followed a window that closed before the job ended is not known.
  if (!summary.window || summary.window->cause != recording::StopCause::exit) return;
  const Evidence evidence(inventory, summary, summary.window->span, least_hang);
  const Evidence of_absence(inventory, summary, summary.window->span, least_absence);
  const auto& book = summary.totals.get<StandingBook>();
  // A launcher may restart the ranks after a hang. The latest attempts come first.
  constexpr int latest = INT32_MAX;
  std::map<int, RankGroup, std::greater<>> attempts;
  for (const RankSummary& rank : summary.ranks)
    attempts[rank.identity.latest ? latest : rank.identity.attempt].push_back(&rank);
  for (const auto& [attempt, ranks] : attempts) {
    std::optional<Finding> hang = hang_among(ranks, inventory, evidence, book, false);
    if (!hang) hang = hang_among(ranks, inventory, of_absence, book, true);
    if (hang && attempt != latest)
      hang->text +=
          " That was in attempt " + std::to_string(attempt) + ", and the ranks were then started again.";
    if (hang) return summary.findings.push_back(std::move(*hang));
  }
}

}  // namespace

const Pass hangs_pass{.read_rank = make_reader<LastMomentsReader>, .conclude = find_hang};

}  // namespace gpu_profile
