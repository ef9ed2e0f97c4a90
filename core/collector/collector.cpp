#include "core/collector/collector.hpp"

#include <unistd.h>

#include "core/base/self.hpp"
#include "core/collector/own_threads.hpp"
#include "core/collector/process_facts.hpp"
#include "core/collector/staying_off.hpp"
#include "core/recording/facts.hpp"
#include "core/session/injection.hpp"

namespace gpu_profile {
namespace {

namespace fact = recording::fact;

// The schedule is followed this closely, and the sources' buffers have to last this long.
constexpr Time round_period = 50ms;
// While nothing is traced there is only a round for each pulse, and the driver is asked this often whether
// the program has opened another GPU.
constexpr Time driver_look_period_at_rest = 1s;
// A killed process loses about twice this. Writing more often would compress worse.
constexpr Time write_period = 250ms;
// An exit is held up for no longer than these: by work that is still on the GPU, by all calls of CUDA, by
// one write, and by everything together.
constexpr Time gpu_timeout_at_exit = 1s;
constexpr Time cuda_timeout_at_exit = 3s;
constexpr Time disk_timeout_at_exit = 2s;
constexpr Time exit_timeout = 5s;
// A program that goes on afterwards is held up for no longer than this.
constexpr Time save_timeout = 1s;
// Nothing rings when the GPU finishes its work, so an exit flushes this often while it waits for that.
constexpr Time exit_flush_period = 5ms;
// The bell wakes only one of several threads that wait, and none for a stalled disk, so each also looks.
constexpr Time progress_check_period = 20ms;

}  // namespace

Collector::Collector(Session session)
    : session_(std::move(session)),
      settings_(parse_settings(session_.options)),
      process_id_(std::to_string(::getpid()) + "." + to_field(monotonic_now())),
      sources_(source_table(), recorder_,
               [this] {
                 devices_.ask_driver();
                 return devices_.driver_ready();
               }),
      hub_{session_,
           settings_,
           recorder_,
           gate_,
           devices_,
           sources_,
           [this](const std::vector<uint32_t>& worked_ordinals) { watch_devices(worked_ordinals); },
           [this] { return finishing_ || agent_.job_has_ended(); }} {
  recorder_.on_batch = [this] { frame_news_.add(recorder_.batch(), recorder_.dictionary().generation()); };
  recorder_.add_facts(initial_facts(session_));
  recorder_.add_facts({{fact::process_id, process_id_}});
  note_memory_limit();
  read_rank_variables();
  give_up_on_failure([&] {
    agent_.update();
    if (const auto tool = earlier_tool()) throw CollectorProblem("cupti-busy", stepping_aside_for(*tool));
  });
  // They attach even beside another tool, since some can still tell which rank this is.
  give_up_on_failure([&] {
    sources_.attach(hub_);
    if (has_given_up_) return;
    agent_.update();
    if (gate_.wants_tracing()) sources_.start_inside_cuinit();
    follow_schedule();
    sources_.before_cuda_runs();
  });
}

void Collector::start() {
  std::vector<int> ours = agent_.descriptors();
  for (const int descriptor : sources_.descriptors()) ours.push_back(descriptor);
  try {
    cuda_thread_.start();
    start_own_thread("gpu-profile", [this, ours] {
      has_own_descriptors_ = separate_descriptors(ours);
      is_running_ = true;
      progress_bell_.ring();
      run();
    });
  } catch (const std::exception&) {
    sources_.stop_inside_cuinit();
    hang_up();
    throw;
  }
  wait_until([&] { return is_running_.load(); }, save_timeout);
  if (!has_own_descriptors_) return;
  for (const int descriptor : ours) Descriptor(descriptor).close();
}

void Collector::look_at_program() {
  read_rank_variables();
  sources_.look_at_program();
}

void Collector::finish(int exit_code) {
  exit_code_ = exit_code;
  finishing_ = true;
  wait_until([] { return false; }, exit_timeout);
}

void Collector::save() {
  const uint64_t request = ++saves_wanted_;
  wait_until([&] { return saves_done_ >= request; }, execs_ ? exit_timeout : save_timeout);
}

void Collector::save_before_exec() {
  execs_ = true;
  save();
}

void Collector::wait_until(const std::function<bool()>& done, Time timeout) {
  const int callers_errno = errno;
  recorder_bell.ring();
  for (const Deadline deadline(timeout);
       !finished_ && !done() && !deadline.passed() && recorder_.time_in_write() < disk_timeout_at_exit;)
    progress_bell_.wait(progress_check_period);
  errno = callers_errno;
}

void Collector::run() noexcept {
  while (!finishing_ && !agent_.job_has_ended()) {
    const uint64_t saves = saves_wanted_;
    give_up_on_failure([&] { round(); });
    if (next_pulse_.passed()) send_pulse();
    look_answers_.round();
    if (saves != saves_done_ || noted_exec_ != execs_) {
      give_up_on_failure([&] { drain_everything(execs_); });
      if (const bool execs = execs_; std::exchange(noted_exec_, execs) != execs)
        recorder_.add_facts({{fact::exec, execs ? "1" : ""}});
      give_up_on_failure([&] { recorder_.write(true); });
      saves_done_ = saves;
      progress_bell_.ring();
    }
    recorder_bell.wait(std::min(is_at_rest() ? pulse_period : round_period, next_pulse_.left()));
  }
  give_up_on_failure([&] { last_round(); });
  send_pulse();
  silence_sources();
  // For a message that is still to be said, and so that no call is under way while the process exits.
  cuda_thread_.ask_briefly(Flush::none);
  cuda_thread_.stop();
  agent_.report(
      {{"type", collector_message::leaves}, {"code", finishing_ ? std::to_string(exit_code_) : ""}});
  hang_up();
  finished_ = true;
  progress_bell_.ring();
}

void Collector::note_memory_limit() {
  if (const std::string limit = memory_limit_in_force(); !limit.empty())
    recorder_.add_facts({{fact::memory_limit, limit}});
}

void Collector::hang_up() {
  agent_.hang_up();
  sources_.hang_up();
}

void Collector::give_up_on_failure(const std::function<void()>& work) {
  try {
    work();
  } catch (const WriteFailure& failure) {
    can_record_ = false;
    if (!agent_.tell_problem(failure)) cuda_thread_.tell_user_soon(failure.what());
    give_up(failure);
  } catch (const CollectorProblem& problem) {
    give_up(problem);
  } catch (const std::exception& error) {
    give_up({"collector-failed", std::string("Recording stopped early: ") + error.what() + "."});
  }
}

void Collector::give_up(const CollectorProblem& problem) {
  if (!std::exchange(has_given_up_, true) && can_record_) recorder_.add_problem(problem);
  sources_.stop_for_good();
}

void Collector::round() {
  agent_.update();
  const bool writes = can_record_ && next_write_.passed();
  if (writes) next_write_ = Deadline(write_period);
  const Flush flush = writes && !has_given_up_ ? sources_.flush_wanted() : Flush::none;
  if (flush != Flush::none || !is_at_rest() || next_driver_look_.passed()) {
    next_driver_look_ = Deadline(driver_look_period_at_rest);
    cuda_thread_.ask_briefly(flush);
  }
  if (!can_record_) return sources_.hang_up();
  sources_.check();
  watch_devices();
  if (devices_.driver_ready()) follow_schedule();
  drain(writes ? Drain::Occasion::write : Drain::Occasion::round);
  if (writes) recorder_.write(sources_.is_tracing() && !recorder_.looks_back());
  if (writes || !sources_.is_tracing()) gate_.after_writing();
}

// A window that a command or the clock opens is known a second beforehand. One that another rank opens is
// not.
bool Collector::is_at_rest() const {
  return recorder_.is_open() && devices_.driver_ready() && !sources_.wants_tracing() &&
         !sources_.is_tracing() && !sources_.awaits_gpu() &&
         !(settings_.start.by_program() && gate_.expects_more()) && !look_answers_.is_answering();
}

void Collector::send_pulse() noexcept {
  next_pulse_ = Deadline(pulse_period);
  try {
    frame_news_.tell();
    if (!look_answers_.tell_identity()) return;
    PulseParts parts = sources_.pulse_parts();
    pulses_.beat(monotonic_now(), std::move(parts),
                 [&](const Pulse& pulse) { return agent_.has_room() && agent_.tell(to_fields(pulse)); });
  } catch (const std::exception&) {
    // It fails only this pulse, and never the recording.
  }
}

void Collector::last_round() {
  agent_.update();
  if (!can_record_) return;
  give_up_on_failure([&] { drain_everything(true); });
  if (!can_record_) return;
  sources_.finish();
  note_memory_limit();
  const std::string how = finishing_ ? std::to_string(exit_code_ & 0xff) : fact::ended_outlived;
  recorder_.add_facts({{fact::cpus, format_ranges(allowed_cpus(::getpid()))}, {fact::ended, how}});
  recorder_.write();
}

// If the process ends, work that is still on the GPU gets a moment to finish.
void Collector::drain_everything(bool process_ends) {
  if (!can_record_) return;
  const Deadline cuda_by(process_ends ? cuda_timeout_at_exit : save_timeout / 2);
  give_up_on_failure([&] {
    cuda_thread_.ask(Flush::none, cuda_by.left());
    sources_.check();
    watch_devices();
    follow_schedule();
  });
  if (!has_given_up_) {
    for (const Deadline deadline(gpu_timeout_at_exit); cuda_thread_.ask(Flush::plain, cuda_by.left());) {
      drain(Drain::Occasion::round);
      if (!process_ends || !sources_.awaits_gpu() || deadline.passed()) break;
      recorder_bell.wait(exit_flush_period);
    }
    // Only a process that outlives the job goes on launching.
    if (agent_.job_has_ended() && !finishing_) sources_.stop_for_good();
    if (process_ends) cuda_thread_.ask(Flush::forced, cuda_by.left());
  }
  drain(Drain::Occasion::last);
  // What has just been read may hold a trigger.
  if (process_ends) return gate_.end_with_process(sources_.is_tracing());
  follow_schedule();
}

void Collector::drain(Drain::Occasion occasion) {
  const Ticks began = ticks_now();
  // A source reads for no longer than a round, or a program that is as fast as we are would starve the rest.
  sources_.drain({has_given_up_ ? Drain::Occasion::round : occasion,
                  finishing_ || execs_ ? exit_timeout : round_period});
  watch_devices();
  if (!recorder_.is_open()) return;
  recorder_.add_facts(take_rank_facts());
  if (!has_given_up_) recorder_.whole_until(std::min(began, sources_.whole_until()));
}

void Collector::follow_schedule() {
  sources_.follow([&] { return gate_.wants_tracing(); });
  gate_.follow(sources_.is_tracing());
}

void Collector::watch_devices(const std::vector<uint32_t>& worked_ordinals) {
  std::vector<recording::Device> changed = devices_.update(worked_ordinals);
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
  try {
    if (recorder_.open()) return agent_.report({{"type", collector_message::records}, {"id", process_id_}});
    can_record_ = false;
    sources_.stop_for_good();
  } catch (const std::exception& error) {
    throw WriteFailure(std::string("Nothing is recorded: ") + error.what() +
                       ". Choose a folder that the nodes can write to with --gpu-profile-output.");
  }
}

}  // namespace gpu_profile
