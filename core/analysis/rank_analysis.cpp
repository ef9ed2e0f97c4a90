#include "core/analysis/rank_analysis.hpp"

namespace gpu_profile {

RankReport analyse_rank(const RankIdentity& identity, const std::string& source, const ProcessInfo& process,
                        const Timeline& timeline, Interval window) {
  RankReport report{{identity, source, process, {}, {}, timeline.never_started}, kernel_table(timeline)};
  RankSummary& summary = report.summary;
  // No work in a recording that could not see any is not the same as none.
  const bool blind =
      timeline.work.empty() && (!process.problems.empty() || !process.ended || process.damaged);
  if (!blind) summary.figures = compute_figures(timeline, window);
  const std::vector<GpuInfo> gpus = process.gpus_in_use();
  for (const GpuInfo& gpu : gpus) {
    summary.gpus.push_back(
        {gpu, blind || gpus.size() == 1 ? summary.figures : compute_figures(timeline, window, gpu.ordinal)});
  }
  for (const GpuWork& work : timeline.work) summary.unfinished += work.finished ? 0 : 1;
  return report;
}

}  // namespace gpu_profile
