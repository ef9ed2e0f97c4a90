#include "core/watch/line_times.hpp"

#include <fmt/core.h>

#include <span>

#include "core/analysis/host/lines/activity.hpp"
#include "core/base/statistics.hpp"
#include "core/model/standing.hpp"

namespace gpu_profile {
namespace {

using Weight = TimeAtLine::Weight;

// About three minutes of them. A longer stall is judged by its end.
constexpr size_t most_watched_samples = 4096;
// With these a process's lines take about 1 MB. Beyond the frames, a new line keeps only its own.
constexpr size_t most_watched_lines = 1024, most_watched_frames = 4096, most_frames_of_line = 48;
// A line is named if it explains half of the time that was lost, with at least this many samples.
constexpr Percent line_explains{50};
constexpr size_t least_samples_of_stall = 2, least_samples_of_growth = 4;
// Of a hundred lines, one would pass this by chance in one slowdown out of forty.
constexpr double deviations_of_growth = 3.5;
// A straggler's lines are those of about the time in which it is found to be one.
constexpr int steps_of_busy_lines = 16;
constexpr Time least_time_of_busy_lines = 2s;

// Nothing has a name yet, so the calls in the program's own file stand for the user's line. A function that
// runs is seen at many addresses, so the innermost frame is left out.
std::string native_line_of(std::span<const KeptFrame> frames) {
  std::string line;
  for (const KeptFrame& frame : frames.first(frames.size() - 1)) {
    if (frame.file.find(".so") == std::string::npos) line += fmt::format("{} ", frame.address);
  }
  return line;
}

void keep_frames_around(std::vector<KeptFrame>& frames, size_t own, size_t most) {
  if (frames.size() <= most) return;
  const size_t first = std::min(own - std::min(own, most / 4), frames.size() - most);
  frames = {frames.begin() + static_cast<ptrdiff_t>(first),
            frames.begin() + static_cast<ptrdiff_t>(first + most)};
}

}  // namespace

Stack python_frames(const PulsedStack& stack) {
  Stack frames;
  for (const KeptFrame& frame : stack.python) frames.push_back({frame.function, frame.file, frame.line});
  return frames;
}

LineKey LineTimes::learn(const PulsedStack& stack) {
  if (stack.python.empty() && stack.native.empty()) return 0;
  const Stack frames = python_frames(stack);
  const size_t own = own_frame(frames, user_code_).value_or(frames.size() - 1);
  const Activity activity = kind_of(frames).activity;
  Weight weight = Weight::own_code;
  if (!frames.empty() && library_module(frames.back()).starts_with("torch")) weight = Weight::in_framework;
  if (activity != Activity::code) weight = Weight::known_activity;
  if (shows_wait(frames) || activity == Activity::other_ranks) weight = Weight::waits;
  const LineKey key =
      std::hash<std::string>()(frames.empty() ? native_line_of(stack.native)
                                              : fmt::format("{}:{} {}", frames[own].file, frames[own].line,
                                                            static_cast<int>(activity)));
  if (lines_.contains(key)) return key;
  if (lines_.size() >= most_watched_lines) forget_rare_lines();
  Line& line = lines_[key] = {stack, weight};
  const size_t most = kept_frames_ < most_watched_frames ? most_frames_of_line : 1;
  keep_frames_around(line.stack.python, own, most);
  keep_frames_around(line.stack.native, stack.native.size(), most);
  kept_frames_ += line.stack.python.size() + line.stack.native.size();
  return key;
}

void LineTimes::forget_rare_lines() {
  std::vector<uint64_t> counts;
  for (const auto& [key, line] : lines_) counts.push_back(line.samples);
  const uint64_t rare = median(std::move(counts));
  std::erase_if(lines_, [&](const auto& entry) { return entry.second.samples <= rare; });
  kept_frames_ = 0;
  for (const auto& [key, line] : lines_) kept_frames_ += line.stack.python.size() + line.stack.native.size();
}

void LineTimes::add(const Pulse& pulse) {
  if (pulse.forgets_stacks) keys_.clear();
  for (const PulsedStack& stack : pulse.new_stacks) {
    if (keys_.size() < Pulse::most_stacks) keys_.push_back(learn(stack));
  }
  for (const PulsedSample& sample : pulse.samples) {
    pending_.push_back({sample.at, sample.stack < keys_.size() ? keys_[sample.stack] : 0, sample.state,
                        sample.collects_garbage, sample.waits_for_gpu});
    if (pending_.size() > most_watched_samples) pending_.pop_front();
  }
}

std::vector<LineTimes::Sample> LineTimes::take_until(Time end) {
  std::vector<Sample> taken;
  for (; !pending_.empty() && pending_.front().at <= end; pending_.pop_front())
    taken.push_back(pending_.front());
  return taken;
}

void LineTimes::skip_step(Time end) {
  take_until(end);
}

void LineTimes::end_step(Time end) {
  for (const Sample& sample : take_until(end)) {
    ++samples_;
    if (const auto line = lines_.find(sample.key); line != lines_.end()) ++line->second.samples;
    counted_.push_back(sample);
    if (counted_.size() > most_watched_samples) counted_.pop_front();
  }
}

TimeAtLine LineTimes::describe(LineKey key, const auto& samples) const {
  std::map<recording::ThreadState, size_t> states;
  size_t count = 0, collecting = 0, waiting = 0;
  for (const Sample& sample : samples) {
    if (sample.key != key) continue;
    ++count;
    ++states[sample.state];
    collecting += sample.collects_garbage ? 1 : 0;
    waiting += sample.waits_for_gpu ? 1 : 0;
  }
  const auto line = lines_.find(key);
  if (count == 0 || line == lines_.end()) return {};
  TimeAtLine found{.key = key, .weight = line->second.weight, .state = largest_entry(states).first};
  found.collects_garbage = 2 * collecting > count;
  const bool is_away =
      found.state == recording::ThreadState::io || found.state == recording::ThreadState::sleep;
  if (found.collects_garbage || (is_away && found.weight != Weight::waits))
    found.weight = Weight::known_activity;
  if (2 * waiting > count) found.weight = Weight::waits;
  return found;
}

TimeAtLine LineTimes::end_stall(const SeenStall& stall) {
  const std::vector<Sample> samples = take_until(stall.span.end);
  std::map<LineKey, size_t> counts;
  for (const Sample& sample : samples) ++counts[sample.key];
  TimeAtLine best;
  for (const auto& [key, count] : counts) {
    const auto line = lines_.find(key);
    if (line == lines_.end() || count < least_samples_of_stall) continue;
    const Time time =
        scaled(stall.span.length(), static_cast<double>(count) / static_cast<double>(samples.size()));
    const Time usually = scaled(stall.span.length() - stall.lost, static_cast<double>(line->second.samples) /
                                                                      static_cast<double>(samples_ + 1));
    if (!reaches(time - usually, line_explains, stall.lost) || time - usually <= best.time - best.usually)
      continue;
    best = describe(key, samples);
    std::tie(best.time, best.usually) = std::tie(time, usually);
  }
  return best;
}

void LineTimes::compare_since(Time since) {
  samples_before_ = samples_;
  for (auto& [key, line] : lines_) line.samples_before = line.samples;
  for (auto sample = counted_.rbegin(); sample != counted_.rend() && sample->at >= since; ++sample) {
    --samples_before_;
    const auto line = lines_.find(sample->key);
    if (line != lines_.end() && line->second.samples_before > 0) --line->second.samples_before;
  }
}

TimeAtLine LineTimes::grown_line(const SlowSpell& spell) const {
  const auto all = static_cast<double>(samples_ - samples_before_);
  LineKey best = 0;
  Time best_time{0}, best_usually{0};
  for (const auto& [key, line] : lines_) {
    const uint64_t count = line.samples - line.samples_before;
    if (count < least_samples_of_growth) continue;
    const auto before = [&, seen = static_cast<double>(line.samples_before)](double doubt) {
      return scaled(spell.before.length, (seen + doubt) / (static_cast<double>(samples_before_) + 1));
    };
    const Time time = scaled(spell.after.length, static_cast<double>(count) / all), usually = before(0);
    const double chance = ratio(before(1), spell.after.length);
    const double deviation =
        std::sqrt(all * chance * (1 - chance) * (1 + all / (static_cast<double>(samples_before_) + 1)));
    if (static_cast<double>(count) - all * chance < deviations_of_growth * deviation ||
        !reaches(time - usually, line_explains, spell.after.length - spell.before.length) ||
        time - usually <= best_time - best_usually)
      continue;
    std::tie(best, best_time, best_usually) = std::tie(key, time, usually);
  }
  TimeAtLine found = describe(best, counted_);
  std::tie(found.time, found.usually) = std::tie(best_time, best_usually);
  return found;
}

std::vector<TimeAtLine> LineTimes::busy_lines(Time step) const {
  if (counted_.empty()) return {};
  const Time since = counted_.back().at - std::max(least_time_of_busy_lines, steps_of_busy_lines * step);
  const std::vector<Sample> samples(std::ranges::lower_bound(counted_, since, {}, &Sample::at),
                                    counted_.end());
  std::map<LineKey, size_t> counts;
  for (const Sample& sample : samples) counts[sample.key] += sample.waits_for_gpu ? 0 : 1;
  std::vector<TimeAtLine> busy;
  for (const auto& [key, count] : counts) {
    if (count < least_samples_of_growth) continue;
    TimeAtLine line = describe(key, samples);
    line.time = scaled(step, static_cast<double>(count) / static_cast<double>(samples.size()));
    if (line.weight != Weight::waits) busy.push_back(line);
  }
  std::ranges::sort(busy, std::greater(), &TimeAtLine::time);
  busy.resize(std::min(busy.size(), most_busy_lines));
  return busy;
}

const PulsedStack* LineTimes::stack_of(LineKey key) const {
  const auto line = lines_.find(key);
  return line == lines_.end() ? nullptr : &line->second.stack;
}

}  // namespace gpu_profile
