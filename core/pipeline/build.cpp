#include "core/pipeline/build.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <mutex>

#include "core/analysis/passes.hpp"
#include "core/base/descriptor.hpp"
#include "core/report/json.hpp"
#include "core/report/page.hpp"
#include "core/report/text.hpp"
#include "core/report/text_grid.hpp"

namespace gpu_profile {
namespace {

// Returns why not, if it could not be written: the summary can still reach the user.
std::string write_report(const std::string& path, const std::string& contents) {
  try {
    std::error_code shown_below;
    std::filesystem::create_directories(path.substr(0, path.rfind('/')), shown_below);
    replace_file(path, contents);
    return {};
  } catch (const std::system_error& error) {
    return error.what();
  }
}

// The same reports go into each of the folders.
std::optional<BuiltReports> build_window(const std::vector<std::string>& folders, JobAnalyser& analyser,
                                         Exchange& exchange, const std::optional<Window>& window) {
  std::string write_error;
  std::mutex mutex;
  const auto write = [&](const std::string& name, const std::string& contents) {
    for (const std::string& folder : folders) {
      const std::string error = write_report(folder + name, contents);
      const std::lock_guard lock(mutex);
      if (!error.empty()) write_error = error;
    }
  };
  std::optional<Summary> summary =
      analyser.analyse(window, [&](const RankInput& rank, const RankReport& report) {
        Tables tables = rank_tables(report, rank.program);
        write(rank_report_stem("", rank.identity) + ".txt", rank_text(report, rank.program, tables, window));
        write(rank_report_stem("", rank.identity) + ".json", rank_json(report, std::move(tables), window));
      });
  write_error = exchange.reduce(write_error, [](const std::string& one, const std::string& other) {
    return one.empty() ? other : one;
  });
  const ExcerptPlan plan = summary ? plan_excerpts(*summary) : ExcerptPlan();
  const std::vector<Excerpt> excerpts = analyser.excerpts(plan);
  if (!summary) return std::nullopt;
  const Fields& session = analyser.inventory().session;
  if (!session.empty() && (!session.contains("inherited") || is_worth_reporting(*summary))) {
    write("/summary.txt", summary_text(*summary));
    write("/summary.json", summary_json(*summary));
    write("/report.html", report_page(*summary, plan, excerpts));
  }
  return BuiltReports{std::move(*summary), write_error};
}

}  // namespace

std::optional<BuiltReports> build_reports(const std::string& folder, JobAnalyser& analyser,
                                          Exchange& exchange, WindowRange wanted) {
  std::vector<Window> windows = analyser.roster().windows;
  std::erase_if(windows, [&](const Window& window) { return window.index > wanted.last; });
  if (windows.empty()) return build_window({folder}, analyser, exchange, std::nullopt);
  const Window last = windows.back();
  windows.pop_back();
  for (const Window& window : windows) {
    // The first had no folder of its own while it was the only one.
    if (window.index >= wanted.first || wanted.first == 2)
      build_window({window_folder(folder, window.index)}, analyser, exchange, window);
  }
  std::vector<std::string> folders{folder};
  if (last.index > 1) folders.push_back(window_folder(folder, last.index));
  return build_window(folders, analyser, exchange, last);
}

BuiltReports build_earlier_window(const std::string& folder, JobAnalyser& analyser, const Window& window) {
  LocalExchange local;
  return build_window({window_folder(folder, window.index)}, analyser, local, window).value();
}

std::string window_folder(const std::string& folder, uint32_t window) {
  return fmt::format("{}/windows/{:03}", folder, window);
}

bool is_worth_reporting(const Summary& summary) {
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
  const uint32_t window = reports.summary.window ? reports.summary.window->index : 0;
  return brief + "  report: " + printable(window > 1 ? window_folder(shown_folder, window) : shown_folder) +
         "/report.html\n";
}

}  // namespace gpu_profile
