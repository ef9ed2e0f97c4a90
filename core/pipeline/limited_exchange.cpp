#include "core/pipeline/limited_exchange.hpp"

#include <bit>
#include <numeric>

#include "core/model/table.hpp"
#include "core/model/wire.hpp"

namespace gpu_profile {
namespace {

static_assert(sizeof(Json) == MemoryLimit::json_size);

using Refuses = MemoryLimit::Refuses;

// A message that a member passes on is there as it came, in parts, and as it is sent, which may have twice
// the room that it needs. None of that can be refused, since the other end would go on waiting.
constexpr uint64_t copies_of_message = 4;

struct Vote {
  uint64_t least_room = 0;  // 0 if a member has reached its limit
  uint64_t most_sent = 0;
  std::vector<uint64_t> received;

  void serialize(auto& archive) { archive(least_room, most_sent, received); }
};

std::string add_votes(std::string left, std::string right) {
  auto sum = from_wire<Vote>(std::move(left));
  const auto added = from_wire<Vote>(std::move(right));
  sum.least_room = std::min(sum.least_room, added.least_room);
  sum.most_sent = std::max(sum.most_sent, added.most_sent);
  sum.received.resize(std::max(sum.received.size(), added.received.size()));
  for (size_t member = 0; member < added.received.size(); ++member)
    sum.received[member] += added.received[member];
  return to_wire(sum);
}

std::vector<uint64_t> sizes_of(const std::vector<std::string>& parcels) {
  std::vector<uint64_t> sizes;
  for (const std::string& parcel : parcels) sizes.push_back(parcel.size());
  return sizes;
}

}  // namespace

uint64_t LimitedExchange::vote(std::vector<uint64_t> sent) {
  const Vote own{limit_.was_reached() ? 0 : limit_.room(),
                 std::accumulate(sent.begin(), sent.end(), uint64_t{0}), std::move(sent)};
  const std::string votes = inner_.reduce(to_wire(own), add_votes);
  uint64_t largest = 0;
  if (is_root()) {
    const auto all = from_wire<Vote>(votes);
    uint64_t needed = all.most_sent;
    for (const uint64_t received : all.received) needed = std::max(needed, received);
    largest = all.least_room / copies_of_message;
    if (size() > 1 && needed > largest) largest = 0;
  }
  largest = from_wire<uint64_t>(inner_.broadcast(to_wire(largest)));
  has_given_up_ = largest == 0;
  return largest;
}

uint64_t LimitedExchange::agree_to_send(std::vector<uint64_t> sent) {
  const uint64_t largest = vote(std::move(sent));
  if (largest == 0) limit_.refuse();
  return largest;
}

bool LimitedExchange::attempt(const std::function<void()>& work) {
  try {
    work();
  } catch (const std::exception&) {
    if (!limit_.was_reached()) throw;
  }
  const MemoryLimit::Scope scope(Refuses::nothing);
  return !has_given_up_ && vote({}) != 0;
}

std::vector<std::string> LimitedExchange::gather(std::string bytes) {
  const MemoryLimit::Scope scope(Refuses::nothing);
  agree_to_send({bytes.size()});
  return inner_.gather(std::move(bytes));
}

// How large the sums become is not known beforehand. So each message has one more byte, and an empty one
// stands for a sum that did not fit.
std::string LimitedExchange::reduce(std::string bytes, const Combine& combine) {
  if (size() == 1) return bytes;
  bytes.push_back('+');
  const MemoryLimit::Scope scope(Refuses::nothing);
  const uint64_t largest = agree_to_send({});
  if (bytes.size() > largest) bytes = std::string();
  bytes = inner_.reduce(std::move(bytes), [&](std::string left, std::string right) {
    if (left.empty() || right.empty()) return std::string();
    left.pop_back();
    right.pop_back();
    try {
      const MemoryLimit::Scope while_adding(Refuses::all);
      std::string sum = combine(std::move(left), std::move(right)) + '+';
      return sum.size() > largest ? std::string() : std::move(sum);
    } catch (const std::bad_alloc&) {
      return std::string();
    }
  });
  if (!is_root()) return {};
  if (bytes.empty()) limit_.refuse();
  bytes.pop_back();
  return bytes;
}

// Each child gets a copy of its own.
std::string LimitedExchange::broadcast(std::string bytes) {
  const MemoryLimit::Scope scope(Refuses::nothing);
  agree_to_send({is_root() ? bytes.size() * (std::bit_width(size()) / copies_of_message + 1) : 0});
  return inner_.broadcast(std::move(bytes));
}

std::string LimitedExchange::scatter(std::vector<std::string> parcels) {
  const MemoryLimit::Scope scope(Refuses::nothing);
  agree_to_send(sizes_of(parcels));
  return inner_.scatter(std::move(parcels));
}

std::vector<std::string> LimitedExchange::all_to_all(std::vector<std::string> parcels) {
  const MemoryLimit::Scope scope(Refuses::nothing);
  agree_to_send(sizes_of(parcels));
  return inner_.all_to_all(std::move(parcels));
}

}  // namespace gpu_profile
