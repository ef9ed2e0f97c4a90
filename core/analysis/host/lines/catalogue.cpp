#include "core/analysis/host/lines/catalogue.hpp"

#include <set>

#include "core/model/samples.hpp"

namespace gpu_profile {
namespace {

// A file's name is enough to tell it, and the rest of its path may differ from node to node.
uint64_t key_of_frames(const Stack& stack, size_t with_lines, size_t end) {
  std::string text;
  for (size_t place = 0; place < end; ++place) {
    const Frame& frame = stack[place];
    text.append(frame.function).append(1, '\n').append(frame.file, frame.file.rfind('/') + 1);
    text.append(1, '\n').append(place < with_lines ? std::to_string(frame.line) : "").append(1, '\n');
  }
  return std::max(recording::checksum(text), LineTime::others + 1);
}

}  // namespace

const LineCatalogue::StackFacts& LineCatalogue::facts_of(const Timeline& piece, Index stack) {
  const auto [known, is_new] = facts_.try_emplace(stack);
  StackFacts& facts = known->second;
  if (!is_new || stack == 0) return facts;
  const Stack frames = stack_at(piece, stack);
  facts.kind = kind_of(frames);
  facts.own = own_frame(frames, user_code_);
  const size_t own_end = facts.own ? *facts.own + 1 : 0;
  // Below the frame that shows an activity, no more detail is of use.
  const size_t end = facts.kind.activity == Activity::code || facts.kind.activity == Activity::loading
                         ? frames.size()
                         : std::max(own_end, facts.kind.shown_by.value_or(0) + 1);
  facts.frames_in_key = end;
  facts.key = key_of_frames(frames, own_end, end);
  facts.own_key = facts.own ? key_of_frames(frames, own_end, own_end) : facts.key;
  const std::optional<size_t> worker = worker_frame(frames);
  facts.is_of_worker = worker.has_value();
  // A forked worker's stack still has the frames of its parent.
  facts.key_as_other = worker && own_end <= *worker + 1
                           ? key_of_frames(frames, 0, std::min(*worker + 2, frames.size()))
                           : facts.own_key;
  return facts;
}

Stack LineCatalogue::frames_of(const Timeline& piece, Index stack) const {
  Stack frames = stack_at(piece, stack);
  for (Frame& frame : frames) frame.is_entry = has_entry_lines_;
  return frames;
}

Index LineCatalogue::entry_of(uint64_t key, Activity activity, Index stack) {
  const auto [known, is_new] = places_.try_emplace({key, activity}, size_of(entries_));
  if (is_new) entries_.push_back({.line = {key, activity}, .stack = stack, .general = known->second});
  return known->second;
}

Index LineCatalogue::line_of(const Timeline& piece, Index stack, Activity activity) {
  const StackFacts& facts = facts_of(piece, stack);
  if (const auto known = places_.find({facts.key, activity}); known != places_.end()) return known->second;
  const Index own_stack = facts.own ? nodes_of_stack(piece, stack)[*facts.own] : stack;
  const Index general = entry_of(facts.own_key, activity, own_stack);
  const Index line = entry_of(facts.key, activity, stack);
  entries_[line].general = general;
  return line;
}

Frame LineCatalogue::frame_of(const Timeline& last_piece, Index line) const {
  const Stack stack = frames_of(last_piece, entries_[entries_[line].general].stack);
  return stack.empty() ? Frame() : stack.back();
}

Stack LineCatalogue::shared_frames(const Timeline& last_piece, Index line) const {
  const Entry& entry = entries_[line];
  Stack frames = frames_of(last_piece, entry.stack);
  const auto facts = facts_.find(entry.stack);
  if (facts != facts_.end() && facts->second.key == entry.line.key)
    frames.resize(std::min(frames.size(), facts->second.frames_in_key));
  return frames;
}

bool LineCatalogue::lacks_user_code(const Timeline& last_piece) const {
  if (user_code_.empty() || last_piece.stacks.size() == 1) return false;
  std::set<Index> files;
  for (const StackNode& node : std::span(last_piece.stacks).subspan(1)) files.insert(node.file);
  return std::none_of(files.begin(), files.end(),
                      [&](Index file) { return is_chosen_file(last_piece.names[file], user_code_); });
}

void LineCatalogue::describe(const Timeline& last_piece, const Lines& lines, LineBook& book) const {
  const auto placed = [&](Index stack) {
    PlacedStack made{frames_of(last_piece, stack), {}};
    made.own = own_frame(made.frames, user_code_);
    return made;
  };
  for (const LineTime& line : lines) {
    const auto known = places_.find({line.key, line.activity});
    if (known == places_.end() || book.rows.contains(known->first)) continue;
    const Entry& entry = entries_[known->second];
    LineDescription& made = book.rows[known->first];
    made.stack = placed(entry.stack);
    made.shown_by = kind_of(made.stack.frames).shown_by;
    std::tie(made.time, made.blocked, made.workers) = std::tie(entry.time, entry.blocked, entry.workers);
    if (!entry.objects.empty()) {
      const auto [name, time] = largest_entry(entry.objects);
      made.object = {last_piece.names[name], time};
    }
    if (!entry.others.empty()) {
      const auto [stack, time] =
          largest_entry(entry.others, [](const auto& one) { return one.second; }).second;
      made.other = {placed(stack), time};
    }
  }
}

void LinePool::add(const Charge& charge, Interval gap) {
  const bool is_new_gap = std::exchange(latest_gaps_[charge.line], gap) != gap;
  sums_[charge.line] += {.time = charge.weight,
                         .samples = charge.samples,
                         .longest_gap = gap.length(),
                         .gaps = is_new_gap ? 1U : 0U};
}

std::map<Index, LineTime> LinePool::divide(Time total) const {
  Time weight{0};
  for (const auto& [line, sum] : sums_) weight += sum.time;
  std::map<Index, LineTime> parts = sums_;
  for (auto& [line, part] : parts) part.time = scaled(total, ratio(part.time, weight));
  return parts;
}

Lines LinePool::lines(Time total, const LineCatalogue& catalogue, size_t most) const {
  Lines result;
  std::map<Index, LineTime> left = divide(total);
  for (const bool is_last_round : {false, true}) {
    std::vector<std::pair<Index, LineTime>> sorted(left.begin(), left.end());
    std::stable_sort(sorted.begin(), sorted.end(),
                     [](const auto& a, const auto& b) { return a.second.time > b.second.time; });
    left.clear();
    for (size_t place = 0; auto& [line, part] : sorted) {
      const LineCatalogue::Entry& entry = catalogue[line];
      part.activity = entry.line.activity;
      part.key = place++ < most || entry.stack == 0 ? entry.line.key : LineTime::others;
      part.own_key = part.key == LineTime::others ? part.key : catalogue[entry.general].line.key;
      if (part.key == LineTime::others && !is_last_round) {
        left[entry.general] += part;
      } else {
        result.push_back(part);
      }
    }
  }
  return merged(std::move(result));
}

}  // namespace gpu_profile
