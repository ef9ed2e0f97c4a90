// A line is one place in the program, with what the host did there. A rank sends the root only its lines'
// keys and times; their descriptions are summed on the way, so that equal stacks travel once.
#pragma once

#include "core/analysis/host/lines/activity.hpp"
#include "core/base/statistics.hpp"
#include "core/model/pass_results.hpp"

namespace gpu_profile {

// With fewer samples than this, even their agreeing may be chance.
inline constexpr uint64_t least_samples = 5;

struct LineTime {
  // These two are no places: samples that have no stack, and those of all the lines that were left out.
  static constexpr uint64_t no_stack = 0, others = 1;

  uint64_t key = no_stack;  // equal on all ranks
  Activity activity = Activity::code;
  Time time{0};
  uint64_t samples = 0;
  Time longest_gap{0};
  uint64_t gaps = 0;            // that it was seen in
  uint64_t own_key = no_stack;  // of the user's line in it

  LineTime& operator+=(const LineTime& added);
  void serialize(auto& archive) { archive(key, activity, time, samples, longest_gap, gaps, own_key); }
};

// Costliest first.
using Lines = std::vector<LineTime>;

Time time_of(const Lines& lines);
uint64_t samples_of(const Lines& lines);

Lines lines_with(Lines lines, std::string_view reason);

// Equal lines become one.
Lines merged(Lines lines);

// What each line has beyond `factor` times that of `usual`.
Lines beyond(Lines lines, const Lines& usual, double factor);

// The reason that has the most time, with that time. It is empty if that is only a small part, or if there
// are too few samples.
std::pair<std::string_view, Time> main_reason(const Lines& lines);

// Whether most of the one's time is at a line of the user's that the other hardly has.
bool are_elsewhere(const Lines& one, const Lines& other);

// What a data loader's workers did while they were waited for: sums over them, weighted by that time.
struct WorkerUse {
  Time seen{0};  // in which any were known
  Time workers{0}, running{0}, queued{0}, reading{0};

  void serialize(auto& archive) { archive(seen, workers, running, queued, reading); }
};

// The one of several things that has most of some time.
template <class Value>
struct Mostly {
  Value value{};
  Time time{0};

  void add(const Mostly& other) {
    if (other.value == value) time += other.time;
    if (other.value != value && other.time > time) *this = other;
  }
  void serialize(auto& archive) { archive(value, time); }
};

struct PlacedStack {
  Stack frames;
  std::optional<size_t> own;  // the user's own line

  bool operator==(const PlacedStack&) const = default;
  void serialize(auto& archive) { archive(frames, own); }
};

struct LineDescription {
  PlacedStack stack;               // of the thread that holds the GIL, if that is what the host waits for
  std::optional<size_t> shown_by;  // the frame that shows the activity
  Time time{0};                    // that the following are parts of
  Time blocked{0};                 // in I/O
  Mostly<std::string> object;      // the file or socket
  // What the thread or process that it waits for does, if any is at work.
  Mostly<PlacedStack> other;
  WorkerUse workers;

  LineDescription& operator+=(const LineDescription& added);
  void serialize(auto& archive) { archive(stack, shown_by, time, blocked, object, other, workers); }
};

// By the lines' keys and activities. It is one of a job's totals.
using LineBook = SumsBy<std::pair<uint64_t, Activity>, LineDescription>;

}  // namespace gpu_profile
