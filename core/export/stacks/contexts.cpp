#include "core/export/stacks/contexts.hpp"

#include "core/analysis/ranges/range_names.hpp"

namespace gpu_profile::exporting {
namespace {

// Ranges that are never popped lie ever deeper. Real programs stay far below this.
constexpr size_t deepest_context = 128;

std::vector<const Slice*> slices_outer_first(const Timeline& timeline) {
  std::vector<const Slice*> all;
  const auto order = [](const Slice* slice) { return std::pair(slice->span.start, -slice->span.end); };
  timeline.for_each_list([&](SliceList /*list*/, const std::vector<Slice>& slices) {
    const auto before = std::ssize(all);
    for (const Slice& slice : slices) {
      // The thread of an asynchronous range goes on with other things.
      const bool is_async =
          slice.category == Category::framework_range && timeline.argument(slice, "async") != 0;
      if (slice.category != Category::sample && !is_async) all.push_back(&slice);
    }
    std::ranges::stable_sort(all.begin() + before, all.end(), {}, order);
    std::ranges::inplace_merge(all, all.begin() + before, {}, order);
  });
  return all;
}

class ContextFinder {
 public:
  ContextFinder(const Timeline& timeline, const std::vector<Index>& waiters)
      : timeline_(timeline), waiters_(waiters), open_(timeline.threads.size()) {
    for (const Category category : {Category::nvtx_range, Category::framework_range})
      folded_[category] = fold_range_names(timeline, category);
    found_.innermost.resize(open_.size());
    found_.lives.assign(open_.size(), {never, -never});
    found_.around_call.resize(timeline.calls.size());
  }

  void add(const Slice& slice) {
    close(slice.thread, slice.span.start);
    std::vector<Open>& open = open_[slice.thread];
    const Index parent = open.empty() ? range_of_waiter(slice) : open.back().node;
    found_.lives[slice.thread] = found_.lives[slice.thread].joined_with(slice.span);
    if (slice.category == Category::cuda_call)
      found_.around_call[static_cast<size_t>(&slice - timeline_.calls.data())] = parent;
    if (open.size() == deepest_context) return;
    open.push_back({slice.span.end, node_of(parent, slice)});
    found_.innermost[slice.thread].add({slice.span.start, open.back().node});
  }

  SliceContexts finish() && {
    for (Index thread = 0; thread < size_of(open_); ++thread) close(thread, never);
    return std::move(found_);
  }

 private:
  struct Open {
    Time end;
    Index node;
  };

  // Of slices that cross, the one that began last counts until it ends.
  void close(Index thread, Time until) {
    for (std::vector<Open>& open = open_[thread]; !open.empty() && open.back().end <= until;) {
      const Time end = open.back().end;
      while (!open.empty() && open.back().end <= end) open.pop_back();
      found_.innermost[thread].add({end, open.empty() ? no_index : open.back().node});
    }
  }

  Index range_of_waiter(const Slice& slice) {
    const Index waiter = waiters_[slice.thread];
    close(waiter, slice.span.start);
    Index node = open_[waiter].empty() ? SliceContexts::outside : open_[waiter].back().node;
    while (!found_.nodes[node].is_range()) node = found_.nodes[node].parent;
    return node;
  }

  Index node_of(Index parent, const Slice& slice) {
    const auto folded = folded_.find(slice.category);
    const std::string& name = (folded == folded_.end() ? timeline_.names : folded->second)[slice.name];
    const auto own = slice.category == Category::torch_operator
                         ? static_cast<Index>(timeline_.argument(slice, "stack"))
                         : 0;
    const Index stack = own != 0 ? own : found_.nodes[parent].stack;
    const auto [known, is_new] =
        known_.try_emplace({parent, stack, slice.category, name}, size_of(found_.nodes));
    if (is_new) found_.nodes.push_back({parent, name, slice.category, stack});
    return known->second;
  }

  const Timeline& timeline_;
  const std::vector<Index>& waiters_;
  std::vector<std::vector<Open>> open_;  // by thread
  std::map<Category, std::vector<std::string>> folded_;
  std::map<std::tuple<Index, Index, Category, std::string_view>, Index> known_;
  SliceContexts found_;
};

}  // namespace

SliceContexts find_contexts(const Timeline& timeline, const std::vector<Index>& waiters) {
  ContextFinder finder(timeline, waiters);
  for (const Slice* slice : slices_outer_first(timeline)) finder.add(*slice);
  return std::move(finder).finish();
}

}  // namespace gpu_profile::exporting
