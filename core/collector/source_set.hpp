// The sources of a process. It calls each on the right thread, and keeps one's failure from the others.
#pragma once

#include <atomic>
#include <deque>
#include <optional>

#include "core/collector/source.hpp"

namespace gpu_profile {

// Tells the program's threads to record nothing. It takes no lock, and needs no source to be attached.
void silence_sources(std::span<const SourceType> types = source_table());

// Only a WriteFailure passes through its functions from a source, since that ends the whole recording.
class SourceSet {
 public:
  // `ask_driver` runs on the CUDA thread before any source does, and returns whether cuInit has finished.
  SourceSet(std::span<const SourceType> types, Recorder& recorder, std::function<bool()> ask_driver);

  // ---- Inside cuInit

  void attach(Hub& hub);
  // Starts the GPU sources on this thread, since the program may launch as soon as cuInit returns.
  void start_inside_cuinit();
  void before_cuda_runs();
  [[nodiscard]] std::vector<int> descriptors() const;
  // For a collector that could not start its threads: turns everything off on this one.
  void stop_inside_cuinit();

  // ---- On the program's threads

  // Starts the GPU sources before it returns, for a trigger that came without warning.
  void start_for_trigger() noexcept;
  void look_at_program();

  // ---- On the recording thread

  CudaThread& cuda_thread() { return cuda_thread_; }
  [[nodiscard]] const CudaThread& cuda_thread() const { return cuda_thread_; }

  // Starts or stops the sources as `decide` says. It waits only briefly for those on the CUDA thread.
  void follow(const std::function<bool()>& decide);
  // Stops all sources, and starts none again. They are still drained.
  void stop_for_good();

  [[nodiscard]] bool may_trace() const { return may_trace_; }
  [[nodiscard]] bool wants_tracing() const { return wants_tracing_; }
  // As the GPU sources have it, which lag behind what is wanted.
  [[nodiscard]] bool is_tracing() const;
  // Whether records of launched work have yet to come.
  [[nodiscard]] bool awaits_gpu() const;

  // Nothing if no source samples them, or if that has failed or does not answer in time.
  [[nodiscard]] std::optional<ThreadsNow> look_at_threads(Time timeout) const;

  // The strongest flush that a GPU source needs.
  Flush flush_wanted();
  // Takes note of the sources that have failed on other threads. Throws if the CUDA thread itself has.
  void check();
  void drain(const Drain& drain);
  // The earliest of the sources' own.
  Ticks whole_until();
  PulseParts pulse_parts();
  void finish();
  // Also in the child of a fork.
  void hang_up();

 private:
  // One that has failed is drained once more, and is then finished.
  enum class State : uint8_t { working, failed, finished };

  struct Entry {
    explicit Entry(const SourceType& its_type) : type(its_type) {}

    const SourceType& type;
    std::unique_ptr<Source> source;
    GpuSource* gpu_source = nullptr;  // the same object, if it is one
    std::optional<bool> started;      // if it is none: nothing until it is first started or stopped
    std::atomic<State> state{State::working};
    PendingFailure failure_elsewhere;
  };

  void set_tracing(bool on);
  void switch_on_this_thread(bool on);
  void switch_and_flush_on_cuda_thread(Flush flush);
  void start_on_this_thread(GpuSource& source);
  void drain_last_and_finish(Entry& entry);
  void for_each_working(const std::function<void(Entry&)>& work);
  void isolate(Entry& entry, const std::function<void()>& work);
  void fail(Entry& entry, const CollectorProblem& problem);

  const std::span<const SourceType> types_;
  Recorder& recorder_;
  const std::function<bool()> ask_driver_;
  std::deque<Entry> entries_;  // it does not change after attach, so any thread may walk it
  std::atomic<bool> may_trace_{true};
  std::atomic<bool> wants_tracing_{false};
  CudaThread cuda_thread_{[this](Flush flush) { switch_and_flush_on_cuda_thread(flush); }};
};

}  // namespace gpu_profile
