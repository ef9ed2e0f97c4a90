#include "core/analysis/stragglers/pass.hpp"

#include "core/analysis/stragglers/stragglers.hpp"
#include "core/analysis/stragglers/workload.hpp"

namespace gpu_profile {
namespace {

class WorkloadReader final : public RankReader {
 public:
  explicit WorkloadReader(const RankInput& rank) : rank_(rank) {}

  void add(const Timeline& piece, LocalResults& /*shared*/) override {
    add_steady_work(piece, rank_.grid, by_config_);
  }

  void finish(const Timeline& last_piece, RankReport& report) override {
    report.summary.results.put(workload_of(last_piece, by_config_, rank_.collectives, rank_.grid));
  }

 private:
  const RankInput& rank_;
  std::vector<KernelTotal> by_config_;
};

// A rank that lacks most of the steady steps, or some of its records, would seem idle beside its peers.
bool is_comparable(const RankSummary& rank, Interval steady) {
  return rank.gpu_time && rank.gpu_time->span && !rank.has_holes() &&
         rank.gpu_time->span->within(steady).length() * 2 > steady.length();
}

void find_stragglers_of_job(const Inventory& inventory, Summary& summary) {
  std::map<int, RankGroup> by_replica;  // none waits for another
  for (const RankSummary* rank : summary.latest_ranks()) {
    if (is_comparable(*rank, summary.grid.steady())) by_replica[replica_of(rank->process)].push_back(rank);
  }
  const Time clock_error = error_between_clocks(inventory).value_or(Time(0));
  for (const auto& [replica, ranks] : by_replica) {
    for (Finding& found : find_stragglers(ranks, summary.grid, clock_error))
      summary.findings.push_back(std::move(found));
  }
}

}  // namespace

const Pass stragglers_pass{.read_rank = make_reader<WorkloadReader>, .conclude = find_stragglers_of_job};

}  // namespace gpu_profile
