#include "core/profile/build.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <mutex>

#include "core/analysis/job_analysis.hpp"
#include "core/analysis/rank_analysis.hpp"
#include "core/os/descriptor.hpp"
#include "core/profile/load_timeline.hpp"
#include "core/profile/parallel.hpp"
#include "core/profile/wire.hpp"
#include "core/report/json.hpp"
#include "core/report/table.hpp"
#include "core/report/text.hpp"

namespace gpu_profile {
namespace {

// What the root decides for all, once it knows who recorded.
struct Roster {
  Ranking ranking;
  std::optional<Window> window;

  void serialize(auto& archive) { archive(ranking, window); }
};

// What a member has found out about its ranks.
struct Contribution {
  std::vector<RankSummary> ranks;
  KernelTotals kernels;
  std::string write_error;

  void add_kernel(const std::string& name, KernelTotal added) {
    KernelTotal& sum = kernels[name];
    sum = {sum.calls + added.calls, sum.total + added.total};
  }
  void serialize(auto& archive) { archive(ranks, kernels, write_error); }
};

// Returns why not, if they could not be written: the summary can still reach the user.
std::string write_reports(const std::string& stem, const std::string& text, const std::string& json) {
  try {
    ::mkdir(stem.substr(0, stem.rfind('/')).c_str(), 0777);
    replace_file(stem + ".txt", text);
    replace_file(stem + ".json", json);
    return {};
  } catch (const std::system_error& error) {
    return error.what();
  }
}

Contribution report_own_ranks(const std::string& folder, const Recordings& recordings, const Roster& roster) {
  std::map<std::string, const RankIdentity*> identities;
  for (const RankIdentity& identity : roster.ranking.ranks) identities[identity.file] = &identity;
  const Interval window = roster.window ? roster.window->span : Interval{never, never};

  Contribution own;
  std::mutex mutex;
  for_each_in_parallel(recordings.inventory.processes.size(), [&](size_t index) {
    const ProcessInfo& process = recordings.inventory.processes[index];
    const auto identity = identities.find(process.file);
    if (identity == identities.end()) return;
    RankReport report = analyse_rank(*identity->second, roster.ranking.source, process,
                                     load_timeline(recordings.sources.at(process.file), window), window);
    const std::string write_error =
        write_reports(rank_report_stem(folder, *identity->second), rank_text(report, roster.window),
                      rank_json(report, roster.window));
    const std::lock_guard lock(mutex);
    own.ranks.push_back(std::move(report.summary));
    for (const KernelRow& row : report.kernels) own.add_kernel(row.name, {row.calls, row.total});
    if (!write_error.empty()) own.write_error = write_error;
  });
  return own;
}

}  // namespace

std::optional<BuiltReports> build_reports(const std::string& folder,
                                          const std::vector<std::string>& recordings, Exchange& exchange,
                                          const std::vector<Problem>& known_problems) {
  Recordings own = open_recordings(recordings);
  own.inventory.problems.insert(own.inventory.problems.end(), known_problems.begin(), known_problems.end());
  Inventory inventory;
  for (std::string& bytes : exchange.gather(to_wire(own.inventory)))
    inventory.add(from_wire<Inventory>(std::move(bytes)));
  const auto roster = from_wire<Roster>(exchange.broadcast(
      exchange.is_root() ? to_wire(Roster{assign_ranks(inventory.processes), settle_window(inventory)})
                         : ""));

  Contribution all;
  for (std::string& bytes : exchange.gather(to_wire(report_own_ranks(folder, own, roster)))) {
    auto part = from_wire<Contribution>(std::move(bytes));
    std::move(part.ranks.begin(), part.ranks.end(), std::back_inserter(all.ranks));
    for (const auto& [name, kernel] : part.kernels) all.add_kernel(name, kernel);
    if (all.write_error.empty()) all.write_error = part.write_error;
  }
  if (!exchange.is_root()) return std::nullopt;

  BuiltReports built{summarise_job(inventory, roster.ranking, std::move(all.ranks), std::move(all.kernels)),
                     all.write_error};
  if (inventory.session.empty() || (inventory.session.contains("inherited") && !is_eventful(built.summary)))
    return built;
  const std::string write_error =
      write_reports(folder + "/summary", summary_text(built.summary), summary_json(built.summary));
  if (!write_error.empty()) built.write_error = write_error;
  return built;
}

bool is_eventful(const Summary& summary) {
  return summary.problems.empty() || summary.problems[0].kind != "no-gpu-use";
}

std::string rank_report_stem(const std::string& folder, const RankIdentity& rank) {
  return fmt::format("{}/ranks/rank-{:05}{}", folder, number(rank.rank),
                     rank.latest ? "" : fmt::format("-attempt-{}", rank.attempt));
}

std::string closing_message(const BuiltReports& reports, const std::string& shown_folder) {
  std::string brief = brief_text(reports.summary);
  if (reports.summary.ranks.empty()) return brief;
  if (!reports.write_error.empty())
    return brief + paragraph("  ! ", "Not all reports were saved: " + reports.write_error + ".");
  return brief + "  report: " + printable(shown_folder) + "/summary.txt\n";
}

}  // namespace gpu_profile
