#include "core/analysis/libraries/pass.hpp"

#include "core/analysis/kernels/total_json.hpp"
#include "core/analysis/operators/slice_join.hpp"
#include "core/model/table.hpp"
#include "core/vendor/kernel_names.hpp"

namespace gpu_profile {
namespace {

constexpr size_t longest_kernel_of_library = 70;

// By places in the timeline's names.
class LibrarySums {
 public:
  void add_call(const Slice& call) { calls_[call.name] += {1, call.span.length()}; }
  void add_work(const Slice& call, Index name, Time length) { work_[{call.name, name}] += {1, length}; }

  [[nodiscard]] LibraryTotals totals(const std::vector<std::string>& names) const {
    LibraryTotals totals;
    for (const auto& [name, call] : calls_) totals.rows[names[name]] = {call.calls, call.total};
    for (const auto& [key, work] : work_) {
      LibraryTotal& row = totals.rows[names[key.first]];
      row.total += work.total;
      row.kernels.rows[names[key.second]] += work;
    }
    return totals;
  }

 private:
  std::map<Index, KernelTotal> calls_;
  std::map<std::pair<Index, Index>, KernelTotal> work_;
};

class LibrariesReader final : public RankReader {
 public:
  explicit LibrariesReader(const RankInput& rank)
      : rank_(rank), join_(Category::library_call, rank.timeline) {}

  void add(const Timeline& piece, LocalResults& /*shared*/) override {
    join_.add(piece, [&](const JoinedSlices& joined) { add_joined(joined, piece); });
  }

  void finish(const Timeline& last_piece, RankReport& report) override {
    if (report.summary.process.reduced) return;
    report.totals.put(whole_.totals(last_piece.names));
    report.steady_totals.put(steady_.totals(last_piece.names));
  }

 private:
  // The host runs ahead of the GPU, so a call counts where its first work runs.
  void add_joined(const JoinedSlices& joined, const Timeline& piece) {
    std::vector<Time> times(joined.slices.size(), never);
    for (const JoinedWork& one : joined.work) {
      if (one.slice != no_index) times[one.slice] = std::min(times[one.slice], one.work.span.start);
    }
    const auto count = [&](Index slice, const auto& add) {
      const bool has_work = times[slice] != never;
      const Time time = has_work ? times[slice] : joined.slices[slice].span.start;
      if (has_work || rank_.timeline.window.holds(time)) add(whole_);
      if (rank_.grid.steady.holds(time)) add(steady_);
    };
    for (Index slice = 0; slice < size_of(joined.slices); ++slice)
      count(slice, [&](LibrarySums& sums) { sums.add_call(joined.slices[slice]); });
    for (const JoinedWork& one : joined.work) {
      if (one.slice == no_index) continue;
      count(one.slice, [&](LibrarySums& sums) {
        sums.add_work(joined.slices[one.slice], piece.configs[one.work.config].name, one.work.span.length());
      });
    }
  }

  const RankInput& rank_;
  SliceJoin join_;
  LibrarySums whole_, steady_;
};

Json library_kernels_json(const LibraryTotals::Row& row) {
  Json kernels = Json::array();
  for (const auto& [name, kernel] : row.second.kernels.costliest_first())
    kernels.push_back(kernel_total_json(name, kernel));
  return kernels;
}

std::string library_kernels_text(const LibraryTotals::Row& row) {
  const auto kernels = row.second.kernels.costliest_first();
  if (kernels.empty()) return "none";
  return abridged(shorten_kernel_name(kernels[0].first), longest_kernel_of_library) +
         (kernels.size() > 1 ? " and " + std::to_string(kernels.size() - 1) + " more" : "");
}

Table library_table(const std::vector<LibraryTotals::Row>& rows) {
  using Row = LibraryTotals::Row;
  TableOf table("library_table", rows);
  table.column("name", "call", Unit::text, &Row::first);
  table.column("calls", "calls", Unit::count, [](const Row& row) { return row.second.calls; });
  table.column("cpu_ns", "host", Unit::time, [](const Row& row) { return row.second.host; });
  table.column("gpu_ns", "GPU", Unit::time, [](const Row& row) { return row.second.total; });
  table.field("kernels", library_kernels_json);
  table.column("", "kernels", Unit::text, library_kernels_text);
  return table;
}

void add_steady_libraries(const Totals& steady, const std::string& scope, Tables& tables) {
  const auto rows = steady.get<LibraryTotals>().costliest_first();
  if (rows.empty()) return;
  Table& table = tables.emplace_back(library_table(rows));
  table.text = {{"Calls of cuBLAS and cuDNN" + scope}};
  table.page = {{"The host's time in each call, and the GPU's time in its kernels" + scope + "."},
                "libraries",
                "cuBLAS and cuDNN",
                "calls"};
}

void add_rank_libraries(const RankReport& report, const Program& program, Tables& tables) {
  const auto rows = report.totals.get<LibraryTotals>().costliest_first();
  Table& whole = tables.emplace_back(library_table(rows));
  whole.nest("steady", library_table(report.steady_totals.get<LibraryTotals>().beside(rows)), {"name"});
  whole.in_json = true;
  whole.is_known = !rows.empty();
  add_steady_libraries(report.steady_totals, program.scope(), tables);
}

void add_job_libraries(const Summary& summary, Tables& tables) {
  add_steady_libraries(summary.steady_totals, summary.scope() + ", over all ranks", tables);
}

}  // namespace

const Pass libraries_pass{.read_rank = make_reader<LibrariesReader>,
                          .add_rank_tables = add_rank_libraries,
                          .add_job_tables = add_job_libraries};

}  // namespace gpu_profile
