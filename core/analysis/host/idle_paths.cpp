#include "core/analysis/host/idle_paths.hpp"

#include <numeric>

namespace gpu_profile {
namespace {

using PlaceKind = IdlePlace::Kind;

// Of a deeper stack, the middle is left out.
constexpr size_t most_frames_at_each_end = 64;

uint64_t named_place(IdleTree& tree, uint64_t parent, PlaceKind kind, std::string_view name) {
  return tree.place(parent, kind, {std::string(name), ""});
}

std::string top_package(const Frame& frame) {
  const std::string module = library_module(frame);
  return module.substr(0, module.find('.'));
}

// By place: the innermost frame of the user's, and those above it that are the user's in the same way.
std::vector<bool> own_frames(Stack stack, const UserCode& user_code) {
  std::vector<bool> is_own(stack.size());
  const auto likeness = [&](size_t place) {
    const bool is_chosen = is_chosen_file(stack[place].file, user_code);
    return std::pair(is_chosen, is_chosen ? "" : top_package(stack[place]));
  };
  std::optional<size_t> own = own_frame(stack, user_code);
  if (!own) return is_own;
  for (const auto innermost = likeness(*own); own && likeness(*own) == innermost;
       own = own_frame(stack, user_code)) {
    is_own[*own] = true;
    stack.resize(*own);
  }
  return is_own;
}

// Only the user's frames are told apart by their lines.
uint64_t place_of_stack(IdleTree& tree, Stack stack, const UserCode& user_code) {
  if (stack.empty()) return named_place(tree, IdleTree::root, PlaceKind::unknown, "(no stack)");
  const std::vector<bool> is_own = own_frames(stack, user_code);
  uint64_t key = IdleTree::root;
  for (size_t place = 0; place < stack.size(); ++place) {
    if (place == most_frames_at_each_end && stack.size() > 2 * most_frames_at_each_end) {
      key = named_place(tree, key, PlaceKind::unknown, "(more frames)");
      place = stack.size() - most_frames_at_each_end;
    }
    if (!is_own[place]) stack[place].line = 0;
    key = tree.place(key, is_own[place] ? PlaceKind::own_frame : PlaceKind::library_frame,
                     std::move(stack[place]));
  }
  return key;
}

uint64_t place_of_range(IdleTree& tree, const RangePath& path) {
  uint64_t key = IdleTree::root;
  if (path.empty()) return named_place(tree, key, PlaceKind::unknown, "(no stack or range)");
  for (const std::string& name : std::span(path).first(std::min(path.size(), 2 * most_frames_at_each_end)))
    key = named_place(tree, key, PlaceKind::range, name);
  return named_place(tree, key, PlaceKind::unknown, "(no stack)");
}

}  // namespace

IdleTree idle_tree_of(const RankSummary& rank, const SteadyGaps& gaps, const RangeTree& ranges,
                      const LineCatalogue& catalogue, const Timeline& last_piece) {
  IdleTree tree;
  RankIdle idle;
  const auto unknown = [&](const char* name) {
    return named_place(tree, IdleTree::root, PlaceKind::unknown, name);
  };
  // Dividing by samples rounds to a nanosecond, which the largest part absorbs.
  const auto add_rest_of = [&](Time rest, const char* name) {
    for (const auto& [key, time] : idle.times) rest -= time;
    const bool is_rounding =
        !idle.times.empty() && rest < 1us + Time(static_cast<int64_t>(idle.times.size()));
    idle.times[is_rounding ? largest_entry(idle.times).first : unknown(name)] += rest;
  };
  tree.has_stacks = gaps.by_line && last_piece.stacks.size() > 1;
  if (tree.has_stacks) {
    for (const auto& [line, part] : *gaps.by_line) {
      const uint64_t stack =
          place_of_stack(tree, catalogue.shared_frames(last_piece, line), rank.process.user_code);
      idle.times[named_place(tree, stack, PlaceKind::reason, reason_of(catalogue[line].line.activity))] +=
          part.time;
      idle.samples += rank.process.imported ? 0 : part.samples;
    }
    add_rest_of(std::accumulate(gaps.by_range.begin(), gaps.by_range.end(), Time(0)), "(no sample)");
  } else {
    for (Index node = 0; node < size_of(gaps.by_range); ++node) {
      if (gaps.by_range[node] > Time(0))
        idle.times[place_of_range(tree, ranges.path_of(node))] += gaps.by_range[node];
    }
  }
  idle.times[unknown("(work already launched)")] += gaps.after_launch;
  add_rest_of(rank.steady.idle, "(no launch recorded)");
  tree.set_rank(rank.identity.rank, rank.identity.attempt, std::move(idle));
  return tree;
}

}  // namespace gpu_profile
