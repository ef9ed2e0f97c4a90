// The agents of one profile as a binomial tree over MPI. No call blocks past its deadline: a
// blocking MPI wait burns a core, and never ends if the other side has died.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "core/base/clock.hpp"

namespace gpu_profile {

enum class Tag { control, clock_offer, ping, pong, data, stacks, news, heartbeat };

struct TreeMessage {
  int from;
  Tag tag;
  std::string bytes;
};

class AgentTree {
 public:
  static constexpr int anyone = -1;

  // Initialises MPI. Whenever a wait on this thread would sleep, it calls `while_waiting` with
  // the time to spend instead. Other threads may use the tree too, with tags of their own.
  explicit AgentTree(std::function<void(Time)> while_waiting);
  AgentTree(const AgentTree&) = delete;
  AgentTree& operator=(const AgentTree&) = delete;
  ~AgentTree();

  [[nodiscard]] int index() const { return index_; }
  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] bool is_root() const { return index_ == 0; }
  [[nodiscard]] int parent() const { return index_ & (index_ - 1); }
  // The child with the largest subtree is first, so that a message reaches all nodes in log2(size) rounds.
  [[nodiscard]] const std::vector<int>& children() const { return children_; }
  [[nodiscard]] std::vector<int> children_of(int member) const;

  // Starts to send. Throws if MPI refuses.
  void send(int to, Tag tag, std::string bytes);
  void send_to_children(Tag tag, const std::string& bytes);

  // Advances the sends and receives that are under way. Never blocks.
  void progress();

  // Removes and returns the oldest such message that has arrived.
  std::optional<TreeMessage> take(Tag tag, int from = anyone);

  enum class WaitMode { spin, sleep };  // only the thread that made the tree may spin
  std::optional<TreeMessage> wait_for(Tag tag, int from, Deadline deadline, WaitMode mode = WaitMode::sleep);

  // A large message moves only while its sender is in MPI, so this comes before any long work.
  void complete_sends(Deadline deadline);

  // Leaves MPI. That waits for all agents, so it may never return.
  void finalize();

 private:
  struct Transfer;

  void spin();
  void sleep_for(Time time) const;
  [[nodiscard]] bool is_sending();
  [[nodiscard]] bool is_receiving();

  std::function<void(Time)> while_waiting_;
  const std::thread::id owner_ = std::this_thread::get_id();
  Deadline yield_again_{0s};
  std::mutex mutex_;
  int index_ = 0;
  int size_ = 1;
  std::vector<int> children_;
  std::list<Transfer> sending_;
  std::list<Transfer> receiving_;
  std::list<TreeMessage> arrived_;
};

}  // namespace gpu_profile
