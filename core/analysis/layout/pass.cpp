#include "core/analysis/layout/pass.hpp"

#include "core/analysis/layout/channels.hpp"
#include "core/analysis/layout/groups.hpp"
#include "core/analysis/layout/tables.hpp"

namespace gpu_profile {
namespace {

class TrafficReader final : public RankReader {
 public:
  explicit TrafficReader(const RankInput& rank) : rank_(rank) {}

  void add(const Timeline& piece, LocalResults& shared) override {
    order_.add(piece);
    account_.add(shared.get<Partition>());
  }

  void finish(const Timeline& /*last_piece*/, RankReport& report) override {
    const ProgramOrder order = std::move(order_).finish();
    const std::vector<Operation> operations = operations_of(rank_);
    Traffic traffic;
    traffic.flows = flows_of(rank_, order, operations, account_);
    traffic.runs_model = order.trains() || order.has.attention || (order.has.layer && order.has.is_pytorch);
    traffic.trains = order.trains();
    traffic.knows_passes = order.knows_passes;
    add_channels(rank_, order, operations, traffic);
    report.summary.results.put(std::move(traffic));
  }

 private:
  const RankInput& rank_;
  ProgramOrderReader order_{rank_};
  CollectiveAccount account_{rank_.collectives, rank_.grid};
};

void describe_layout(const RankGroup& ranks, Program& program) {
  program.layout = find_layout(ranks, program.grid.steady_steps);
}

}  // namespace

const Pass layout_pass{.read_rank = make_reader<TrafficReader>,
                       .describe = describe_layout,
                       .add_job_tables = add_layout_tables};

}  // namespace gpu_profile
