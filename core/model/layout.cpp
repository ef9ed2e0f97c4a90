#include "core/model/layout.hpp"

#include <fmt/core.h>

#include "core/base/text.hpp"

namespace gpu_profile {
namespace {

// 0 if there is no such group.
int largest_group(const Layout& layout, GroupRole role) {
  int largest = 0;
  for (const LayoutGroup& group : layout.groups)
    largest = std::max(largest, group.role == role ? group.size : 0);
  return largest;
}

// Hybrid sharding has two data groups for each rank, which meet only in that rank.
int data_parallel_size(const Layout& layout) {
  const auto first = std::find_if(layout.groups.begin(), layout.groups.end(),
                                  [](const LayoutGroup& group) { return group.role == GroupRole::data; });
  const int largest = largest_group(layout, GroupRole::data);
  for (auto other = first; other != layout.groups.end() && other->role == GroupRole::data; ++other) {
    if (other == first || other->ranks[0] != first->ranks[0]) continue;
    std::vector<Rank> common;
    std::set_intersection(first->ranks.begin(), first->ranks.end(), other->ranks.begin(), other->ranks.end(),
                          std::back_inserter(common));
    if (common.size() == 1 && first->ranks.size() > 1) return std::max(largest, first->size * other->size);
  }
  return largest;
}

}  // namespace

const char* role_name(GroupRole role) {
  constexpr std::array names{"data", "tensor", "pipeline", "expert", "unknown"};
  return names.at(static_cast<size_t>(role));
}

std::string layout_text(const Layout& layout, int ranks) {
  const int tensor = largest_group(layout, GroupRole::tensor);
  const int pipeline = largest_group(layout, GroupRole::pipeline);
  const int experts = largest_group(layout, GroupRole::expert);
  const int64_t model = int64_t{std::max(tensor, 1)} * std::max(pipeline, 1);
  int data = data_parallel_size(layout);
  if (data * model > ranks) data = largest_group(layout, GroupRole::data);
  int64_t product = model * std::max(data, 1);
  // Experts are usually spread over ranks that are data parallel for the rest of the model.
  const bool experts_are_axis = experts > 0 && product * experts <= ranks;
  if (experts_are_axis) product *= experts;
  std::vector<std::string> axes;
  for (const auto& [size, role] : {std::pair(data, GroupRole::data),
                                   {tensor, GroupRole::tensor},
                                   {pipeline, GroupRole::pipeline},
                                   {experts_are_axis ? experts : 0, GroupRole::expert}}) {
    if (size > 1) axes.push_back(fmt::format("{} {}", size, role_name(role)));
  }
  // Sizes that do not fit the job are of ranks that play different parts, which no product describes.
  if (axes.empty() || ranks % product != 0) return "";
  if (product < ranks) axes.push_back(fmt::format("{} unknown", ranks / product));
  return join(axes, " x ") +
         (experts > 1 && !experts_are_axis ? fmt::format(", experts over {}", experts) : "");
}

}  // namespace gpu_profile
