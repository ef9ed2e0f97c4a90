// Which nodes and GPUs a job's findings and alerts point to.
#include "core/survey/digest.hpp"

namespace gpu_profile {
namespace {

// This keeps a digest short.
constexpr size_t most_blamed = 128;

void note_blame(Digest& digest, const Blame& blame) {
  if (digest.blamed.size() < most_blamed) digest.blamed.insert(blame);
}

// Only peers that are well can show that a place is at fault.
bool spares_a_peer(const DigestSource& source, const std::vector<int>& ranks, std::optional<size_t> program) {
  const std::set<int> named(ranks.begin(), ranks.end());
  return source.processes.size() > 1 &&
         std::any_of(source.processes.begin(), source.processes.end(), [&](const DigestSource::Process& one) {
           return one.program == program.value_or(one.program) && !(one.rank && named.contains(*one.rank));
         });
}

// Returns the hosts of the stragglers that a window has explained.
std::set<std::string> blame_by_findings(const DigestSource& source, Digest& digest) {
  std::set<std::string> explained;
  for (const auto& [what, per_step, has_period, ranks, program] : source.costs) {
    if ((what.kind != "straggler" && what.kind != "hang") || !spares_a_peer(source, ranks, program)) continue;
    const std::set<int> named(ranks.begin(), ranks.end());
    for (const DigestSource::Process& process : source.processes) {
      if (process.program != program || !process.rank || !named.contains(*process.rank)) continue;
      if (what.kind == "straggler") explained.insert(process.host);
      // A rank that has more to compute is not its node's fault, nor is a slow host its GPU's.
      if (what.cause == "imbalance") continue;
      note_blame(digest, {process.host, "", what.kind});
      for (const auto& [uuid, ordinal] : process.gpus) {
        if (!uuid.empty() && what.cause != "host") note_blame(digest, {process.host, uuid, what.kind});
      }
    }
  }
  return explained;
}

}  // namespace

void add_blame(const DigestSource& source, Digest& digest) {
  const std::set<std::string> explained = blame_by_findings(source, digest);
  std::map<std::string, std::string> host_of_gpu;
  for (const auto& [host, gpus] : digest.nodes) {
    for (const std::string& gpu : gpus) host_of_gpu[gpu] = host;
  }
  for (const DigestSource::Raised& alert : source.alerts) {
    const bool is_late = alert.kind == "straggler";
    if (alert.kind != "hardware" &&
        !((is_late || alert.kind == "hang") && spares_a_peer(source, alert.ranks, std::nullopt)))
      continue;
    for (const std::string& host : alert.hosts) {
      if (!is_late || !explained.contains(host)) note_blame(digest, {host, "", alert.kind});
    }
    // The watch sees only that a host is late, and nothing of what its GPU runs.
    if (is_late) continue;
    for (const std::string& gpu : alert.gpus) {
      if (const auto host = host_of_gpu.find(gpu); host != host_of_gpu.end())
        note_blame(digest, {host->second, gpu, alert.kind});
    }
  }
}

}  // namespace gpu_profile
