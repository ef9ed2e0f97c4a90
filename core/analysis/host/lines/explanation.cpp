#include "core/analysis/host/lines/explanation.hpp"

#include <fmt/core.h>

#include "core/analysis/host/lines/loader_advice.hpp"
#include "core/base/text.hpp"

namespace gpu_profile {
namespace {

// From this share on, a reason is given without its share.
constexpr Percent nearly_all_of_reason{85};
// A second reason is named too from this share on.
constexpr Percent least_of_second_reason{30};
// A checkpoint or a batch that waits for storage for this much of its time is slowed by that.
constexpr Percent much_in_storage{40};

// The place with a space in front, or nothing.
std::string spaced(const Place& place) {
  return place.words.empty() ? "" : " " + place.words;
}

std::string storage_sentence(const LineDescription& details) {
  if (!reaches(details.blocked, much_in_storage, details.time) || details.time == Time(0)) return "";
  const std::string& object = details.object.value;
  return fmt::format(" For {} of that it waits for {}{}.", format_share(details.blocked, details.time),
                     object.starts_with("tcp") ? "the network" : "I/O",
                     object.empty() ? "" : ", as on " + object);
}

std::string about_io(const Place& place) {
  const Mostly<std::string>& object = place.details.object;
  const std::string on = object.value.empty()                      ? ""
                         : 2 * object.time > place.details.blocked ? " on " + object.value
                                                                   : " on " + object.value + " and others";
  const bool is_file = object.value.starts_with('/') && !object.value.starts_with("/dev/");
  return fmt::format(
      "waits for {}{}{}{}. {}", is_file ? "storage" : "I/O", on, on.empty() || place.words.empty() ? "" : ",",
      spaced(place),
      is_file
          ? "Read or write less often, in a background thread, or on a faster disk such as the node's own."
          : "Do that less often, or in a background thread.");
}

std::string about_lock(const Place& place) {
  const Mostly<PlacedStack>& other = place.details.other;
  if (other.value.frames.empty() || 2 * other.time < place.details.time)
    return "waits for a lock, a queue or another thread" + spaced(place) +
           ". Shorten what it waits for, or do not wait for that in each step.";
  return fmt::format(
      "waits for a lock, a queue or another thread{}. Meanwhile another thread or process is mostly {}. If "
      "that is what it waits for, make it faster, or run more of it at once.",
      spaced(place), words_for(other.value, {}));
}

std::string about_cpus(const RankSummary& rank) {
  const size_t cpus = rank.process.cpus.size();
  return fmt::format(
      "waits for a CPU{}. Ask for more with --cpus-per-task, or run fewer threads and worker processes on "
      "them.",
      cpus == 0
          ? ""
          : ", since other threads or processes have its " + (cpus == 1 ? "only CPU" : counted(cpus, "CPU")));
}

}  // namespace

std::string what_and_advice(Activity activity, Place& place, const RankSummary& rank) {
  const std::string at = spaced(place);
  const bool uses_torch = rank.process.versions.contains("torch");
  switch (activity) {
    case Activity::code: break;
    case Activity::before_call:
      if (place.words.empty()) break;
      return "runs its own code, and next calls CUDA" + at + ". Shorten what comes before that call." +
             (rank.process.perf_refusal.empty()
                  ? ""
                  : " The line itself is not known, since " + rank.process.perf_refusal + ".");
    case Activity::loading:
      return "makes the batch itself, since its data loader has no workers:" +
             (at.empty() ? " it is in the dataset" : " it is" + at) + "." + storage_sentence(place.details) +
             " Give the DataLoader workers (num_workers), or make the dataset faster.";
    case Activity::awaiting_workers: return about_workers(place, rank.process.cpus.size());
    case Activity::starting_workers:
      return "starts or stops the data loader's workers" + at +
             ". Keep them from one epoch to the next with persistent_workers=True.";
    case Activity::other_loader:
      return "is in the data loader" + (at.empty() ? "" : "," + at) + "." + storage_sentence(place.details) +
             " Make the batches faster, or ahead of time in other processes.";
    case Activity::collecting:
      return "pauses for Python's garbage collection" + (place.is_one_line ? at : "") +
             ". Call gc.freeze() after start-up, so that collections skip the objects that last. If the "
             "program calls gc.collect(), call it less often, and in the same step on all ranks.";
    case Activity::awaiting_gil:
      return "waits for the GIL, which another thread holds" + at +
             ". Move that thread's work into a process of its own, or have it do less.";
    case Activity::compiling:
      return "compiles" + at +
             ". Code is compiled again when shapes or Python values change: keep them fixed, pad to a few "
             "sizes, or mark them as dynamic." +
             (has_any(at, {"torch.compile"}) ? " TORCH_LOGS=recompiles says what changed." : "");
    case Activity::tuning:
      return "compiles and autotunes kernels" + at +
             ". That is repeated for each new shape: pad to a few sizes, or tune over fewer keys.";
    case Activity::saving:
      return "saves a checkpoint" + at + "." + storage_sentence(place.details) +
             " Save less often, or copy the state to the host and write it in the background.";
    case Activity::io: return about_io(place);
    case Activity::event_loop:
      place.where.reset();
      return "waits in asyncio's event loop. A coroutine has no stack while it awaits, so its line is not "
             "known; look at what is awaited between two launches.";
    case Activity::lock: return about_lock(place);
    case Activity::sleep: return "sleeps" + at + ". Sleep less, or wait for the event itself.";
    case Activity::subprocess:
      return "runs another program and waits for it" + (at.empty() ? "" : "," + at) +
             ". Run it less often, or in the background.";
    case Activity::other_ranks:
      return "waits for other ranks" + at +
             ". That is their being late, or the exchange itself; for MPI, --gpu-profile=mpi tells which.";
    case Activity::awaiting_cpu: return about_cpus(rank);
    case Activity::allocating:
      return "allocates or frees GPU or pinned memory" + at + ". Allocate once and keep the buffers." +
             (uses_torch && !rank.process.has_expandable_segments()
                  ? " If PyTorch's cache has to grow or shrink, because memory is short or sizes "
                    "change, try PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True."
                  : "");
    case Activity::emptying_cache:
      return "frees the GPU's cached memory" + at +
             ", and then has to allocate it again. Remove that call, or make it only where another process "
             "needs the memory.";
  }
  if (place.words.empty()) return "";
  return "runs code" + at + ". Make that faster, do it less often, or overlap it with the GPU's work.";
}

namespace {

Activity costliest_activity(const Lines& lines) {
  std::map<Activity, Time> sums;
  for (const LineTime& line : lines) sums[line.activity] += line.time;
  // What is allocated again is the cost of emptying the cache.
  if (sums.contains(Activity::emptying_cache) && 10 * sums[Activity::emptying_cache] > time_of(lines))
    return Activity::emptying_cache;
  return largest_entry(sums).first;
}

// Its text completes "The host ...". The reason's lines are taken out of `lines`.
Explanation explain_reason(std::string_view reason, Lines& lines, const LineBook& book,
                           const RankSummary& rank) {
  Lines own = lines_with(lines, reason);
  std::erase_if(lines, [&](const LineTime& line) { return reason_of(line.activity) == reason; });
  const Activity activity = costliest_activity(own);
  std::erase_if(own, [&](const LineTime& line) { return line.activity != activity; });
  Place place = place_of(own, book);
  if (activity == Activity::collecting && !place.is_one_line) place.where.reset();
  std::string text = what_and_advice(activity, place, rank);
  return {std::string(reason), place.where, std::move(text)};
}

}  // namespace

std::string too_few_samples(uint64_t samples) {
  return (samples == 0 ? "No sample of the host fell into that time"
                       : "Only " + counted(samples, "sample") + " of the host fell into that time") +
         ", too few to name a line; a longer window would.";
}

Explanation explain_lines(const Lines& lines, const LineBook& book, const RankSummary& rank,
                          bool has_samples) {
  if (!has_samples) return {};
  if (samples_of(lines) < least_samples) return {.text = too_few_samples(samples_of(lines))};
  const auto [reason, time] = main_reason(lines);
  if (reason.empty()) {
    const Place place = place_of(lines, book);
    if (place.words.empty()) return {};
    return {"", place.where,
            "The host is then " + place.words + ". Shorten what it does there, or overlap it with GPU work."};
  }
  Lines rest = lines;
  Explanation found = explain_reason(reason, rest, book, rank);
  if (found.text.empty()) return {};
  const Time total = time_of(lines);
  found.text = (reaches(time, nearly_all_of_reason, total)
                    ? "The host then "
                    : "For " + format_share(time, total) + " of that time the host ") +
               found.text;
  const auto [second, second_time] = main_reason(rest);
  if (second.empty() || !reaches(second_time, least_of_second_reason, total)) return found;
  const Explanation other = explain_reason(second, rest, book, rank);
  if (!other.text.empty()) found.text += " For " + format_share(second_time, total) + " it " + other.text;
  return found;
}

}  // namespace gpu_profile
