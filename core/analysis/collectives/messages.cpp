#include "core/analysis/collectives/messages.hpp"

#include <span>
#include <utility>

#include "core/model/communicators.hpp"

namespace gpu_profile {
namespace {

using recording::MessageRole;
using MessageEnds = std::span<MessageEnd>;

// Calls `visit` with each run of ends that are equal in `part`.
void for_each_run_of(MessageEnds ends, const auto& part, const auto& visit) {
  for (auto first = ends.begin(); first != ends.end();) {
    const auto end =
        std::find_if(first, ends.end(), [&](const MessageEnd& other) { return part(other) != part(*first); });
    visit(MessageEnds(first, end));
    first = end;
  }
}

Time last_seen(const MessageEnd& end) {
  return end.completion.end == never ? end.posted : end.completion.end;
}

// Receives take their messages in the order in which they were posted, and are numbered as they complete.
// Threads may number their sends out of order too.
void number_by_posting(MessageEnds ends) {
  std::vector<uint64_t> numbers;
  for (MessageEnd& end : ends) {
    numbers.push_back(end.sequence == 0 ? numbers.size() + 1 : end.sequence);
    // Numbers that are given here need not agree with the other end's.
    if (end.sequence == 0) end.counted_since = end.role == MessageRole::send ? -never : never;
  }
  std::sort(numbers.begin(), numbers.end());
  // MPI_Startall posts several at one time.
  std::ranges::sort(ends, {}, [](const MessageEnd& end) { return std::pair(end.posted, end.sequence); });
  for (size_t index = 0; index < ends.size(); ++index) ends[index].sequence = numbers[index];
}

const MessageEnd* send_numbered(MessageEnds sends, uint64_t sequence) {
  const auto found = std::ranges::lower_bound(sends, sequence, {}, &MessageEnd::sequence);
  return found != sends.end() && found->sequence == sequence ? &*found : nullptr;
}

class MessageMatcher {
 public:
  explicit MessageMatcher(Time clock_error) : clock_error_(clock_error) {}

  // They are by role and then by process. Programs that ran one after another have the same channels.
  void add_channel(MessageEnds ends) {
    std::vector<MessageEnds> senders, receivers, probers;
    const auto side = [](const MessageEnd& end) { return std::pair(end.role, end.process); };
    for_each_run_of(ends, side, [&](MessageEnds run) {
      const MessageRole role = run[0].role;
      if (role == MessageRole::probe) probers.push_back(run);
      if (role != MessageRole::send && role != MessageRole::receive) return;
      number_by_posting(run);
      (role == MessageRole::send ? senders : receivers).push_back(run);
    });
    for (const MessageEnds receives : receivers) {
      const auto is_then = [&](MessageEnds sends) {
        return sends[0].posted <= last_seen(receives.back()) + clock_error_ &&
               (senders.size() == 1 || sends.back().posted >= receives[0].counted_since);
      };
      if (std::ranges::count_if(senders, is_then) != 1) continue;
      const MessageEnds sends = *std::ranges::find_if(senders, is_then);
      const uint64_t shift = shift_between(sends, receives);
      for (const MessageEnd& receive : receives) add_message(sends, receive, shift);
      for (const MessageEnds probes : probers) {
        if (probes[0].process != receives[0].process) continue;
        for (const MessageEnd& probe : probes) add_message(sends, probe, shift);
      }
    }
  }

  // Its number counts from when each process began CUDA, so it is trusted only among parts that overlap.
  void add_collective(MessageEnds parts) {
    std::ranges::sort(parts, {}, &MessageEnd::posted);
    std::vector<const MessageEnd*> together;
    Time reach = -never;
    for (const MessageEnd& part : parts) {
      if (part.posted > reach + clock_error_) meet(std::exchange(together, {}), part.key, std::nullopt);
      together.push_back(&part);
      reach = std::max(reach, last_seen(part));
    }
    meet(together, parts[0].key, std::nullopt);
  }

  std::vector<MessageMatch> finish() && { return std::move(matches_); }

 private:
  // What has to be added to a receive's number to get its send's. Each process counts from when it began
  // CUDA, so one may have counted messages that the other has not.
  [[nodiscard]] uint64_t shift_between(MessageEnds sends, MessageEnds receives) const {
    // In whatever order they take the messages, the Nth receive to end cannot end before the Nth send begins.
    std::vector<Time> ends;
    for (const MessageEnd& receive : receives) ends.push_back(last_seen(receive) + clock_error_);
    std::sort(ends.begin(), ends.end());
    int64_t most = INT64_MAX;
    for (size_t index = 0; index < ends.size(); ++index) {
      const auto later = std::ranges::upper_bound(sends, ends[index], {}, &MessageEnd::posted);
      if (later != sends.end())
        most = std::min(most, static_cast<int64_t>(later->sequence - 1 - receives[index].sequence));
    }
    if (most <= 0) return static_cast<uint64_t>(most);
    const bool counts_agree = sends[0].counted_since >= receives[0].counted_since;
    if (counts_agree || most == INT64_MAX) return 0;
    // The sender may only be ahead. It is not if the receives mostly wait for those later sends.
    Time all{0}, explained{0};
    for (const MessageEnd& receive : receives) {
      all += receive.completion.length();
      if (const MessageEnd* send = send_numbered(sends, receive.sequence + static_cast<uint64_t>(most)))
        explained += receive.completion.within({-never, send->posted}).length();
    }
    return explained > all / 2 ? static_cast<uint64_t>(most) : 0;
  }

  void add_message(MessageEnds sends, const MessageEnd& receive, uint64_t shift) {
    const MessageEnd* send = receive.sequence == 0 ? nullptr : send_numbered(sends, receive.sequence + shift);
    if (send == nullptr || send->posted > last_seen(receive) + clock_error_) return;
    const bool probes = receive.role == MessageRole::probe;
    const uint64_t key = hash_of({send->key, send->process, send->sequence, probes ? receive.end + 1 : 0});
    const size_t before = matches_.size();
    meet(send->posted <= receive.posted ? std::vector{send, &receive} : std::vector{&receive, send}, key,
         probes ? 0 : send->bytes);
    for (MessageMatch& match : std::span(matches_).subspan(before))
      match.is_with_probe = probes && match.process == send->process && match.end == send->end;
  }

  // `parts` are in the order in which they were posted. With no `bytes`, each keeps its own.
  void meet(const std::vector<const MessageEnd*>& parts, uint64_t key, std::optional<uint64_t> bytes) {
    if (parts.size() < 2) return;
    const size_t first = matches_.size();
    std::vector<std::pair<Time, size_t>> entries;  // of the calls that only complete
    for (size_t index = 0; index < parts.size(); ++index) {
      const MessageEnd& part = *parts[index];
      // A sender or a root may be done before the others come.
      const Time done = last_seen(part) + (part.role == MessageRole::send ? Time(0) : clock_error_);
      const auto after =
          std::ranges::upper_bound(parts, std::max(done, part.posted), {}, &MessageEnd::posted);
      matches_.push_back({part.process, part.end, key, bytes.value_or(part.bytes), parts[0]->posted,
                          parts.back()->posted, (*std::prev(after))->posted});
      if (part.completion.start > part.posted) entries.emplace_back(part.completion.start, index);
    }
    std::sort(entries.begin(), entries.end());
    for (size_t index = 0; index < parts.size(); ++index) {
      const Interval call = parts[index]->completion;
      const auto after = std::upper_bound(entries.begin(), entries.end(), std::pair(call.end, size_t{0}));
      if (call.end == never || after == entries.begin() || parts[index]->role == MessageRole::probe) continue;
      const auto [entered, holder] = *std::prev(after);
      MessageMatch& match = matches_[first + index];
      // It was held up if most of its time had passed when the other came.
      if (entered - std::max(match.awaited, call.start) <= call.end - entered) continue;
      match.held_until = entered;
      match.held_up_in = matches_[first + holder].holds_up_in = hash_of({key, holder});
    }
  }

  Time clock_error_;
  std::vector<MessageMatch> matches_;
};

}  // namespace

std::vector<MessageMatch> match_messages(std::vector<MessageEnd> ends, Time clock_error) {
  std::ranges::sort(
      ends, {}, [](const MessageEnd& end) { return std::tuple(end.key, end.role, end.process, end.end); });
  MessageMatcher matcher(clock_error);
  for_each_run_of(
      ends, [](const MessageEnd& end) { return end.key; },
      [&](MessageEnds run) {
        run[0].role == MessageRole::collective ? matcher.add_collective(run) : matcher.add_channel(run);
      });
  return std::move(matcher).finish();
}

}  // namespace gpu_profile
