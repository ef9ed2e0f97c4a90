#include "core/analysis/steps/framework_marks.hpp"

#include "core/analysis/steps/landmarks.hpp"

namespace gpu_profile {
namespace {

// Other threads run the backward pass, or the forward pass, if they launch this much of the kernels.
constexpr Percent least_work_of_other_threads{10};
// Optimizers of different classes take turns if each does so this often, and with at least one in so many of
// the updates.
constexpr size_t least_turns_of_optimizer = 3, most_updates_in_turn = 8;
// A turn with this many times fewer kinds of kernel than the others has only an update.
constexpr size_t whole_over_update_variety = 4;
// The marks are of the program's main loop if they span this much of the kernels' time.
constexpr Percent least_time_of_marked_loop{50};
// Training goes on unmarked if more than this many turns' worth of it lies after the last mark. More
// may lie before the first, since GradScaler leaves out the first few updates.
constexpr size_t most_unmarked_turns = 4;
constexpr size_t least_marked_turns = 2;

using Calls = std::vector<const Slice*>;

// The outermost ones, since an optimizer may wrap another.
Calls calls_named(const Timeline& timeline, std::string_view start) {
  Calls calls;
  for (const Slice& range : timeline.slices_of(Category::framework_range)) {
    if (range.ended && timeline.names[range.name].starts_with(start) &&
        (calls.empty() || range.span.end > calls.back()->span.end))
      calls.push_back(&range);
  }
  return calls;
}

// PyTorch runs the backward pass on a thread of its own. So between two steps' updates another thread
// launches kernels, whether the optimizer is called after the backward pass or from its hooks.
Calls last_before_other_threads(const Timeline& timeline, const Calls& updates) {
  std::vector<bool> closes_step(updates.size());
  size_t all = 0, of_others = 0;
  for (size_t next = 0; const GpuWork& work : timeline.work) {
    if (work.kind != WorkKind::compute || work.launch == no_index) continue;
    const Slice& launch = timeline.calls[work.launch];
    next = partition_point_near(updates, next,
                                [&](const Slice* update) { return update->span.end <= launch.span.start; });
    if (next == 0 || next == updates.size()) continue;
    all += timeline.configs[work.config].stands_for;
    if (launch.thread == updates[next]->thread) continue;
    of_others += timeline.configs[work.config].stands_for;
    closes_step[next - 1] = true;
  }
  if (of_others == 0 || !reaches(of_others, least_work_of_other_threads, all)) return updates;
  Calls last;
  for (size_t update = 0; update < updates.size(); ++update) {
    if (closes_step[update] || update + 1 == updates.size()) last.push_back(updates[update]);
  }
  return last;
}

// Where optimizers of several classes take turns, a step ends with the turn of the one that began last.
Calls last_of_each_round(const Calls& updates) {
  std::map<Index, std::pair<size_t, Calls>> turns;  // by name: where its first turn ends, and each one's end
  for (size_t update = 0; update < updates.size(); ++update) {
    if (update + 1 < updates.size() && updates[update + 1]->name == updates[update]->name) continue;
    turns.try_emplace(updates[update]->name, update, Calls()).first->second.second.push_back(updates[update]);
  }
  std::map<size_t, const Calls*> regular;
  for (const auto& [name, own] : turns) {
    const size_t count = own.second.size();
    if (count >= least_turns_of_optimizer && count * most_updates_in_turn >= updates.size())
      regular[own.first] = &own.second;
  }
  return regular.size() > 1 ? *regular.rbegin()->second : updates;
}

Marks marks_at(const Timeline& timeline, const Calls& calls, Time Interval::*edge) {
  Marks marks;
  for (const Slice* call : calls) marks.instants.push_back(call->span.*edge);
  if (!calls.empty()) marks.range = timeline.names[calls.back()->name];
  return marks;
}

// For each instant, the place after the last kernel that was launched before it. No two are equal. A stretch
// that is not the rank's last does not know what was launched just before its end.
std::vector<size_t> cuts_at(const Sequence& sequence, const std::vector<Time>& instants) {
  std::vector<size_t> cuts(instants.size() + 1);
  Time latest = -never;
  for (size_t place = 0, next = 0; const Occurrence& item : sequence.items) {
    next = partition_point_near(instants, next, [&](Time instant) { return instant <= item.launched; });
    cuts[next] = ++place;
    latest = std::max(latest, item.launched);
  }
  cuts.pop_back();
  if (!sequence.is_last)
    cuts.resize(
        static_cast<size_t>(std::upper_bound(instants.begin(), instants.end(), latest) - instants.begin()));
  for (size_t cut = 1; cut < cuts.size(); ++cut) cuts[cut] = std::max(cuts[cut], cuts[cut - 1]);
  cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());
  return cuts;
}

// An optimizer that follows another at once belongs to its step.
void join_successive_updates(const Sequence& sequence, std::vector<size_t>& cuts) {
  NameCounter counter(sequence);
  std::vector<size_t> varieties;
  for (size_t cut = 1; cut < cuts.size(); ++cut)
    varieties.push_back(counter.names_in(cuts[cut - 1], cuts[cut]));
  if (varieties.size() < 2) return;
  std::vector<size_t> largest = varieties;
  std::partial_sort(largest.begin(), largest.begin() + 2, largest.end(), std::greater<>());
  std::vector<size_t> kept;
  for (size_t cut = 0; cut < cuts.size(); ++cut) {
    if (cut == varieties.size() || varieties[cut] * whole_over_update_variety >= largest[1])
      kept.push_back(cuts[cut]);
  }
  cuts = std::move(kept);
}

bool is_main_loop(const Sequence& sequence, const Loop& loop) {
  if (loop.cuts.size() <= least_marked_turns) return false;
  const auto trains = [&](const Occurrence& item) {
    return item.is_in_graph || sequence.roles[item.name].is_backward ||
           sequence.roles[item.name].updates_weights;
  };
  const auto training_in = [&](size_t from, size_t to) {
    return static_cast<size_t>(std::count_if(sequence.items.begin() + static_cast<ptrdiff_t>(from),
                                             sequence.items.begin() + static_cast<ptrdiff_t>(to), trains));
  };
  const size_t first = loop.cuts.front(), last = loop.cuts.back(), size = sequence.items.size();
  const size_t marked = training_in(first, last);
  if (training_in(last, size) * (loop.cuts.size() - 1) > most_unmarked_turns * marked) return false;
  return reaches(sequence.busy_time(first - std::min(first, loop.cuts[1] - first), last),
                 least_time_of_marked_loop, sequence.busy_time(0, size));
}

}  // namespace

FrameworkMarks framework_marks(const Timeline& timeline) {
  Calls updates = calls_named(timeline, recording::optimizer_range);
  if (!updates.empty()) updates = last_of_each_round(last_before_other_threads(timeline, updates));
  // A thread that only fetches batches runs ahead of the steps.
  Calls batches = calls_named(timeline, recording::loader_range);
  std::vector<bool> launches(timeline.threads.size());
  for (size_t work = 0; !batches.empty() && work < timeline.work.size(); ++work) {
    const GpuWork& one = timeline.work[work];
    if (one.kind == WorkKind::compute && one.launch != no_index)
      launches[timeline.calls[one.launch].thread] = true;
  }
  std::erase_if(batches, [&](const Slice* call) { return !launches[call->thread]; });
  return {marks_at(timeline, updates, &Interval::end), marks_at(timeline, batches, &Interval::start)};
}

std::optional<Loop> loop_of_updates(const Sequence& sequence, const Marks& updates) {
  if (updates.instants.empty()) return std::nullopt;
  Loop loop{StepEvidence::optimizer, cuts_at(sequence, updates.instants)};
  loop.range = updates.range;
  std::erase(loop.cuts, 0);
  join_successive_updates(sequence, loop.cuts);
  if (!is_main_loop(sequence, loop)) return std::nullopt;
  join_updates_in_pattern(sequence, loop);
  return loop;
}

std::optional<Loop> loop_of_batches(const Sequence& sequence, const Marks& batches) {
  if (batches.instants.empty() || sequence.any_is(&KernelRole::is_backward)) return std::nullopt;
  Loop loop{StepEvidence::loader, cuts_at(sequence, batches.instants)};
  loop.range = batches.range;
  return is_main_loop(sequence, loop) ? std::optional(loop) : std::nullopt;
}

}  // namespace gpu_profile
