// What the analysis hands to the reports.
#pragma once

#include <map>

#include "core/analysis/figures.hpp"
#include "core/analysis/inventory.hpp"
#include "core/analysis/ranks.hpp"

namespace gpu_profile {

struct GpuFigures {
  GpuInfo gpu;
  std::optional<Figures> figures;

  void serialize(auto& archive) { archive(gpu, figures); }
};

// What the summary says of one rank.
struct RankSummary {
  RankIdentity identity;
  std::string source;
  ProcessInfo process;
  std::optional<Figures> figures;  // nothing if it could not be traced
  std::vector<GpuFigures> gpus;
  uint64_t unfinished = 0;  // kernels and copies that had not ended when the recording did

  void serialize(auto& archive) { archive(identity, source, process, figures, gpus, unfinished); }
};

struct RankReport {
  RankSummary summary;
  std::vector<KernelRow> kernels;
};

struct KernelTotal {
  uint64_t calls = 0;
  Time total{0};

  void serialize(auto& archive) { archive(calls, total); }
};

// By demangled name.
using KernelTotals = std::map<std::string, KernelTotal>;

struct HostClock {
  std::string host;
  Time offset;
  std::optional<Time> error;
};

struct Summary {
  std::string job, step, name;
  Time origin_wall{0};
  std::optional<Window> window;  // nothing if the job ended before it opened
  std::vector<HostClock> clocks;
  int expected_ranks = 0;
  std::vector<RankSummary> ranks;  // by rank, then attempt
  KernelTotals kernels;
  std::vector<Problem> problems;
  bool complete = false;
};

}  // namespace gpu_profile
