#include "core/collector/collector.hpp"

#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "core/collector/nccl_payloads.hpp"
#include "core/collector/process_facts.hpp"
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
// CUPTI slows the first step after it is enabled, so that happens this long before the window.
constexpr Time lead_in = 1s;
// Covers the error of the clocks.
constexpr Time lead_out = 50ms;
// At exit: for work that is still on the GPU, and then for everything, a stalled disk included.
constexpr Time exit_patience_for_gpu = 1s;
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
  read_rank_variables();
  guarded([&] {
    agent_.update();
    broker_.emplace(load_cupti(devices_.driver_version()));
    recorder_.add_facts({{fact::cupti_path, broker_->library().path},
                         {fact::cupti_version, std::to_string(broker_->library().version)}});
    agent_.update();
    follow_schedule();
  });
  start_thread_without_signals(
      [](void* self) -> void* {
        static_cast<Collector*>(self)->run();
        return nullptr;
      },
      this);
}

void Collector::finish() {
  finishing_ = true;
  recorder_bell.ring();
  for (const Deadline deadline(exit_patience); !finished_ && !deadline.passed();)
    finished_bell_.wait(deadline.left());
}

void Collector::run() noexcept {
  ::prctl(PR_SET_NAME, "gpu-profile");
  while (!finishing_ && !agent_.job_has_ended()) {
    guarded([&] { round(); });
    recorder_bell.wait(round_period);
  }
  guarded([&] { last_round(); });
  nvtx_recording = false;
  agent_.hang_up();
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
  set_tracing(false);
}

void Collector::round() {
  agent_.update();
  if (!can_record_) return;
  watch_devices();
  if (devices_.driver_ready()) follow_schedule();
  const bool flush_is_due = next_flush_.passed();
  if (flush_is_due) {
    next_flush_ = Deadline(flush_period);
    flush_cupti();
  }
  gather();
  if (flush_is_due) recorder_.write();
  check_size();
}

void Collector::last_round() {
  agent_.update();
  if (!can_record_) return;
  watch_devices();
  if (broker_) {
    for (const Deadline deadline(exit_patience_for_gpu); !deadline.passed(); recorder_bell.wait(5ms)) {
      broker_->flush(false);
      gather();
      if (!broker_->holding_since()) break;
    }
    // Only a process that outlives the job goes on launching.
    if (!finishing_) set_tracing(false);
    broker_->flush(true);
  }
  gather();
  recorder_.add_facts({{fact::cpus, format_ranges(allowed_cpus(::getpid()))}, {fact::ended, ""}});
  recorder_.write();
}

void Collector::follow_schedule() {
  const Schedule schedule = agent_.schedule();
  const Time now = monotonic_now();
  set_tracing(!failed_ && !full_ && now >= schedule.start - lead_in && now < schedule.stop + lead_out);
}

void Collector::set_tracing(bool on) {
  nvtx_recording = on;
  if (on == tracing_) return;
  tracing_ = on;
  const Ticks asked = ticks_now();
  broker_->set_tracing(on);
  recorder_.add_facts({{on ? fact::tracing_began : fact::tracing_ended, ""}}, on ? ticks_now() : asked);
}

void Collector::flush_cupti() {
  if (!broker_ || !devices_.driver_ready()) return;
  const std::optional<Ticks> held_since = broker_->holding_since();
  if (!held_since || held_since != held_since_) force_flush_ = Deadline(force_flush_after);
  held_since_ = held_since;
  if (tracing_ || held_since) broker_->flush(force_flush_.passed());
}

void Collector::gather() {
  const Ticks began = ticks_now();
  const auto decode = [&](const CUpti_Activity& record) { decoder_.decode(record, *broker_); };
  // For no longer than a round, or a program that launches as fast as we read would starve the rest.
  const Deadline deadline(finishing_ ? exit_patience : round_period);
  while (broker_ && !deadline.passed() && broker_->read_buffer(decode)) {
    if (!recorder_.is_open()) watch_devices();
    recorder_.write_if_large();
  }
  if (deadline.passed()) recorder_bell.ring();
  watch_devices();
  if (!recorder_.is_open()) return;

  drain_nvtx_events(recorder_.batch(), recorder_.dictionary(), [&] { recorder_.write_if_large(); });
  for (recording::Communicator& communicator : take_communicators())
    recorder_.batch().add(std::move(communicator));
  recorder_.add_facts(take_rank_facts());
  recorder_.add_loss(LossCause::range_backlog, nvtx_pool.take_dropped());
  if (broker_) {
    recorder_.add_loss(LossCause::cupti, broker_->take_dropped_by_cupti());
    recorder_.add_loss(LossCause::gpu_backlog, broker_->take_dropped_as_backlog());
    recorder_.whole_until(std::min(began, broker_->holding_since().value_or(began)));
  }
}

void Collector::watch_devices() {
  std::vector<recording::Device> changed = devices_.update(decoder_.worked_devices());
  if (changed.empty()) return;
  for (recording::Device& device : changed) recorder_.batch().add(std::move(device));
  const std::vector<recording::Device> in_use = devices_.in_use();
  if (in_use.empty()) return;
  if (const auto cpus = follower_.follow(in_use)) recorder_.add_facts({{fact::cpus, format_ranges(*cpus)}});
  // Not before: a launcher that only counts the GPUs is no rank, and leaves no file.
  if (!recorder_.is_open()) open_recording();
}

void Collector::open_recording() {
  recorder_.add_facts(take_rank_facts());
  recorder_.add_loss(LossCause::before_cuda, nvtx_pool.take_dropped());
  try {
    recorder_.open(agent_.create_recording());
  } catch (const std::exception& error) {
    throw CollectorProblem("write-failed",
                           std::string("Nothing is recorded: ") + error.what() +
                               ". Choose a folder that the nodes can write to with --gpu-profile-output.");
  }
}

void Collector::check_size() {
  if (!tracing_ || !recorder_.nears(settings_.max_size)) return;
  full_ = true;
  agent_.tell({{"type", collector_message::full}, {"time", to_field(monotonic_now())}});
  recorder_.add_facts({{fact::full, ""}});
  set_tracing(false);
}

}  // namespace gpu_profile
