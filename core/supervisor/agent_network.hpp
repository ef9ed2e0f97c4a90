// The one network on which a profile's agents talk. Left to itself, Open MPI tries them all, and then waits
// on a bridge whose address is the same on every node, or on a fabric that does not reach all nodes.
#pragma once

#include "core/session/supervisor_request.hpp"

namespace gpu_profile {

// For the supervisor: adds what the two functions below need, unless the site has chosen the interfaces, in
// `environment` or in Open MPI's own files.
void leave_network_to_nodes(const std::vector<NodeSet>& nodes, Environment& environment);

// Also has mpirun listen on the interface that leads to the nodes. That looks up their names.
void choose_network_of_mpirun(const std::vector<NodeSet>& nodes, Environment& environment);

// For an agent, before it starts MPI.
void choose_network_of_agent();

// For the command line of one of mpirun's daemons, which has the interface of mpirun's host.
void choose_network_of_daemon(std::vector<std::string>& words);

// The first and the last name of a list such as "n[01-04,7],m3".
std::vector<std::string> ends_of_host_list(const std::string& list);

}  // namespace gpu_profile
