#include "core/pipeline/build.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <mutex>

#include "core/analysis/passes.hpp"
#include "core/base/progress.hpp"
#include "core/pipeline/held_reports.hpp"
#include "core/pipeline/run_reports.hpp"
#include "core/report/json.hpp"
#include "core/report/page.hpp"
#include "core/report/text.hpp"
#include "core/report/text_grid.hpp"
#include "core/report/window_rows.hpp"

namespace gpu_profile {
namespace {

// Returns why not, if it could not be written: the summary can still reach the user.
std::string write_report(const std::string& path, const std::string& contents) {
  try {
    std::error_code shown_below;
    std::filesystem::create_directories(path.substr(0, path.rfind('/')), shown_below);
    HeldReports::save(path, contents);
    return {};
  } catch (const std::system_error& error) {
    return error.what();
  }
}

// What the windows of one build have in common.
class WindowBuild {
 public:
  enum class Place : uint8_t { own_folder, top_in_job, top };

  WindowBuild(const std::string& folder, JobAnalyser& analyser, Exchange& exchange, bool has_source)
      : folder_(folder), analyser_(analyser), exchange_(exchange), has_source_(has_source) {}

  // One for the top also goes into its own folder, if it has one.
  std::optional<BuiltReports> build(const std::optional<Window>& window, Place place,
                                    const TimelineChoice& choice = {}) {
    const bool is_top = place != Place::own_folder;
    const bool is_kept =
        window && (!is_top || has_own_folder(folder_, *window, parse_settings(analyser_.roster().options),
                                             place == Place::top_in_job));
    const std::string own_folder = is_kept ? window_folder(folder_, window->index) : "";
    write_error_.clear();
    std::optional<Summary> summary =
        analyser_.analyse(window, [&](const RankInput& rank, const RankReport& report) {
          const auto write_both = [&](const char* ending, const std::string& contents) {
            if (is_top) write(rank_report_stem(folder_, rank.identity) + ending, contents);
            if (is_kept) write(rank_report_stem(own_folder, rank.identity) + ending, contents);
          };
          Tables tables = rank_tables(report, rank.program);
          write_both(".txt", rank_text(report, rank.program, tables, window));
          write_both(".json", rank_json(report, std::move(tables), window));
        });
    const ProgressStage writing("writing the reports");
    write_error_ = first_error(exchange_, write_error_);
    const ExcerptPlan plan =
        summary ? plan_excerpts(*summary, analyser_.budget().page_events, choice) : ExcerptPlan();
    const std::vector<Excerpt> excerpts = analyser_.excerpts(plan);
    if (!summary) return std::nullopt;

    BuiltReports built{std::move(*summary), "", is_kept};
    if (!run_) run_.emplace(folder_, analyser_.inventory());
    if (is_kept) {
      run_->fill_own(built.summary);
      if (write_summary(own_folder, built.summary, plan, excerpts))
        write(own_folder + std::string(window_row_file),
              window_row_text(built.summary.whole_run->windows.at(0)));
      if (place != Place::top) built.brief_of_window = brief_text(built.summary);
    }
    if (is_top) {
      run_->fill_top(built.summary, analyser_.roster().windows, place == Place::top_in_job);
      write_summary(folder_, built.summary, plan, excerpts);
    }
    built.write_error = write_error_;
    return built;
  }

 private:
  void write(const std::string& path, const std::string& contents) {
    const std::string error = write_report(path, contents);
    const std::lock_guard lock(mutex_);
    if (!error.empty()) write_error_ = error;
  }

  // Returns false if there is nothing to write.
  bool write_summary(const std::string& folder, const Summary& summary, const ExcerptPlan& plan,
                     const std::vector<Excerpt>& excerpts) {
    const Fields& session = analyser_.inventory().session;
    if (session.empty() || (session.contains("inherited") && !is_worth_reporting(summary))) return false;
    write(folder + "/summary.txt", summary_text(summary));
    write(folder + "/summary.json", summary_json(summary));
    write(folder + "/report.html", report_page(summary, plan, excerpts, has_source_));
    return true;
  }

  const std::string& folder_;
  JobAnalyser& analyser_;
  Exchange& exchange_;
  bool has_source_;
  std::optional<RunReports> run_;  // at the root
  std::mutex mutex_;
  std::string write_error_;
};

}  // namespace

std::optional<BuiltReports> build_reports(const std::string& folder, JobAnalyser& analyser,
                                          Exchange& exchange, WindowRange wanted, const PageChoice& page) {
  using Place = WindowBuild::Place;
  WindowBuild builder(folder, analyser, exchange, page.has_source);
  const Place top = wanted.last == UINT32_MAX ? Place::top : Place::top_in_job;
  std::vector<Window> windows = analyser.roster().windows;
  std::erase_if(windows, [&](const Window& window) { return window.index > wanted.last; });
  if (windows.empty()) return builder.build(std::nullopt, top);
  const Window last = windows.back();
  windows.pop_back();
  std::erase_if(windows, [&](const Window& window) { return window.index < wanted.first; });
  std::optional<ProgressStage> in_hand;
  if (!windows.empty()) in_hand.emplace("window", windows.size() + 1).advance();
  for (const Window& window : windows) {
    builder.build(window, Place::own_folder);
    if (in_hand) in_hand->advance();
  }
  return builder.build(last, top, page.timeline);
}

BuiltReports build_earlier_window(const std::string& folder, JobAnalyser& analyser, const Window& window,
                                  const PageChoice& page) {
  LocalExchange local;
  return WindowBuild(folder, analyser, local, page.has_source)
      .build(window, WindowBuild::Place::own_folder, page.timeline)
      .value();
}

std::optional<BuiltReports> build_earlier_window(const std::string& folder, JobAnalyser& analyser,
                                                 Exchange& exchange, const Window& window) {
  return WindowBuild(folder, analyser, exchange, true).build(window, WindowBuild::Place::own_folder);
}

std::pair<Summary, std::string> build_page(const std::string& folder, JobAnalyser& analyser,
                                           const std::optional<Window>& window, const PageChoice& page) {
  Summary summary = analyser.analyse(window).value();
  const ExcerptPlan plan = plan_excerpts(summary, analyser.budget().page_events, page.timeline);
  RunReports run(folder, analyser.inventory());
  if (window == analyser.latest_window()) {
    // The links to the other windows' pages would lead nowhere.
    run.fill_top(summary, {}, false);
  } else {
    run.fill_own(summary);
  }
  std::string text = report_page(summary, plan, analyser.excerpts(plan), page.has_source);
  return {std::move(summary), std::move(text)};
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
  const Summary& summary = reports.summary;
  std::string text = reports.brief_of_window.empty() ? brief_text(summary) : reports.brief_of_window;
  if (summary.ranks.empty()) return text;
  if (!reports.write_error.empty())
    return text + paragraph("  ! ", "Not all reports were saved: " + reports.write_error + ".");
  const auto link = [](const char* what, const std::string& folder) {
    return fmt::format("  {}: {}/report.html\n", what, printable(folder));
  };
  if (!reports.has_own_folder || !summary.window) return text + link("report", shown_folder);
  const WholeRun& run = whole_run_of(summary);
  if (reports.brief_of_window.empty() && (run.watch || run.windows.size() > 1))
    text += link(run.watch ? "whole run" : "all windows", shown_folder);
  return text + link("report", window_folder(shown_folder, summary.window->index));
}

}  // namespace gpu_profile
