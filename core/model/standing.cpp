#include "core/model/standing.hpp"

#include <algorithm>

#include "core/base/text.hpp"
#include "core/model/samples.hpp"

namespace gpu_profile {
namespace {

// A sentence has room for this much of a function's name or of a path.
constexpr size_t longest_name_of_place = 120;

const Frame* innermost_python(const Stack& stack) {
  const auto found =
      std::find_if(stack.rbegin(), stack.rend(), [](const Frame& one) { return !one.is_native; });
  return found == stack.rend() ? nullptr : &*found;
}

bool is_waiting_native(const Frame& frame) {
  const std::string name = lower_case(frame.function);
  // A rank that reads or writes a file through MPI may well be the one that is stuck.
  if (name.starts_with("mpi_") || name.starts_with("pmpi_")) return !has_any(name, {"mpi_file_"});
  if (name.ends_with("::synchronize")) return true;
  // The user's own functions may be called cuda_step or nccl_setup, and the libraries' are in camel case.
  const auto is_call_of = [&](std::string_view library) {
    return frame.function.starts_with(library) && frame.function.size() > library.size() &&
           std::isupper(static_cast<unsigned char>(frame.function[library.size()])) != 0;
  };
  return is_call_of("nccl") || ((is_call_of("cu") || is_call_of("cuda")) &&
                                has_any(name, {"synchronize", "launch", "memcpy", "free"}));
}

// A function that sleeps or takes a lock in Python has further frames below it, so only the innermost counts.
bool is_waiting_python(const Frame& frame) {
  const std::string module = library_module(frame);
  if (module == "torch.distributed.distributed_c10d" || module == "torch.distributed._functional_collectives")
    return true;
  const std::string& name = frame.function;
  return name == "synchronize" || name == "block_until_ready" ||
         (module == "torch.cuda.graphs" && name == "replay");
}

}  // namespace

bool is_in_backward(const Stack& stack) {
  const Frame* frame = innermost_python(stack);
  return frame != nullptr && library_module(*frame).starts_with("torch.autograd") &&
         (frame->function == "_engine_run_backward" || frame->function == "backward" ||
          frame->function == "grad");
}

bool shows_wait(const Stack& stack) {
  for (auto frame = stack.rbegin(); frame != stack.rend(); ++frame) {
    if (!frame->is_native) return is_waiting_python(*frame) || is_in_backward(stack);
    if (is_waiting_native(*frame)) return true;
  }
  return false;
}

std::optional<Where> where_in(const Stack& stack, const UserCode& user_code) {
  if (stack.empty()) return std::nullopt;
  return Where{stack[own_frame(stack, user_code).value_or(stack.size() - 1)], stack};
}

std::string standing_place(const Stack& stack, const UserCode& user_code) {
  if (stack.empty()) return "";
  const size_t own = own_frame(stack, user_code).value_or(stack.size() - 1);
  Frame frame = stack[own];
  frame.function = abridged(frame.function, longest_name_of_place);
  const std::string call = abridged(called_from(stack, own), longest_name_of_place);
  return (frame.line == 0 ? "in " : "at ") + frame_text(frame) + (call.empty() ? "" : ", in " + call);
}

std::string standing_state(const Standing& standing, const std::string& object) {
  if (standing.waits) return "waiting for the GPU or for other ranks";
  return state_text(standing.state) +
         (object.empty() ? "" : " on " + abridged(object, longest_name_of_place));
}

}  // namespace gpu_profile
