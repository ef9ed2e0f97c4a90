// Takes the recordings of a profile through the analysis. The same code runs spread over the agents,
// and on threads in `gpu-profile report`: each member of the exchange reads its own hosts' recordings.
#pragma once

#include <functional>

#include "core/analysis/pass.hpp"
#include "core/analysis/replay/sample.hpp"
#include "core/analysis/steps/steps.hpp"
#include "core/pipeline/exchange.hpp"
#include "core/pipeline/rank_events.hpp"

namespace gpu_profile {

struct Excerpt;
struct ExcerptPlan;

// What the root decides, once it knows who recorded. A member gets the ranks and communicators of its own
// processes.
struct Roster {
  Ranking ranking;
  size_t program_count = 1;
  std::vector<Window> windows;
  std::map<std::string, CommunicatorRanks> communicator_ranks;  // by ProcessInfo::file
  std::optional<Time> clock_error;                              // between two ranks, if it was measured
  GivenOptions options;
  std::optional<Time> cancelled_at;

  void serialize(auto& archive) {
    archive(ranking, program_count, windows, communicator_ranks, clock_error, options, cancelled_at);
  }
};

// How much the analysis holds at once. These values make about 600 MB.
struct AnalysisBudget {
  // Of all threads together; one takes about 50 bytes. A rank with more than its thread's share is outlined.
  size_t events_in_hand = 12'000'000;
  // Timelines are needed before the matching and after it. Past this many events they are read twice.
  size_t kept_events = 4'000'000;
  size_t stretch_of_kernels = long_stretch_of_kernels;
  uint64_t replayed_work = usual_work_in_sample;  // 0 leaves the replay out
  size_t arrivals_in_round = 1'000'000;           // of the matching; one takes 40 bytes
  size_t page_events = 300'000;                   // in the page's timeline, where one takes about 8 bytes
};

class JobAnalyser {
 public:
  // Called for each of this member's ranks, on several threads at once.
  using RankVisitor = std::function<void(const RankInput&, const RankReport&)>;

  // `notes` are of the caller's own host.
  // Throws if the exchange fails, or if the recordings are of several profiles.
  JobAnalyser(const std::vector<std::string>& recordings, Exchange& exchange, const NodeNotes& notes = {});
  JobAnalyser(Recordings own, Exchange& exchange, const AnalysisBudget& budget = {});

  ~JobAnalyser();

  // In place of the option that the job was recorded with.
  void set_step(const std::string& glob) { settings_.step = glob; }
  void set_user_code(const UserCode& globs);

  // A rank with more events than these is outlined. By default its threads share about 600 MB.
  void set_most_events(size_t events) { most_events_ = events; }
  // For a visitor that needs every event.
  void keep_timelines_whole() { set_most_events(SIZE_MAX); }

  // The root alone gets a result. With no window, it says who recorded and why there is none.
  std::optional<Summary> analyse(const std::optional<Window>& window, const RankVisitor& visit = {});

  // After `analyse`: the root gives the plan, and gets the result.
  std::vector<Excerpt> excerpts(const ExcerptPlan& roots_plan);

  // Nothing if none opened.
  [[nodiscard]] std::optional<Window> latest_window() const;

  [[nodiscard]] const AnalysisBudget& budget() const { return budget_; }
  [[nodiscard]] const Roster& roster() const { return roster_; }
  [[nodiscard]] const Recordings& own_recordings() const { return own_; }
  // At the root.
  [[nodiscard]] const Inventory& inventory() const { return inventory_; }

 private:
  struct OwnRank;
  struct Survey;

  [[nodiscard]] std::unique_ptr<RankEvents> load(OwnRank& rank, std::vector<Interval> spared = {}) const;
  Survey survey(std::vector<OwnRank>& ranks) const;
  Survey agree(const Survey& own);

  Exchange& exchange_;
  Recordings own_;
  AnalysisBudget budget_;
  Inventory inventory_;
  Roster roster_;
  Settings settings_;
  std::optional<size_t> most_events_;
  std::optional<Window> window_;  // the one in hand
  std::vector<OwnRank> ranks_;
};

}  // namespace gpu_profile
