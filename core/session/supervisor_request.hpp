// What the plugin asks of the supervisor, and how it is started.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/child.hpp"
#include "core/base/descriptor.hpp"
#include "core/options/output_pattern.hpp"
#include "core/placement/user_binding.hpp"
#include "core/session/line_channel.hpp"
#include "core/session/session.hpp"

namespace gpu_profile {

struct NodeSet {
  std::string names;  // as Slurm writes them: "n[1-4]"
  int count = 0;
  std::optional<int> het_group;  // in a heterogeneous job
};

struct Request {
  Session session;
  std::vector<NodeSet> nodes;  // none outside a job
  // By node name. Empty for a batch script, whose processes are no tasks.
  Fields tasks;
  Fields agent_environment;
  // For a batch script or `gpu-profile run`: the process whose end is the job's.
  std::optional<int> script_pid;
  // For settle_folder.
  std::string working_folder;
  std::string default_name;
  // It may hold a secret, so it is no part of the session, which goes into every recording.
  std::string on_alert{};
  // For that command, where the supervisor's own is not the job's.
  Environment job_environment{};
};

Fields to_fields(const Request& request);
std::optional<Request> to_request(const Fields& fields);

JobNames job_names(const std::string& job, const std::string& step, const VariableLookup& lookup);

// All the nodes of the job whose variables those are.
std::vector<NodeSet> job_nodes(const VariableLookup& lookup);

// Those variables by which Slurm's commands find their cluster, and prove who runs them.
Environment variables_to_reach_slurm(const VariableLookup& lookup);

// A request with the site's settings applied to `given`, and the folder as it was typed; the caller
// adds the nodes. Sentences for the user are appended to `notes`.
Request make_request(const Site& site, const GivenOptions& given, const JobNames& names,
                     const std::string& working_folder, std::vector<std::string>& notes);

// Works out which folder was meant. That asks the disk, which may have stalled, so the supervisor does it.
void settle_folder(Request& request);

// A supervisor, as the process that started it sees it.
class SupervisorHandle {
 public:
  // Throws if it cannot be started.
  SupervisorHandle(const Request& request, const Environment& environment);

  // The session for the job's environment, once the job may be launched. Nothing if it is to run
  // unprofiled, in which case the user has been told why.
  std::optional<Session> await_launch();

  // Tells it that the job has ended, and waits for it to exit, for `timeout` at most. Returns false if it
  // had been killed before.
  bool finish(Time timeout);

 private:
  SupervisorHandle(std::pair<Descriptor, Descriptor> ends, const Environment& environment);

  Descriptor socket_;
  Child process_;
  LineChannel channel_;
};

// Starts the supervisor of a request that has a `script_pid`, and leaves it to itself. The script's end
// is told to it at Endpoint::script_exit. Returns what SupervisorHandle::await_launch does.
std::optional<Session> start_script_supervisor(const Request& request, const Environment& environment);

// For the log, where the summary would have been.
std::string supervisor_was_killed(const std::string& shown_folder);

// From a step of a batch script, so that the script does not go on to say that nothing was profiled.
void tell_script_that_user_was_told();

}  // namespace gpu_profile
