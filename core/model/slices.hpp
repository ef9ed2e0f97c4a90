// A slice is anything that has a start and an end on one of the host's threads, with a category and typed
// arguments. Each category is described once, in the table below. Loading, cutting to a window, outlining,
// the exports and the page all follow that table.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <tuple>

#include "core/base/intervals.hpp"
#include "core/base/near_order.hpp"

namespace gpu_profile {

// A place in one of the timeline's vectors.
using Index = uint32_t;
inline constexpr Index no_index = UINT32_MAX;

// In the order of the table.
enum class Category : uint8_t {
  cuda_call,
  nvtx_range,
  nccl_call,
  mpi_call,
  sample,
  framework_range,
  torch_operator,
  library_call
};

// Which of the timeline's lists holds the slices of a category.
enum class SliceList : uint8_t {
  ranges,  // Timeline::ranges, in which the analysis looks for the range tree, steps and communication
  own,     // a list for that category alone, in Timeline::own_lists
  calls,   // Timeline::calls, at which GPU work points
};

// What happens to a category when the timeline is too large for memory.
enum class Kept : uint8_t {
  whole,      // the outline has all of its slices, and the pieces have none
  in_pieces,  // the pieces have them all, and the outline has only those that the page shows and a few more
};

enum class ArgumentType : uint8_t {
  number,       // unsigned, of 64 bits
  text,         // a place in Timeline::names
  correlation,  // CUPTI's id of a CUDA call; no two calls share it, so it is stored in the slice itself
};

struct SliceArgument {
  std::string_view name;
  ArgumentType type = ArgumentType::number;
  bool is_exported = true;
};

struct CategoryDescription {
  Category category;
  std::string_view name;   // in the exports
  std::string_view title;  // of its lanes on the page; empty if the page does not draw its slices as such
  SliceList list;
  Kept kept;
  std::span<const SliceArgument> arguments{};
  bool is_exported = true;
};

inline constexpr std::array cuda_call_arguments{SliceArgument{"correlation", ArgumentType::correlation}};
// The communicator is a hash of its members, which means nothing to other tools.
inline constexpr std::array mpi_call_arguments{SliceArgument{"communicator", ArgumentType::number, false}};
// It is 1 if the range's thread may have gone on with other things meanwhile.
inline constexpr std::array framework_arguments{SliceArgument{"async", ArgumentType::number, false}};
// See HostSample, in core/model/samples.hpp.
inline constexpr std::array sample_arguments{SliceArgument{"stack", ArgumentType::number, false},
                                             SliceArgument{"state", ArgumentType::number, false},
                                             SliceArgument{"marks", ArgumentType::number, false},
                                             SliceArgument{"object", ArgumentType::text, false},
                                             SliceArgument{"ran", ArgumentType::number, false},
                                             SliceArgument{"queued", ArgumentType::number, false}};

// See recording::Operator. The stack is a place in Timeline::stacks.
inline constexpr std::array operator_arguments{SliceArgument{"inputs", ArgumentType::text},
                                               SliceArgument{"stack", ArgumentType::number, false},
                                               SliceArgument{"marks", ArgumentType::number, false}};

// The page shows the calls of NCCL and MPI as collectives, divided into wait and transfer.
inline constexpr auto slice_categories = std::to_array<CategoryDescription>({
    {Category::cuda_call, "call", "CUDA calls", SliceList::calls, Kept::in_pieces, cuda_call_arguments},
    {Category::nvtx_range, "range", "ranges", SliceList::ranges, Kept::whole},
    {Category::nccl_call, "nccl", "", SliceList::ranges, Kept::whole},
    {Category::mpi_call, "mpi", "", SliceList::ranges, Kept::whole, mpi_call_arguments},
    {Category::sample, "sample", "host code", SliceList::own, Kept::in_pieces, sample_arguments, false},
    {Category::framework_range, "framework", "PyTorch", SliceList::own, Kept::whole, framework_arguments},
    {Category::torch_operator, "operator", "operators", SliceList::own, Kept::in_pieces, operator_arguments},
    {Category::library_call, "library", "cuBLAS and cuDNN", SliceList::own, Kept::in_pieces},
});

static_assert(std::all_of(slice_categories.begin(), slice_categories.end(),
                          [](const CategoryDescription& row) {
                            return &row == &slice_categories.at(static_cast<size_t>(row.category)) &&
                                   (row.list == SliceList::calls) == (row.category == Category::cuda_call) &&
                                   (row.list != SliceList::ranges || row.kept == Kept::whole);
                          }),
              "The rows follow the order of Category, only CUDA calls are calls, and ranges are kept whole.");

struct Slice {
  // What is left of 32 bytes. Equal arguments are stored once, so that few are needed.
  static constexpr int argument_bits = 23;

  Interval span;  // one that never ended lasts until the recording does
  Index name = 0;
  Index thread = 0;
  uint32_t correlation = 0;  // CUPTI's, of a CUDA call
  Category category = Category::cuda_call;
  bool ended : 1 = true;
  Index arguments : argument_bits = 0;  // where they begin in Timeline::argument_values; 0 if it has none

  bool operator==(const Slice&) const = default;
};

static_assert(sizeof(Slice) == 32, "A timeline may have tens of millions.");

// Ranges are recorded as they begin, so the outer one is first already. Other slices may be recorded as they
// end.
inline void sort_outer_first(std::vector<Slice>& slices) {
  sort_nearly_sorted(slices, [](const Slice& a, const Slice& b) {
    return std::tie(a.span.start, b.span.end) < std::tie(b.span.start, a.span.end);
  });
}

}  // namespace gpu_profile
