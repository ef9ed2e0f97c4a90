#include "core/model/run.hpp"

#include <set>

#include "core/model/summary.hpp"

namespace gpu_profile {
namespace {

std::string gpu_models_of(const ProcessInfo& process) {
  std::set<std::string> models;
  for (const GpuInfo& gpu : process.gpus_in_use()) models.insert(gpu.name);
  models.erase("");
  return join({models.begin(), models.end()}, " and ");
}

}  // namespace

RunInfo describe_run(const std::vector<const RankSummary*>& ranks, Fields labels) {
  RunInfo run{{}, std::move(labels), {}};
  for (const RankSummary* rank : ranks) {
    if (run.command.empty()) run.command = rank->process.command;
    Fields own = rank->process.versions;
    own["gpu"] = gpu_models_of(rank->process);
    for (const auto& entry : own) {
      if (entry.second.empty()) continue;
      std::vector<VersionOnRanks>& known = run.versions[entry.first];
      const auto same = std::find_if(known.begin(), known.end(),
                                     [&](const VersionOnRanks& one) { return one.version == entry.second; });
      (same != known.end() ? *same : known.emplace_back(VersionOnRanks{entry.second, {}}))
          .ranks.push_back(rank->identity.rank);
    }
  }
  return run;
}

std::string version_text(const std::vector<VersionOnRanks>& versions) {
  if (versions.size() == 1) return versions[0].version;
  std::string text;
  for (size_t index = 0; index < versions.size(); ++index) {
    text += index == 0 ? "" : index == 1 ? " but " : " and ";
    text += versions[index].version + " (" + name_ranks(versions[index].ranks) + ")";
  }
  return text;
}

}  // namespace gpu_profile
