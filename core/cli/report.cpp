// gpu-profile report
#include <filesystem>
#include <mutex>

#include "core/analysis/ranges/pass.hpp"
#include "core/base/self.hpp"
#include "core/cli/commands.hpp"
#include "core/cli/typed_values.hpp"
#include "core/load/recordings.hpp"
#include "core/model/wording.hpp"
#include "core/pipeline/build.hpp"
#include "core/recording/folder.hpp"
#include "core/report/json.hpp"
#include "core/report/tables.hpp"
#include "core/report/text.hpp"
#include "core/session/session.hpp"

namespace gpu_profile {
namespace {

namespace fs = std::filesystem;

// Copies the recordings of all the folders into a new one, and returns its name.
std::string merge_into(std::string wanted, const std::vector<std::string>& folders) {
  // Of two copies of a recording, the shorter was made while the job ran.
  std::map<fs::path, std::string> by_name;
  for (const std::string& folder : folders) {
    for (const std::string& path : recordings_in(folder)) {
      std::string& known = by_name[fs::path(path).filename()];
      if (known.empty() || fs::file_size(path) > fs::file_size(known)) known = path;
    }
  }
  std::vector<std::string> paths;
  for (const auto& [name, path] : by_name) paths.push_back(path);
  // Refuses the folders of different jobs before anything is made.
  open_recordings(paths);
  while (wanted.size() > 1 && wanted.ends_with('/')) wanted.pop_back();
  std::string output = recording::claim_folder(wanted, make_token());
  if (output != wanted) tell_user(wanted + " exists; writing to " + output);
  for (const std::string& path : paths) {
    fs::copy_file(path, fs::path(output) / recording::recordings_folder / fs::path(path).filename());
  }
  std::optional<fs::path> latest_watch;
  for (const std::string& folder : folders) {
    const fs::path watch = recording::watch_path(folder);
    if (fs::exists(watch) &&
        (!latest_watch || fs::last_write_time(watch) > fs::last_write_time(*latest_watch)))
      latest_watch = watch;
  }
  if (latest_watch) fs::copy_file(*latest_watch, recording::watch_path(output));
  return output;
}

void print_ranks(const std::string& folder, const Summary& summary, const std::vector<int>& wanted,
                 bool json) {
  std::vector<std::string> reports;
  std::vector<Rank> missing;
  for (const int rank : wanted) {
    const auto found = std::find_if(
        summary.ranks.begin(), summary.ranks.end(),
        [&](const RankSummary& entry) { return entry.identity.rank == Rank{rank} && entry.identity.latest; });
    if (found == summary.ranks.end()) {
      missing.push_back(Rank{rank});
    } else {
      reports.push_back(
          read_small_file(rank_report_stem(folder, found->identity) + (json ? ".json" : ".txt")));
    }
  }
  print(join(reports, json ? "" : "\n"));
  if (!missing.empty()) throw std::runtime_error(folder + " has no recording of " + name_ranks(missing));
}

void print_range_calls(JobAnalyser& analyser, const std::optional<Window>& window,
                       const ReportArguments& arguments, const std::vector<int>& ranks) {
  const std::string glob = arguments.range.value_or("");
  RangeCallsByRank calls;
  std::mutex mutex;
  const auto collect = [&](const RankInput& rank, const RankReport& /*report*/) {
    if (!rank.identity.latest || rank.process.reduced ||
        (!ranks.empty() && !std::binary_search(ranks.begin(), ranks.end(), number(rank.identity.rank))))
      return;
    std::vector<RangeCall> own = range_calls(rank.timeline, rank.tree, glob);
    const std::lock_guard lock(mutex);
    if (!own.empty()) calls[rank.identity.rank] = std::move(own);
  };
  analyser.keep_timelines_whole();
  const Summary summary = analyser.analyse(window, collect).value();
  const bool some_are_left_out =
      std::any_of(summary.ranks.begin(), summary.ranks.end(),
                  [](const RankSummary& rank) { return !rank.identity.latest || rank.process.reduced; });
  if (calls.empty())
    throw std::runtime_error(
        "no range" + std::string(ranks.empty() ? "" : " of those ranks") + " is named '" + glob + "'. " +
        (some_are_left_out ? "Earlier attempts, and ranks outside --gpu-profile-ranks, are not searched. "
                           : "") +
        ranges_sentence(summary));
  std::vector<Rank> lacking;
  for (const int rank : ranks) {
    if (!calls.contains(Rank{rank})) lacking.push_back(Rank{rank});
  }
  if (!lacking.empty()) tell_user("there is no such call of " + name_ranks(lacking));
  Tables tables = range_call_tables(calls);
  print(arguments.json ? json_text(Json::object(), std::move(tables)) : tables_text(tables));
}

PageChoice page_choice_of(const ReportArguments& arguments) {
  PageChoice page{.has_source = !arguments.no_source};
  TimelineChoice& choice = page.timeline;
  if (arguments.page_ranks) choice.ranks = list_option("--page-ranks", *arguments.page_ranks);
  if (arguments.page_steps) choice.steps = list_option("--page-steps", *arguments.page_steps);
  if (arguments.page_from || arguments.page_to)
    choice.span = span_option("--page-from", arguments.page_from, "--page-to", arguments.page_to);
  if (choice.ranks.size() > most_chosen_ranks) {
    throw UsageError("--page-ranks takes up to " + counted(most_chosen_ranks, "rank") +
                     "; for more, use 'gpu-profile export --format=perfetto'");
  }
  if (choice.span && arguments.page_steps)
    throw UsageError("give --page-steps, or --page-from and --page-to, but not both");
  if (arguments.page && arguments.ranks)
    throw UsageError("--page takes its ranks from --page-ranks, and not from --ranks");
  if (arguments.range && (arguments.page || arguments.page_ranks || arguments.page_steps || choice.span))
    throw UsageError("--range makes no page, so it does not go with the options for one");
  return page;
}

void require_readable(const Summary& summary, const std::string& folder) {
  if (summary.origin_wall == Time(0) && summary.ranks.empty())
    throw std::runtime_error("nothing in " + folder + " can be read. " + summary.problems.at(0).text);
}

}  // namespace

void report_command(const ReportArguments& arguments) {
  if (arguments.folders.size() > 1 && !arguments.output)
    throw UsageError("several folders need -o DIR to be merged into");
  const std::vector<int> ranks =
      arguments.ranks ? list_option("--ranks", *arguments.ranks) : std::vector<int>();
  const PageChoice page = page_choice_of(arguments);
  const std::string page_file = arguments.page ? page_argument(*arguments.page, "gpu-profile-page.html") : "";
  const std::string folder =
      arguments.output ? merge_into(*arguments.output, arguments.folders) : arguments.folders.at(0);

  LocalExchange local;
  JobAnalyser analyser(recordings_in(folder), local);
  const std::optional<Window> window = prepare_reading(analyser, folder, arguments.reading);
  if (arguments.range && !window) throw no_window_error(analyser, folder, "to search for ranges");
  if (arguments.range) return print_range_calls(analyser, window, arguments, ranks);
  if (arguments.page) {
    const auto [summary, text] = build_page(folder, analyser, window, page);
    require_readable(summary, folder);
    replace_file(page_file, text);
    print(arguments.json ? summary_json(summary) : summary_text(summary));
    return tell_user("wrote the page to " + page_file);
  }
  const bool is_earlier = window && window != analyser.latest_window();
  const BuiltReports built =
      is_earlier
          ? build_earlier_window(folder, analyser, *window, page)
          : build_reports(folder, analyser, local, {arguments.reading.window ? UINT32_MAX : 1}, page).value();
  require_readable(built.summary, folder);
  if (ranks.empty()) print(arguments.json ? summary_json(built.summary) : summary_text(built.summary));
  if (!built.write_error.empty())
    throw std::runtime_error(built.write_error + "; give -o DIR to write the reports elsewhere");
  if (!ranks.empty())
    print_ranks(is_earlier ? window_folder(folder, window->index) : folder, built.summary, ranks,
                arguments.json);
}

}  // namespace gpu_profile
