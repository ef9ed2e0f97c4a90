#include "core/session/stray_watch.hpp"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/descriptor.hpp"
#include "core/base/self.hpp"
#include "core/base/text.hpp"
#include "core/session/injection.hpp"
#include "core/session/socket.hpp"

namespace gpu_profile {
namespace {

// As the process was started. Empty for another user's.
Fields environment_of(const std::string& process) {
  Fields variables;
  for (const std::string& entry : split(read_small_file(process + "/environ"), '\0')) {
    variables.emplace(entry.substr(0, entry.find('=')), entry.substr(entry.find('=') + 1));
  }
  return variables;
}

std::string parent_of(const std::string& process) {
  // "pid (name) state parent ...", where the name may hold anything.
  const std::string status = read_small_file(process + "/stat");
  const std::vector<std::string> after_name = split(status.substr(status.rfind(')') + 1), ' ');
  return after_name.size() > 2 && after_name[2] != "0" ? "/proc/" + after_name[2] : "";
}

// By the session of the process or, if its environment was cleared, by its nearest ancestor that has
// one or that is a step's slurmstepd.
bool belongs_to(const Session& session, std::string process) {
  const std::string step_daemon = "slurmstepd: [" + session.job + "." + session.step + "]";
  for (int generation = 0; generation < 8 && !process.empty(); ++generation, process = parent_of(process)) {
    const std::string own = field(environment_of(process), session_variable);
    if (!own.empty()) return field(decode_fields(own), "token") == session.token;
    if (read_small_file(process + "/cmdline").starts_with(step_daemon)) return true;
  }
  return false;
}

std::optional<StrayWatch::Cause> why_collector_cannot_load(const std::string& process,
                                                           const Fields& variables) {
  const auto lookup = [&](const char* name) {
    return variables.contains(name) ? std::optional(variables.at(name)) : std::nullopt;
  };
  if (const auto tool = injected_tool(lookup)) return {{"cupti-busy", stepping_aside_for(*tool)}};
  const std::string lead =
      "The collector never loaded into " + std::string(trim(read_small_file(process + "/comm"))) + ": ";
  const std::string collector = field(variables, cuda_injection_variable);
  if (collector.empty() || !variables.contains(session_variable)) {
    const char* lost = collector.empty() ? cuda_injection_variable : session_variable;
    const bool lost_both = collector.empty() && !variables.contains(session_variable);
    return {
        {"collector-not-loaded", lead +
                                     (lost_both ? "its environment was cleared"
                                                : lost + std::string(" was taken out of its environment")) +
                                     ". Pass on " + cuda_injection_variable + ", " + nvtx_injection_variable +
                                     " and " + session_variable + "."}};
  }
  if (::access((process + "/root" + collector).c_str(), F_OK) == 0 || errno != ENOENT) return std::nullopt;
  if (::access(collector.c_str(), F_OK) != 0) {
    return {{"collector-not-loaded", lead + "this host has no " + collector +
                                         ". Install gpu-profile at the same path on every node."}};
  }
  return {{"collector-not-loaded",
           lead + "its container cannot see " + collector +
               ". With Apptainer, use --gpu-profile=containers; otherwise mount that file into the "
               "container at the same path. For pyxis, add --container-mounts=" +
               collector + ", or see gpu-profile doctor."}};
}

// Whether its network belongs to a user namespace below ours, as a container's does.
bool has_own_network(const std::string& process) {
  const Descriptor network(::open((process + "/ns/net").c_str(), O_RDONLY | O_CLOEXEC));
  const Descriptor owner(::ioctl(network.get(), NS_GET_USERNS));
  struct stat its {
  }, ours{};
  return ::fstat(owner.get(), &its) == 0 && ::stat("/proc/self/ns/user", &ours) == 0 &&
         its.st_ino != ours.st_ino;
}

std::optional<StrayWatch::Cause> why_cut_off(const std::string& process, const Session& session) {
  if (!has_own_network(process)) return std::nullopt;
  const std::string socket = socket_file(session.token, Endpoint::collectors);
  if (::access((process + "/root" + socket.substr(0, socket.rfind('/'))).c_str(), F_OK) == 0 ||
      ::access((process + "/root/.").c_str(), F_OK) != 0)
    return std::nullopt;
  return {{"container-cut-off",
           std::string(trim(read_small_file(process + "/comm"))) +
               " has a network of its own, from which it cannot reach the profiler. So it takes no commands, "
               "and is recorded only if it sees the profile's folder. " +
               (parse_settings(session.options).containers
                    ? "Let its container share the host's /dev/shm or, for pyxis, have 50-gpu-profile.sh put "
                      "into enroot's hooks.d."
                    : "Use --gpu-profile=containers.")}};
}

}  // namespace

std::optional<StrayWatch::Cause> StrayWatch::look() {
  // The pause between looks grows up to this, so that a long job pays next to nothing.
  constexpr Time longest_period = 30s;
  // It is also this many times as long as a look has taken, for a host that has very many processes.
  constexpr int pause_to_look_ratio = 10;
  if (!next_look_.passed()) return std::nullopt;
  period_ = std::min<Time>(period_ * 3 / 2, longest_period);
  const Time began = monotonic_now();
  for (const std::string& name : names_in_folder("/proc")) {
    if (!parse_number<int>(name)) continue;
    const std::string process = "/proc/" + name;
    // The cheap questions come first, and the maps last.
    const std::string program = read_small_file(process + "/comm");
    if (program.starts_with("gpu-profile") || program == "slurmstepd\n" || program == "slurmd\n") continue;
    if (::access((process + "/environ").c_str(), R_OK) != 0) continue;
    const Fields variables = environment_of(process);
    auto cause = why_collector_cannot_load(process, variables);
    const bool could_load = !cause;
    if (could_load) cause = why_cut_off(process, session_);
    if (!cause || !belongs_to(session_, process)) continue;
    const std::string maps = read_small_file(process + "/maps");
    // NVTX loads the collector too, but only CUDA starts it, and only with a session.
    const bool has_started = field(variables, cuda_injection_variable).ends_with(collector_file) &&
                             variables.contains(session_variable) && has_any(maps, {collector_file});
    if (has_started != could_load || !has_any(maps, {"/libcuda.so"})) continue;
    next_look_ = Deadline(never);
    return cause;
  }
  next_look_ = Deadline(std::max(period_, pause_to_look_ratio * (monotonic_now() - began)));
  return std::nullopt;
}

}  // namespace gpu_profile
