// What the analysis says of one program. A job may run several, one after another.
#pragma once

#include <map>

#include "core/model/layout.hpp"
#include "core/model/remedy.hpp"
#include "core/model/replay.hpp"
#include "core/model/standing.hpp"
#include "core/model/step_grid.hpp"
#include "core/model/wording.hpp"

namespace gpu_profile {

// What a finding takes out of the program's one account of time, so that no later finding counts it again.
struct Charges {
  struct OfRank {
    Time idle{0}, copy{0};
  };

  std::map<Rank, OfRank> by_rank{};        // in one step that does not stall, or in all if there are no steps
  std::map<size_t, Time> in_slow_cells{};  // of what the steps that stall lose, by their cell
};

// Ranks that stood at the same place during a hang.
struct HungRanks {
  std::vector<Rank> ranks;
  Standing standing;
  std::string object;  // what the first was blocked on
  std::optional<Where> where;
};

struct BlamedGpu {
  Rank rank{};
  std::string host;
  GpuInfo gpu;
};

// Something that costs the program time. docs/formats.md lists the kinds and causes.
struct Finding {
  std::string kind;
  std::vector<Rank> ranks;
  std::string cause{};
  RangePath range{};
  std::optional<Time> cost_total{}, cost_per_step{};
  std::string text;
  std::vector<Rank> waiting_ranks{};  // of a hang
  std::optional<size_t> period{};     // in steps, if it comes regularly
  Charges charges{};
  std::string reason{};  // refines the cause; empty if it is not known
  std::optional<Where> where{};
  std::vector<HungRanks> stacks{};  // of a hang: those of `ranks`, and then one of `waiting_ranks`
  std::vector<BlamedGpu> gpus{};    // if the cause is "gpu"
  Remedies remedies{};
  std::optional<Time> saving_per_step{};  // by the replay; nothing if that cannot tell
  std::optional<Time> time_left{};        // until memory that grows runs out
};

using Findings = std::vector<Finding>;

// What might be gained in a job that has no fault. No cost is claimed.
struct Hint {
  std::string kind;  // docs/formats.md lists them
  std::string text;
};

// Leaves the finding that part of its cost, from 0 to 1, since others count the rest. Its text says so.
void reduce_cost(Finding& finding, double part);

// Costliest first. Before all come running out of memory, a hang, and memory that will soon run out.
void sort_by_cost(Findings& findings);
// The same by what their fixes save, with the cost in place of a saving that is not known.
void sort_by_gain(Findings& findings);

bool has_hang(const Findings& findings);

struct Phase {
  enum class Kind : uint8_t { start_up, steady, other, pause, end };

  Kind kind = Kind::steady;
  Interval span;
  size_t steps = 0;
};

// "start-up", as JSON has it.
const char* phase_name(Phase::Kind kind);

// The lengths of a server's iterations of one kind, without its waiting for requests.
struct IterationKind {
  std::string name;  // "prefill", "decode" or "iteration"
  size_t count = 0;
  Time p50{0}, p90{0}, p99{0};
  std::vector<Interval>
      spans{};  // in order; each ends with its iteration, and is as long as that without waiting
};

// Why a program has no steps.
enum class NoSteps : uint8_t {
  nothing_repeats,
  as_asked,       // --gpu-profile-step=none
  uneven,         // its work comes at uneven times, as a server's does
  may_be_layers,  // what repeats may be the layers of one pass through a model
};

struct Program {
  Interval span;            // of its processes, inside the window
  bool sees_start = false;  // the window has their start
  std::optional<StepStatistics> steps;
  NoSteps no_steps = NoSteps::nothing_repeats;
  std::vector<IterationKind> iterations;        // only if there are no steps
  std::optional<std::string> missed_step_glob;  // the user's, if no range matched it
  std::string range_left_open;                  // the step's, if one of its calls was never popped
  StepGrid grid;
  std::vector<Phase> phases;
  Layout layout;
  Findings findings;  // in the order of sort_by_gain
  std::vector<Hint> hints;
  Replay replay;

  // One step's part of a sum over the steady steps. Nothing where there are no steps.
  [[nodiscard]] std::optional<Time> per_step(Time total) const {
    return steps ? std::optional(divided(total, grid.steady_steps)) : std::nullopt;
  }
  // Ends the title of a table: " in the steady steps", or nothing for a table of the whole window.
  [[nodiscard]] std::string scope() const;
  // Whether it is a server whose iterations are known to read prompts and to decode.
  [[nodiscard]] bool generates_text() const;
  // The length of all phases of that kind.
  [[nodiscard]] Time time_in(Phase::Kind kind) const;
};

}  // namespace gpu_profile
