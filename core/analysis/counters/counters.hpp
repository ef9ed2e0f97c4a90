// Integrates a GPU's samples over the time in which some of its work ran.
//
// A sample that reaches beyond that work is divided. What only work causes, such as bytes or activity, goes
// to the work in it, by time; what passes anyway, such as cycles, is divided over all of the sample.
#pragma once

#include <optional>

#include "core/base/statistics.hpp"
#include "core/model/timeline.hpp"

namespace gpu_profile {

// A call has to last this many samples for one of them to lie wholly inside it.
inline constexpr int least_samples_in_call = 2;
// The samples' edges miss a little of any work. If they cover less than this, the sampler was not running.
inline constexpr Percent least_sampled_work{95};

struct CounterValue {
  std::string name, unit;
  bool adds_up = false;
  double total = 0;  // where it does not add up, times the nanoseconds
  Time sampled{0};

  // The sum, or the mean over time.
  [[nodiscard]] double value() const {
    return adds_up ? total : total / static_cast<double>(sampled.count());
  }
  void serialize(auto& archive) { archive(name, unit, adds_up, total, sampled); }
};

struct CounterValues {
  std::vector<CounterValue> values;  // those with any sample
  double calls = 0;                  // one that the window cuts counts in part
  Time gpu{0};                       // the union of the work
  Time sampled{0};                   // the part of it that the hardware counters cover
  Time own{0};                       // that, weighted by how much of the work in each sample is this
  Time periods{0};                   // the length of one of their samples, times the calls
  // Of a whole rank: its clock and throttling, which it has without the counters extra too. No table of
  // counters shows them.
  std::vector<CounterValue> clocks;

  // Among the values, or else among the clocks.
  [[nodiscard]] const CounterValue* find(std::string_view name) const;
  // A sum is divided by the calls that were sampled; a mean stays as it is.
  [[nodiscard]] double for_one_call(const CounterValue& value) const;
  // The GPU time of a call is less than two samples.
  [[nodiscard]] bool is_too_short() const {
    return sampled > Time(0) && gpu < least_samples_in_call * periods;
  }
  // Other work, of this process or another, is in a good part of its samples.
  [[nodiscard]] bool is_shared() const;
  [[nodiscard]] bool lacks_samples() const { return !reaches(sampled, least_sampled_work, gpu); }
  [[nodiscard]] bool is_partial() const { return sampled > Time(0) && lacks_samples(); }

  // For a sum over pieces, which cannot count the calls.
  void set_calls(double count, std::optional<Time> period);

  CounterValues& operator+=(const CounterValues& added);
  void serialize(auto& archive) { archive(values, calls, gpu, sampled, own, periods, clocks); }
};

class CounterIntegrator {
 public:
  explicit CounterIntegrator(const Timeline& timeline);

  // Of the hardware counters; nothing if there are none.
  [[nodiscard]] std::optional<Time> period() const { return period_; }

  // `work` is in the order of the timeline, and is cut at `bounds` and at the window.
  [[nodiscard]] CounterValues over(const std::vector<Index>& work, double calls,
                                   Interval bounds = {-never, never}) const;

 private:
  // The tracks of one device that were sampled together.
  struct Group {
    std::vector<const CounterTrack*> tracks;
    std::vector<Time> busy, worked;  // by sample: the union of all work in it, and the sum
  };
  struct Touch {
    size_t sample;
    Time busy, worked;
  };

  // The samples that `spans`, in the order of their starts, reach into.
  static std::vector<Touch> touched(const std::vector<Interval>& samples, const std::vector<Interval>& spans);
  void integrate(const Group& group, const std::vector<Interval>& spans, CounterValues& sum) const;

  const Timeline& timeline_;
  std::map<uint16_t, std::vector<Group>> groups_;  // by device
  std::optional<Time> period_;
};

// Adds the work between each two of `edges`, as no call.
void add_between(const Timeline& piece, const CounterIntegrator& integrator, const std::vector<Time>& edges,
                 std::vector<CounterValues>& sums);

}  // namespace gpu_profile
