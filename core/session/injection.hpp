// The environment that gets the collector into a job's processes, wherever they start.
#pragma once

#include <span>
#include <vector>

#include "core/base/self.hpp"
#include "core/placement/user_binding.hpp"
#include "core/session/session.hpp"

namespace gpu_profile {

// The variables to set for a command, given those that it has. They include the session, and a PATH
// with our wrappers of ssh, which takes the variables to the job's other hosts, and of ncu.
// `collector` is its path on the host, for a caller that is in a container by now.
Fields injection_variables(const Session& session, const VariableLookup& current,
                           std::span<const std::string> command,
                           const std::string& collector = installed_file(collector_file));

// Adds the extra "containers" if the variables show that pyxis runs the job in one.
void expect_pyxis(Session& session, const VariableLookup& lookup);

// The name under which a variable gets into an Apptainer container in spite of --cleanenv.
inline std::string for_apptainer(const char* name) {
  return std::string("APPTAINERENV_") + name;
}

// Takes the profile of a surrounding job out of this process's environment.
void forget_inherited_profile();

// The name of another tool that has had itself injected into CUDA, if one has.
std::optional<std::string> injected_tool(const VariableLookup& lookup);

// The library of another tool that takes NVTX's calls, if one does. It is left in place.
std::optional<std::string> nvtx_tool(const VariableLookup& lookup);

// For a process whose GPU work we trace: the sentence that says why NVTX does not reach us, if it does not.
std::optional<std::string> why_ranges_are_lost(const VariableLookup& lookup);

// An injected tool, or the name of such a tool that the command runs.
std::optional<std::string> rival_tool(const VariableLookup& lookup, std::span<const std::string> command);

// The sentence that says so.
std::string stepping_aside_for(const std::string& tool);

}  // namespace gpu_profile
