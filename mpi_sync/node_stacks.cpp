#include "mpi_sync/node_stacks.hpp"

#include <fmt/core.h>

#include <atomic>
#include <thread>

#include "core/analysis/stacks_now/process_stack.hpp"
#include "core/base/self.hpp"
#include "core/load/native_names.hpp"

namespace gpu_profile {
namespace {

struct NodeProcess {
  AskedProcess process;
  std::optional<Motion> silence;  // why it has no looks
  std::vector<ProcessLook> looks;
};

// A stalled disk must not make each question leave another thread behind.
std::atomic<bool> is_naming{false};

Stack python_stack_of(const ThreadNow& thread) {
  Stack stack;
  for (const KeptFrame& frame : thread.python) stack.push_back({frame.function, frame.file, frame.line});
  return stack;
}

Stack named_stack(const ThreadNow& thread) {
  std::vector<NativeAddress> addresses;
  for (const KeptFrame& frame : thread.native)
    addresses.push_back({frame.file, frame.build_id, frame.address});
  Stack stack = python_stack_of(thread);
  for (Frame& frame : name_native_stack(addresses, !stack.empty())) stack.push_back(std::move(frame));
  return stack;
}

Stack unnamed_stack(const ThreadNow& thread) {
  Stack stack = python_stack_of(thread);
  if (!stack.empty()) return stack;
  for (const KeptFrame& frame : thread.native)
    stack.push_back({fmt::format("{:#x}", frame.address), frame.file, 0, true});
  return stack;
}

JobStacks stacks_of_node(int node, const std::vector<NodeProcess>& processes, const StackOfThread& stack_of) {
  JobStacks stacks;
  stacks.nodes[node] = host_name();
  for (const auto& [process, silence, looks] : processes) {
    StackGroup group = group_of_process(process, looks, stack_of);
    group.motion = silence.value_or(group.motion);
    stacks.add(std::move(group));
    if (looks.empty()) continue;
    for (const std::string& problem : looks.back().seen.problems) stacks.add_note(problem);
  }
  return stacks;
}

}  // namespace

std::pair<JobStacks, std::future<JobStacks>> start_node_stacks(
    int node, const std::vector<NodeServer::Looked>& processes) {
  std::vector<NodeProcess> own;
  for (const NodeServer::Looked& one : processes) {
    NodeProcess& process = own.emplace_back(NodeProcess{{node, one.pid, one.identity}, {}, {}});
    if (one.looks) process.looks = decode_looks(read_from_start(one.looks));
    if (!one.looks) process.silence = one.is_stopped ? Motion::stopped : Motion::unanswered;
  }
  JobStacks unnamed = stacks_of_node(node, own, unnamed_stack);
  unnamed.add_note(
      "Some native frames have no names, since their files could not be read in time. Ask again.");
  std::promise<JobStacks> promise;
  std::future<JobStacks> named = promise.get_future();
  if (is_naming.exchange(true)) {
    promise.set_value(unnamed);
    return {std::move(unnamed), std::move(named)};
  }
  auto name = [node, own = std::move(own), unnamed](std::promise<JobStacks> result) {
    JobStacks stacks = unnamed;
    try {
      stacks = stacks_of_node(node, own, named_stack);
    } catch (const std::exception& error) {
      stacks.notes.back() = std::string("Native frames have no names: ") + error.what() + ".";
    }
    is_naming = false;
    result.set_value(std::move(stacks));
  };
  try {
    std::thread(std::move(name), std::move(promise)).detach();
  } catch (const std::system_error&) {
    is_naming = false;
    std::promise<JobStacks> instead;
    instead.set_value(unnamed);
    named = instead.get_future();
  }
  return {std::move(unnamed), std::move(named)};
}

}  // namespace gpu_profile
