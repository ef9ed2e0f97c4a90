// What a pass of the analysis is. Each has a folder here, and a row in passes.cpp.
//
// A pass reads each rank in pieces, on the node that recorded it. What it leaves in the rank's report travels
// to the root, or is summed on the way. There it judges each program, and describes its tables.
#pragma once

#include <memory>

#include "core/analysis/collectives/collectives.hpp"
#include "core/analysis/ranges/range_tree.hpp"
#include "core/model/summary.hpp"

namespace gpu_profile {

struct Table;  // core/model/table.hpp, which is slow to compile, is included only where a table is made
using Tables = std::vector<Table>;

// One rank, once the others have said when they arrived at each collective, and what its program's steps are.
struct RankInput {
  const RankIdentity& identity;
  const std::string& source;
  const ProcessInfo& process;
  const CommunicatorRanks& communicator_ranks;
  const std::optional<Window>& window;
  const Timeline& timeline;  // or its outline
  const RangeTree& tree;     // while a piece is in hand, it places the calls of that
  const PieceReader& pieces;
  const Collectives& collectives;
  const std::optional<StepStatistics>& own_steps;
  const Program& program;  // it has no findings yet
  bool is_of_longest_program = true;
  std::optional<Time> cancelled_at{};  // when Slurm sent the job SIGTERM
  const StepGrid& grid = program.grid;
};

// The ranks of one program, or one rank alone for its own report.
struct Judged {
  const Program& program;
  RankGroup ranks;
  const Totals& totals;  // of at least those ranks
  Time clock_error{0};   // between two ranks
};

// A pass's state for one rank. Several ranks are read at once, on different threads.
class RankReader {
 public:
  virtual ~RankReader() = default;

  // `shared` has what earlier passes have worked out of this piece, and takes more for later ones.
  virtual void add(const Timeline& piece, LocalResults& shared) = 0;

  // The last piece has the names and configurations of all. `report` has the results of earlier passes.
  virtual void finish(const Timeline& last_piece, RankReport& report) = 0;
};

template <class Reader>
std::unique_ptr<RankReader> make_reader(const RankInput& rank) {
  return std::make_unique<Reader>(rank);
}

// A pass leaves out the parts that it has no use for.
struct Pass {
  std::unique_ptr<RankReader> (*read_rank)(const RankInput&) = nullptr;
  // At the root, for each program, before any pass judges it: adds what those need to know of the program.
  void (*describe)(const RankGroup&, Program&) = nullptr;
  // At the root, for each program. `findings` has those of earlier passes.
  void (*judge)(const Judged&, Findings& findings) = nullptr;
  bool judges_rank_alone = false;  // it is also called for each rank's own report
  // Then once for the job. `summary` has every rank's results, the totals, and what earlier passes concluded.
  void (*conclude)(const Inventory&, Summary& summary) = nullptr;
  void (*add_rank_tables)(const RankReport&, const Program&, Tables&) = nullptr;
  void (*add_job_tables)(const Summary&, Tables&) = nullptr;
};

}  // namespace gpu_profile
