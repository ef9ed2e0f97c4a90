#include "core/analysis/memory/history.hpp"

namespace gpu_profile {
namespace {

constexpr size_t most_ranks_with_history = 4;

}  // namespace

void CurveMaker::cover(Interval span, ByteRange range) {
  if (span.end < whole_.start || span.start > whole_.end || whole_.length() == Time(0)) return;
  const auto stretch_at = [&](Time time) {
    const double part = ratio(std::clamp(time, whole_.start, whole_.end) - whole_.start, whole_.length());
    return std::min(static_cast<size_t>(part * stretches_of_memory), stretches_of_memory - 1);
  };
  curve_.resize(stretches_of_memory);
  for (size_t stretch = stretch_at(span.start), last = stretch_at(span.end); stretch <= last; ++stretch)
    curve_[stretch].widen(range);
}

void CurveMaker::add(Interval span, ByteRange range, uint64_t after) {
  if (standing_) cover({standing_->first, span.start}, {standing_->second, standing_->second});
  cover(span, range);
  standing_ = {span.end, after};
}

ByteCurve CurveMaker::until(Time end) const {
  CurveMaker ended = *this;
  if (standing_) ended.add(std::max(end, standing_->first), standing_->second);
  return std::move(ended.curve_);
}

MemoryHistory& MemoryHistory::operator+=(const MemoryHistory& added) {
  fullest.insert(fullest.end(), added.fullest.begin(), added.fullest.end());
  std::sort(fullest.begin(), fullest.end(), [](const RankHistory& a, const RankHistory& b) {
    return std::tie(b.ran_out, b.held, a.rank, a.attempt) < std::tie(a.ran_out, a.held, b.rank, b.attempt);
  });
  others.resize(stretches_of_memory);
  for (size_t stretch = 0; stretch < added.others.size(); ++stretch)
    others[stretch].widen(added.others[stretch]);
  other_ranks += added.other_ranks;
  for (; fullest.size() > most_ranks_with_history; fullest.pop_back(), ++other_ranks) {
    for (size_t stretch = 0; const ByteRange& held : fullest.back().held_curve()) {
      if (held.is_known()) others[stretch].widen({held.most, held.most});
      ++stretch;
    }
  }
  return *this;
}

}  // namespace gpu_profile
