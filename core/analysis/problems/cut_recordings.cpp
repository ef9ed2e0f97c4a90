#include "core/analysis/problems/cut_recordings.hpp"

#include <fmt/core.h>
#include <sys/wait.h>

#include <bit>
#include <csignal>

#include "core/model/wording.hpp"

namespace gpu_profile {
namespace {

using How = Ending::How;

// An idle collector writes every 5 s, and a busy one within a second.
constexpr Time longest_between_writes = 6s, longest_between_busy_writes = 1s;
// Ranks that lost less than this share their sentences, and so do those whose losses are within a factor of
// two.
constexpr Time short_loss = 8s;
// The problem describes this many groups of ranks, and stays readable.
constexpr size_t most_groups = 4;

std::string signal_name(int number) {
  static const std::map<int, const char*> names{
      {SIGHUP, "HUP"},   {SIGINT, "INT"},   {SIGQUIT, "QUIT"}, {SIGILL, "ILL"},   {SIGTRAP, "TRAP"},
      {SIGABRT, "ABRT"}, {SIGBUS, "BUS"},   {SIGFPE, "FPE"},   {SIGKILL, "KILL"}, {SIGUSR1, "USR1"},
      {SIGSEGV, "SEGV"}, {SIGUSR2, "USR2"}, {SIGPIPE, "PIPE"}, {SIGALRM, "ALRM"}, {SIGTERM, "TERM"},
      {SIGXCPU, "XCPU"}, {SIGXFSZ, "XFSZ"}, {SIGSYS, "SYS"}};
  return names.contains(number) ? fmt::format("SIG{} (signal {})", names.at(number), number)
                                : fmt::format("signal {}", number);
}

// What is missing of one rank, and why.
struct Loss {
  enum class Cause : uint8_t {
    last_moments,
    before_window,
    no_window,
    unwritable,
    stopped,
    blocked,
    unfinished,
    unexplained
  };
  Cause cause;
  Interval missing;
  uint64_t launches = 0;
};

Loss loss_of(const ProcessInfo& process, const Summary& summary) {
  if (!summary.window) return {Loss::Cause::no_window, {}};
  const Interval window = summary.window->span;
  const Ending& ending = process.ending;
  const Time end =
      std::min(ending.at.value_or(ending.how == How::running ? process.alive.end : never), window.end);
  if (end < window.start) return {Loss::Cause::before_window, {}};
  const Interval missing = Interval{process.whole_until, end}.within(window);
  if (ending.unwritable) return {Loss::Cause::unwritable, missing};
  if (process.untimed.count > 0) {
    return {process.untimed.is_blocked ? Loss::Cause::blocked : Loss::Cause::unfinished,
            Interval{process.untimed.since, end}.within(window), process.untimed.count};
  }
  if (ending.stopped_at) return {Loss::Cause::stopped, missing};
  const bool was_killed_then =
      ending.at && ending.how != How::exited && missing.length() < longest_between_writes;
  return {was_killed_then || missing.length() < longest_between_busy_writes ? Loss::Cause::last_moments
                                                                            : Loss::Cause::unexplained,
          missing};
}

// `loss` is the longest among the ranks, and `until` is what it reaches to.
std::string loss_sentence(const Loss& loss, bool several, const char* until) {
  const char* its = several ? "their" : "its";
  const std::string length = (several ? "up to " : "") + format_time(loss.missing.length());
  const std::string from = format_time(loss.missing.start);
  const std::string launches = (several ? "up to " : "") + format_count(loss.launches) +
                               (loss.launches == 1 ? " launch" : " launches");
  const std::string data_ends =
      fmt::format("{} data ends at {}, {} before {}", capitalised(its), from, length, until);
  switch (loss.cause) {
    case Loss::Cause::last_moments:
      return fmt::format("At most {} last {} are missing.", its, format_time(loss.missing.length()));
    case Loss::Cause::before_window: return "That was before the window opened.";
    case Loss::Cause::no_window:
      return fmt::format("{} last moments are missing, and with them any trigger that was raised then.",
                         capitalised(its));
    case Loss::Cause::unwritable: return data_ends + ", because the recording could not be written.";
    case Loss::Cause::stopped:
      return data_ends + ", because a signal such as SIGSTOP had stopped the process.";
    case Loss::Cause::unexplained: return data_ends + ".";
    case Loss::Cause::unfinished:
      return fmt::format(
          "{} GPU data ends {} before {}: the work of {} from {} on has no times, since the first of it had "
          "not finished.",
          capitalised(its), length, until, launches, from);
    case Loss::Cause::blocked: break;
  }
  return fmt::format(
      "{} GPU data ends {} before {}: the work of {} from {} on has no times, since CUPTI gives none while a "
      "thread is blocked in CUDA. Ranges and NCCL calls were still recorded.",
      capitalised(its), length, until, launches, from);
}

struct CutGroup {
  RankGroup ranks;
  Loss worst;
};

std::string group_sentences(const CutGroup& group, const Inventory& inventory, const Summary& summary,
                            bool is_alone) {
  const bool several = group.ranks.size() > 1;
  const ProcessInfo& process = group.ranks[0]->process;
  std::string text = !is_alone ? capitalised(name_ranks(numbers_of(group.ranks)))
                     : several ? "The processes"
                               : "The process";
  text += " " + how_it_ended(process, inventory, several);
  const bool runs = process.ending.how == How::running;
  if (process.ending.at || runs)
    text += (several ? " at about " : " at ") + format_time(process.ending.at.value_or(process.alive.end));
  const bool outlasts_window = summary.window && summary.window->cause != recording::StopCause::exit &&
                               process.ending.at.value_or(never) > summary.window->span.end;
  const char* until = outlasts_window     ? "the window closed"
                      : runs              ? "it was last seen"
                      : process.ending.at ? "the end"
                                          : "the job ended";
  return text + ". " + loss_sentence(group.worst, several, until);
}

}  // namespace

std::string how_it_ended(const ProcessInfo& process, const Inventory& inventory, bool several) {
  const Ending& ending = process.ending;
  const std::string was = several ? "were" : "was";
  std::string slurm;
  if (const auto end = job_end_near(inventory, ending.at.value_or(process.alive.end)))
    slurm = end->by_time_limit ? " when the job reached its time limit" : " when Slurm cancelled the job";
  switch (ending.how) {
    case How::running: return was + " still running" + slurm;
    case How::exited: return ending.number ? fmt::format("exited with code {}", *ending.number) : "exited";
    case How::killed:
      return was + " killed by " + signal_name(ending.number.value_or(0)) +
             (ends_jobs(ending.number.value_or(0)) ? slurm : "");
    case How::out_of_memory: return "ran out of host memory, and " + was + " killed for that";
    case How::exec: return "called exec";
    case How::unknown: break;
  }
  if (!slurm.empty()) return "ended" + slurm;
  if (!ending.task_status)
    return ending.at ? "ended in a way that nobody saw"
                     : "left no word of how " + std::string(several ? "they" : "it") + " ended";
  const int status = *ending.task_status;
  return fmt::format("ended with {} task, which {}", several ? "their" : "its",
                     WIFSIGNALED(status) ? "was killed by " + signal_name(WTERMSIG(status))
                                         : fmt::format("exited with code {}", WEXITSTATUS(status)));
}

bool is_cut(const RankSummary& rank, const Inventory& inventory, const Summary& summary) {
  if (rank.process.ended) return false;
  return summary.window ? rank.process.whole_until < summary.window->span.end
                        : settings_of(inventory).start.by_program();
}

std::optional<Problem> cut_recordings(const Inventory& inventory, const Summary& summary) {
  Problem problem{"recording-cut", {}, {}, ""};
  std::map<std::tuple<std::string, Loss::Cause, uint64_t>, CutGroup> by_fate;
  for (const RankSummary& rank : summary.ranks) {
    if (!is_cut(rank, inventory, summary)) continue;
    problem.hosts.push_back(rank.process.host);
    problem.ranks.push_back(rank.identity.rank);
    const Loss loss = loss_of(rank.process, summary);
    const auto magnitude =
        static_cast<uint64_t>(std::bit_width(static_cast<uint64_t>(loss.missing.length() / short_loss)));
    CutGroup& group = by_fate
                          .try_emplace({how_it_ended(rank.process, inventory, false), loss.cause, magnitude},
                                       CutGroup{{}, loss})
                          .first->second;
    group.ranks.push_back(&rank);
    const uint64_t launches = std::max(group.worst.launches, loss.launches);
    if (loss.missing.length() > group.worst.missing.length()) group.worst = loss;
    group.worst.launches = launches;
  }
  if (by_fate.empty()) return std::nullopt;
  // The first to end is often why the others did.
  std::vector<CutGroup> groups;
  for (auto& [fate, group] : by_fate) groups.push_back(std::move(group));
  const auto ended_at = [](const CutGroup& group) {
    return group.ranks[0]->process.ending.at.value_or(group.ranks[0]->process.alive.end);
  };
  std::stable_sort(groups.begin(), groups.end(),
                   [&](const auto& a, const auto& b) { return ended_at(a) < ended_at(b); });
  std::vector<std::string> sentences;
  for (const CutGroup& group : groups) {
    if (sentences.size() < most_groups)
      sentences.push_back(group_sentences(group, inventory, summary, groups.size() == 1));
  }
  if (groups.size() > most_groups) sentences.emplace_back("summary.json says how the others ended.");
  problem.text = join(sentences, " ");
  return problem;
}

}  // namespace gpu_profile
