#include "core/analysis/host/delay_text.hpp"

#include <fmt/core.h>

namespace gpu_profile {
namespace {

// Where only a minority of the kernels waits, and for longer than this, it is not their number that slows the
// host.
constexpr Time usual_launch = 50us;
// Pinning speeds up a copy only if it is at least this large. A smaller one costs its latency.
constexpr double least_bytes_to_pin = 64'000;

// "144 copies a step", "3 gaps in 40 steps".
std::string how_often(uint64_t count, const char* one, const char* many, size_t steps) {
  const bool is_in_each = steps > 0 && 2 * count > steps;
  const uint64_t shown = is_in_each ? (count + steps / 2) / steps : count;
  return fmt::format("{} {}{}", format_count(shown), shown == 1 ? one : many,
                     is_in_each  ? " a step"
                     : steps > 0 ? " in " + counted(steps, "step")
                                 : "");
}

std::string about_launches(const HostDelay& delay, const RankSummary& rank, size_t steps) {
  const Tally& gaps = delay.tally;
  const Time each = divided(gaps.total, gaps.count);
  const std::string count = how_often(gaps.count, "gap", "gaps", steps);
  if (gaps.before_graph * 2 > gaps.total)
    return fmt::format(
        "That is {}, of {} on average, and mostly before the launch of a graph. Shorten what the host does "
        "between graphs.",
        count, format_time(each));
  if (gaps.beyond_launch * 2 > gaps.total)
    return fmt::format("Most of that is in gaps of {} to {}, which is more than a launch takes. {}",
                       format_time(longest_launch), format_time(gaps.longest),
                       advice_on_idle_gaps(delay.range, rank));
  if (2 * gaps.count < rank.steady.kernels && each > usual_launch)
    return fmt::format("The host keeps ahead of most kernels, and falls behind in {}, of {} on average. {}",
                       count, format_time(each), advice_on_idle_gaps(delay.range, rank));
  return fmt::format(
      "The host is slower than its kernels, which leaves {}, of {} on average. Launch fewer kernels: fuse "
      "them, or capture them in a CUDA graph.",
      count, format_time(each));
}

std::string about_synchronising(const Tally& copies, size_t steps) {
  const std::string count = how_often(copies.count, "copy", "copies", steps);
  if (copies.copies_from_gpu * 2 >= copies.count)
    return "The host synchronises for " + count +
           ", as .item(), .cpu() and cudaMemcpy do. Read results less often, or several in one copy.";
  return "The host synchronises for " + count +
         ", most of them to the GPU. Make the data on the GPU, or copy it asynchronously from pinned memory.";
}

std::string about_pageable(const Tally& copies, size_t steps) {
  const double each = static_cast<double>(copies.bytes) / static_cast<double>(copies.count);
  const char* advice =
      each < least_bytes_to_pin ? "Copies this small cost their latency: join them into fewer."
      : copies.from_gpu * 2 > copies.total
          ? "Most of the time goes to copies from the GPU: copy into pinned memory."
          : "Copy from pinned memory; in PyTorch, with pin_memory=True and non_blocking=True.";
  return fmt::format(
      "That is {}{} in {}. {}",
      format_bytes(static_cast<double>(copies.bytes) / static_cast<double>(std::max<size_t>(steps, 1))),
      steps > 0 ? " a step," : "", how_often(copies.count, "copy", "copies", steps), advice);
}

}  // namespace

std::string what_the_gpu_does(const HostDelay& delay) {
  const std::string mostly = delay.range.empty() ? "" : ", most of all" + in_range(delay.range) + ",";
  switch (delay.kind) {
    case HostDelay::Kind::idle_gap: return "is idle" + in_range(delay.range);
    case HostDelay::Kind::scattered_gaps: return "is idle at several places" + mostly;
    case HostDelay::Kind::launch_bound: return "waits for launches" + mostly;
    case HostDelay::Kind::synchronising_copies: return "runs dry after copies" + mostly;
    case HostDelay::Kind::pageable_copies: return "only copies pageable memory" + mostly;
    case HostDelay::Kind::profiler_overhead: break;
  }
  return "waits for the profiler itself";
}

std::string advice_on_idle_gaps(const RangePath& range, const RankSummary& rank) {
  if (rank.process.mpi == "untraced")
    return "The host may be waiting in MPI then; --gpu-profile=mpi would show that.";
  if (!range.empty()) return "Shorten what the host does there, or overlap it with GPU work.";
  return std::string("The recording does not show what the host does then; ") +
         (rank.process.imported ? "record_function" : "NVTX") + " ranges around its work would.";
}

std::string evidence_and_advice(const HostDelay& delay, const RankSummary& rank, size_t steps) {
  const Tally& tally = delay.tally;
  switch (delay.kind) {
    case HostDelay::Kind::idle_gap:
    case HostDelay::Kind::scattered_gaps:
      return fmt::format("It waits for the host in {}, of {}.{} {}",
                         how_often(tally.count, "gap", "gaps", steps),
                         (tally.count > 1 ? "up to " : "") + format_time(tally.longest),
                         delay.range.empty() ? tally.clue() : "", advice_on_idle_gaps(delay.range, rank));
    case HostDelay::Kind::launch_bound: return about_launches(delay, rank, steps);
    case HostDelay::Kind::synchronising_copies: return about_synchronising(tally, steps);
    case HostDelay::Kind::pageable_copies: return about_pageable(tally, steps);
    case HostDelay::Kind::profiler_overhead: break;
  }
  return fmt::format("That is an estimate, from {} at {} each; the job is about that much faster unprofiled.",
                     how_often(tally.count, "traced call", "traced calls", steps),
                     format_time(cost_of_traced_call));
}

}  // namespace gpu_profile
