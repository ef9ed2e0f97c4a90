#include "core/analysis/hangs/hang_text.hpp"

#include <fmt/core.h>

#include "core/analysis/hangs/hang_stacks.hpp"
#include "core/analysis/problems/cut_recordings.hpp"
#include "core/model/wording.hpp"
#include "core/vendor/kernel_names.hpp"

namespace gpu_profile {
namespace {

// Each culprit gets a sentence, up to this many.
constexpr size_t most_described = 3;

std::string call_with_size(const EnteredCall& call) {
  if (!call.sequence) return call.name;
  return fmt::format("{} ({} bytes)", call.name, format_count(call.bytes));
}

std::string call_with_number(const EnteredCall& call) {
  if (!call.sequence) return call.name;
  return fmt::format("{} (call {} of its communicator, {})", call.name, format_count(*call.sequence + 1),
                     format_bytes(static_cast<double>(call.bytes)));
}

std::string gpu_sentence(const Untimed& work) {
  if (work.count == 0) return "";
  const std::string name = work.first.empty() ? "a copy"
                                              : "the kernel " + abridged(shorten_kernel_name(work.first),
                                                                         longest_kernel_in_sentence);
  if (!work.is_blocked)
    return fmt::format(" Its GPU never finished {}, launched at {}.", name, format_time(work.since));
  return fmt::format(
      " A thread was blocked in CUDA, waiting for the GPU. The first work that was not seen to finish "
      "is {}, launched at {}.",
      name, format_time(work.since));
}

// `end` is that of the wait.
std::string doing(const RankSummary& rank, const Inventory& inventory, Time end) {
  const LastMoments& last = rank.get<LastMoments>();
  const ProcessInfo& process = rank.process;
  std::string text = capitalised(name_with_places({&rank}));
  const bool left = process.ending.how != Ending::How::running &&
                    process.ending.at.value_or(never) < end - spread_of_endings;
  if (process.ending.stopped_at) {
    text += " was stopped by a signal, such as SIGSTOP, at " + format_time(*process.ending.stopped_at);
  } else if (left) {
    text +=
        " " + how_it_ended(process, inventory, false) + " at " + format_time(process.ending.at.value_or(end));
  } else if (!process.ending.at && process.alive.end < end - least_hang) {
    text += " has no sign of life after " + format_time(process.alive.end);
  } else {
    text += " was alive";
  }
  if (!last.range.empty()) text += in_range({join(last.range, " > ")});
  if (last.inside) text += ", inside " + last.inside->name;
  if (!last.last_act.empty())
    text += fmt::format("; at {} it last {}", format_time(last.last_act_time), last.last_act);
  return text + "." + (left ? "" : gpu_sentence(last.unfinished));
}

// "rank 0 called ncclAllReduce (8 bytes), and rank 1 called ncclBroadcast (8 bytes)"
std::string who_called_what(const Stall& stall) {
  std::map<std::string, RankGroup> by_call;
  for (const auto& [rank, call] : stall.entered) by_call[call_with_size(call)].push_back(rank);
  std::vector<std::pair<std::vector<Rank>, std::string>> groups;
  for (const auto& [call, ranks] : by_call) groups.emplace_back(numbers_of(ranks), call);
  std::sort(groups.begin(), groups.end());
  std::vector<std::string> parts;
  for (const auto& [ranks, call] : groups) {
    if (parts.size() < most_described) parts.push_back(name_ranks(ranks) + " called " + call);
  }
  if (groups.size() > parts.size()) parts.emplace_back("others made yet other calls");
  parts.back().insert(0, "and ");
  return join(parts, ", ");
}

std::string where_it_waited(const Hang& hang) {
  using Shape = Hang::Shape;
  const Stall& stall = hang.stall;
  const EnteredCall& call = stall.entered[0].call;
  const std::string culprits = name_ranks(numbers_of(hang.culprits));
  if (hang.shape == Shape::differs && call.sequence) {
    return fmt::format(
        "in call {} of an NCCL communicator, which is not the same on all ranks: at {}, {}. Make them "
        "call the same operations, with the same sizes, in the same order.",
        format_count(*call.sequence + 1), format_time(call.time), who_called_what(stall));
  }
  if (hang.shape == Shape::differs)
    return fmt::format("in calls that wait for each other: at {}, {}.", format_time(call.time),
                       who_called_what(stall));

  RankGroup waiting = stall.waiting();
  std::erase_if(waiting,
                [&](auto* rank) { return std::count(hang.culprits.begin(), hang.culprits.end(), rank) > 0; });
  const EnteredCall& own = *stall.call_of(waiting[0]);
  const std::string lead = fmt::format("in {}. {} entered it at {}", call_with_number(own),
                                       capitalised(name_ranks(numbers_of(waiting))), format_time(own.time));
  const bool is_blocked = std::any_of(waiting.begin(), waiting.end(), [](const RankSummary* rank) {
    return rank->get<LastMoments>().unfinished.is_blocked;
  });
  switch (hang.shape) {
    case Shape::absent: return lead + "; " + culprits + (hang.doubt.empty() ? " never did." : " had not.");
    case Shape::unseen: return lead + "; the recording of " + culprits + " does not show the same.";
    case Shape::held_up: return lead + "; " + culprits + " could not take part.";
    case Shape::crossed:
      return fmt::format(
          "{}. {} waits in {} of another communicator instead, so they wait for each other. Make all "
          "ranks call their operations in the same order.",
          lead, capitalised(name_with_places({hang.culprits[0]})), call_with_number(*hang.instead));
    default:
      if (!own.sequence) return lead + ", and it never finished.";
      return lead + ", which is all that take part, and it " +
             (is_blocked ? "is the first call that was not seen to finish."
                         : "never finished: check the network and the GPUs.");
  }
}

}  // namespace

Finding hang_finding(const Hang& hang, const Inventory& inventory, const StandingBook& book) {
  using Shape = Hang::Shape;
  const bool is_hang = hang.doubt.empty();
  Finding finding{
      is_hang ? "hang" : "stall",      numbers_of(hang.culprits), "", {}, hang.length, std::nullopt, "",
      numbers_of(hang.stall.waiting())};
  if (hang.shape != Shape::differs) {
    std::erase_if(finding.waiting_ranks, [&](Rank rank) {
      return std::binary_search(finding.ranks.begin(), finding.ranks.end(), rank);
    });
  }
  if (!hang.culprits.empty()) finding.range = hang.culprits[0]->get<LastMoments>().range;
  const std::string length = format_time(hang.length);
  if (hang.shape == Shape::silent) {
    finding.text = is_hang ? "The job hung: it had made no progress for " + length + " when it was killed."
                           : "The job had made no progress for " + length + ".";
  } else {
    finding.text =
        (is_hang ? "The job hung for " : "The job had waited for ") + length + " " + where_it_waited(hang);
  }
  const std::string places = add_hang_stacks(hang, book, finding);
  finding.text += places;
  if (hang.shape != Shape::differs && hang.shape != Shape::crossed) {
    for (size_t next = 0; next < std::min(hang.culprits.size(), most_described); ++next)
      finding.text += " " + doing(*hang.culprits[next], inventory, hang.end);
  }
  if (!is_hang) finding.text += " " + hang.doubt;
  return finding;
}

}  // namespace gpu_profile
