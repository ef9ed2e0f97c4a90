#include "core/profile/build.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <mutex>

#include "core/os/descriptor.hpp"
#include "core/report/json.hpp"
#include "core/report/table.hpp"
#include "core/report/text.hpp"

namespace gpu_profile {
namespace {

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

}  // namespace

std::optional<BuiltReports> build_reports(const std::string& folder, JobAnalyser& analyser,
                                          Exchange& exchange, const BuildOptions& options) {
  std::string write_error;
  std::mutex mutex;
  const auto write_rank = [&](const RankInput& rank, const RankReport& report) {
    const std::optional<Window>& window = analyser.roster().window;
    const std::string error = write_reports(rank_report_stem(folder, rank.identity),
                                            rank_text(report, window), rank_json(report, window));
    if (options.visit) options.visit(rank, report);
    const std::lock_guard lock(mutex);
    if (!error.empty()) write_error = error;
  };
  std::optional<Summary> summary = analyser.analyse(write_rank, options.step_glob);
  write_error = exchange.reduce(write_error, [](const std::string& one, const std::string& other) {
    return one.empty() ? other : one;
  });
  if (!summary) return std::nullopt;

  BuiltReports built{std::move(*summary), write_error};
  const Fields& session = analyser.inventory().session;
  if (session.empty() || (session.contains("inherited") && !is_eventful(built.summary))) return built;
  write_error = write_reports(folder + "/summary", summary_text(built.summary), summary_json(built.summary));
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
