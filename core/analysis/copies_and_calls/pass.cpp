#include "core/analysis/copies_and_calls/pass.hpp"

#include "core/model/table.hpp"

namespace gpu_profile {
namespace {

using recording::Memory;

struct CopyTotal {
  uint64_t calls = 0, bytes = 0;
  Time total{0};

  CopyTotal& operator+=(const CopyTotal& added) {
    return *this = {calls + added.calls, bytes + added.bytes, total + added.total};
  }
  void serialize(auto& archive) { archive(calls, bytes, total); }
};

struct CallTotal {
  uint64_t calls = 0;
  Time total{0}, max{0};

  CallTotal& operator+=(const CallTotal& added) {
    return *this = {calls + added.calls, total + added.total, std::max(max, added.max)};
  }
  void serialize(auto& archive) { archive(calls, total, max); }
};

using CopyKind = std::pair<std::string, std::string>;  // its direction and its pinning
using CopyTotals = SumsBy<CopyKind, CopyTotal>;
using CallTotals = SumsBy<std::string, CallTotal>;

const char* place_of(Memory memory) {
  switch (memory) {
    case Memory::pageable:
    case Memory::pinned:
    case Memory::host: return "host";
    case Memory::device: return "device";
    case Memory::managed: return "managed";
    case Memory::peer: return "peer";
    default: return "unknown";
  }
}

// The pinning is that of the host's memory. It is empty if the copy has none, or if the trace does not say.
CopyKind kind_of_copy(const WorkConfig& copy) {
  const auto has = [&](Memory memory) { return copy.from == memory || copy.to == memory; };
  return {
      copy.from == Memory::fill ? "memset" : std::string(place_of(copy.from)) + "-to-" + place_of(copy.to),
      has(Memory::pageable) ? "pageable"
      : has(Memory::pinned) ? "pinned"
                            : ""};
}

// When the calls that count began. Where the program closed the window, that goes on until the last kernel
// has run, and the host has by then launched work that is not in it.
Interval time_of_calls(const RankInput& rank) {
  const bool ends_by_launch = rank.window && rank.window->cause == recording::StopCause::program;
  return rank.timeline.window.within({-never, ends_by_launch ? rank.timeline.whole_launches.end : never});
}

// A copy or a call that crosses the window's end counts whole, so that bandwidths and means are right.
class CopyAndCallSums {
 public:
  // Of those that start in `time`.
  CopyAndCallSums(IntervalSet time, Interval time_of_calls)
      : time_(std::move(time)), time_of_calls_(time_of_calls) {}

  void add(const Timeline& piece) {
    copies_.resize(piece.configs.size());
    for (const GpuWork& work : piece.work) {
      if (work.kind == WorkKind::copy && work.finished && time_.holds(work.span.start))
        copies_[work.config] += {1, piece.configs[work.config].bytes, work.span.length()};
    }
    // Neighbouring pieces have some calls in common.
    const Interval own = time_of_calls_.within(piece.share);
    calls_.resize(piece.names.size());
    for (const Slice& call : piece.calls) {
      if (own.holds(call.span.start) && time_.holds(call.span.start))
        calls_[call.name] += {1, call.span.length(), call.span.length()};
    }
  }

  void put_into(Totals& totals, const Timeline& last_piece, bool is_reduced) const {
    CopyTotals copies;
    for (size_t config = 0; config < copies_.size(); ++config) {
      if (copies_[config].calls > 0) copies.rows[kind_of_copy(last_piece.configs[config])] += copies_[config];
    }
    totals.put(std::move(copies));
    // A rank whose kernels are merged into runs has lost most of its launches.
    if (is_reduced) return;
    CallTotals calls;
    for (size_t name = 0; name < calls_.size(); ++name) {
      if (calls_[name].calls > 0) calls.rows[last_piece.names[name]] = calls_[name];
    }
    totals.put(std::move(calls));
  }

 private:
  IntervalSet time_;
  Interval time_of_calls_;
  std::vector<CopyTotal> copies_;  // by configuration
  std::vector<CallTotal> calls_;   // by name
};

class CopiesAndCallsReader final : public RankReader {
 public:
  explicit CopiesAndCallsReader(const RankInput& rank)
      : whole_(IntervalSet({{-never, never}}), time_of_calls(rank)),
        steady_(rank.grid.steady, time_of_calls(rank)) {}

  void add(const Timeline& piece, LocalResults& /*shared*/) override {
    whole_.add(piece);
    steady_.add(piece);
  }

  void finish(const Timeline& last_piece, RankReport& report) override {
    whole_.put_into(report.totals, last_piece, report.summary.process.reduced);
    steady_.put_into(report.steady_totals, last_piece, report.summary.process.reduced);
  }

 private:
  CopyAndCallSums whole_, steady_;
};

Table copy_table(const std::vector<CopyTotals::Row>& rows) {
  using Row = CopyTotals::Row;
  TableOf table("copy_table", rows);
  table.column("direction", "direction", Unit::text, [](const Row& row) { return row.first.first; });
  table
      .column("pinning", "host memory", Unit::text,
              [](const Row& row) { return null_if_empty(row.first.second); })
      .shown_as([](const Row& row) {
        const auto& [direction, pinning] = row.first;
        return pinning.empty() && has_any(direction, {"host"}) ? Json() : Json(pinning);
      });
  table.column("calls", "calls", Unit::count, [](const Row& row) { return row.second.calls; });
  table.column("bytes", "bytes", Unit::bytes, [](const Row& row) { return row.second.bytes; });
  table.column("total_ns", "total", Unit::time, [](const Row& row) { return row.second.total; });
  table.column("bytes_per_s", "bandwidth", Unit::bytes_per_second, [](const Row& row) {
    const auto& [calls, bytes, total] = row.second;
    if (bytes == 0 || total <= Time(0)) return Json();
    return Json(std::llround(static_cast<double>(bytes) / std::chrono::duration<double>(total).count()));
  });
  return table;
}

Table call_table(const std::vector<CallTotals::Row>& rows) {
  using Row = CallTotals::Row;
  TableOf table("call_table", rows);
  table.column("name", "call", Unit::text, &Row::first);
  table.column("calls", "calls", Unit::count, [](const Row& row) { return row.second.calls; });
  table.column("total_ns", "total", Unit::time, [](const Row& row) { return row.second.total; });
  table.column("", "mean", Unit::time,
               [](const Row& row) { return divided(row.second.total, row.second.calls); });
  table.column("max_ns", "max", Unit::time, [](const Row& row) { return row.second.max; });
  return table;
}

void add_rank_copies_and_calls(const RankReport& report, const Program& program, Tables& tables) {
  const auto copy_rows = report.totals.get<CopyTotals>().costliest_first();
  Table& copies = tables.emplace_back(copy_table(copy_rows));
  copies.nest("steady", copy_table(report.steady_totals.get<CopyTotals>().beside(copy_rows)),
              {"direction", "pinning"});
  copies.in_json = true;
  tables.emplace_back(copy_table(report.steady_totals.get<CopyTotals>().costliest_first())).text = {
      {"Copies" + program.scope() + ", hidden or not"}};

  const auto call_rows = report.totals.get<CallTotals>().costliest_first();
  Table& calls = tables.emplace_back(call_table(call_rows));
  calls.nest("steady", call_table(report.steady_totals.get<CallTotals>().beside(call_rows)), {"name"});
  calls.in_json = true;
  calls.is_known = !report.summary.process.reduced;
  tables.emplace_back(call_table(report.steady_totals.get<CallTotals>().costliest_first())).text = {
      {"CUDA calls that were traced" + program.scope() + ", with the host's time in them"}};
}

void add_job_copies_and_calls(const Summary& summary, Tables& tables) {
  tables.emplace_back(copy_table(summary.steady_totals.get<CopyTotals>().costliest_first())).page = {
      {"Summed over all ranks" + summary.scope() + ", whether compute hides them or not."},
      "copies",
      "Copies",
      "kinds of copy",
      "No copy was recorded" + summary.scope() + "."};
  tables.emplace_back(call_table(summary.steady_totals.get<CallTotals>().costliest_first())).page = {
      {"The host's time in the calls that were traced" + summary.scope() + ", summed over all ranks.",
       most_page_rows, " These are the costliest {} of {}; the rank reports have all."},
      "calls",
      "CUDA calls",
      "CUDA calls",
      "No CUDA call was recorded" + summary.scope() + "."};
}

}  // namespace

const Pass copies_and_calls_pass{.read_rank = make_reader<CopiesAndCallsReader>,
                                 .add_rank_tables = add_rank_copies_and_calls,
                                 .add_job_tables = add_job_copies_and_calls};

}  // namespace gpu_profile
