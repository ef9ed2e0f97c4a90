// gpu-profile export
#include <set>

#include "core/base/progress.hpp"
#include "core/base/self.hpp"
#include "core/base/text.hpp"
#include "core/cli/commands.hpp"
#include "core/cli/typed_values.hpp"
#include "core/export/csv/table_export.hpp"
#include "core/export/formats.hpp"
#include "core/export/profile_reader.hpp"
#include "core/export/walker.hpp"
#include "core/model/wording.hpp"

namespace gpu_profile {
namespace {

using exporting::ExportedRanks;
using exporting::Format;

const Format& format_option(const std::string& value) {
  for (const Format& format : exporting::formats()) {
    if (format.name != lower_case(trim(value))) continue;
    if (format.to_draft != nullptr) return format;
    throw std::runtime_error(
        fmt::format("this gpu-profile was built without --format={}. Install {}, and build it again",
                    format.name, format.library));
  }
  throw UsageError("--format=" + value + " is not valid: it accepts " + exporting::all_format_names());
}

std::optional<exporting::Measure> measure_option(const std::optional<std::string>& value,
                                                 const Format& format) {
  if (!value) return std::nullopt;
  if (!format.sums_stacks)
    throw UsageError("--measure is only for --format=" + exporting::stack_format_names());
  const auto& names = exporting::measure_names;
  const auto* const found = std::ranges::find(names, lower_case(trim(*value)));
  if (found == names.end())
    throw UsageError("--measure=" + *value + " is not valid: it accepts " +
                     listed({names.begin(), names.end()}, "or"));
  return static_cast<exporting::Measure>(found - names.begin());
}

void check_table_option(const ExportArguments& arguments, const Format& format) {
  if (!arguments.table) return;
  if (format.name != "csv") throw UsageError("--table is only for --format=csv");
  if (arguments.from || arguments.to) {
    throw UsageError(
        "--table cannot go with --from or --to: a table is of the whole window. Use --window to choose "
        "another");
  }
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

// What has been exported so far.
struct ExportTally {
  size_t events = 0;
  std::vector<Rank> ranks, empty, reduced, restarted, superseded;

  void add(const exporting::Selection& selection, size_t its_events) {
    const RankIdentity& identity = selection.rank.identity;
    events += its_events;
    (its_events == 0 ? empty : ranks).push_back(identity.rank);
    if (its_events == 0) return;
    if (selection.rank.process.reduced) reduced.push_back(identity.rank);
    if (!identity.latest) {
      superseded.push_back(identity.rank);
    } else if (identity.attempt > 0) {
      restarted.push_back(identity.rank);
    }
  }
};

void tell_what_differs(const ExportTally& exported) {
  const auto tell_of = [](const std::vector<Rank>& ranks, const char* text) {
    if (!ranks.empty()) tell_user(name_ranks(ranks) + ": " + text);
  };
  tell_of(exported.empty, "left out, with no events in that time");
  tell_of(exported.reduced,
          "computing kernels are merged into runs named [kernels], since --gpu-profile-ranks left them out");
  tell_of(exported.restarted, "earlier attempts are left out; a --to before the restart selects one");
  tell_of(exported.superseded, "this is an earlier attempt, since the latest has no GPU work in that time");
}

void tell_if_incomplete(bool is_complete, const std::string& folder) {
  if (!is_complete)
    tell_user("the profile is not complete; gpu-profile report " + folder + " says what it lacks");
}

// One run of the command. It checks the options before it reads anything.
class ExportCommand {
 public:
  explicit ExportCommand(const ExportArguments& arguments)
      : arguments_(arguments),
        folder_(arguments.folder),
        format_(format_option(arguments.format)),
        span_(span_option("--from", arguments.from, "--to", arguments.to)),
        asked_(arguments.ranks ? list_option("--ranks", *arguments.ranks) : std::vector<int>()),
        output_(output_option(arguments.output, format_)) {
    check_table_option(arguments, format_);
    job_.measure = measure_option(arguments.measure, format_);
  }

  void run() {
    const std::vector<std::string> recordings = recordings_in(folder_);
    if (output_ != "-") draft_.emplace(output_);
    LocalExchange local;
    JobAnalyser analyser(recordings, local);
    const std::optional<Window> window = prepare_reading(analyser, folder_, arguments_.reading);
    // A job that was only watched has no window, but it has tables.
    if (!window && !arguments_.table) throw no_window_error(analyser, folder_, "to export");
    job_.session = to_session(analyser.inventory().session).value_or(Session());
    job_.hosts = analyser.inventory().hosts;
    job_.expected_ranks = analyser.roster().ranking.expected;
    job_.ranks = exporting::choose_attempts(analyser, window ? span_.within(window->span) : span_);
    job_.may_have_operators =
        settings_of(analyser.inventory()).operators || is_imported(analyser.inventory());
    job_.wanted = wanted_ranks(folder_, job_.ranks, asked_);
    arguments_.table ? write_table(analyser, window, *arguments_.table)
                     : write_events(analyser, window.value());
  }

 private:
  void publish() {
    if (draft_) draft_->publish();
  }

  void write_table(JobAnalyser& analyser, const std::optional<Window>& window, const std::string& name) {
    exporting::WrittenTable table;
    try {
      table =
          exporting::write_table(analyser, folder_, window, job_, {name, asked_},
                                 draft_ ? exporting::Output(*draft_, draft_->result()) : exporting::Output());
    } catch (const std::invalid_argument& error) {
      throw UsageError(error.what());
    }
    publish();
    if (!table.lacking.empty()) tell_user(name_ranks(table.lacking) + ": left out, with no such table");
    tell_if_incomplete(table.is_complete, folder_);
    if (draft_)
      tell_user(fmt::format("wrote {} of {} to {}", counted(table.rows, "row"), table.name, output_));
  }

  // For the sums of stacks, a gap on the GPU is one.
  [[nodiscard]] size_t events_in(const exporting::Selection& selection) const {
    return selection.size() + (format_.shows_samples ? selection.samples() : 0) +
           (format_.sums_stacks && selection.lies_between_work() ? 1 : 0);
  }

  void write_events(JobAnalyser& analyser, const Window& window) {
    const std::optional<std::string> step_glob =
        arguments_.reading.step ? arguments_.reading.step : settings_of(analyser.inventory()).step;
    exporting::ProfileReader reader(analyser, folder_, window, span_, job_, format_.relates_ranks);
    const auto exporter = draft_ ? format_.to_draft(job_, *draft_) : format_.to_stdout(job_);
    ExportTally exported;
    std::mutex mutex;
    ProgressStage exporting_ranks("exporting", job_.wanted.size(), "ranks");
    reader.for_each_rank(exporter->is_serial(), [&](const exporting::Selection& selection) {
      const size_t events = events_in(selection);
      if (events > 0) {
        exporting::walk(selection, step_glob,
                        *exporter->sink_for(job_.ranks.at(selection.rank.identity.rank), selection.span));
      }
      const std::lock_guard lock(mutex);
      exported.add(selection, events);
      exporting_ranks.advance();
    });
    if (exported.events == 0) {
      throw std::runtime_error(fmt::format(
          "{} has no events of {}{}. Its window {} runs from {} to {} after the launch", folder_,
          name_ranks(exported.empty), arguments_.from || arguments_.to ? " in that time" : "", window.index,
          format_time(std::max(window.span.start, Time(0))), format_time(window.span.end)));
    }
    exporter->finish();
    publish();
    tell_what_differs(exported);
    if (const std::string remark = exporter->remark(); !remark.empty()) tell_user(remark);
    tell_if_incomplete(reader.summary().complete, folder_);
    tell_of_missed_step(reader.summary(), folder_);
    if (!draft_) return;
    tell_user(fmt::format("wrote {} of {} to {}",
                          format_.sums_stacks ? "the stacks" : counted(exported.events, "event"),
                          counted(exported.ranks.size(), "rank"), output_));
  }

  const ExportArguments& arguments_;
  const std::string& folder_;
  const Format& format_;
  Interval span_;
  std::vector<int> asked_;
  std::string output_;
  exporting::ExportedJob job_;
  std::optional<exporting::Draft> draft_;
};

}  // namespace

void export_command(const ExportArguments& arguments) {
  ExportCommand(arguments).run();
}

}  // namespace gpu_profile
