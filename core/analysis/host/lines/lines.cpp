#include "core/analysis/host/lines/lines.hpp"

namespace gpu_profile {
namespace {

// Two causes may share a stall about evenly, and the finding then names both.
constexpr Percent least_of_main_reason{35};
constexpr Percent least_of_shared_line{15};

std::pair<uint64_t, Activity> identity_of(const LineTime& line) {
  return {line.key, line.activity};
}

Lines costliest_first(Lines lines) {
  std::erase_if(lines, [](const LineTime& line) { return line.time <= Time(0); });
  std::stable_sort(lines.begin(), lines.end(),
                   [](const LineTime& a, const LineTime& b) { return a.time > b.time; });
  return lines;
}

}  // namespace

LineTime& LineTime::operator+=(const LineTime& added) {
  return *this = {added.key,
                  added.activity,
                  time + added.time,
                  samples + added.samples,
                  std::max(longest_gap, added.longest_gap),
                  gaps + added.gaps,
                  added.own_key};
}

Time time_of(const Lines& lines) {
  Time sum{0};
  for (const LineTime& line : lines) sum += line.time;
  return sum;
}

uint64_t samples_of(const Lines& lines) {
  uint64_t sum = 0;
  for (const LineTime& line : lines) sum += line.samples;
  return sum;
}

Lines lines_with(Lines lines, std::string_view reason) {
  std::erase_if(lines, [&](const LineTime& line) { return reason_of(line.activity) != reason; });
  return lines;
}

Lines merged(Lines lines) {
  std::map<std::pair<uint64_t, Activity>, LineTime> sums;
  for (const LineTime& line : lines) sums[identity_of(line)] += line;
  lines.clear();
  for (const auto& [identity, sum] : sums) lines.push_back(sum);
  return costliest_first(std::move(lines));
}

Lines beyond(Lines lines, const Lines& usual, double factor) {
  std::map<std::pair<uint64_t, Activity>, Time> due;
  for (const LineTime& line : usual) due[identity_of(line)] += scaled(line.time, factor);
  for (LineTime& line : lines) {
    const Time left = line.time - due[identity_of(line)];
    line.samples = static_cast<uint64_t>(
        std::llround(static_cast<double>(line.samples) * std::max(ratio(left, line.time), 0.0)));
    line.time = left;
  }
  return costliest_first(std::move(lines));
}

std::pair<std::string_view, Time> main_reason(const Lines& lines) {
  if (samples_of(lines) < least_samples) return {};
  std::map<std::string_view, Time> by_reason;
  for (const LineTime& line : lines) by_reason[reason_of(line.activity)] += line.time;
  const auto largest = largest_entry(by_reason);
  if (!reaches(largest.second, least_of_main_reason, time_of(lines))) return {};
  return largest;
}

bool are_elsewhere(const Lines& one, const Lines& other) {
  if (std::min(samples_of(one), samples_of(other)) < least_samples) return false;
  std::map<uint64_t, std::pair<Time, Time>> by_line;
  for (const LineTime& line : one) by_line[line.own_key].first += line.time;
  for (const LineTime& line : other) by_line[line.own_key].second += line.time;
  return std::any_of(by_line.begin(), by_line.end(), [&](const auto& line) {
    return line.first > LineTime::others && 2 * line.second.first > time_of(one) &&
           !reaches(line.second.second, least_of_shared_line, time_of(other));
  });
}

LineDescription& LineDescription::operator+=(const LineDescription& added) {
  if (added.time > time || stack.frames.empty())
    std::tie(stack, shown_by) = std::tie(added.stack, added.shown_by);
  time += added.time;
  blocked += added.blocked;
  object.add(added.object);
  other.add(added.other);
  workers = {workers.seen + added.workers.seen, workers.workers + added.workers.workers,
             workers.running + added.workers.running, workers.queued + added.workers.queued,
             workers.reading + added.workers.reading};
  return *this;
}

}  // namespace gpu_profile
