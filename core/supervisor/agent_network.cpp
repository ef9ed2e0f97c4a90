#include "core/supervisor/agent_network.hpp"

#include <ifaddrs.h>
#include <netdb.h>
#include <netinet/in.h>

#include <memory>

#include "core/base/self.hpp"
#include "core/base/text.hpp"

namespace gpu_profile {
namespace {

// Two of the profile's nodes, with a comma between them. It is set only if the choice is ours.
constexpr const char* peers_variable = "SLURM_GPU_PROFILE_PEERS";
// The same for mpirun's daemons.
constexpr const char* daemon_peers_variable = "SLURM_GPU_PROFILE_DAEMON_PEERS";

constexpr const char* agent_interface_variable = "OMPI_MCA_btl_tcp_if_include";
// Open MPI 4 has the first, and later releases the second.
constexpr const char* orte_interface_variable = "OMPI_MCA_oob_tcp_if_include";
constexpr const char* prte_interface_variable = "PRTE_MCA_prte_if_include";

// Open MPI refuses a list of interfaces to use beside a list of those to avoid, wherever each was set.
bool site_has_chosen(std::initializer_list<std::string_view> parameters, const Environment& environment) {
  const auto is_one = [&](const auto& variable) { return has_any(variable.first, parameters); };
  if (std::any_of(environment.begin(), environment.end(), is_one)) return true;
  const std::string site = MPI_SYSCONFDIR, home = field(environment, "HOME");
  for (const std::string& file : {site + "/openmpi-mca-params.conf",
                                  site + "/openmpi-mca-params-override.conf", site + "/prte-mca-params.conf",
                                  home + "/.openmpi/mca-params.conf", home + "/.prte/mca-params.conf"}) {
    for (const std::string& line : split(read_small_file(file), '\n')) {
      const std::vector<std::string> sides = split(line.substr(0, line.find('#')), '=');
      if (sides.size() != 2 || !has_any(sides[0], parameters)) continue;
      // A distribution may ship this one, which joins no two nodes.
      if (!has_any(sides[0], {"_include"}) || trim(sides[1]) != "lo") return true;
    }
  }
  return false;
}

// The address that this host's packets to `host` come from. Nothing is sent. Open MPI speaks only IPv4,
// unless it was built otherwise.
std::optional<in_addr_t> own_address_towards(const std::string& host) {
  addrinfo wanted{};
  wanted.ai_family = AF_INET;
  wanted.ai_socktype = SOCK_DGRAM;
  addrinfo* found = nullptr;
  if (host.empty() || ::getaddrinfo(host.c_str(), "1", &wanted, &found) != 0) return std::nullopt;
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> peer(found, ::freeaddrinfo);
  const Descriptor probe(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sockaddr_in own{};
  socklen_t size = sizeof own;
  if (::connect(probe.get(), peer->ai_addr, peer->ai_addrlen) != 0 ||
      ::getsockname(probe.get(), reinterpret_cast<sockaddr*>(&own), &size) != 0)
    return std::nullopt;
  return own.sin_addr.s_addr;
}

// By the first of `hosts` that tells. A host's own name often stands for its loopback address, which does
// not.
std::optional<std::string> interface_towards(const std::vector<std::string>& hosts) {
  ifaddrs* listed = nullptr;
  if (::getifaddrs(&listed) != 0) return std::nullopt;
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> interfaces(listed, ::freeifaddrs);
  for (const std::string& host : hosts) {
    const std::optional<in_addr_t> own = own_address_towards(host);
    if (!own || ntohl(*own) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET) continue;
    for (const ifaddrs* one = listed; one != nullptr; one = one->ifa_next) {
      if (one->ifa_addr != nullptr && one->ifa_addr->sa_family == AF_INET &&
          reinterpret_cast<const sockaddr_in*>(one->ifa_addr)->sin_addr.s_addr == *own)
        return one->ifa_name;
    }
  }
  return std::nullopt;
}

// The request to start this step came over Slurm's own network, which joins all nodes. Its sender's address
// needs no name service either.
std::optional<std::string> interface_of_slurm(const std::string& peers) {
  std::vector<std::string> hosts = split(peers, ',');
  hosts.insert(hosts.begin(), environment_variable("SLURM_LAUNCH_NODE_IPADDR").value_or(""));
  return interface_towards(hosts);
}

std::vector<std::string> two_of(const std::vector<NodeSet>& nodes) {
  return {ends_of_host_list(nodes.front().names).front(), ends_of_host_list(nodes.back().names).back()};
}

}  // namespace

std::vector<std::string> ends_of_host_list(const std::string& list) {
  std::string firsts, lasts;
  for (const std::string& piece : split(list, ']')) {
    const size_t open = std::min(piece.find('['), piece.size());
    const std::string numbers = piece.substr(std::min(open + 1, piece.size()));
    firsts += piece.substr(0, open) + numbers.substr(0, numbers.find_first_of(",-"));
    lasts += piece.substr(0, open) + numbers.substr(numbers.find_last_of(",-") + 1);
  }
  return {firsts.substr(0, firsts.find(',')), lasts.substr(lasts.rfind(',') + 1)};
}

void leave_network_to_nodes(const std::vector<NodeSet>& nodes, Environment& environment) {
  if (!site_has_chosen({"btl_tcp_if_"}, environment)) environment[peers_variable] = join(two_of(nodes), ",");
}

void choose_network_of_mpirun(const std::vector<NodeSet>& nodes, Environment& environment) {
  if (site_has_chosen({"oob_tcp_if_", "prte_if_"}, environment)) return;
  environment[daemon_peers_variable] = join(two_of(nodes), ",");
  if (const auto name = interface_towards(two_of(nodes)))
    environment[orte_interface_variable] = environment[prte_interface_variable] = *name;
}

void choose_network_of_agent() {
  const auto peers = environment_variable(peers_variable);
  if (const auto name = peers ? interface_of_slurm(*peers) : std::nullopt)
    ::setenv(agent_interface_variable, name->c_str(), 1);
}

void choose_network_of_daemon(std::vector<std::string>& words) {
  const auto peers = environment_variable(daemon_peers_variable);
  if (!peers) return;
  // Each is "--mca NAME VALUE".
  for (size_t at = 1; at + 1 < words.size();) {
    const auto name = words.begin() + static_cast<ptrdiff_t>(at);
    if (name->ends_with("if_include") && has_any(*name, {"oob", "prte"})) {
      words.erase(name - 1, name + 2);
    } else {
      ++at;
    }
  }
  const auto name = interface_of_slurm(*peers);
  for (const char* variable : {orte_interface_variable, prte_interface_variable})
    name ? ::setenv(variable, name->c_str(), 1) : ::unsetenv(variable);
}

}  // namespace gpu_profile
