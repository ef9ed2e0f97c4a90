// Where each collective stands in its rank's program: in which pass, and after what computing.
// All of it is in the order of the launches, which does not depend on how long anything waited.
#pragma once

#include "core/analysis/pass.hpp"

namespace gpu_profile {

// The time of a launch, and then that of its work's start, which orders the kernels of one graph.
using ProgramPoint = std::pair<Time, Time>;

// A stretch of the program: a forward pass, a backward pass or an update of the weights.
struct ModelPass {
  enum class Kind : uint8_t { unknown, forward, backward, update };

  Kind kind = Kind::unknown;
  ProgramPoint start{-never, -never};
  Time compute{0};
};

struct PlacedCollective {
  ProgramPoint point;
  Index collective = 0;
  Index pass = 0;
  Index range = RangeTree::outside;  // a node of the tree
  // These two count from the start of the window, so that any two collectives can be compared.
  Time compute_before{0};
  uint32_t layers_before = 0;    // matrix products, convolutions and attentions
  bool after_attention = false;  // the last of those was an attention
};

// What kinds of kernel a rank has, as far as their names tell.
struct KernelSigns {
  bool layer = false, attention = false, forward = false, backward = false;
  bool optimizer = false, update = false, picks_token = false;
  bool routes = false;             // it chooses experts
  bool transposes = false;         // an FFT or a table of embeddings, whose all-to-all is not for experts
  bool shares_statistics = false;  // SyncBatchNorm
  bool is_pytorch = false;
};

struct ProgramOrder {
  std::vector<PlacedCollective> calls;         // by point
  std::vector<ModelPass> passes{ModelPass()};  // by start
  KernelSigns has;
  // Threads or ranges tell each kernel's pass. Names alone tell only the first forward pass after an update.
  bool knows_passes = false;

  [[nodiscard]] ModelPass::Kind kind_at(const PlacedCollective& call) const { return passes[call.pass].kind; }
  [[nodiscard]] bool trains() const { return has.backward || has.optimizer; }
};

class ProgramOrderReader {
 public:
  explicit ProgramOrderReader(const RankInput& rank);

  void add(const Timeline& piece);
  ProgramOrder finish() &&;

 private:
  void learn_kernels(const Timeline& piece);
  void learn_threads(const Timeline& piece);
  ModelPass::Kind kind_of_range(Index node);
  ModelPass::Kind kind_of(const Timeline& piece, const GpuWork& work, const KernelSigns& signs);

  const RankInput& rank_;
  ProgramOrder order_;
  std::vector<std::optional<KernelSigns>> signs_;  // by name
  std::vector<ModelPass::Kind> range_kinds_;       // by node
  std::vector<bool> is_autograd_;                  // by thread
  bool has_autograd_ = false;
};

}  // namespace gpu_profile
