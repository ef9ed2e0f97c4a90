#include "core/analysis/host/lines/activity.hpp"

#include <algorithm>
#include <array>

#include "core/base/text.hpp"

namespace gpu_profile {
namespace {

struct StackRule {
  std::string_view module;    // with those below it
  std::string_view function;  // how its name begins
  Activity activity;
};

// The first rule that any frame meets decides, so the more exact ones come first. A module whose code also
// runs in every step, as much of torch._inductor does, needs a function.
constexpr auto stack_rules = std::to_array<StackRule>({
    {"torch.cuda.memory", "empty_cache", Activity::emptying_cache},
    {"torch.accelerator", "empty_cache", Activity::emptying_cache},
    {"triton.runtime.autotuner", "_bench", Activity::tuning},
    {"torch._inductor.runtime.triton_heuristics", "autotune_to_one_config", Activity::tuning},
    {"torch._inductor.runtime.triton_heuristics", "coordinate_descent_tuning", Activity::tuning},
    {"torch._inductor.runtime.triton_heuristics", "precompile", Activity::compiling},
    {"torch._dynamo.convert_frame", "_compile", Activity::compiling},
    {"torch._dynamo.convert_frame", "compile_inner", Activity::compiling},
    {"torch._inductor.compile_fx", "compile_fx", Activity::compiling},
    {"torch._inductor.compile_fx", "bw_compiler", Activity::compiling},
    {"torch._inductor.codecache", "", Activity::compiling},
    {"torch._inductor.cudagraph_trees", "record_function", Activity::compiling},
    {"torch.jit._trace", "trace", Activity::compiling},
    {"torch.utils.cpp_extension", "", Activity::compiling},
    {"triton.compiler.compiler", "compile", Activity::compiling},
    {"triton.runtime.jit", "_do_compile", Activity::compiling},
    {"triton.runtime.build", "", Activity::compiling},
    {"jax._src.compiler", "", Activity::compiling},
    {"jax._src.interpreters.partial_eval", "trace_to_jaxpr_dynamic", Activity::compiling},
    {"jax._src.interpreters.mlir", "lower_jaxpr_to_module", Activity::compiling},
    {"jax._src.pjit", "_resolve_and_lower", Activity::compiling},
    {"numba.core.compiler", "", Activity::compiling},
    {"cupy.cuda.compiler", "", Activity::compiling},
    {"torch.distributed.distributed_c10d", "barrier", Activity::other_ranks},
    {"torch.distributed.distributed_c10d", "monitored_barrier", Activity::other_ranks},

    {"torch.utils.data.dataloader", "_shutdown_workers", Activity::starting_workers},

    {"torch.utils.data.dataloader", "_get_data", Activity::awaiting_workers},
    {"torch.utils.data._utils.fetch", "", Activity::loading},
    {"torch.utils.data.dataloader", "", Activity::other_loader},
    {"nvidia.dali", "", Activity::other_loader},
    {"tensorflow.python.data", "", Activity::other_loader},
    {"webdataset", "", Activity::other_loader},
    {"grain", "__next__", Activity::other_loader},
    {"torch.serialization", "save", Activity::saving},
    {"torch.distributed.checkpoint", "save", Activity::saving},
    {"safetensors", "save", Activity::saving},
    {"orbax.checkpoint", "save", Activity::saving},
    {"transformers", "save_pretrained", Activity::saving},
    {"accelerate", "save_state", Activity::saving},
    {"subprocess", "", Activity::subprocess},
});

bool is_within(std::string_view module, std::string_view package) {
  return module.starts_with(package) && (module.size() == package.size() || module[package.size()] == '.');
}

// In any file. The name has to begin with the verb, or it may be of a function that also trains, or that
// loads.
bool saves_checkpoint(const Frame& frame) {
  const std::string function = lower_case(frame.function);
  std::string_view name = function;
  name.remove_prefix(name.find_last_of(':') + 1);
  name.remove_prefix(std::min(name.find_first_not_of('_'), name.size()));
  return has_any(name, {"checkpoint", "ckpt"}) && !has_any(name, {"_and_", "saved"}) &&
         (name.starts_with("save") || name.starts_with("write") || name.starts_with("dump"));
}

// Reading and writing files through MPI is no waiting for other ranks.
bool waits_in_mpi(const Frame& frame) {
  const std::string name = lower_case(frame.function);
  return frame.is_native && (name.starts_with("mpi_") || name.starts_with("pmpi_")) &&
         has_any(name,
                 {"wait", "barrier", "recv", "reduce", "bcast", "gather", "scatter", "alltoall", "probe"});
}

}  // namespace

std::string_view reason_of(Activity activity) {
  switch (activity) {
    case Activity::code:
    case Activity::before_call: break;
    case Activity::loading:
    case Activity::awaiting_workers:
    case Activity::starting_workers:
    case Activity::other_loader: return "data-loader";
    case Activity::collecting: return "garbage-collection";
    case Activity::awaiting_gil: return "gil";
    case Activity::compiling:
    case Activity::tuning: return "compilation";
    case Activity::saving: return "checkpoint";
    case Activity::io: return "io";
    case Activity::event_loop: return "event-loop";
    case Activity::lock: return "lock";
    case Activity::sleep: return "sleep";
    case Activity::subprocess: return "subprocess";
    case Activity::other_ranks: return "other-ranks";
    case Activity::awaiting_cpu: return "cpu-contention";
    case Activity::allocating:
    case Activity::emptying_cache: return "allocator";
  }
  return "code";
}

bool strikes_anywhere(Activity activity) {
  return activity == Activity::collecting || activity == Activity::awaiting_gil ||
         activity == Activity::awaiting_cpu;
}

bool may_await_requests(Activity activity) {
  const std::string_view reason = reason_of(activity);
  return reason != "data-loader" && reason != "compilation" && reason != "checkpoint";
}

StackKind kind_of(const Stack& stack) {
  std::vector<std::string> modules;
  for (const Frame& frame : stack) modules.push_back(library_module(frame));
  const auto first = [&](const auto& matches) -> std::optional<size_t> {
    for (size_t place = 0; place < stack.size(); ++place) {
      if (matches(place)) return place;
    }
    return std::nullopt;
  };
  const auto has_module = [&](std::string_view package) {
    return first([&](size_t at) { return is_within(modules[at], package); }).has_value();
  };
  for (const StackRule& rule : stack_rules) {
    const auto place = first([&](size_t at) {
      return is_within(modules[at], rule.module) && stack[at].function.starts_with(rule.function);
    });
    if (!place) continue;
    const bool starts_workers = rule.activity == Activity::other_loader &&
                                stack[*place].function == "__iter__" && has_module("multiprocessing.process");
    return {starts_workers ? Activity::starting_workers : rule.activity, place};
  }
  if (const auto place = first([&](size_t at) { return waits_in_mpi(stack[at]); }))
    return {Activity::other_ranks, place};
  if (const auto place = first([&](size_t at) { return saves_checkpoint(stack[at]); }))
    return {Activity::saving, place};
  size_t end = stack.size();
  while (end > 0 && stack[end - 1].is_native) --end;
  // PyTorch's collectives on the CPU, such as those of Gloo, block in the function that was called.
  if (end > 0 && modules[end - 1] == "torch.distributed.distributed_c10d") return {.shown_by = end - 1};
  const bool in_pool = first([&](size_t at) {
                         return stack[at].is_native && has_any(stack[at].function + stack[at].file,
                                                               {"GOMP_", "libgomp", "__kmp", "libiomp"});
                       }).has_value();
  const auto ends_in = [&](std::string_view package) { return is_within(modules[end - 1], package); };
  constexpr auto computing = std::to_array<std::string_view>({"torch", "jax", "numpy", "scipy", "cupy"});
  return {
      .may_await_helpers = in_pool || (end > 0 && std::any_of(computing.begin(), computing.end(), ends_in)),
      .is_event_loop = end > 0 && (ends_in("asyncio.runners") || ends_in("uvloop") ||
                                   (ends_in("selectors") && has_module("asyncio")))};
}

Activity activity_of_state(recording::ThreadState state, const StackKind& kind, bool mostly_runs) {
  using recording::ThreadState;
  // A frame without an activity is that of a collective on the CPU.
  const bool in_collective = kind.shown_by.has_value();
  switch (state) {
    case ThreadState::io:
      return in_collective ? Activity::other_ranks : kind.is_event_loop ? Activity::event_loop : Activity::io;
    case ThreadState::lock:
      if (in_collective) return Activity::other_ranks;
      return kind.may_await_helpers || mostly_runs ? Activity::code : Activity::lock;
    case ThreadState::sleep: return Activity::sleep;
    case ThreadState::child: return Activity::subprocess;
    default: return Activity::code;
  }
}

std::optional<size_t> worker_frame(const Stack& stack) {
  std::optional<size_t> found;
  for (size_t place = 0; place < stack.size(); ++place) {
    const std::string& function = stack[place].function;
    if ((function == "_worker_loop" || (found && function == "fetch")) &&
        is_within(library_module(stack[place]), "torch.utils.data._utils"))
      found = place;
  }
  return found;
}

}  // namespace gpu_profile
