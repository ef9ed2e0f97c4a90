#include "core/analysis/layout/program_order.hpp"

#include "core/vendor/kernel_names.hpp"

namespace gpu_profile {
namespace {

// Recomputing a layer's activations takes far less of a forward pass than this.
constexpr Percent least_of_forward_pass{50};

KernelSigns signs_of_kernel(std::string_view demangled) {
  const std::string name = lower_case(demangled);
  const KernelRole role = role_of_kernel(demangled);
  const bool attention = has_any(name, {"attention", "attn", "flash", "fmha", "sdpa"});
  return {.layer = attention || has_any(name, {"gemm", "gemv", "nvjet", "xmma", "matmul", "cutlass", "cijk_",
                                               "marlin", "convol", "conv2d", "triton_tem"}),
          .attention = attention,
          .forward = has_any(name, {"forward", "fwd", "fprop"}),
          .backward = role.is_backward,
          .optimizer = role.names_optimizer,
          .update = role.updates_weights,
          .picks_token = role.picks_token,
          .routes = has_any(name, {"topk", "moe", "expert", "router", "gating"}),
          .transposes = has_any(name, {"fft", "embeddingbag", "embedding_bag", "split_embedding"}),
          .shares_statistics = has_any(name, {"batch_norm_reduce_statistics"}),
          .is_pytorch = has_any(name, {"at::native"})};
}

ProgramPoint point_of(const Timeline& timeline, const GpuWork& work) {
  return {timeline.launch_time(work), work.span.start};
}

// A backward pass that recomputes activations runs kernels with "forward" in their names.
std::vector<ModelPass> without_recomputing(const std::vector<ModelPass>& passes) {
  std::vector<ModelPass> kept;
  Time first_forward = never / 100;
  for (ModelPass pass : passes) {
    const bool is_in_backward = !kept.empty() && kept.back().kind == ModelPass::Kind::backward;
    if (pass.kind == ModelPass::Kind::forward && !is_in_backward) first_forward = pass.compute;
    if (pass.kind == ModelPass::Kind::forward && !reaches(pass.compute, least_of_forward_pass, first_forward))
      pass.kind = ModelPass::Kind::backward;
    if (is_in_backward && pass.kind == ModelPass::Kind::backward) {
      kept.back().compute += pass.compute;
    } else {
      kept.push_back(pass);
    }
  }
  return kept;
}

}  // namespace

ProgramOrderReader::ProgramOrderReader(const RankInput& rank) : rank_(rank) {
  order_.calls.reserve(rank.collectives.all.size());
  for (Index index = 0; const Collective& one : rank.collectives.all) {
    order_.calls.push_back({one.work == no_index ? ProgramPoint(one.span.start, one.span.start)
                                                 : point_of(rank.timeline, rank.timeline.work[one.work]),
                            index++});
  }
  sort_nearly_sorted(order_.calls, [](const auto& a, const auto& b) { return a.point < b.point; });
}

void ProgramOrderReader::learn_kernels(const Timeline& piece) {
  signs_.resize(piece.names.size());
  for (const GpuWork& work : piece.work) {
    const Index name = piece.configs[work.config].name;
    if (work.kind != WorkKind::compute || signs_[name]) continue;
    const KernelSigns& signs = signs_[name].emplace(signs_of_kernel(piece.names[name]));
    for (const auto sign :
         {&KernelSigns::layer, &KernelSigns::attention, &KernelSigns::backward, &KernelSigns::optimizer,
          &KernelSigns::picks_token, &KernelSigns::routes, &KernelSigns::transposes,
          &KernelSigns::shares_statistics, &KernelSigns::is_pytorch})
      order_.has.*sign |= signs.*sign;
  }
}

// PyTorch runs backward passes on threads of their own, which it names from version 2.4 on.
void ProgramOrderReader::learn_threads(const Timeline& piece) {
  is_autograd_.resize(piece.threads.size());
  if (piece.threads.size() < 2) return;
  std::vector<KernelSigns> launched(piece.threads.size());
  for (const GpuWork& work : piece.work) {
    if (work.kind != WorkKind::compute || work.launch == no_index) continue;
    const KernelSigns signs = signs_[piece.configs[work.config].name].value_or(KernelSigns());
    launched[piece.calls[work.launch].thread].layer |= signs.layer;
    launched[piece.calls[work.launch].thread].backward |= signs.backward;
  }
  const bool one_only_goes_forward = std::any_of(
      launched.begin(), launched.end(), [](const KernelSigns& own) { return own.layer && !own.backward; });
  for (size_t thread = 0; thread < launched.size(); ++thread) {
    const bool is_named = has_any(piece.threads[thread].name, {"pt_autograd"});
    if (is_named ? launched[thread].layer || launched[thread].backward
                 : launched[thread].backward && one_only_goes_forward && !piece.threads[thread].is_main)
      is_autograd_[thread] = has_autograd_ = true;
  }
}

// A forward range inside a backward one recomputes, and a name with both words says nothing.
ModelPass::Kind ProgramOrderReader::kind_of_range(Index node) {
  while (range_kinds_.size() <= node) {
    ModelPass::Kind kind = ModelPass::Kind::unknown;
    for (const std::string& name : rank_.tree.path_of(size_of(range_kinds_))) {
      const bool forward = has_any(lower_case(name), {"forward", "fwd"});
      const bool backward = has_any(lower_case(name), {"backward", "bwd"});
      if (forward != backward && kind != ModelPass::Kind::backward)
        kind = forward ? ModelPass::Kind::forward : ModelPass::Kind::backward;
    }
    range_kinds_.push_back(kind);
  }
  return range_kinds_[node];
}

// Unknown if the kernel could be of any pass.
ModelPass::Kind ProgramOrderReader::kind_of(const Timeline& piece, const GpuWork& work,
                                            const KernelSigns& signs) {
  const bool by_autograd = work.launch != no_index && is_autograd_[piece.calls[work.launch].thread];
  const ModelPass::Kind by_range = kind_of_range(rank_.tree.node_at(rank_.tree.range_of(work)));
  if (signs.optimizer) return ModelPass::Kind::update;
  if (by_autograd || by_range == ModelPass::Kind::backward) {
    order_.knows_passes = order_.has.backward = true;
    return ModelPass::Kind::backward;
  }
  if (signs.backward) return ModelPass::Kind::backward;
  if (by_range == ModelPass::Kind::forward) return by_range;
  if (signs.update) return ModelPass::Kind::update;
  const bool goes_forward = has_autograd_ || order_.passes.back().kind == ModelPass::Kind::update;
  return signs.forward || (signs.layer && goes_forward) ? ModelPass::Kind::forward : ModelPass::Kind::unknown;
}

void ProgramOrderReader::add(const Timeline& piece) {
  std::vector<PlacedCollective>& calls = order_.calls;
  if (calls.empty()) return;
  learn_kernels(piece);
  learn_threads(piece);
  size_t next = 0;
  for (const GpuWork& work : piece.work) {
    if (work.kind == WorkKind::copy) continue;
    const ProgramPoint point = point_of(piece, work);
    next =
        partition_point_near(calls, next, [&](const PlacedCollective& call) { return call.point < point; });
    if (work.kind == WorkKind::communication) {
      if (next < calls.size()) calls[next].range = rank_.tree.node_at(rank_.tree.range_of(work));
      continue;
    }
    const KernelSigns signs = signs_[piece.configs[work.config].name].value_or(KernelSigns());
    if (const ModelPass::Kind kind = kind_of(piece, work, signs);
        kind != ModelPass::Kind::unknown && kind != order_.passes.back().kind)
      order_.passes.push_back({kind, std::max(point, order_.passes.back().start)});
    order_.passes.back().compute += work.span.length();
    if (next == calls.size()) continue;
    calls[next].compute_before += work.span.length();
    calls[next].layers_before += signs.layer ? 1 : 0;
    if (signs.layer) calls[next].after_attention = signs.attention;
  }
}

ProgramOrder ProgramOrderReader::finish() && {
  if (!order_.knows_passes) order_.passes = without_recomputing(order_.passes);
  PlacedCollective previous;
  for (PlacedCollective& call : order_.calls) {
    if (call.layers_before == 0) call.after_attention = previous.after_attention;
    call.compute_before += previous.compute_before;
    call.layers_before += previous.layers_before;
    call.pass = previous.pass;
    while (call.pass + 1 < order_.passes.size() && order_.passes[call.pass + 1].start < call.point)
      ++call.pass;
    previous = call;
  }
  return std::move(order_);
}

}  // namespace gpu_profile
