// What the plugin asks of the supervisor, and how it is started.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/control/line_channel.hpp"
#include "core/control/session.hpp"
#include "core/options/output_pattern.hpp"
#include "core/os/child.hpp"
#include "core/os/descriptor.hpp"

namespace gpu_profile {

struct NodeSet {
  std::string names;  // as Slurm writes them: "n[1-4]"
  int count = 0;
};

struct Request {
  Session session;
  NodeSet nodes;
  // By node name. Empty for a batch script, whose processes are no tasks.
  Fields tasks;
  Fields agent_environment;
  // For a batch script: the process that is about to become it.
  std::optional<int> script_pid;
};

Fields to_fields(const Request& request);
std::optional<Request> to_request(const Fields& fields);

// A request with the site's settings applied to `given`, and the folder named; the caller adds
// the nodes. Sentences for the user are appended to `notes`.
Request make_request(const Site& site, const GivenOptions& given, const JobNames& names,
                     const std::string& working_folder, std::vector<std::string>& notes);

// A supervisor, as the process that started it sees it.
class SupervisorHandle {
 public:
  // Throws if it cannot be started.
  SupervisorHandle(const Request& request, const Environment& environment);

  // The session for the job's environment, once the job may be launched. Nothing if it is to run
  // unprofiled, in which case the user has been told why.
  std::optional<Session> await_launch();

  // Tells it that the job has ended, and waits for it to exit, for `patience` at most.
  void finish(Time patience);

 private:
  SupervisorHandle(std::pair<Descriptor, Descriptor> ends, const Environment& environment);

  Descriptor socket_;
  Child process_;
  LineChannel channel_;
};

}  // namespace gpu_profile
