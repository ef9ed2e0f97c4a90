#include "core/analysis/collectives/mpi_calls.hpp"

#include "core/base/text.hpp"
#include "core/model/arena.hpp"

namespace gpu_profile {
namespace {

using recording::MessageRole;

// What its name says of a call.
struct MpiCallKind {
  Index name = 0;  // in Collectives::names
  bool only_posts = false;
  bool has_peers = false;    // and is no blocking collective
  bool is_exchange = false;  // all ranks may make it alike
};

MpiCallKind kind_of_mpi_call(const std::string& name, Collectives& found) {
  const auto index = static_cast<Index>(std::ranges::find(found.names, name) - found.names.begin());
  if (index == found.names.size()) found.names.push_back(name);
  const bool only_posts =
      (name.starts_with("MPI_I") && name != "MPI_Improbe") || name.starts_with("MPI_Start");
  return {index, only_posts, only_posts || has_any(name, {"Send", "send", "Recv", "Wait", "Test", "robe"}),
          has_any(name, {"Sendrecv", "Waitall"})};
}

// The calls from `first` on are those of MPI, by start.
Index mpi_call_at(const Collectives& found, Index first, Time start) {
  const auto call = std::partition_point(found.all.begin() + first, found.all.end(),
                                         [&](const Collective& one) { return one.span.start < start; });
  return call != found.all.end() && call->span.start == start ? static_cast<Index>(call - found.all.begin())
                                                              : no_index;
}

void describe_mpi_call(const MpiMessage& message, Collective& call) {
  if (call.communicator == 0) call.communicator = message.communicator;
  call.size = std::max(call.size, message.size);
  call.point_to_point |= message.role <= MessageRole::probe;
}

uint64_t key_of(const MpiMessage& message) {
  if (message.role == MessageRole::collective) return hash_of({message.channel, message.sequence});
  // Those that can match nothing must not all go to one owner.
  return message.channel != 0 ? message.channel : hash_of({static_cast<uint64_t>(message.time.count())});
}

// Those from just outside the window count too, since their other ends may be inside.
void add_message_ends(const Timeline& timeline, Index process, Index first, Collectives& found) {
  Arena arena;
  std::pmr::map<std::tuple<uint64_t, uint64_t, Time>, Index> open(
      &arena);  // by channel, number and time of posting
  for (const bool completes : {false, true}) {
    for (const MpiMessage& message : timeline.mpi_messages) {
      if (message.completes != completes) continue;
      const Index call = mpi_call_at(found, first, message.time);
      if (call != no_index) describe_mpi_call(message, found.all[call]);
      const bool is_posted_here = message.posted == message.time;
      if (call != no_index && is_posted_here) found.all[call].bytes += message.bytes;
      if (message.role == MessageRole::blocking) continue;

      const std::tuple identity(message.channel, message.sequence, message.posted);
      const bool may_be_open = completes && message.role != MessageRole::receive;
      const auto posted = may_be_open ? open.find(identity) : open.end();
      const Index index = posted == open.end() ? size_of(found.messages) : posted->second;
      if (posted == open.end()) {
        found.messages.push_back({.key = key_of(message),
                                  .sequence = message.sequence,
                                  .bytes = message.bytes,
                                  .posted = message.posted,
                                  .counted_since = message.counted_since,
                                  .process = process,
                                  .end = index,
                                  .role = message.role,
                                  .poster = mpi_call_at(found, first, message.posted)});
      }
      MessageEnd& end = found.messages[index];
      if (end.poster != no_index) describe_mpi_call(message, found.all[end.poster]);
      if (!completes) {
        open.emplace(identity, index);
        continue;
      }
      end.completer = call;
      if (call != no_index) end.completion = found.all[call].span;
    }
  }
  // When such a receive ended is not known, and the order of sends and receives is checked by that.
  std::erase_if(found.messages, [](const MessageEnd& end) {
    return end.role == MessageRole::receive && end.completer == no_index;
  });
  for (Index index = 0; MessageEnd & end : found.messages) end.end = index++;
}

void attend_meetings(const MessageEnd& end, const MessageMatch& match, Collectives& found) {
  const auto attend = [&](uint64_t key, Time last, Index call, bool waits, bool is_awaited) {
    if (key != 0 && call != no_index) found.attendances.push_back({key, last, call, waits, is_awaited});
  };
  const bool waits = match.awaited == match.last && !match.is_with_probe;
  const bool blocks = end.poster == end.completer;
  attend(match.key, match.last, end.poster, blocks && waits, true);
  if (match.is_with_probe) return;
  if (!blocks) attend(match.key, match.last, end.completer, waits, false);
  attend(match.held_up_in, match.held_until, end.completer, true, false);
  attend(match.holds_up_in, end.completion.start, end.completer, false, true);
}

}  // namespace

void add_mpi_calls(const Timeline& timeline, Index process, bool measured_clocks, Collectives& found) {
  const bool matches_messages =
      measured_clocks && std::ranges::any_of(timeline.mpi_messages, [](const MpiMessage& message) {
        return message.role <= MessageRole::collective;
      });
  const Index first = size_of(found.all);
  std::map<Index, MpiCallKind> kinds;
  std::map<uint64_t, uint64_t> counts;  // by the hash of a name and a communicator
  std::vector<std::pair<size_t, uint64_t>> inferred;
  for (const Slice& range : timeline.ranges) {
    if (range.category != Category::mpi_call || range.span.end <= timeline.window.start) continue;
    const std::string& name = timeline.names[range.name];
    const auto [known, is_new] = kinds.try_emplace(range.name);
    if (is_new) known->second = kind_of_mpi_call(name, found);
    const MpiCallKind& kind = known->second;
    const uint64_t communicator = timeline.argument(range, "communicator");
    // Until its peers are found, a call that can wait for them counts as waiting.
    found.all.push_back(
        {.span = range.span,
         .last_arrival = kind.has_peers && !kind.only_posts ? range.span.end : range.span.start,
         .name = kind.name,
         .matched = kind.has_peers,
         .lacks_peers = kind.has_peers,
         .communicator = communicator,
         .range = static_cast<Index>(&range - timeline.ranges.data())});
    if (kind.has_peers && (matches_messages || !kind.is_exchange)) continue;
    const uint64_t hash = recording::checksum(name + std::to_string(communicator));
    inferred.emplace_back(found.arrivals.size(), hash);
    found.arrivals.push_back({hash_of({hash, counts[hash]++}), range.span, process, size_of(found.all) - 1, 0,
                              kind.is_exchange || !measured_clocks ? Pairing::by_duration : Pairing::by_order,
                              range.ended});
  }
  // With no clocks to check an order by, it is trusted only among ranks that have equally many.
  for (const auto& [arrival, hash] : inferred) {
    if (!measured_clocks) found.arrivals[arrival].key = hash_of({found.arrivals[arrival].key, counts[hash]});
  }
  add_message_ends(timeline, process, first, found);
  if (!matches_messages) found.messages = {};
}

void settle_messages(const std::vector<MessageMatch>& matches, Collectives& found) {
  if (found.messages.empty()) return;
  // By call: how many of the ends that it completes have no match, and the last arrival of the others.
  std::vector<std::pair<Index, std::optional<Time>>> calls(found.all.size());
  for (const MessageEnd& end : found.messages) {
    if (end.completer != no_index) ++calls[end.completer].first;
  }
  for (const MessageMatch& match : matches) {
    const MessageEnd& end = found.messages[match.end];
    attend_meetings(end, match, found);
    if (match.is_with_probe) continue;
    for (const Index index : {end.poster, end.completer}) {
      if (index == no_index) continue;
      Collective& call = found.all[index];
      call.lacks_peers = false;
      call.lateness = std::max(call.lateness, call.span.start - match.first);
    }
    if (end.poster != no_index && end.role == MessageRole::receive)
      found.all[end.poster].bytes += match.bytes;
    if (end.completer == no_index) continue;
    auto& [unmatched, last] = calls[end.completer];
    --unmatched;
    last = std::max(last.value_or(-never), match.held_up_in != 0 ? match.held_until : match.awaited);
  }
  for (size_t index = 0; index < calls.size(); ++index) {
    const auto& [unmatched, last] = calls[index];
    Collective& call = found.all[index];
    if (unmatched == 0 && last) call.last_arrival = std::clamp(*last, call.span.start, call.span.end);
  }
  found.messages = {};
}

}  // namespace gpu_profile
