#include "core/import/kineto/meetings.hpp"

#include "core/model/communicators.hpp"
#include "core/recording/records.hpp"

namespace gpu_profile::kineto {
namespace {

// Keeping the lowest keys makes all ranks keep the same meetings.
void add_to_sample(Meetings& sample, uint64_t key, Span span) {
  // Enough for a median, and little for thousands of traces.
  constexpr size_t most_meetings = 16;
  sample[key].widen(span);
  if (sample.size() > most_meetings) sample.erase(std::prev(sample.end()));
}

}  // namespace

MeetingSampler::MeetingSampler(const std::map<int, int64_t>& steps) {
  for (const auto& [step, start] : steps) steps_[start] = static_cast<uint64_t>(step);
}

void MeetingSampler::add_kernel(int64_t launched, Span span) {
  if (const auto step = step_at(launched)) add_to_sample(of_steps_, hash_of({*step}), span);
}

void MeetingSampler::add_collective(std::optional<int64_t> launched, Span span, std::string_view call,
                                    uint64_t group, std::optional<int64_t> sequence) {
  if (call != "ncclAllReduce" && call != "ncclAllGather" && call != "ncclReduceScatter") return;
  const uint64_t kind = hash_of({group, recording::checksum(call)});
  if (sequence.value_or(-1) >= 0) {
    add_to_sample(of_groups_[group], hash_of({kind, static_cast<uint64_t>(*sequence)}), span);
  } else if (const auto step = launched ? step_at(*launched) : std::nullopt) {
    const uint64_t in_step = hash_of({kind, *step});
    add_to_sample(of_groups_[group], hash_of({in_step, counts_[in_step]++}), span);
  }
}

TraceMeetings MeetingSampler::finish() && {
  TraceMeetings all{{}, std::move(of_steps_)};
  for (auto& [group, sample] : of_groups_) all.collectives.merge(sample);
  return all;
}

std::optional<uint64_t> MeetingSampler::step_at(int64_t time) const {
  const auto next = steps_.upper_bound(time);
  return next == steps_.begin() ? std::nullopt : std::optional(std::prev(next)->second);
}

}  // namespace gpu_profile::kineto
