#include "core/collector/collector.hpp"

#include <unistd.h>

#include "core/base/self.hpp"
#include "core/collector/headroom.hpp"
#include "core/collector/mpi_calls.hpp"
#include "core/collector/nccl_payloads.hpp"
#include "core/collector/other_tools.hpp"
#include "core/collector/own_threads.hpp"
#include "core/collector/process_facts.hpp"
#include "core/recording/facts.hpp"
#include "core/session/injection.hpp"

namespace gpu_profile {
namespace {

namespace fact = recording::fact;
using recording::LossCause;
using Flush = CuptiThread::Flush;

constexpr Time round_period = 50ms;
constexpr Time flush_period = 250ms;
// A kernel that never ends keeps its buffer for ever, and no later window could be called whole.
constexpr Time force_flush_after = 10s;
// At exit: for work that is still on the GPU, for all calls of CUPTI, for one write, and for everything.
constexpr Time exit_patience_for_gpu = 1s;
constexpr Time exit_patience_for_cupti = 3s;
constexpr Time exit_patience_for_disk = 2s;
constexpr Time exit_patience = 5s;
// For a program that goes on afterwards.
constexpr Time save_patience = 1s;

}  // namespace

Collector::Collector(Session session)
    : session_(std::move(session)),
      settings_(parse_settings(session_.options)),
      process_id_(std::to_string(::getpid()) + "." + to_field(monotonic_now())) {
  recorder_.add_facts(initial_facts(session_));
  recorder_.add_facts({{fact::process_id, process_id_}});
  note_memory_limit();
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
    if (gate_.wants_tracing()) cupti_.start_tracing_here();
    follow_schedule();
    broker_->cuda_has_started();
    if (!settings_.counters) return;
    samplers_.emplace(broker_->library().path, recorder_);
    samplers_->start_likely(is_tracing(), is_tracing() || settings_.start.by_program());
  });
}

void Collector::start() {
  std::vector<int> ours = agent_.descriptors();
  for (const int socket : samplers_ ? samplers_->descriptors() : std::vector<int>()) ours.push_back(socket);
  try {
    cupti_.start();
    start_own_thread("gpu-profile", [this, ours] {
      has_own_descriptors_ = separate_descriptors(ours);
      is_running_ = true;
      progress_bell_.ring();
      run();
    });
  } catch (const std::exception&) {
    cupti_.stop();
    nvtx_recording = false;
    if (broker_) broker_->set_tracing(false);
    hang_up();
    throw;
  }
  wait_until([&] { return is_running_.load(); }, save_patience);
  if (!has_own_descriptors_) return;
  for (const int descriptor : ours) Descriptor(descriptor).close();
}

void Collector::start_tracing_now() noexcept {
  try {
    if (may_trace_) cupti_.start_tracing_here();
  } catch (const std::exception&) {
    // The CUPTI thread tries too, and the recording then says why it fails.
  }
}

void Collector::look_at_program() {
  read_rank_variables();
  if (program_uses_mpi()) uses_mpi_ = true;
}

void Collector::finish(int exit_code) {
  exit_code_ = exit_code;
  finishing_ = true;
  wait_until([] { return false; }, exit_patience);
}

void Collector::save() {
  const uint64_t request = ++saves_wanted_;
  wait_until([&] { return saves_done_ >= request; }, execs_ ? exit_patience : save_patience);
}

void Collector::save_before_exec() {
  execs_ = true;
  save();
}

void Collector::wait_until(const std::function<bool()>& done, Time patience) {
  const int callers_errno = errno;
  recorder_bell.ring();
  for (const Deadline deadline(patience);
       !finished_ && !done() && !deadline.passed() && recorder_.time_in_write() < exit_patience_for_disk;)
    progress_bell_.wait(20ms);
  errno = callers_errno;
}

void Collector::run() noexcept {
  while (!finishing_ && !agent_.job_has_ended()) {
    const uint64_t saves = saves_wanted_;
    guarded([&] { round(); });
    if (saves != saves_done_ || noted_exec_ != execs_) {
      guarded([&] { collect_everything(execs_); });
      if (const bool execs = execs_; std::exchange(noted_exec_, execs) != execs)
        recorder_.add_facts({{fact::exec, execs ? "1" : ""}});
      guarded([&] { recorder_.write(true); });
      saves_done_ = saves;
      progress_bell_.ring();
    }
    recorder_bell.wait(round_period);
  }
  guarded([&] { last_round(); });
  nvtx_recording = false;
  // For a message that is still to be said, and so that no call is under way while the process exits.
  cupti_.ask_briefly(Flush::none);
  cupti_.stop();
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
  if (samplers_) samplers_->hang_up();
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
    if (!agent_.tell_problem(problem)) cupti_.tell_user_soon(problem.what());
  } else if (!failed_) {
    recorder_.add_facts({{fact::problem_prefix + std::string(problem.kind()), problem.what()}});
  }
  failed_ = true;
  may_trace_ = false;
  want_tracing(false);
}

void Collector::round() {
  agent_.update();
  const bool flush_is_due = can_record_ && next_flush_.passed();
  if (flush_is_due) {
    next_flush_ = Deadline(flush_period);
  } else {
    cupti_.ask_briefly(Flush::none);
  }
  if (!can_record_ && samplers_) samplers_->hang_up();
  if (!can_record_) return;
  const std::optional<Ticks> held_before = held_since_;
  if (flush_is_due) flush_cupti();
  cupti_.rethrow();
  watch_devices();
  if (broker_ && !failed_) broker_->check_still_ours();
  if (devices_.driver_ready()) follow_schedule();
  gather();
  // A buffer that has outlasted two flushes may never come.
  if (flush_is_due && (untimed_.count > 0 || (held_before && held_before == held_since_)))
    gather_held_work(false);
  if (flush_is_due) recorder_.write(is_tracing() && !recorder_.looks_back());
  if (flush_is_due || !is_tracing()) gate_.after_writing();
}

void Collector::last_round() {
  agent_.update();
  if (!can_record_) return;
  guarded([&] { collect_everything(true); });
  if (!can_record_) return;
  if (samplers_) samplers_->finish(recorder_.is_open());
  note_memory_limit();
  const std::string how = finishing_ ? std::to_string(exit_code_ & 0xff) : fact::ended_outlived;
  recorder_.add_facts({{fact::cpus, format_ranges(allowed_cpus(::getpid()))}, {fact::ended, how}});
  recorder_.write();
}

// If the process ends, work that is still on the GPU gets a moment to finish.
void Collector::collect_everything(bool process_ends) {
  if (!can_record_) return;
  const Deadline cupti_by(process_ends ? exit_patience_for_cupti : save_patience / 2);
  guarded([&] {
    cupti_.ask(Flush::none, cupti_by.left());
    cupti_.rethrow();
    watch_devices();
    if (broker_) broker_->check_still_ours();
    follow_schedule();
  });
  if (broker_ && !failed_) {
    for (const Deadline deadline(exit_patience_for_gpu); cupti_.ask(Flush::plain, cupti_by.left());) {
      gather();
      if (!process_ends || !broker_->holding_since() || deadline.passed()) break;
      recorder_bell.wait(5ms);
    }
    // Only a process that outlives the job goes on launching.
    if (agent_.job_has_ended() && !finishing_) {
      may_trace_ = false;
      want_tracing(false);
    }
    if (process_ends) cupti_.ask(Flush::forced, cupti_by.left());
  }
  next_names_ = Deadline(0s);
  gather();
  gather_held_work(true);
  // What has just been read may hold a trigger.
  if (process_ends) return gate_.end_with_process(is_tracing());
  follow_schedule();
}

void Collector::follow_schedule() {
  // Asked first: a thread of the program may turn it on meanwhile, for a window that the gate has yet to see.
  const bool was_wanted = cupti_.wants_tracing();
  const bool wanted = gate_.wants_tracing() && may_trace_;
  if (wanted != was_wanted) want_tracing(wanted);
  // A trigger has to see the ranges.
  nvtx_recording =
      wanted || (settings_.start.kind == Trigger::Kind::range && may_trace_ && gate_.expects_more());
  gate_.follow(is_tracing());
}

void Collector::want_tracing(bool on) {
  if (on || !may_trace_) nvtx_recording = on;
  cupti_.want_tracing(on);
  cupti_.ask_briefly(Flush::none);
}

void Collector::flush_cupti() {
  const std::optional<Ticks> held_since = broker_ && !failed_ ? broker_->holding_since() : std::nullopt;
  // A flush that was blocked has not had its chance yet.
  if (!held_since || held_since != held_since_ || cupti_.is_blocked())
    force_flush_ = Deadline(force_flush_after);
  held_since_ = held_since;
  const bool has_records = !failed_ && (is_tracing() || held_since);
  cupti_.ask_briefly(!has_records ? Flush::none : force_flush_.passed() ? Flush::forced : Flush::plain);
}

void Collector::gather_held_work(bool is_last_look) {
  if (!broker_ || failed_) return;
  const UntimedWork before = std::exchange(
      untimed_,
      broker_->read_held_buffers([&](const CUpti_Activity& record) { decoder_.decode(record, *broker_); }));
  gather();
  // Work that is merely waiting its turn changes from look to look, and is not worth a note.
  const bool is_stuck = untimed_.count > 0 && (is_last_look || untimed_.since == before.since);
  Fields about;
  if (is_stuck)
    about = {{"count", std::to_string(untimed_.count)}, {"first", untimed_.first.substr(0, 1024)}};
  if (is_stuck && untimed_.communicates) about["communicates"] = "1";
  if (is_stuck && cupti_.is_blocked()) about["blocked"] = "1";
  const std::pair note(is_stuck ? untimed_.since : 0, encode_fields(about));
  if (std::exchange(noted_as_untimed_, note) != note)
    recorder_.add_facts({{fact::untimed, note.second}}, is_stuck ? note.first : ticks_now());
}

void Collector::gather() {
  const Ticks began = ticks_now();
  choose_detail();
  const auto decode = [&](const CUpti_Activity& record) { decoder_.decode(record, *broker_); };
  // For no longer than a round, or a program that launches as fast as we read would starve the rest.
  const Deadline deadline(finishing_ || execs_ ? exit_patience : round_period);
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
    recorder_.add_loss(LossCause::cupti, cupti_.take_dropped());
    recorder_.add_loss(LossCause::gpu_backlog, broker_->take_dropped_as_backlog());
    const Ticks sampled =
        samplers_ ? gate_.ticks_at(std::min(samplers_->whole_until(), monotonic_now())) : began;
    recorder_.whole_until(std::min({began, sampled, broker_->holding_since().value_or(began)}));
  }
}

void Collector::gather_ranges() {
  const bool awaits_range = settings_.start.kind == Trigger::Kind::range;
  const auto is_recorded = [&] {
    return !awaits_range || cupti_.wants_tracing() || range_triggers->own_window() != 0 ||
           range_triggers->has_news();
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
  samplers_->follow(devices_.in_use(), is_tracing() || (broker_ && broker_->holding_since()));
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
    if (recorder_.open()) return agent_.report({{"type", collector_message::records}, {"id", process_id_}});
    can_record_ = may_trace_ = false;
    want_tracing(false);
  } catch (const std::exception& error) {
    throw CollectorProblem("write-failed",
                           std::string("Nothing is recorded: ") + error.what() +
                               ". Choose a folder that the nodes can write to with --gpu-profile-output.");
  }
}

}  // namespace gpu_profile
