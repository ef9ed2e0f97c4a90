#include "core/analysis/host/lines/loader_advice.hpp"

#include <fmt/core.h>

#include "core/model/wording.hpp"

namespace gpu_profile {
namespace {

// Of the time in which the workers are ready to run. Beyond this, more of them would only wait longer.
constexpr Percent starved_of_cpus{25};
// A worker spends a little time on handing its batches over, and on waiting for its turn.
constexpr Percent fully_busy{60};
constexpr Percent slowed_by_storage{30};
// The workers' place is named if it has this much of their time.
constexpr Percent least_at_workers_place{30};

// " They are mostly at data.py:88 in __getitem__.", or nothing.
std::string where_workers_are(Place& place) {
  const auto& [stack, time] = place.details.other;
  const std::optional<size_t> worker = worker_frame(stack.frames);
  if (!worker || !reaches(time, least_at_workers_place, place.details.time)) return "";
  if (stack.own > worker) {
    const size_t own = stack.own.value_or(0);
    place.where = {stack.frames[own],
                   {stack.frames.begin() + static_cast<ptrdiff_t>(*worker), stack.frames.end()}};
    return " The batches take the longest " + words_for(stack, {}) + ".";
  }
  const std::string call =
      stack.frames[*worker].function == "fetch" ? called_from(stack.frames, *worker) : "";
  return call.empty() ? "" : " The batches take the longest in " + call + ".";
}

}  // namespace

std::string about_workers(Place& place, size_t cpus) {
  const std::string waits =
      "waits for the data loader" + (place.where ? ", from " + frame_text(place.where->frame) : "") + ".";
  const WorkerUse& use = place.details.workers;
  if (2 * use.seen < place.details.time || use.seen == Time(0))
    return waits +
           " Its workers could not be seen. Give it more of them (num_workers), or make the dataset faster.";
  const auto count = static_cast<uint64_t>(std::max<int64_t>(std::llround(ratio(use.workers, use.seen)), 1));
  const std::string workers = count == 1 ? "Its one worker" : "Its " + counted(count, "worker");
  const char* plural = count == 1 ? "s" : "";
  const std::string place_words = where_workers_are(place);
  if (reaches(use.queued, starved_of_cpus, use.queued + use.running) &&
      reaches(use.queued + use.running, fully_busy, use.workers))
    return fmt::format(
        "{} {} wait{} for a CPU for {} of the time{}.{} Ask for more CPUs with --cpus-per-task; more workers "
        "would not help.",
        waits, workers, plural, format_share(use.queued, use.workers),
        cpus == 0 ? "" : ", since the rank has " + counted(cpus, "CPU"), place_words);
  if (reaches(use.reading, slowed_by_storage, use.workers))
    return fmt::format(
        "{} {} wait{} for storage for {} of the time, as on {}.{} Keep the data on a faster disk, such as "
        "the node's own, or use more workers.",
        waits, workers, plural, format_share(use.reading, use.workers), place.details.object.value,
        place_words);
  const char* is = count == 1 ? "is" : "are";
  if (!reaches(use.running, fully_busy, use.workers))
    return fmt::format(
        "{} {} compute{} for only {} of the time, and {} otherwise blocked.{} More workers (num_workers) "
        "would overlap those waits.",
        waits, workers, plural, format_share(use.running, use.workers), is, place_words);
  // One CPU is for the rank itself.
  if (cpus != 0 && count + 1 >= cpus)
    return fmt::format(
        "{} {} {} busy all the time, and the rank has only {}.{} Make the dataset faster, or ask for more "
        "CPUs and use more workers.",
        waits, workers, is, counted(cpus, "CPU"), place_words);
  return fmt::format(
      "{} {} {} busy all the time.{} Use more workers (num_workers){}, or make the dataset faster.", waits,
      workers, is, place_words, cpus == 0 ? "" : ", since the rank has " + counted(cpus, "CPU"));
}

}  // namespace gpu_profile
