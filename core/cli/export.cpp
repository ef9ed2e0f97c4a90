// gpu-profile export
#include <unistd.h>

#include <set>

#include "core/base/self.hpp"
#include "core/base/text.hpp"
#include "core/cli/commands.hpp"
#include "core/cli/typed_values.hpp"
#include "core/export/formats.hpp"
#include "core/export/output.hpp"
#include "core/export/walker.hpp"
#include "core/model/wording.hpp"
#include "core/options/quantities.hpp"

namespace gpu_profile {
namespace {

using exporting::ExportedRanks;
using exporting::Format;

const Format& format_option(const std::string& value) {
  for (const Format& format : exporting::formats()) {
    if (format.name == lower_case(trim(value))) return format;
  }
  throw UsageError("--format=" + value + " is not valid: it accepts " + exporting::all_format_names());
}

Time instant_option(const std::string& option, const std::string& value) {
  const auto time = parse_number<double>(value) == 0 ? Time(0) : parse_duration(value);
  if (!time) {
    throw UsageError(option + "=" + value +
                     " is not valid: it accepts a time after the launch such as 90s, 1.5m or 250ms, or 0");
  }
  return *time;
}

Interval span_options(const ExportArguments& arguments) {
  const Interval span{arguments.from ? instant_option("--from", *arguments.from) : Time(0),
                      arguments.to ? instant_option("--to", *arguments.to) : never};
  if (span.start >= span.end) {
    throw UsageError("--from=" + arguments.from.value_or("0") +
                     " is not before --to=" + arguments.to.value_or("") + "; both count from the launch");
  }
  // On wall clocks a rank may seem to start before the launch.
  return {span.start == Time(0) ? -never : span.start, span.end};
}

std::string output_option(const std::string& value, const Format& format) {
  std::string path = output_argument(value, "gpu-profile-export" + std::string(format.ending));
  if (path.empty()) throw UsageError("-o needs a name");
  if (path == "-" && format.to_stdout == nullptr)
    throw UsageError("only --format=" + exporting::stdout_format_names() +
                     " can go to stdout; give -o a name");
  if (path.ends_with('/') && !format.is_folder())
    throw UsageError("-o " + path + " names a folder, and this format is one file");
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path;
}

// All that are there if none is asked for.
std::set<Rank> wanted_ranks(const std::string& folder, const ExportedRanks& there,
                            const std::vector<int>& asked) {
  if (there.empty())
    throw std::runtime_error(folder + " has no ranks to export; gpu-profile report " + folder + " says why");
  std::vector<Rank> all, missing;
  for (const auto& [rank, exported] : there) all.push_back(rank);
  std::set<Rank> wanted;
  for (const int rank : asked) {
    wanted.insert(Rank{rank});
    if (!there.contains(Rank{rank})) missing.push_back(Rank{rank});
  }
  if (!missing.empty())
    throw std::runtime_error(folder + " has no recording of " + name_ranks(missing) + "; it has " +
                             name_ranks(all));
  return asked.empty() ? std::set(all.begin(), all.end()) : wanted;
}

// A line on stderr that is written over, and wiped in the end.
class ProgressLine {
 public:
  explicit ProgressLine(bool shown) : shown_(shown) {}
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() {
    if (shown_) write_all(STDERR_FILENO, "\r\033[K");
  }

  void show(const std::string& text) const {
    if (shown_) write_all(STDERR_FILENO, "\r\033[Kgpu-profile: " + text);
  }

 private:
  bool shown_;
};

// What has been exported so far.
struct ExportTally {
  size_t events = 0;
  std::vector<Rank> ranks, empty, reduced, restarted, superseded;

  void add(const exporting::Selection& selection) {
    const RankIdentity& identity = selection.rank.identity;
    events += selection.size();
    (selection.size() == 0 ? empty : ranks).push_back(identity.rank);
    if (selection.size() == 0) return;
    if (selection.rank.process.reduced) reduced.push_back(identity.rank);
    if (!identity.latest) {
      superseded.push_back(identity.rank);
    } else if (identity.attempt > 0) {
      restarted.push_back(identity.rank);
    }
  }
};

void tell_what_differs(const ExportTally& exported, const Summary& summary, const std::string& folder) {
  const auto tell_of = [](const std::vector<Rank>& ranks, const char* text) {
    if (!ranks.empty()) tell_user(name_ranks(ranks) + ": " + text);
  };
  tell_of(exported.empty, "left out, with no events in that time");
  tell_of(exported.reduced,
          "computing kernels are merged into runs named [kernels], since --gpu-profile-ranks left them out");
  tell_of(exported.restarted, "earlier attempts are left out; a --to before the restart selects one");
  tell_of(exported.superseded, "this is an earlier attempt, since the latest has no GPU work in that time");
  if (!summary.complete)
    tell_user("the profile is not complete; gpu-profile report " + folder + " says what it lacks");
}

}  // namespace

void export_command(const ExportArguments& arguments) {
  const std::string& folder = arguments.folder;
  const Format& format = format_option(arguments.format);
  const Interval span = span_options(arguments);
  const std::vector<int> asked =
      arguments.ranks ? list_option("--ranks", *arguments.ranks) : std::vector<int>();
  const std::string output = output_option(arguments.output, format);
  const std::vector<std::string> recordings = recordings_in(folder);
  std::optional<exporting::Draft> draft;
  if (output != "-") draft.emplace(output);

  std::optional<ProgressLine> progress(::isatty(STDERR_FILENO) == 1 &&
                                       (draft || ::isatty(STDOUT_FILENO) == 0));
  progress->show("reading " + counted(recordings.size(), "recording"));
  LocalExchange local;
  JobAnalyser analyser(recordings, local);
  const std::optional<Window> window = prepare_reading(analyser, folder, arguments.reading);
  if (!window) throw no_window_error(analyser, folder, "to export");
  const exporting::ExportedJob job{
      to_session(analyser.inventory().session).value_or(Session()), analyser.roster().ranking.expected,
      exporting::choose_attempts(analyser, span.within(window->span)), slice_categories,
      settings_of(analyser.inventory()).operators || is_imported(analyser.inventory())};
  const std::optional<std::string> step_glob =
      arguments.reading.step ? arguments.reading.step : settings_of(analyser.inventory()).step;
  const std::set<Rank> wanted = wanted_ranks(folder, job.ranks, asked);

  const auto exporter = draft ? format.to_draft(job, *draft) : format.to_stdout(job);
  ExportTally exported;
  std::mutex mutex;
  const auto add_rank = [&](const RankInput& rank, const auto& /*report*/) {
    if (!wanted.contains(rank.identity.rank) ||
        job.ranks.at(rank.identity.rank).identity.file != rank.identity.file)
      return;
    const exporting::Selection selection(rank, span);
    if (selection.size() > 0)
      exporting::walk(selection, step_glob,
                      *exporter->sink_for(job.ranks.at(rank.identity.rank), selection.span));
    const std::lock_guard lock(mutex);
    exported.add(selection);
    progress->show(fmt::format("exported {} of {}", exported.ranks.size() + exported.empty.size(),
                               counted(wanted.size(), "rank")));
  };
  analyser.keep_timelines_whole();
  const Summary summary = analyser.analyse(window, add_rank).value();
  if (exported.events == 0) {
    throw std::runtime_error(fmt::format(
        "{} has no events of {}{}. Its window {} runs from {} to {} after the launch", folder,
        name_ranks(exported.empty), arguments.from || arguments.to ? " in that time" : "", window->index,
        format_time(std::max(window->span.start, Time(0))), format_time(window->span.end)));
  }
  exporter->finish();
  if (draft) draft->publish();
  progress.reset();
  tell_what_differs(exported, summary, folder);
  tell_of_missed_step(summary, folder);
  if (draft) {
    tell_user(fmt::format("wrote {} of {} to {}", counted(exported.events, "event"),
                          counted(exported.ranks.size(), "rank"), output));
  }
}

}  // namespace gpu_profile
