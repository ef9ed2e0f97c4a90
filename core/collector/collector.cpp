#include "core/collector/collector.hpp"

#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "core/collector/mpi_calls.hpp"
#include "core/collector/nccl_payloads.hpp"
#include "core/collector/other_tools.hpp"
#include "core/collector/process_facts.hpp"
#include "core/control/injection.hpp"
#include "core/os/self.hpp"
#include "core/recording/facts.hpp"

namespace gpu_profile {
namespace {

namespace fact = recording::fact;
using recording::LossCause;

constexpr Time round_period = 50ms;
constexpr Time flush_period = 250ms;
// A hung kernel keeps its buffer for ever, and with it the evidence.
constexpr Time force_flush_after = 10s;
// At exit: for work that is still on the GPU, for one write, and for everything.
constexpr Time exit_patience_for_gpu = 1s;
constexpr Time exit_patience_for_disk = 2s;
constexpr Time exit_patience = 5s;

// The program's signals must not be handled on our thread, nor our failed writes raise any.
void start_thread_without_signals(void* (*body)(void*), void* argument) {
  sigset_t all{};
  sigset_t callers{};
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &callers);
  pthread_t thread{};
  errno = ::pthread_create(&thread, nullptr, body, argument);
  ::pthread_sigmask(SIG_SETMASK, &callers, nullptr);
  if (errno != 0) throw_errno("cannot start the recording thread");
  ::pthread_detach(thread);
}

}  // namespace

Collector::Collector(Session session)
    : session_(std::move(session)), settings_(parse_settings(session_.options)) {
  recorder_.add_facts(initial_facts(session_));
  recorder_.before_encoding = [this] { decoder_.end_batch(); };
  look_at_program();
  guarded([&] {
    agent_.update();
    if (const auto tool = earlier_tool()) throw CollectorProblem("cupti-busy", stepping_aside_for(*tool));
    mpi_traced_ = settings_.mpi && trace_mpi_calls();
    broker_.emplace(load_cupti(devices_.driver_version()), settings_);
    recorder_.add_facts({{fact::cupti_path, broker_->library().path},
                         {fact::cupti_version, std::to_string(broker_->library().version)}});
    agent_.update();
    follow_schedule();
    broker_->cuda_has_started();
    if (!settings_.counters) return;
    samplers_.emplace(broker_->library().path, recorder_);
    samplers_->start_likely(tracing_, tracing_ || settings_.start.by_program());
  });
  start_thread_without_signals(
      [](void* self) -> void* {
        static_cast<Collector*>(self)->run();
        return nullptr;
      },
      this);
}

void Collector::start_tracing_now() noexcept {
  // A failure is undone. The recording thread then tries too, and says why it fails.
  for (const bool on : {true, false}) {
    try {
      if (may_trace_) broker_->set_tracing(on);
      if (on) started_by_program_ = true;
      return;
    } catch (const std::exception&) {
      continue;
    }
  }
}

void Collector::look_at_program() {
  read_rank_variables();
  if (program_uses_mpi()) uses_mpi_ = true;
}

void Collector::finish() {
  finishing_ = true;
  recorder_bell.ring();
  for (const Deadline deadline(exit_patience);
       !finished_ && !deadline.passed() && recorder_.time_in_write() < exit_patience_for_disk;)
    finished_bell_.wait(100ms);
}

void Collector::run() noexcept {
  ::prctl(PR_SET_NAME, "gpu-profile");
  while (!finishing_ && !agent_.job_has_ended()) {
    guarded([&] { round(); });
    recorder_bell.wait(round_period);
  }
  guarded([&] { last_round(); });
  nvtx_recording = false;
  abandon();
  finished_ = true;
  finished_bell_.ring();
}

void Collector::guarded(const std::function<void()>& work) {
  try {
    work();
  } catch (const CollectorProblem& problem) {
    give_up(problem);
  } catch (const std::exception& error) {
    give_up(
        CollectorProblem("collector-failed", std::string("Recording stopped early: ") + error.what() + "."));
  }
}

void Collector::give_up(const CollectorProblem& problem) {
  if (std::string_view(problem.kind()) == "write-failed") {
    can_record_ = false;
    const Fields message{
        {"type", collector_message::problem}, {"kind", problem.kind()}, {"text", problem.what()}};
    if (!agent_.tell(message)) tell_user(problem.what());
  } else if (!failed_) {
    recorder_.add_facts({{fact::problem_prefix + std::string(problem.kind()), problem.what()}});
  }
  failed_ = true;
  may_trace_ = false;
  set_tracing(false);
}

void Collector::round() {
  agent_.update();
  if (!can_record_ && samplers_) samplers_->hang_up();
  if (!can_record_) return;
  watch_devices();
  if (broker_ && !failed_) broker_->check_still_ours();
  if (devices_.driver_ready()) follow_schedule();
  const bool flush_is_due = next_flush_.passed();
  if (flush_is_due) {
    next_flush_ = Deadline(flush_period);
    flush_cupti();
  }
  gather();
  if (flush_is_due) recorder_.write(tracing_ && !recorder_.looks_back());
  if (flush_is_due || !tracing_) gate_.after_writing();
}

void Collector::last_round() {
  agent_.update();
  if (!can_record_) return;
  watch_devices();
  guarded([&] {
    if (broker_) broker_->check_still_ours();
    follow_schedule();
  });
  if (broker_ && !failed_) {
    for (const Deadline deadline(exit_patience_for_gpu); !deadline.passed(); recorder_bell.wait(5ms)) {
      broker_->flush(false);
      gather();
      if (!broker_->holding_since()) break;
    }
    // Only a process that outlives the job goes on launching.
    if (!finishing_) set_tracing(false);
    broker_->flush(true);
  }
  next_names_ = Deadline(0s);
  gather();
  if (samplers_) samplers_->finish(recorder_.is_open());
  gate_.end_with_process(tracing_);
  recorder_.add_facts({{fact::cpus, format_ranges(allowed_cpus(::getpid()))}, {fact::ended, ""}});
  recorder_.write();
}

void Collector::follow_schedule() {
  // The program's thread may have turned it on, even for a window that is over already.
  if (started_by_program_.exchange(false)) tracing_ = true;
  set_tracing(gate_.wants_tracing() && may_trace_);
  gate_.follow(tracing_);
}

void Collector::set_tracing(bool on) {
  // A trigger has to see the ranges.
  nvtx_recording = on || (settings_.start.kind == Trigger::Kind::range && may_trace_ && gate_.expects_more());
  if (on != tracing_ && broker_) broker_->set_tracing(on);
  tracing_ = on;
}

void Collector::flush_cupti() {
  if (!broker_ || failed_ || !devices_.driver_ready()) return;
  const std::optional<Ticks> held_since = broker_->holding_since();
  if (!held_since || held_since != held_since_) force_flush_ = Deadline(force_flush_after);
  held_since_ = held_since;
  if (tracing_ || held_since) broker_->flush(force_flush_.passed());
}

void Collector::gather() {
  const Ticks began = ticks_now();
  choose_detail();
  const auto decode = [&](const CUpti_Activity& record) { decoder_.decode(record, *broker_); };
  // For no longer than a round, or a program that launches as fast as we read would starve the rest.
  const Deadline deadline(finishing_ ? exit_patience : round_period);
  while (broker_ && !deadline.passed() && broker_->read_buffer(decode)) {
    if (!recorder_.is_open()) watch_devices();
    recorder_.write_if_large();
  }
  if (deadline.passed()) recorder_bell.ring();
  watch_devices();
  if (samplers_) gather_samples();
  if (!recorder_.is_open()) return;

  for (const auto& [time, starts] : decoder_.take_profiler_calls()) {
    const Trigger& trigger = starts ? settings_.start : settings_.stop;
    if (trigger.kind == Trigger::Kind::profiler_api)
      starts ? program_triggers->start(time) : program_triggers->stop(time);
  }
  gather_ranges();
  if (uses_mpi_ && !std::exchange(mpi_noted_, true))
    recorder_.add_facts({{fact::mpi, mpi_traced_ ? "traced" : "untraced"}});
  recorder_.add_facts(take_rank_facts());
  if (broker_ && !failed_) {
    if (broker_->take_guest_traced()) recorder_.add_facts({{fact::cupti_shared, ""}});
    recorder_.add_loss(LossCause::cupti, broker_->take_dropped_by_cupti());
    recorder_.add_loss(LossCause::gpu_backlog, broker_->take_dropped_as_backlog());
    const Ticks sampled =
        samplers_ ? gate_.ticks_at(std::min(samplers_->whole_until(), monotonic_now())) : began;
    recorder_.whole_until(std::min({began, sampled, broker_->holding_since().value_or(began)}));
  }
}

void Collector::gather_ranges() {
  const bool awaits_range = settings_.start.kind == Trigger::Kind::range;
  const auto is_recorded = [&] {
    return !awaits_range || tracing_ || range_triggers->own_window() != 0 || range_triggers->has_news();
  };
  const auto wanted = [&](const NvtxEvent& event, std::string_view name) {
    if (awaits_range && gate_.is_waiting() && event.edge != recording::Edge::mark) seen_names_.add(name);
    return is_recorded();
  };
  drain_nvtx_events(recorder_.batch(), recorder_.dictionary(), wanted, [&] { recorder_.write_if_large(); });
  if (const uint64_t dropped = nvtx_pool.take_dropped(); is_recorded())
    recorder_.add_loss(LossCause::range_backlog, dropped);
  if (awaits_range && gate_.is_waiting() && next_names_.passed()) {
    // Ever more rarely, so that a week of waiting takes no room.
    next_names_ = Deadline(std::max<Time>(1s, (wall_now() - session_.launched_wall) / 4));
    recorder_.add_facts({{fact::trigger_names, seen_names_.text()},
                         {fact::trigger_matches, std::to_string(range_triggers->start_matches())}});
  }
}

void Collector::gather_samples() {
  // Only the latest stretch with work is kept, so a job that hangs must not go on growing it.
  const bool keeps = recorder_.is_open() && !(settings_.keep && recorder_.time_without_work() > 1min);
  if (gate_.is_done() || failed_) return samplers_->finish(keeps && can_record_);
  // Work that was launched in a window may run after it.
  samplers_->follow(devices_.in_use(), tracing_ || (broker_ && broker_->holding_since()));
  samplers_->gather(keeps);
}

void Collector::choose_detail() {
  for (recording::Communicator& made : take_communicators()) {
    if (made.call.starts_with("ncclCommInitRank") && made.size > largest_communicator_.size)
      largest_communicator_ = made;
    recorder_.batch().add(std::move(made));
  }
  if (!settings_.ranks) return;
  const std::optional<int> rank =
      likely_rank(largest_communicator_.rank >= 0 ? std::optional(largest_communicator_.rank) : std::nullopt);
  const bool reduced = rank && !std::binary_search(settings_.ranks->begin(), settings_.ranks->end(), *rank);
  if (std::exchange(reduced_, reduced) != reduced) recorder_.add_facts({{fact::reduced, reduced ? "1" : ""}});
  decoder_.set_reduced(reduced);
}

void Collector::watch_devices() {
  std::vector<recording::Device> changed = devices_.update(decoder_.worked_devices());
  if (changed.empty()) return;
  for (recording::Device& device : changed) recorder_.batch().add(std::move(device));
  const std::vector<recording::Device> in_use = devices_.in_use();
  if (in_use.empty()) return;
  if (const auto cpus = follower_.follow(in_use)) recorder_.add_facts({{fact::cpus, format_ranges(*cpus)}});
  // Not before: a launcher that only counts the GPUs is no rank, and leaves no file.
  if (!recorder_.is_open() && can_record_) open_recording();
}

void Collector::open_recording() {
  recorder_.add_facts(take_rank_facts());
  recorder_.add_loss(LossCause::before_cuda, nvtx_pool.take_dropped());
  try {
    if (recorder_.open()) return;
    can_record_ = may_trace_ = false;
    set_tracing(false);
  } catch (const std::exception& error) {
    throw CollectorProblem("write-failed",
                           std::string("Nothing is recorded: ") + error.what() +
                               ". Choose a folder that the nodes can write to with --gpu-profile-output.");
  }
}

}  // namespace gpu_profile
