#include "core/collector/source_set.hpp"

#include "core/collector/driver_calls.hpp"

namespace gpu_profile {
namespace {

// A source that has failed gathers no more, so this is ample for what it still holds.
constexpr Time failed_drain_timeout = 1s;

}  // namespace

void silence_sources(std::span<const SourceType> types) {
  for (const SourceType& type : types) {
    if (type.silence != nullptr) type.silence();
  }
}

SourceSet::SourceSet(std::span<const SourceType> types, Recorder& recorder, std::function<bool()> ask_driver)
    : types_(types), recorder_(recorder), ask_driver_(std::move(ask_driver)) {}

void SourceSet::attach(Hub& hub) {
  for (const SourceType& type : types_) {
    Entry& entry = entries_.emplace_back(type);
    isolate(entry, [&] { entry.source = type.attach(hub); });
    entry.gpu_source = dynamic_cast<GpuSource*>(entry.source.get());
    if (!entry.source) entries_.pop_back();
  }
}

void SourceSet::start_inside_cuinit() {
  if (!may_trace_) return;
  wants_tracing_ = true;
  for_each_working([&](Entry& entry) {
    if (entry.gpu_source != nullptr) start_on_this_thread(*entry.gpu_source);
  });
}

void SourceSet::before_cuda_runs() {
  install_driver_hooks();
  for_each_working([](Entry& entry) { entry.source->before_cuda_runs(); });
}

std::vector<int> SourceSet::descriptors() const {
  std::vector<int> all;
  for (const Entry& entry : entries_) {
    for (const int descriptor : entry.source->descriptors()) all.push_back(descriptor);
  }
  return all;
}

void SourceSet::stop_inside_cuinit() {
  cuda_thread_.stop();
  silence_sources(types_);
  for_each_working([](Entry& entry) { entry.source->stop(); });
}

void SourceSet::start_for_trigger() noexcept {
  if (!may_trace_) return;
  wants_tracing_ = true;
  for (Entry& entry : entries_) {
    try {
      if (entry.state == State::working) entry.source->start_at_once();
      if (entry.gpu_source != nullptr && entry.state == State::working)
        start_on_this_thread(*entry.gpu_source);
    } catch (const std::exception&) {
      // The CUDA thread tries too, and the recording then says why it fails.
    }
  }
}

void SourceSet::look_at_program() {
  for (Entry& entry : entries_) {
    if (entry.state == State::working)
      entry.failure_elsewhere.catch_from([&] { entry.source->look_at_program(); });
  }
}

void SourceSet::follow(const std::function<bool()>& decide) {
  // This is read first, since a trigger may start tracing meanwhile, for a window that `decide` has not seen.
  const bool was_wanted = wants_tracing_;
  const bool wanted = decide() && may_trace_;
  if (wanted != was_wanted) set_tracing(wanted);
  switch_on_this_thread(wanted);
}

void SourceSet::stop_for_good() {
  may_trace_ = false;
  silence_sources(types_);
  switch_on_this_thread(false);
  set_tracing(false);
}

bool SourceSet::is_tracing() const {
  bool has_gpu_source = false;
  for (const Entry& entry : entries_) {
    if (entry.gpu_source == nullptr || entry.state != State::working) continue;
    if (!entry.gpu_source->is_started()) return false;
    has_gpu_source = true;
  }
  return has_gpu_source || (wants_tracing_ && may_trace_);
}

bool SourceSet::awaits_gpu() const {
  return std::any_of(entries_.begin(), entries_.end(), [](const Entry& entry) {
    return entry.gpu_source != nullptr && entry.state == State::working && entry.gpu_source->awaits_gpu();
  });
}

std::optional<ThreadsNow> SourceSet::look_at_threads(Time timeout) const {
  for (const Entry& entry : entries_) {
    if (entry.state != State::working) continue;
    if (auto threads = entry.source->look_at_threads(timeout)) return threads;
  }
  return std::nullopt;
}

Flush SourceSet::flush_wanted() {
  Flush strongest = Flush::none;
  for_each_working([&](Entry& entry) {
    if (entry.gpu_source != nullptr) strongest = std::max(strongest, entry.gpu_source->flush_wanted());
  });
  return strongest;
}

void SourceSet::check() {
  cuda_thread_.rethrow();
  for_each_working([](Entry& entry) {
    entry.failure_elsewhere.rethrow();
    if (entry.gpu_source != nullptr) entry.gpu_source->check();
  });
}

void SourceSet::drain(const Drain& drain) {
  for (Entry& entry : entries_) {
    if (entry.state == State::working) isolate(entry, [&] { entry.source->drain(drain); });
    if (entry.state == State::failed) drain_last_and_finish(entry);
  }
}

Ticks SourceSet::whole_until() {
  Ticks earliest = UINT64_MAX;
  for_each_working([&](Entry& entry) { earliest = std::min(earliest, entry.source->whole_until()); });
  return earliest;
}

PulseParts SourceSet::pulse_parts() {
  PulseParts parts;
  for_each_working([&](Entry& entry) { entry.source->add_to_pulse(parts); });
  return parts;
}

void SourceSet::finish() {
  for_each_working([](Entry& entry) { entry.source->finish(); });
}

void SourceSet::hang_up() {
  for (Entry& entry : entries_) entry.source->hang_up();
}

// The other sources start before those on the GPU and stop after them, so no kernel lacks its ranges.
void SourceSet::set_tracing(bool on) {
  if (on) switch_on_this_thread(true);
  wants_tracing_ = on;
  cuda_thread_.ask_briefly(Flush::none);
}

void SourceSet::switch_on_this_thread(bool on) {
  for_each_working([&](Entry& entry) {
    if (entry.gpu_source != nullptr || std::exchange(entry.started, on) == on) return;
    on ? entry.source->start() : entry.source->stop();
  });
}

void SourceSet::switch_and_flush_on_cuda_thread(Flush flush) {
  if (!ask_driver_()) return;
  for (Entry& entry : entries_) {
    if (entry.gpu_source == nullptr) continue;
    entry.failure_elsewhere.catch_from([&] {
      // In this order, or a start on a thread of the program could come between them, and be undone.
      const bool is_started = entry.gpu_source->is_started();
      const bool works = entry.state == State::working;
      if ((wants_tracing_ && works) != is_started) is_started ? entry.source->stop() : entry.source->start();
      if (works && flush != Flush::none) entry.gpu_source->flush(flush);
    });
  }
}

// If the start fails, it is undone and thrown.
void SourceSet::start_on_this_thread(GpuSource& source) {
  try {
    source.start();
  } catch (const std::exception&) {
    source.stop();
    throw;
  }
}

void SourceSet::drain_last_and_finish(Entry& entry) {
  entry.state = State::finished;
  isolate(entry, [&] { entry.source->drain({Drain::Occasion::round, failed_drain_timeout}); });
  isolate(entry, [&] { entry.source->finish(); });
  entry.source->hang_up();
  if (entry.type.silence != nullptr) entry.type.silence();
}

void SourceSet::for_each_working(const std::function<void(Entry&)>& work) {
  for (Entry& entry : entries_) {
    if (entry.state == State::working) isolate(entry, [&] { work(entry); });
  }
}

void SourceSet::isolate(Entry& entry, const std::function<void()>& work) {
  try {
    work();
  } catch (const WriteFailure&) {
    throw;
  } catch (const CollectorProblem& problem) {
    fail(entry, problem);
  } catch (const std::exception& error) {
    fail(entry, {entry.type.problem_kind, std::string("Recording of ") + entry.type.records +
                                              " stopped early: " + error.what() + "."});
  }
}

// Only its first failure is told.
void SourceSet::fail(Entry& entry, const CollectorProblem& problem) {
  if (entry.state != State::working) return;
  entry.state = State::failed;
  recorder_.add_problem(problem);
  if (entry.type.silence != nullptr) entry.type.silence();
  // Stepping aside for another profiler also means leaving it the hardware counters.
  if (problem.kind() == std::string_view("cupti-busy")) return stop_for_good();
  if (entry.gpu_source != nullptr) return cuda_thread_.ask_briefly(Flush::none);
  if (entry.source) isolate(entry, [&] { entry.source->stop(); });
}

}  // namespace gpu_profile
