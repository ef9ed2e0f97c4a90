#include "core/analysis/layout/flow_role.hpp"

namespace gpu_profile {
namespace {

// Losses, norms, flags and barriers are smaller, and one token's activations are larger.
constexpr uint64_t least_bytes_of_tensor = 512;
// Tensor parallelism has half of its reductions in the forward pass, and a third if it recomputes that.
constexpr Percent least_in_forward{15};
// Where only a step's first forward pass is known, its messages have to be about as large as the others.
constexpr Percent least_size_in_forward{50};
// Gradients are reduced in the backward pass or after it, with few exceptions.
constexpr Percent least_of_gradients{60};
// Of the four or more all-to-alls around an attention whose sequence is split, one follows it.
constexpr Percent least_after_attention{12};
// A model that is split for inference reduces twice in each layer, and has two layers at least.
constexpr uint64_t least_reductions_in_inference = 4;

// Of some calls. One whose size is not known weighs a byte.
struct Weight {
  uint64_t calls = 0, bytes = 0;

  void add(const Collective& one) { *this = {calls + 1, bytes + std::max<uint64_t>(one.bytes, 1)}; }
  [[nodiscard]] uint64_t mean() const { return bytes / std::max<uint64_t>(calls, 1); }
};

struct FlowPlaces {
  Weight all, forward, backward;  // the last includes the update
  Weight after_attention, after_layer;
  uint64_t steps = 1;
};

GroupRole role_of_reductions(const Flow& flow, const FlowPlaces& places, const ProgramOrder& order) {
  if (!order.trains()) {
    // Other frameworks' backward passes can go unseen, so they need a sign of a language model.
    const bool infers = order.has.is_pytorch || order.has.attention || order.has.picks_token;
    return infers && places.after_layer.calls > (least_reductions_in_inference - 1) * places.steps &&
                   flow.time.hidden < flow.time.exposed()
               ? GroupRole::tensor
               : GroupRole::unknown;
  }
  const bool in_forward = order.knows_passes
                              ? reaches(places.forward.bytes, least_in_forward, places.all.bytes)
                              : reaches(places.forward.mean(), least_size_in_forward, places.all.mean());
  // With no sign of a backward pass, all that follows an update seems to be the forward pass.
  if (!order.has.backward)
    return places.after_layer.calls <= places.steps + 1 ? GroupRole::data : GroupRole::unknown;
  if (in_forward && places.forward.calls * 2 > places.steps) return GroupRole::tensor;
  // Context parallelism may gather keys and values, and scatter their gradients, as FSDP does with weights.
  if (flow.operation == Operation::reduce_scatter && places.after_attention.calls * 2 > places.all.calls &&
      places.after_layer.calls > 2 * places.steps)
    return GroupRole::unknown;
  return reaches(places.backward.bytes, least_of_gradients, places.all.bytes) ? GroupRole::data
                                                                              : GroupRole::unknown;
}

// Tokens go to their experts and come back, with the experts' layers between.
GroupRole role_of_all_to_alls(const FlowPlaces& places, const ProgramOrder& order) {
  if (reaches(places.after_attention.calls, least_after_attention, places.all.calls))
    return GroupRole::unknown;
  const bool surrounds_layers = places.after_layer.calls >= places.steps && places.all.calls > places.steps;
  const bool is_model = order.trains() || order.has.is_pytorch || order.has.attention;
  return !order.has.transposes && (order.has.routes || (surrounds_layers && is_model)) ? GroupRole::expert
                                                                                       : GroupRole::unknown;
}

}  // namespace

void give_role(Flow& flow, const std::vector<const PlacedCollective*>& calls, const ProgramOrder& order,
               const RankInput& rank) {
  FlowPlaces places;
  places.steps = std::max<uint64_t>(rank.grid.steady_steps, 1);
  for (uint32_t layers = 0; const PlacedCollective* call : calls) {
    const Collective& one = rank.collectives.all[call->collective];
    const ModelPass::Kind kind = order.kind_at(*call);
    places.all.add(one);
    if (kind == ModelPass::Kind::forward) places.forward.add(one);
    if (kind == ModelPass::Kind::backward || kind == ModelPass::Kind::update) places.backward.add(one);
    if (call->after_attention) places.after_attention.add(one);
    if (std::exchange(layers, call->layers_before) < call->layers_before) places.after_layer.add(one);
  }
  // Nobody scatters a single number, so such a size is a converter's placeholder.
  flow.is_slight = flow.bytes > 0 && places.all.mean() < least_bytes_of_tensor &&
                   flow.operation != Operation::reduce_scatter;
  // What does not come in every other step at least, such as a checkpoint's gathering, says nothing, unless
  // the steps are micro-batches.
  const bool is_rare = flow.calls * 2 < places.steps && places.backward.calls < places.all.calls;
  if (flow.is_slight || is_rare) return;
  if (flow.reduces()) flow.role = role_of_reductions(flow, places, order);
  if (flow.operation == Operation::all_to_all) flow.role = role_of_all_to_alls(places, order);
  if (flow.operation == Operation::expert_exchange) flow.role = GroupRole::expert;
}

}  // namespace gpu_profile
