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

enum class Tag { control, clock_offer, ping, pong, data };

struct Letter {
  int from;
  Tag tag;
  std::string bytes;
};

class Mesh {
 public:
  static constexpr int anyone = -1;

  // Initialises MPI. `while_waiting` is given short stretches of time to spend whenever a wait
  // of this thread naps. Other threads may use the mesh too, with tags of their own.
  explicit Mesh(std::function<void(Time)> while_waiting);
  Mesh(const Mesh&) = delete;
  Mesh& operator=(const Mesh&) = delete;
  ~Mesh();

  [[nodiscard]] int index() const { return index_; }
  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] bool is_root() const { return index_ == 0; }
  [[nodiscard]] int parent() const { return index_ & (index_ - 1); }
  // The one with the largest subtree first, so that news reaches every node in log2(size) rounds.
  [[nodiscard]] const std::vector<int>& children() const { return children_; }

  // Starts to send. Throws if MPI refuses.
  void post(int to, Tag tag, std::string bytes);
  void post_to_children(Tag tag, const std::string& bytes);

  // Moves sends and receives on.
  void progress();

  // The oldest such letter that has arrived.
  std::optional<Letter> take(Tag tag, int from = anyone);

  enum class Pace { spin, nap };  // only the thread that made the mesh may spin
  std::optional<Letter> wait_for(Tag tag, int from, Deadline deadline, Pace pace = Pace::nap);

  // A large letter moves only while its sender is in MPI, so this comes before any long work.
  void complete_sends(Deadline deadline);

  // Leaves MPI. That waits for all agents, so it may never return.
  void leave();

 private:
  struct Transfer;

  void spin();
  void nap_for(Time time) const;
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
  std::list<Letter> arrived_;
};

}  // namespace gpu_profile
