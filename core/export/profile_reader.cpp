#include "core/export/profile_reader.hpp"

#include <mutex>

#include "core/base/parallel.hpp"
#include "core/export/marks.hpp"
#include "core/pipeline/run_reports.hpp"

namespace gpu_profile::exporting {

Summary analyse_profile(JobAnalyser& analyser, const std::string& folder, const std::optional<Window>& window,
                        const JobAnalyser::RankVisitor& visit) {
  Summary summary = analyser.analyse(window, visit).value();
  RunReports run(folder, analyser.inventory());
  window == analyser.latest_window() ? run.fill_top(summary, analyser.roster().windows, false)
                                     : run.fill_own(summary);
  return summary;
}

bool is_exported(const RankIdentity& identity, const ExportedJob& job) {
  return job.wanted.contains(identity.rank) && job.ranks.at(identity.rank).identity.file == identity.file;
}

ProfileReader::ProfileReader(JobAnalyser& analyser, const std::string& folder, const Window& window,
                             Interval asked, ExportedJob& job, bool relates_ranks)
    : analyser_(analyser), window_(window), asked_(asked), job_(job) {
  const std::optional<Time> clock_error = analyser.roster().clock_error;
  std::map<Rank, RankClaims> claims;
  std::mutex mutex;
  summary_ =
      analyse_profile(analyser, folder, window, [&](const RankInput& rank, const RankReport& /*report*/) {
        if (!is_exported(rank.identity, job)) return;
        RankClaims own = relates_ranks
                             ? claims_of(rank, asked.within(rank.timeline.window), clock_error.has_value())
                             : RankClaims();
        Collectives collectives{rank.collectives.names, rank.collectives.all, {}, {}, {}, {}};
        const std::lock_guard lock(mutex);
        claims[rank.identity.rank] = std::move(own);
        collectives_[rank.identity.rank] = std::move(collectives);
      });
  if (!relates_ranks) return;
  const Meetings& meetings = meetings_.emplace(std::move(claims), clock_error);
  job.communicators = meetings.communicators();
  job.parts_left_out = meetings.parts_left_out();
  job.marks = marks_of(summary_, asked.within(window.span));
}

void ProfileReader::read_rank(Rank rank, const std::function<void(const Selection&)>& visit) {
  const auto& [identity, process, communicator_ranks] = job_.ranks.at(rank);
  RankEvents events(analyser_.own_recordings().sources.at(process.file), process, window_,
                    parse_settings(analyser_.roster().options), {});
  Collectives collectives = std::move(collectives_.at(rank));
  collectives.find_work_again(events.timeline());
  const PieceReader pieces = events.pieces();
  const std::optional<StepStatistics> no_steps;
  const RankInput input{identity,
                        analyser_.roster().ranking.source,
                        process,
                        communicator_ranks,
                        window_,
                        events.timeline(),
                        events.tree(),
                        pieces,
                        collectives,
                        no_steps,
                        summary_.programs.at(identity.program)};
  Selection selection(input, asked_);
  if (meetings_) selection.meetings = meetings_->parts_of(rank);
  visit(selection);
}

void ProfileReader::for_each_rank(bool is_serial, const std::function<void(const Selection&)>& visit) {
  const std::vector ranks(job_.wanted.begin(), job_.wanted.end());
  std::vector<std::promise<void>> done(ranks.size());
  std::vector<std::future<void>> turns;
  for (std::promise<void>& one : done) turns.push_back(one.get_future());
  // Ranks are read at once also when they take turns. One that fails passes that on to those that wait.
  for_each_in_parallel(ranks.size(), [&](size_t index) {
    try {
      read_rank(ranks[index], [&](const Selection& selection) {
        if (is_serial && index > 0) turns[index - 1].get();
        visit(selection);
      });
      done[index].set_value();
    } catch (...) {
      done[index].set_exception(std::current_exception());
      throw;
    }
  });
}

}  // namespace gpu_profile::exporting
