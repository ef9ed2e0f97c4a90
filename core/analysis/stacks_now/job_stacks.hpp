// Where all of a job's ranks are now. Each agent merges its own processes with those of its subtree.
#pragma once

#include "core/model/inventory.hpp"
#include "core/model/standing.hpp"

namespace gpu_profile {

// What a few looks at a rank's launching thread show. The odder come first.
enum class Motion : uint8_t {
  stopped,     // by a signal
  unanswered,  // its collector did not answer in time
  blocked,     // it did not run at all
  still,       // it ran, and was at the same line each time
  moving,
  spinning,   // it was busy in native code that cannot be seen, as a thread that waits for CUDA or MPI is
  waiting,    // see Standing::waits
  unsampled,  // its collector cannot look at its threads
};

struct AskedProcess {
  int node = 0;  // its agent's index
  int pid = 0;
  Fields identity{};  // see collector_message::identity; emptied once the ranks are known
  std::string object{};
  std::optional<Rank> rank{};

  void serialize(auto& archive) { archive(node, pid, identity, object, rank); }
};

// As much as assign_ranks needs. Its `file` is the node's index and the pid.
ProcessInfo info_for_ranking(const AskedProcess& asked, const std::string& host);

// Threads of one name that stand at the same place.
struct OtherThreads {
  std::string name;
  size_t count = 1;
  Standing standing;
  std::string object;

  void serialize(auto& archive) { archive(name, count, standing, object); }
};

struct StackGroup {
  Motion motion = Motion::moving;
  Standing standing{};
  bool is_assorted = false;  // its members are at many places, which are not kept
  std::vector<AskedProcess> members{};
  // These are of one of the members.
  AskedProcess example{};
  std::string thread{};  // the name of its launching thread, unless that is the main one
  std::vector<OtherThreads> other_threads{};
  size_t unlisted_threads = 0;

  void serialize(auto& archive) {
    archive(motion, standing, is_assorted, members, example, thread, other_threads, unlisted_threads);
  }
};

struct JobStacks {
  std::map<int, std::string> nodes;  // the hosts whose agents have answered, by their index
  std::vector<StackGroup> groups;
  std::vector<std::string> notes;  // on what cannot be read

  // These are filled in by `conclude`.
  std::vector<std::string> silent_hosts;
  std::string rank_source;  // as Ranking::source; empty if the ranks cannot be numbered
  int expected_ranks = 0;
  size_t helpers = 0;  // processes that have opened a GPU and are no ranks, which are left out
  UserCode user_code;  // the job's

  void add(StackGroup group);
  void add_note(const std::string& note);
  // Leaves out the nodes that it has already. However many stacks there are, it keeps a bounded number.
  void add(JobStacks other);
  // At the root: numbers the ranks, and puts the odd ones first. `hosts` are those of all agents.
  void conclude(const std::vector<std::string>& hosts);

  void serialize(auto& archive) {
    archive(nodes, groups, notes, silent_hosts, rank_source, expected_ranks, helpers, user_code);
  }
};

// The first agent's answer to the command starts with this, and goes on with to_wire of its JobStacks.
// The number changes with the structs above.
inline constexpr std::string_view job_stacks_tag = "stacks 1\n";

}  // namespace gpu_profile
