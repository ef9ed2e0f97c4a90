#include "core/analysis/stacks_now/process_stack.hpp"

namespace gpu_profile {
namespace {

using recording::ThreadState;

// The other threads are only an aid, so few are listed, and only with their innermost frames.
constexpr size_t most_other_threads = 8, most_frames_of_other_thread = 32;

bool joins_thread(const Stack& stack) {
  return std::any_of(stack.begin(), stack.end(), [](const Frame& frame) {
    return frame.function == "join" && library_module(frame) == "threading";
  });
}

// The first that launches and has Python frames, which is the main thread if that does. Autograd's thread has
// them only in a hook, and then it is the one that the others wait for. With no window open, nothing is
// known of launches, so it is the main thread, or the first with Python frames that this one joins.
const ThreadNow& thread_that_matters(const std::vector<ThreadNow>& threads, const StackOfThread& stack_of) {
  const auto first = [&](const auto& is_wanted, const ThreadNow& otherwise) -> const ThreadNow& {
    const auto found = std::find_if(threads.begin(), threads.end(), is_wanted);
    return found == threads.end() ? otherwise : *found;
  };
  const bool has_python = !first([](auto& one) { return !one.python.empty(); }, threads[0]).python.empty();
  const ThreadNow& chosen =
      first([&](auto& one) { return one.launches && (!has_python || !one.python.empty()); }, threads[0]);
  const Stack stack = stack_of(chosen);
  if (is_in_backward(stack))
    return first([](auto& one) { return !one.python.empty() && one.name.starts_with("pt_autograd"); },
                 chosen);
  if (chosen.launches || !joins_thread(stack)) return chosen;
  return first([](auto& one) { return !one.python.empty() && !one.is_main; }, chosen);
}

// Leaves the frames that `other` has too, and the next one if that is only at another line. Returns whether
// they differ.
bool keep_shared_frames(Stack& stack, const Stack& other) {
  auto [own, theirs] = std::mismatch(stack.begin(), stack.end(), other.begin(), other.end());
  if (own == stack.end() && theirs == other.end()) return false;
  if (own != stack.end() && theirs != other.end() && own->function == theirs->function &&
      own->file == theirs->file)
    ++own;
  stack.erase(own, stack.end());
  return true;
}

// What all the looks that have one thread show of it.
struct ThreadOverLooks {
  Standing standing;
  std::string object;
  bool ran = false, did_not_run = false;  // neither, if that is not known
  bool held_gil = false;
};

ThreadOverLooks follow_thread(uint32_t id, const std::vector<ProcessLook>& looks,
                              const StackOfThread& stack_of) {
  ThreadOverLooks seen;
  std::map<ThreadState, size_t> states;
  std::vector<std::string> run_marks;
  bool has_stack = false;
  bool always_waits = true;
  for (auto look = looks.rbegin(); look != looks.rend(); ++look) {
    for (const ThreadNow& thread : look->seen.threads) {
      if (thread.thread != id) continue;
      if (const auto mark = look->run_marks.find(id); mark != look->run_marks.end() && !mark->second.empty())
        run_marks.push_back(mark->second);
      seen.held_gil |= (thread.marks & recording::sample_mark::holds_gil) != 0;
      if (const size_t count = ++states[thread.state];
          states.size() == 1 || count > states[seen.standing.state])
        std::tie(seen.standing.state, seen.object) = std::tie(thread.state, thread.object);
      // A stack that was changing as it was read is missing.
      const Stack stack = stack_of(thread);
      if (stack.empty()) continue;
      always_waits &= shows_wait(stack);
      if (!std::exchange(has_stack, true)) seen.standing.stack = stack;
      seen.standing.moves |= keep_shared_frames(seen.standing.stack, stack);
    }
  }
  seen.standing.waits = has_stack && always_waits;
  seen.did_not_run = run_marks.size() > 1 && run_marks.front() == run_marks.back();
  seen.ran = run_marks.size() > 1 && !seen.did_not_run;
  return seen;
}

Motion motion_of(const ThreadOverLooks& thread, const std::vector<ProcessLook>& looks) {
  const Standing& standing = thread.standing;
  const auto always = [&](bool ProcessLook::*fact) {
    return std::all_of(looks.begin(), looks.end(), [&](const ProcessLook& look) { return look.*fact; });
  };
  if (standing.waits) return Motion::waiting;
  if (looks.back().gpu_worked && !thread.did_not_run) return Motion::moving;
  const bool is_elsewhere = standing.state == ThreadState::io || standing.state == ThreadState::sleep;
  if (always(&ProcessLook::blocked_in_cuda) && !standing.moves && !thread.held_gil && !is_elsewhere)
    return Motion::waiting;
  // CUDA and MPI wait by spinning, and Python lets go of the GIL when it calls them.
  const bool is_busy = standing.state == ThreadState::running || standing.state == ThreadState::device;
  const bool is_unseen = standing.stack.empty() || (!standing.stack.back().is_native && !standing.moves);
  if (is_busy && is_unseen && !thread.held_gil)
    return always(&ProcessLook::gpu_unfinished) ? Motion::waiting : Motion::spinning;
  if (standing.moves) return Motion::moving;
  return thread.ran || is_busy ? Motion::still : Motion::blocked;
}

// Those with Python frames, or that launch. The pools of threads that libraries keep are only counted.
void list_other_threads(const ThreadsNow& seen, uint32_t shown, const StackOfThread& stack_of,
                        StackGroup& group) {
  group.unlisted_threads = seen.left_out;
  const bool has_python = std::any_of(seen.threads.begin(), seen.threads.end(),
                                      [](const ThreadNow& thread) { return !thread.python.empty(); });
  for (const ThreadNow& thread : seen.threads) {
    if (thread.thread == shown) continue;
    const bool matters = thread.is_main || thread.launches || !thread.python.empty();
    Stack stack = matters || !has_python ? stack_of(thread) : Stack();
    if (!matters && !own_frame(stack, {})) {
      ++group.unlisted_threads;
      continue;
    }
    stack.erase(stack.begin(),
                stack.end() - static_cast<ptrdiff_t>(std::min(stack.size(), most_frames_of_other_thread)));
    const bool waits = shows_wait(stack);
    const OtherThreads own{
        thread.is_main ? "main" : thread.name, 1, {stack, thread.state, false, waits}, thread.object};
    const auto same =
        std::find_if(group.other_threads.begin(), group.other_threads.end(), [&](const auto& other) {
          return std::tie(other.name, other.standing, other.object) ==
                 std::tie(own.name, own.standing, own.object);
        });
    if (same != group.other_threads.end()) {
      ++same->count;
    } else if (group.other_threads.size() < most_other_threads) {
      group.other_threads.push_back(own);
    } else {
      ++group.unlisted_threads;
    }
  }
}

}  // namespace

StackGroup group_of_process(AskedProcess process, const std::vector<ProcessLook>& looks,
                            const StackOfThread& stack_of) {
  StackGroup group{.motion = Motion::unsampled};
  // One look cannot tell whether a thread stands still.
  if (looks.size() > 1 && !looks.back().seen.threads.empty()) {
    const ThreadNow& thread = thread_that_matters(looks.back().seen.threads, stack_of);
    ThreadOverLooks seen = follow_thread(thread.thread, looks, stack_of);
    group.motion = motion_of(seen, looks);
    group.standing = std::move(seen.standing);
    group.standing.waits = group.motion == Motion::waiting;
    group.standing.moves = group.motion == Motion::moving;
    // The state of one that moves or waits changes by the moment, and would keep equal stacks apart.
    if (group.standing.moves || group.standing.waits) {
      group.standing.state = ThreadState::unknown;
    } else {
      process.object = seen.object;
    }
    if (!thread.is_main) group.thread = thread.name;
    list_other_threads(looks.back().seen, thread.thread, stack_of, group);
  }
  group.example = {process.node, process.pid};
  group.members.push_back(std::move(process));
  return group;
}

}  // namespace gpu_profile
