// The job's processes, as the first agent last heard of them.
#pragma once

#include <set>

#include "core/watch/news.hpp"

namespace gpu_profile {

using WatchedIds = std::set<WatchedId>;

struct Member {
  std::string identity;
  Time first_heard{0};
  MemberState state;
  std::optional<Rank> rank;
  bool is_helper = false;  // the others have ranks, and it has none

  // A launcher opens a GPU too, and makes no progress.
  [[nodiscard]] bool is_at_work() const { return !state.has_ended && !is_helper && state.vitals.progressed; }
};

class Members {
 public:
  // The hosts are those of the agents, by their index.
  Members(std::vector<std::string> hosts, UserCode user_code)
      : hosts_(std::move(hosts)), user_code_(std::move(user_code)) {}

  void update(WatchedId id, std::string identity, MemberState state);
  void add_stacks(const std::map<LineKey, PulsedStack>& stacks, Time now);
  // Numbers the ranks if they may have changed, and forgets what is old.
  void tidy(Time now);

  [[nodiscard]] const std::map<WatchedId, Member>& all() const { return members_; }
  [[nodiscard]] const Member& at(WatchedId id) const { return members_.at(id); }
  [[nodiscard]] const std::string& host_of(WatchedId id) const {
    return hosts_.at(static_cast<size_t>(id.first));
  }
  [[nodiscard]] Time period() const { return news_period(static_cast<int>(hosts_.size())); }
  [[nodiscard]] const UserCode& user_code() const { return user_code_; }

  // Empty if it is not known.
  [[nodiscard]] PulsedStack stack_of(LineKey key) const;

  [[nodiscard]] std::vector<Rank> ranks_of(const WatchedIds& ids) const;
  // "rank 5 (n2, GPU 1)", "ranks 4-7 (n2)", or "process 123 (n2)" where ranks have no numbers.
  [[nodiscard]] std::string name(const WatchedIds& ids) const;
  // An alert that blames these, and has no text yet.
  [[nodiscard]] Alert blame(AlertKind kind, const WatchedIds& ids) const;

 private:
  void number_ranks();

  std::vector<std::string> hosts_;
  UserCode user_code_;
  std::map<WatchedId, Member> members_;
  bool has_changed_ = false;
  Time numbered_ = -never;
  std::map<LineKey, std::pair<PulsedStack, Time>> stacks_;  // and when each last came
};

}  // namespace gpu_profile
