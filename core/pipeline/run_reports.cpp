#include "core/pipeline/run_reports.hpp"

#include <filesystem>

#include "core/analysis/watch/judge_run.hpp"
#include "core/base/descriptor.hpp"
#include "core/pipeline/build.hpp"
#include "core/recording/folder.hpp"
#include "core/report/watch_file.hpp"
#include "core/report/window_rows.hpp"

namespace gpu_profile {
namespace {

constexpr uint32_t most_windows_listed_in_job = 100;

std::string folder_from_top(uint32_t window) {
  return window_folder("", window).substr(1);
}

}  // namespace

bool has_own_folder(const std::string& folder, const Window& window, const Settings& settings,
                    bool job_runs) {
  if (window.index > 1 || is_watched_job(settings)) return true;
  // No window follows a job's only one once it has ended, but the log may have named the folder by then.
  std::error_code unknown;
  return settings.windows > 1 &&
         (job_runs || std::filesystem::exists(window_folder(folder, window.index), unknown));
}

RunReports::RunReports(std::string folder, const Inventory& inventory)
    : folder_(std::move(folder)), settings_(settings_of(inventory)), is_imported_(is_imported(inventory)) {
  try {
    if (auto watch = load_watch(folder_)) watch_ = std::make_shared<const RunWatch>(std::move(*watch));
  } catch (const std::runtime_error& error) {
    watch_error_ = error.what();
  }
}

std::string RunReports::opened_by(const Window& window) const {
  if (is_imported_) return "import";
  switch (settings_.start.kind) {
    case Trigger::Kind::time: return settings_.start.is_launch() && window.index == 1 ? "launch" : "delay";
    case Trigger::Kind::profiler_api: return "profiler-api";
    case Trigger::Kind::range: return "range";
    case Trigger::Kind::step: return "step";
    case Trigger::Kind::manual: return "manual";
    case Trigger::Kind::exit:
    case Trigger::Kind::slow: break;
  }
  if (!watch_) return "";
  const std::vector<Slowdown>& known = watch_->slowdowns;
  if (std::any_of(known.begin(), known.end(),
                  [&](const Slowdown& one) { return one.window == window.index; }))
    return "slowdown";
  // The watch forgets its earliest slowdowns.
  const bool may_be_forgotten =
      watch_->alerts_raised.at(static_cast<size_t>(AlertKind::slowdown)) > known.size();
  return may_be_forgotten || watch_->until < window.span.start ? "" : "manual";
}

std::optional<WindowRow> RunReports::kept_row(uint32_t index) const {
  if (const auto own = rows_.find(index); own != rows_.end()) return own->second;
  std::optional<WindowRow> row =
      parse_window_row(read_small_file(window_folder(folder_, index).append(window_row_file)));
  if (!row || row->index != index) return std::nullopt;
  row->folder = folder_from_top(index);
  return row;
}

std::vector<WindowRow> RunReports::rows_up_to(uint32_t last, const std::vector<Window>& windows,
                                              bool job_runs) const {
  const uint32_t left_out = job_runs ? last - std::min(last, most_windows_listed_in_job) : 0;
  std::map<uint32_t, const Window*> wanted;
  for (uint32_t index = last; job_runs && index > left_out; --index) wanted[index] = nullptr;
  for (const Window& window : windows) {
    if (window.index > left_out && window.index <= last) wanted[window.index] = &window;
  }
  std::vector<WindowRow> rows;
  for (const auto& [index, window] : wanted) {
    if (std::optional<WindowRow> row = kept_row(index)) {
      rows.push_back(std::move(*row));
    } else if (window != nullptr) {
      rows.push_back({index, window->span, "", opened_by(*window)});
    }
  }
  return rows;
}

void RunReports::fill_own(Summary& summary) {
  WholeRun run = watch_ ? run_around_window(*watch_, summary) : WholeRun();
  WindowRow row = window_row(summary);
  row.opened_by = opened_by(summary.window.value_or(Window()));
  row.folder = folder_from_top(row.index);
  run.windows.emplace_back(rows_[row.index] = row).folder = ".";
  summary.whole_run = std::make_shared<const WholeRun>(std::move(run));
}

void RunReports::add_problem_of_watch(Summary& summary) const {
  if (watch_ || summary.ranks.empty() || (watch_error_.empty() && !is_watched_job(settings_))) return;
  const std::string lack = "so the report lacks the alerts" +
                           std::string(is_watched_job(settings_) ? " and the whole run's steps" : "");
  summary.problems.insert(
      summary.problems.begin(),
      watch_error_.empty()
          ? Problem{"watch-missing",
                    {},
                    {},
                    "There is no " + recording::watch_path("").substr(1) + ", " + lack +
                        ". The first node's agent writes it every few seconds: it had not yet, it could not, "
                        "or the file was not copied."}
          : Problem{"watch-damaged",
                    {},
                    {},
                    capitalised(watch_error_) + ", " + lack + ". If the file was copied, copy it again."});
  summary.complete = false;
}

void RunReports::fill_top(Summary& summary, const std::vector<Window>& windows, bool job_runs) {
  if (summary.window && !rows_.contains(summary.window->index)) {
    WindowRow& row = rows_[summary.window->index] = window_row(summary);
    row.opened_by = opened_by(*summary.window);
    row.folder = ".";
  }
  WholeRun run = watch_ && !summary.ranks.empty() ? judge_whole_run(watch_, settings_, summary) : WholeRun();
  if (summary.window) run.windows = rows_up_to(summary.window->index, windows, job_runs);
  add_problem_of_watch(summary);
  summary.whole_run = std::make_shared<const WholeRun>(std::move(run));
}

}  // namespace gpu_profile
