#include "core/watch/pause_verdict.hpp"

#include "core/analysis/host/lines/activity.hpp"
#include "core/base/text.hpp"
#include "core/watch/standstill.hpp"

namespace gpu_profile {
namespace {

using recording::ThreadState;

// The start-up is over after this many steps. A rhythm may be one of the start-up's own broadcasts, so it
// needs more, as does a job that has only its calls to show.
constexpr uint64_t steps_of_start_up = 2, rhythms_of_start_up = 8, calls_of_start_up = 20;
// A job that has shown no step and no collective by this time may never have any.
constexpr Time longest_start_up = 30min;
// A checkpoint's writes may pause for this long, as while a file is synced.
constexpr Time longest_gap_in_data = 30s;
// This many graphs may be queued in any program, and are soon done.
constexpr uint64_t few_graphs = 4;

bool has_started(const Vitals& vitals) {
  if (vitals.sign >= StepSign::range) return vitals.steps >= steps_of_start_up;
  return vitals.steps >= rhythms_of_start_up || std::ranges::any_of(vitals.entered, [](const Entered& one) {
           return one.calls >= calls_of_start_up;
         });
}

// Whether its frames say that it saves, evaluates or compiles, which may take minutes on the host alone.
bool is_at_long_task(const Stack& stack, const UserCode& user_code) {
  const Activity activity = kind_of(stack).activity;
  if (activity == Activity::saving || activity == Activity::compiling || activity == Activity::tuning)
    return true;
  const std::optional<size_t> own = own_frame(stack, user_code);
  return own &&
         std::any_of(stack.begin(), stack.begin() + static_cast<ptrdiff_t>(*own) + 1, [](const Frame& frame) {
           const std::string name = lower_case(frame.function);
           return frame.line != 0 &&
                  has_any(name, {"checkpoint", "ckpt", "save", "evaluat", "eval_", "_eval", "validat"}) &&
                  !has_any(name, {"train", "pyeval"}) && !library_module(frame).starts_with("torch.");
         });
}

// As a server does that has no request. `is_awaited` if others wait for it, where a plain lock is a deadlock.
bool awaits_input(const Standstill::Process& process, bool is_awaited) {
  const Stack& stack = process.standing().stack;
  if (!may_await_requests(kind_of(stack).activity)) return false;
  if (awaits_message(stack)) return true;
  const std::string& object = process.object;
  if (process.standing().state == ThreadState::io)
    return !object.starts_with('/') || object.starts_with("/dev/");
  return !is_awaited && std::ranges::any_of(stack, [](const Frame& frame) {
    return library_module(frame) == "threading" || has_any(frame.function, {"cond_", "condition_variable"});
  });
}

// A server's other ranks wait to be handed the next request. Those that wait in a reduction are in the middle
// of their work.
bool may_await_request(const std::optional<Standstill::Call>& call) {
  return !call || has_any(call->name, {"Broadcast", "Bcast", "ncclScatter", "MPI_Scatter", "Barrier"});
}

// All of them wait for their GPUs or for each other.
RunState state_of_waiting(const Pause& pause, const Standstill& standstill) {
  for (const Standstill::Process& process : standstill.processes) {
    const MemberState& state = process.member->state;
    // What is queued may simply take this long.
    if (state.vitals.graphs_queued > std::max(state.vitals.most_graphs_awaited, few_graphs) ||
        !state.backlog || pause.length < *state.backlog)
      return RunState::unknown;
  }
  return RunState::hung;
}

RunState state_of_suspect(const Standstill::Process& process, const Pause& pause,
                          const Standstill& standstill, const UserCode& user_code) {
  const MemberState& state = process.member->state;
  if (state.has_ended || process.motion() == Motion::stopped || process.motion() == Motion::unanswered)
    return RunState::hung;
  if (state.vitals.moved_data &&
      state.at - *state.vitals.moved_data < std::min(longest_gap_in_data, pause.length / 2))
    return RunState::paused;
  const bool is_awaited = !standstill.waiting.empty();
  const bool trains = state.vitals.sign == StepSign::optimizer && !pause.is_server;
  const bool may_serve = pause.is_server || (!trains && may_await_request(standstill.call));
  if (may_serve && awaits_input(process, is_awaited)) return RunState::idle;
  const bool is_overdue = pause.length >= longest_patience;
  if (is_at_long_task(process.standing().stack, user_code))
    return is_overdue && (is_awaited || process.motion() == Motion::blocked) ? RunState::hung
                                                                             : RunState::paused;
  // It may be scoring an evaluation on the CPU.
  if (process.motion() == Motion::moving || process.motion() == Motion::spinning)
    return is_awaited && (is_overdue || pause.is_patience_given) ? RunState::hung : RunState::paused;
  if (is_awaited || trains || state.vitals.is_in_step) return RunState::hung;
  if (process.motion() == Motion::unsampled) return RunState::unknown;
  const bool is_locked = process.standing().state == ThreadState::lock && state.vitals.steps > 0;
  return is_locked && !pause.is_server ? RunState::hung : RunState::idle;
}

RunState state_of(const Pause& pause, const Standstill& standstill, const UserCode& user_code) {
  bool is_started = false;
  for (const Standstill::Process& process : standstill.processes) {
    const Vitals& vitals = process.member->state.vitals;
    const bool may_launch =
        process.motion() >= Motion::still && !vitals.waits_since && !process.member->state.has_ended;
    if (!vitals.sees_launches && may_launch && !standstill.waiting.contains(process.id))
      return RunState::unknown;
    is_started |= has_started(vitals);
  }
  if (!is_started && !(standstill.call && pause.length >= longest_patience))
    return pause.since + pause.length < longest_start_up ? RunState::starting : RunState::unknown;
  if (standstill.suspects.empty()) return state_of_waiting(pause, standstill);
  // One that is busy with good reason explains why the others stand still.
  std::set<RunState> states;
  for (const Standstill::Process& process : standstill.processes) {
    if (standstill.suspects.contains(process.id))
      states.insert(state_of_suspect(process, pause, standstill, user_code));
  }
  for (const RunState state : {RunState::paused, RunState::idle, RunState::unknown}) {
    if (states.contains(state)) return state;
  }
  return RunState::hung;
}

}  // namespace

bool awaits_message(const Stack& stack) {
  const StackKind kind = kind_of(stack);
  return may_await_requests(kind.activity) &&
         (kind.is_event_loop ||
          std::ranges::any_of(stack,
                              [](const Frame& frame) {
                                const std::string module = library_module(frame);
                                return module == "queue" || module == "multiprocessing.queues" ||
                                       module.starts_with("zmq") ||
                                       (module == "socket" && frame.function == "accept");
                              }) ||
          (stack.size() > 1 && library_module(stack.end()[-2]) == "socketserver" &&
           library_module(stack.back()) == "selectors"));
}

PauseVerdict judge_pause(const Pause& pause, const Members& members, const JobStacks& stacks) {
  const Standstill standstill = find_standstill(pause.processes, members, stacks);
  PauseVerdict verdict{state_of(pause, standstill, members.user_code())};
  if (verdict.state != RunState::hung) return verdict;
  verdict.alert = hang_alert(standstill, members, pause.length);
  verdict.alert->since = pause.since;
  return verdict;
}

}  // namespace gpu_profile
