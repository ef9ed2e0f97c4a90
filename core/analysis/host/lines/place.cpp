#include "core/analysis/host/lines/place.hpp"

#include <fmt/core.h>

#include "core/base/text.hpp"
#include "core/model/wording.hpp"

namespace gpu_profile {
namespace {

// A line, a function or a library call stands for some time if it has this much of it. From the second figure
// on, the rest is not worth a word.
constexpr Percent most_of_place{60}, nearly_all_of_place{85};
// Where no line has most, the costliest few are listed, down to this share.
constexpr Percent least_of_listed_line{8};
constexpr size_t most_lines_listed = 3;
// Beside a line that has most, another is named from this share on.
constexpr Percent least_of_second_line{20};
// A library's function often does its work a few frames further in.
constexpr size_t most_frames_of_one_call = 4;

struct Described {
  const LineTime* line;
  const LineDescription* description;

  [[nodiscard]] const Stack& frames() const { return description->stack.frames; }
  // With no line of the user's, the innermost frame stands for it.
  [[nodiscard]] size_t own() const { return description->stack.own.value_or(frames().size() - 1); }
};

struct OwnLine {
  std::vector<Described> parts;  // costliest first
  Time time{0};
  uint64_t samples = 0;

  [[nodiscard]] const Frame& frame() const { return parts[0].frames()[parts[0].own()]; }
};

bool is_same_function(const Frame& a, const Frame& b) {
  return a.function == b.function && a.file == b.file;
}

// The innermost frame of the costliest part's stack, from `first` to `end`, whose function most of the parts
// are in.
std::optional<size_t> shared_frame(const std::vector<Described>& parts, Time total, size_t first, size_t end,
                                   const auto& is_wanted) {
  const Stack& frames = parts[0].frames();
  for (size_t place = end; place-- > first;) {
    if (!is_wanted(frames[place])) continue;
    LineTime inside;
    for (const Described& part : parts) {
      if (std::any_of(part.frames().begin(), part.frames().end(),
                      [&](const Frame& frame) { return is_same_function(frame, frames[place]); }))
        inside += *part.line;
    }
    if (inside.samples >= least_samples && reaches(inside.time, most_of_place, total)) return place;
  }
  return std::nullopt;
}

std::string share_words(Time part, Time total) {
  return reaches(part, nearly_all_of_place, total) ? "" : " (" + format_share(part, total) + " of that time)";
}

std::string words_for_line(const OwnLine& line) {
  const Described& first = line.parts[0];
  const std::optional<size_t> shown_by = first.description->shown_by;
  if (shown_by > first.own()) return words_for(first.description->stack, shown_by);
  return words_for(first.description->stack, shared_frame(line.parts, line.time, first.own() + 1,
                                                          first.frames().size(), is_telling_call));
}

std::string words_for_several(const std::vector<OwnLine>& lines, const std::vector<Described>& all,
                              Time total) {
  std::vector<std::string> listed;
  for (const OwnLine& line : lines) {
    if (listed.size() == most_lines_listed || line.samples < least_samples ||
        !reaches(line.time, least_of_listed_line, total))
      break;
    listed.push_back(fmt::format("{} ({})", frame_text(line.frame()), format_share(line.time, total)));
  }
  const Described& first = all[0];
  const auto is_own_function = [&](const Frame& frame) {
    return !frame.function.starts_with('<') &&
           (library_module(frame).empty() || frame.file == first.frames()[first.own()].file);
  };
  const auto function = shared_frame(all, total, 0, first.own() + 1, is_own_function);
  if (!function && listed.empty()) return "";
  const std::string under = function ? " under " + first.frames()[*function].function : "";
  return listed.empty() ? "at many lines" + under
                        : "at several lines" + under + ", most of all " + join(listed, " and ");
}

}  // namespace

std::string words_for(const PlacedStack& stack, std::optional<size_t> callee) {
  const Stack& frames = stack.frames;
  if (!stack.own) return "in " + call_text(frames[callee.value_or(frames.size() - 1)]);
  const size_t own = *stack.own;
  // A comprehension goes by the function that it is in.
  size_t shown = own;
  while (shown > 0 && frames[shown].function.starts_with('<') && frames[shown - 1].line == frames[own].line &&
         frames[shown - 1].file == frames[own].file)
    --shown;
  if (callee > own) {
    // The call that the user wrote, and then the one that takes the time if that is far below it.
    const std::string outer = called_from(frames, own), inner = call_text(frames[*callee]);
    const auto package = [](const std::string& call) { return call.substr(0, call.find('.')); };
    const bool is_far = !frames[own].is_native && has_any(frames[*callee].file, {"-packages/"}) &&
                        (*callee > own + most_frames_of_one_call || package(outer) != package(inner));
    return fmt::format("in {}, from {}",
                       outer.empty() || outer == inner ? inner
                       : is_far                        ? outer + " > " + inner
                                                       : outer,
                       frame_text(frames[shown]));
  }
  const Frame& frame = frames[shown];
  std::string words = (frame.line == 0 || frame.is_entry ? "in " : "at ") + frame_text(frame);
  if (shown == 0) return words;
  // A small function may have several callers.
  const Frame& caller = frames[shown - 1];
  const bool is_own =
      caller.file == frame.file || (library_module(caller).empty() && own_frame({caller}, {}));
  return is_own && caller.line != 0 && caller != frame ? words + ", called from " + frame_text(caller)
                                                       : words;
}

Place place_of(const Lines& lines, const LineBook& book) {
  std::vector<Described> all;
  std::map<Frame, OwnLine> by_frame;
  Place place;
  Time total{0};
  for (const LineTime& line : lines) {
    total += line.key != LineTime::no_stack ? line.time : Time(0);
    const auto known = book.rows.find({line.key, line.activity});
    if (known == book.rows.end()) continue;
    place.details += known->second;
    if (known->second.stack.frames.empty()) continue;
    const Described& part = all.emplace_back(Described{&line, &known->second});
    // A comprehension or a lambda is a function of its own on the same line.
    Frame frame = part.frames()[part.own()];
    if (frame.line != 0) frame.function.clear();
    OwnLine& own = by_frame[frame];
    own.parts.push_back(part);
    own.time += line.time;
    own.samples += line.samples;
  }
  if (all.empty() || 2 * total < time_of(lines)) return place;
  std::vector<OwnLine> sorted;
  for (auto& [frame, own] : by_frame) sorted.push_back(std::move(own));
  std::stable_sort(sorted.begin(), sorted.end(),
                   [](const auto& a, const auto& b) { return a.time > b.time; });
  const OwnLine& top = sorted[0];
  place.is_one_line = reaches(top.time, most_of_place, total);
  place.words = place.is_one_line ? words_for_line(top) + share_words(top.time, total)
                                  : words_for_several(sorted, all, total);
  if (place.is_one_line && sorted.size() > 1 && sorted[1].samples >= least_samples &&
      reaches(sorted[1].time, least_of_second_line, total))
    place.words +=
        fmt::format(" and at {} ({})", frame_text(sorted[1].frame()), format_share(sorted[1].time, total));
  const bool is_named =
      place.is_one_line || (top.samples >= least_samples && reaches(top.time, least_of_listed_line, total));
  if (is_named && top.parts[0].description->stack.own) place.where = {top.frame(), top.parts[0].frames()};
  return place;
}

}  // namespace gpu_profile
