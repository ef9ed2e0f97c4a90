#include "core/analysis/memory/reader.hpp"

#include "core/analysis/memory/growth.hpp"
#include "core/analysis/memory/out_of_memory.hpp"
#include "core/analysis/memory/rank_levels.hpp"
#include "core/vendor/kernel_names.hpp"

namespace gpu_profile {
namespace {

// Growth is certain after this many cells, or after half as many if an optimizer or the user marks the steps.
// Other steps may be the turns of an inner loop, whose results are freed when it ends.
constexpr size_t cells_of_certain_growth = 8;
// A server fills its caches for a while.
constexpr Time least_growth_of_server = 30s;
// A sentence names up to this many lines, each with at least that share.
constexpr size_t most_lines_named = 3;
constexpr Percent least_of_named_line{10};
// A rank that needs this much of its GPU has no room for a batch that is half as large again.
constexpr Percent little_room_from{67};

std::vector<LineBytes> largest_lines(const MemoryLines& lines, uint64_t whole, const auto& bytes_of) {
  std::vector<LineBytes> largest;
  for (const auto& [line, memory] : lines.rows) {
    const uint64_t bytes = bytes_of(memory);
    if (!memory.stack.empty() && bytes > 0 && reaches(bytes, least_of_named_line, whole))
      largest.push_back({line, bytes});
  }
  std::stable_sort(largest.begin(), largest.end(),
                   [](const LineBytes& a, const LineBytes& b) { return a.bytes > b.bytes; });
  largest.resize(std::min(largest.size(), most_lines_named));
  return largest;
}

bool has_kernels_of_generation(const Timeline& timeline) {
  KernelRole any;
  std::vector<bool> is_seen(timeline.names.size());
  for (const WorkConfig& config : timeline.configs) {
    if (config.kind != WorkKind::compute || is_seen[config.name]) continue;
    is_seen[config.name] = true;
    const KernelRole role = role_of_kernel(timeline.names[config.name]);
    for (const auto part : {&KernelRole::picks_token, &KernelRole::is_attention, &KernelRole::is_backward})
      any.*part |= role.*part;
  }
  return any.picks_token && any.is_attention && !any.is_backward;
}

class MemoryReader final : public RankReader {
 public:
  explicit MemoryReader(const RankInput& rank)
      : rank_(rank), levels_(rank.program, rank.timeline.window, !has_lost_allocations(rank.process)) {}

  void add(const Timeline& piece, LocalResults& /*shared*/) override {
    levels_.add(piece);
    const std::optional<Refusal>& refusal = rank_.process.last_refusal;
    if (!refusal) return;
    for (const GpuWork& work : piece.work) {
      if (work.kind == WorkKind::compute && work.device == refusal->device &&
          piece.launch_time(work) > refusal->time)
        sequel_.kernels += piece.configs[work.config].kernels();
    }
  }

  void finish(const Timeline& last_piece, RankReport& report) override {
    levels_.finish();
    sequel_.watched = watched_after_refusal();
    memory_.ran_out = was_ended_by_refusal(rank_.process, sequel_);
    if (levels_.gpus.empty() && !memory_.ran_out) return;
    memory_.generates_text = has_kernels_of_generation(last_piece);
    for (const auto& [device, gpu] : levels_.gpus) add_gpu(device, gpu);
    const auto fullest = std::max_element(details_.gpus.begin(), details_.gpus.end(),
                                          [](const auto& a, const auto& b) { return a.held() < b.held(); });
    MemoryPeaks peaks = fullest == details_.gpus.end() ? MemoryPeaks() : *fullest;
    if (fullest != details_.gpus.end())
      add_fullest(peaks, details_.steps[static_cast<size_t>(fullest - details_.gpus.begin())], report);
    add_lines(last_piece, peaks);
    peaks.is_short =
        memory_.ran_out || memory_.steady_retries > 0 || (memory_.growth && memory_.growth->threatens()) ||
        (peaks.capacity && reaches(peaks.reserved ? peaks.held() + memory_.outside : peaks.used.value_or(0),
                                   little_room_from, *peaks.capacity));
    report.summary.results.put(peaks);
    report.summary.results.put(std::move(memory_));
    if (!details_.lines.rows.empty()) report.totals.put(details_.lines);
    report.details.put(std::move(details_));
  }

 private:
  // For how long the window would have shown a kernel, if it lasted as long as the process.
  [[nodiscard]] std::optional<Time> watched_after_refusal() const {
    const ProcessInfo& process = rank_.process;
    if (!process.last_refusal || !rank_.window) return std::nullopt;
    const Time time = process.last_refusal->time;
    const bool is_traced = process.dropped == 0 && process.losses.empty() && !process.damaged &&
                           rank_.timeline.untimed_from > time - 1s && process.full_at.empty();
    const bool sees_end = process.imported || rank_.window->cause == recording::StopCause::exit ||
                          process.alive.end <= rank_.window->span.end;
    if (!is_traced || !sees_end || time < rank_.window->span.start ||
        (process.imported && process.alive.end > rank_.window->span.end + 1s))
      return std::nullopt;
    return Interval{time, process.alive.end}.length();
  }

  void add_gpu(uint16_t device, const GpuMemory& gpu) {
    MemoryPeaks& peaks = details_.gpus.emplace_back(gpu.levels.peaks());
    peaks.device = device;
    const std::vector<StepMemory>& steps =
        details_.steps.emplace_back(gpu.levels.steps(levels_.cells.size()));
    memory_.retries += gpu.levels.retries();
    for (size_t cell = levels_.cells.first_steady; cell < steps.size(); ++cell)
      memory_.steady_retries += steps[cell].retries;
    if (steps.empty())
      memory_.steady_retries = memory_.retries - std::min(memory_.retries, rank_.process.refusals);
    for (const bool is_outside : {false, true}) {
      std::optional<MemoryGrowth> growth = growth_of(peaks, steps, is_outside);
      if (!growth || (is_outside && memory_.growth && memory_.growth->device == device && !peaks.reserved))
        continue;
      const auto merit = [](const MemoryGrowth& one) { return std::pair(one.threatens(), one.total); };
      if (!memory_.growth || merit(*growth) > merit(*memory_.growth)) memory_.growth = std::move(growth);
    }
  }

  std::optional<MemoryGrowth> growth_of(const MemoryPeaks& peaks, const std::vector<StepMemory>& steps,
                                        bool is_outside) {
    const MemoryCells& cells = levels_.cells;
    std::vector<HeldInCell> held;
    for (size_t cell = cells.first_steady; cell < cells.end_steady; ++cell) {
      const StepMemory& step = steps[cell];
      if (is_outside && step.used) held.push_back({cell, step.outside, step.outside});
      // A row that outlasts the last launch may have the program's clearing up.
      if (!is_outside && step.rows_until > levels_.last_launch) break;
      if (!is_outside && step.allocated && !step.of_earlier_row)
        held.push_back({cell, step.least_allocated, *step.allocated});
    }
    if (!is_outside && held.size() > 1 && sequel_.watched &&
        rank_.process.last_refusal.value_or(Refusal()).device == peaks.device)
      memory_.rise = held.back().least - std::min(held.back().least, held.front().least);
    const std::optional<SteadyRise> rise = steady_rise(held);
    if (!rise) return std::nullopt;
    const size_t first = held.front().cell, last = held.back().cell;
    MemoryGrowth growth{.device = peaks.device,
                        .total = static_cast<uint64_t>(rise->per_cell * static_cast<double>(last - first)),
                        .time = cells.edges[last] - cells.edges[first],
                        .steps = (last - first) * cells.steps_in_cell,
                        .room = {},
                        .is_outside = is_outside,
                        .lines = {}};
    if (growth.steps > 0) growth.per_step = growth.total / growth.steps;
    const StepMemory& end = steps[last];
    const auto since = static_cast<uint64_t>(rise->per_cell * static_cast<double>(steps.size() - 1 - last));
    const uint64_t needed =
        since + (end.reserved ? end.allocated.value_or(0) + end.outside : end.used.value_or(0));
    if (peaks.capacity) growth.room = *peaks.capacity - std::min(*peaks.capacity, needed);
    const std::optional<StepStatistics>& statistics = rank_.program.steps;
    const bool is_marked = statistics && statistics->evidence >= StepEvidence::optimizer && !is_outside;
    growth.is_certain = rise->is_beyond_chance &&
                        last - first + 1 >= cells_of_certain_growth / (is_marked ? 2 : 1) &&
                        (statistics || growth.time >= least_growth_of_server) &&
                        (!memory_.generates_text || rise->outlasts_drops || !statistics);
    return growth;
  }

  [[nodiscard]] RankHistory history_of(const GpuMemory& gpu, const MemoryPeaks& peaks) const {
    const Time end = rank_.process.alive.end;
    return {.rank = rank_.identity.rank,
            .attempt = rank_.identity.attempt,
            .ran_out = memory_.ran_out,
            .held = peaks.held(),
            .allocated = (gpu.levels.has_allocator() ? gpu.curves.allocated : gpu.curves.blocks).until(end),
            .reserved = gpu.curves.reserved.until(end),
            .used = gpu.curves.used.until(end)};
  }

  void add_fullest(const MemoryPeaks& peaks, std::vector<StepMemory> steps, RankReport& report) {
    const GpuMemory& gpu = levels_.gpus.at(static_cast<uint16_t>(peaks.device));
    if (peaks.is_known()) report.steady_totals.put(MemoryHistory{{history_of(gpu, peaks)}});
    memory_.outside = gpu.levels.outside();
    memory_.sees_reserving = rank_.program.sees_start ||
                             (levels_.first_marked && steps[*levels_.first_marked].reserved < peaks.reserved);
    if (!rank_.program.steps) return;
    for (StepMemory& step : steps) step.rank = rank_.identity.rank;
    report.steady_totals.put(MemoryOfSteps{std::move(steps)});
  }

  // The peak is that of the fullest GPU, and the growth that of the GPU on which it grows.
  void add_lines(const Timeline& timeline, const MemoryPeaks& peaks) {
    LineSorter sorter(timeline, rank_.process.user_code);
    std::optional<MemoryGrowth>& growth = memory_.growth;
    uint64_t at_peak = 0;
    for (const auto& [device, gpu] : levels_.gpus) {
      memory_.has_lines |= !gpu.blocks().empty();
      gpu.blocks().for_each_stack([&, own = device](Index stack, LineMemory line) {
        if (own != peaks.device) line.at_peak = 0;
        if (own != (growth ? growth->device : peaks.device)) line.growth = 0;
        at_peak += line.at_peak;
        sorter.add(stack, line);
      });
    }
    if (memory_.has_lines && peaks.allocated > at_peak)
      sorter.add(rank_.program.sees_start ? "(not recorded)" : "(allocated before the window)",
                 {.at_peak = peaks.held() - at_peak, .pages = {}, .stack = {}});
    for (const auto& [stack, traffic] : levels_.pages.by_stack()) {
      const LineMemory line{.pages = traffic, .stack = {}};
      stack == no_index ? sorter.add("(allocated before the window)", line) : sorter.add(stack, line);
      memory_.in_page_faults += traffic.fault_time;
    }
    const MemoryLines& lines = details_.lines = std::move(sorter).finish();
    if (has_lost_allocations(rank_.process)) return;
    memory_.at_peak = largest_lines(lines, peaks.held(), std::mem_fn(&LineMemory::at_peak));
    if (growth && !growth->is_outside) {
      growth->lines = largest_lines(lines, growth->total, [](const LineMemory& line) {
        return static_cast<uint64_t>(std::max<int64_t>(line.growth, 0));
      });
    }
    for (const auto& [line, memory] : lines.rows) {
      if (!memory.stack.empty() && 2 * memory.pages.fault_time > memory_.in_page_faults)
        memory_.most_faults = line;
    }
  }

  const RankInput& rank_;
  RankLevels levels_;
  RefusalSequel sequel_;
  RankMemory memory_;
  MemoryDetails details_;
};

}  // namespace

std::unique_ptr<RankReader> read_memory(const RankInput& rank) {
  return make_reader<MemoryReader>(rank);
}

}  // namespace gpu_profile
