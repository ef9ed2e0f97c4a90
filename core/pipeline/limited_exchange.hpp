// An exchange whose members each have a MemoryLimit, and all give up if one of them reaches it.
#pragma once

#include "core/load/memory_limit.hpp"
#include "core/pipeline/exchange.hpp"

namespace gpu_profile {

// A member that has run out of memory does not know which call the others make next. So every call begins
// with a vote, and that member only has to take part in one more of those.
class LimitedExchange final : public Exchange {
 public:
  LimitedExchange(Exchange& inner, MemoryLimit& limit) : inner_(inner), limit_(limit) {}

  // All members call it, once. Returns true on all of them if `work` has ended on all, and false on all if
  // one lacked the memory. Passes on any other exception.
  bool attempt(const std::function<void()>& work);

  [[nodiscard]] bool is_root() const override { return inner_.is_root(); }
  [[nodiscard]] size_t size() const override { return inner_.size(); }
  std::vector<std::string> gather(std::string bytes) override;
  std::string reduce(std::string bytes, const Combine& combine) override;
  std::string broadcast(std::string bytes) override;
  std::string scatter(std::vector<std::string> parcels) override;
  std::vector<std::string> all_to_all(std::vector<std::string> parcels) override;

 private:
  // `sent` has the bytes that this member is about to send, by where they go. Returns the largest message
  // that every member can take, or 0 if they give up.
  uint64_t vote(std::vector<uint64_t> sent);
  // The same, but throws std::bad_alloc if they give up.
  uint64_t agree_to_send(std::vector<uint64_t> sent);

  Exchange& inner_;
  MemoryLimit& limit_;
  bool has_given_up_ = false;
};

}  // namespace gpu_profile
