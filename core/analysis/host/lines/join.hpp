// Finds the samples that tell what the host did while the GPU waited for it.
#pragma once

#include "core/analysis/host/lines/catalogue.hpp"
#include "core/analysis/host/lines/threads.hpp"

namespace gpu_profile {

// A stretch in which the GPU waits for the host.
struct HostGap {
  Interval span;
  const Slice& launch;  // that ends it
  bool ends_with_kernel = true;
  std::span<const Interval> allocating{};  // the calls that get or free memory in it
};

class SampleJoin {
 public:
  // `waiters` is RangeTree::waiter. Lines are described by what they do in `steady`.
  SampleJoin(const std::vector<Index>& waiters, const ProcessInfo& process, const IntervalSet& steady)
      : waiters_(waiters), steady_(steady), catalogue_(process) {}

  void read(const Timeline& piece);

  // Both results last until the next call.
  const std::vector<Charge>& charges_in(const HostGap& gap);
  // Of a call in which a thread waits for the GPU. On average, their weights add up to the call's length.
  const std::vector<Charge>& charges_of_wait(Interval call, Index thread, Activity activity);

  // The thread whose stack stands for one that launches, which may be that thread itself.
  [[nodiscard]] Index thread_behind(Index launching, Time at) const;

  [[nodiscard]] bool has_samples() const { return has_samples_; }
  [[nodiscard]] const LineCatalogue& catalogue() const { return catalogue_; }

 private:
  bool is_between_tasks(const HostSample& sample);
  const HostSample& one_to_blame(const HostSample& sample);
  // `doing` is the stack that shows the activity. It is not the sample's where a helper is in a library's
  // code.
  void charge(const HostGap& gap, HostSample sample, Index doing, Charge whole);
  [[nodiscard]] double part_without_cpu(const HostSample& sample, Time gap) const;
  Activity activity_of(const HostGap& gap, HostSample& sample, Index doing, Time at);
  void note_details(const HostSample& sample, const Charge& charge);
  void note_others(const HostSample& sample, Time weight, LineCatalogue::Entry& entry);

  const std::vector<Index>& waiters_;
  const IntervalSet& steady_;
  const Timeline* piece_ = nullptr;
  SampledThreads threads_;
  LineCatalogue catalogue_;
  std::vector<bool> is_worker_;     // by thread
  Index last_launcher_ = no_index;  // of a kernel, among the threads that have a place of their own
  std::vector<Time> gpu_times_;     // by thread: of the kernels that it launches in this piece
  Index principal_ = 0;             // the thread with the most
  bool has_samples_ = false;
  std::vector<Charge> charges_;
};

}  // namespace gpu_profile
