#include "core/report/job_tables.hpp"

#include <fmt/core.h>

#include "core/analysis/counters/tables.hpp"
#include "core/analysis/host/delays.hpp"
#include "core/report/tables.hpp"

namespace gpu_profile {
namespace {

template <class Row>
const GpuTime* whole_time(const Row& row) {
  return row.gpu_time ? &*row.gpu_time : nullptr;
}

const GpuTime* steady_time(const RankSummary& rank) {
  return rank.gpu_time ? &rank.steady : nullptr;
}

// The page calls a column as the text does, and shows the time where the text shows the share.
template <class Row>
void add_gpu_time_columns(TableOf<Row>& table, const GpuTime* (*time_of)(const Row&)) {
  const auto add = [&](const char* field, Heading heading, Unit unit, Json (*figure)(const GpuTime&)) {
    table.column(field, std::move(heading), unit,
                 [=](const Row& row) { return time_of(row) != nullptr ? figure(*time_of(row)) : Json(); });
  };
  using T = const GpuTime&;
  add("kernels", "kernels", Unit::count, [](T time) { return Json(time.kernels); });
  add("first_ns", {}, Unit::time, [](T time) { return time.span ? to_value(time.span->start) : Json(); });
  add("last_ns", {}, Unit::time, [](T time) { return time.span ? to_value(time.span->end) : Json(); });
  add("span_ns", "span", Unit::time, [](T time) { return to_value(time.total()); });
  add("compute_ns", "compute", Unit::time, [](T time) { return to_value(time.compute); });
  add("comm_ns", {}, Unit::time, [](T time) { return to_value(time.comm); });
  add("overlap_ns", "hidden comm.", Unit::time, [](T time) { return to_value(time.overlap); });
  add("wait_ns", "waiting", Unit::time,
      [](T time) { return time.is_split() ? to_value(time.wait) : Json(); });
  add("transfer_ns", "transfer", Unit::time,
      [](T time) { return time.is_split() ? to_value(time.transfer()) : Json(); });
  add("copy_ns", "copies", Unit::time, [](T time) { return to_value(time.copy); });
  add("idle_ns", "idle", Unit::time, [](T time) { return to_value(time.idle); });
  add("unmatched_ns", {}, Unit::time, [](T time) { return to_value(time.unmatched); });
  add("", "comm.", Unit::time,
      [](T time) { return to_value(time.is_split() ? Time(0) : time.exposed_comm()); });
}

TableOf<DeviceTime> gpu_columns(const RankSummary& rank) {
  TableOf table("gpus", rank.gpus);
  const auto add_words = [&](const char* field, const char* heading, std::string GpuInfo::*member) {
    table
        .column(field, heading, Unit::text,
                [member](const DeviceTime& row) { return null_if_empty(row.gpu.*member); })
        .in_text_as([member](const DeviceTime& row) { return row.gpu.*member; });
  };
  add_words("uuid", "UUID", &GpuInfo::uuid);
  add_words("pci", "PCI", &GpuInfo::pci);
  table.column("device", "GPU", Unit::id, [](const DeviceTime& row) { return row.gpu.ordinal; });
  add_words("name", "model", &GpuInfo::name);
  table
      .column(
          "near_cpus", "near CPUs", Unit::text,
          [](const DeviceTime& row) { return row.gpu.near_cpus.empty() ? Json() : Json(row.gpu.near_cpus); })
      .in_text_as([](const DeviceTime& row) {
        return row.gpu.near_cpus.empty() ? "?" : format_ranges(row.gpu.near_cpus);
      });
  return table;
}

Json limits_json(const DeviceTime& row) {
  const GpuLimits& limits = row.gpu.limits;
  if (limits.max_sm_clock_mhz == 0 && limits.max_pcie_generation == 0) return {};
  const auto known = [](uint64_t value) { return value > 0 ? Json(value) : Json(); };
  constexpr uint64_t million = 1'000'000;
  return {{"max_sm_clock_hz", known(limits.max_sm_clock_mhz * million)},
          {"pcie_generation", known(limits.pcie_generation)},
          {"pcie_width", known(limits.pcie_width)},
          {"max_pcie_generation", known(limits.max_pcie_generation)},
          {"max_pcie_width", known(limits.max_pcie_width)},
          {"nvlinks", known(limits.nvlinks)},
          {"nvlink_bytes_per_s", known(limits.nvlink_mb_per_s * million)}};
}

Json clocks_json(const RankSummary& rank) {
  Json clocks;
  for (const CounterValue& value : rank.get<CounterValues>().clocks) clocks[value.name] = value.value();
  return clocks;
}

Json gpus_json(const RankSummary& rank) {
  TableOf table = gpu_columns(rank);
  add_gpu_time_columns(table, whole_time<DeviceTime>);
  table.field("limits", limits_json).optional();
  return table_json(std::move(table));
}

Json placement_note_json(const RankSummary& rank) {
  const std::optional<PlacementNote>& note = rank.process.placement;
  if (!note) return {};
  return {{"gpus", note->gpus},
          {"cpus_before", note->cpus_before},
          {"cpus", note->cpus},
          {"numa", note->numa},
          {"left_alone", null_if_empty(note->left_alone)}};
}

Json ending_json(const RankSummary& rank) {
  using How = Ending::How;
  constexpr std::array names{"", "running", "exited", "killed", "out-of-memory", "exec"};
  const ProcessInfo& process = rank.process;
  const Ending& ending = process.ending;
  if (process.imported) return {};
  const auto number_if = [&](bool wanted) { return wanted ? to_value(ending.number) : Json(); };
  return {{"how", null_if_empty(names.at(static_cast<size_t>(ending.how)))},
          {"exit_code", number_if(ending.how == How::exited)},
          {"signal", number_if(ending.how == How::killed || ending.how == How::out_of_memory)},
          {"at_ns", to_value(ending.at)},
          {"whole_until_ns", process.whole_until.count()},
          {"untimed", process.untimed.count}};
}

std::string devices_text(const RankSummary& rank) {
  std::vector<int> devices;
  for (const DeviceTime& gpu : rank.gpus) devices.push_back(static_cast<int>(gpu.gpu.ordinal));
  return format_ranges(devices);
}

std::string binding_sentence(const ProcessInfo& process) {
  if (process.imported) return "It comes from an imported trace, which does not say where it ran.";
  const std::string where = "Runs on CPUs " + format_ranges(process.cpus) + ". ";
  if (!process.placement) return where + "It was not started as a task that gpu-profile places.";
  const PlacementNote& note = *process.placement;
  if (!note.left_alone.empty()) return where + "gpu-profile left its binding alone: " + note.left_alone + ".";
  const std::string memory =
      note.numa.empty() ? "" : " The task prefers the memory of NUMA node " + format_ranges(note.numa) + ".";
  if (note.cpus_before == process.cpus) return where + "That is where Slurm had put it." + memory;
  return where + "Without gpu-profile it would have run on " + format_ranges(note.cpus_before) + "." + memory;
}

std::string binding_phrase(const RankSummary& rank) {
  const std::optional<PlacementNote>& note = rank.process.placement;
  if (!note) return "";
  if (!note->left_alone.empty()) return "left alone: " + note->left_alone;
  return note->cpus_before == rank.process.cpus ? "as Slurm had it"
                                                : "moved from " + format_ranges(note->cpus_before);
}

// The text has the share of each part that any rank has.
void add_ranks_text_view(Table& table, const Summary& summary, const Breakdown& totals) {
  const std::vector<RankSummary>& ranks = summary.ranks;
  TextView view{
      {.title = steady_ranks_title(summary), .order = {"rank", "host", "GPU", "CPUs", "kernels", "span"}}};
  for (size_t part = 0; part < totals.size(); ++part) {
    if (!totals[part].is_shown()) continue;
    view.order.emplace_back(totals[part].heading);
    Column& column = *std::find_if(table.columns.begin(), table.columns.end(), [&](const Column& one) {
      return one.heading.text == totals[part].heading;
    });
    for (const RankSummary& rank : ranks)
      column.texts.push_back(
          rank.gpu_time ? format_share(breakdown(rank.steady)[part].time, rank.steady.total()) : "?");
  }
  if (std::any_of(ranks.begin(), ranks.end(),
                  [](const RankSummary& rank) { return rank.steady.overlap > Time(0); }))
    view.order.emplace_back("hidden comm.");
  table.text = std::move(view);
}

TableOf<RankSummary> rank_columns(std::span<const RankSummary> ranks, bool with_details) {
  using Row = const RankSummary&;
  TableOf table("ranks", ranks);
  table.column("rank", "rank", Unit::rank, [](Row rank) { return number(rank.identity.rank); })
      .in_text_as([](Row rank) {
        const RankIdentity& identity = rank.identity;
        return std::to_string(number(identity.rank)) + (identity.attempt > 0 || !identity.latest
                                                            ? fmt::format(" (attempt {})", identity.attempt)
                                                            : "");
      });
  table.field("rank_source", &RankSummary::source);
  table.field("attempt", [](Row rank) { return rank.identity.attempt; });
  table.field("program_index", [](Row rank) { return rank.identity.program; });
  table.column("host", "host", Unit::text, [](Row rank) { return rank.process.host; });
  table.field("pid", [](Row rank) { return rank.process.pid; });
  table.field("program", [](Row rank) { return null_if_empty(rank.process.program); });
  if (with_details)
    table.field("cpus", [](Row rank) { return rank.process.cpus; }).field("placement", placement_note_json);
  table.field("dropped", [](Row rank) { return rank.process.dropped; });
  if (with_details) table.field("ending", ending_json);
  table.field("reduced", [](Row rank) { return rank.process.reduced; });
  table.field("overhead_ns", [](Row rank) {
    return rank.process.imported ? Json() : to_value(rank.get<HostDelays>().overhead);
  });
  return table;
}

}  // namespace

Table ranks_table(std::span<const RankSummary> ranks) {
  TableOf table = rank_columns(ranks, true);
  add_gpu_time_columns(table, whole_time<RankSummary>);
  table.field("gpus", gpus_json);
  table.field("counters", [](const RankSummary& rank) { return counters_json(rank.get<CounterValues>()); })
      .optional();
  table.field("clocks", clocks_json).optional();
  table.in_json = true;
  return table;
}

std::string steady_ranks_title(const Summary& summary) {
  return "Ranks (GPU time" +
         (summary.scope().empty() ? " from each one's first work to its last" : summary.scope()) +
         (summary.programs.size() > 1 ? " of its own program" : "") + "; more in ranks/)";
}

Table steady_ranks_table(const Summary& summary) {
  using Row = const RankSummary&;
  constexpr size_t longest_cpu_list = 24;  // every other CPU of a large node would fill the line
  Breakdown totals = breakdown({});
  for (const RankSummary& rank : summary.ranks) totals += breakdown(rank.steady);
  TableOf table = rank_columns(summary.ranks, false);
  add_gpu_time_columns(table, steady_time);
  // The page's timeline shows all of its work.
  table.field("work_start_ns", [](Row rank) {
    return rank.gpu_time && rank.gpu_time->span ? to_value(rank.gpu_time->span->start) : Json();
  });
  table.field("work_ns", [](Row rank) { return rank.gpu_time.value_or(GpuTime()).span_length(); });
  table.column("", Heading::in_text("GPU"), Unit::text, devices_text);
  table.column("", Heading::in_text("CPUs"), Unit::text,
               [](Row rank) { return abridged(format_ranges(rank.process.cpus), longest_cpu_list); });
  table.column("", Heading::on_page("Shares"), Unit::time_parts, [](Row rank) {
    return rank.steady.total() > Time(0) ? Json(ratio(rank.steady.compute, rank.steady.total())) : Json();
  });
  add_ranks_text_view(table, summary, totals);
  PageView page{{.title = "",
                 .order = {"Rank", "Host", "Shares", "Compute", "Comm.", "Transfer", "Waiting", "Copies",
                           "Idle", "Span", "Hidden comm.", "Kernels"}},
                "breakdown"};
  if (!totals[unsplit_communication].is_shown()) std::erase(page.order, "Comm.");
  page.is_by_rank = true;
  table.page = std::move(page);
  return table;
}

Table placement_table(const RankSummary& rank) {
  Table table = gpu_columns(rank);
  table.text = {{.title = "Placement", .order = {"GPU", "PCI", "model", "near CPUs", "UUID"}},
                binding_sentence(rank.process)};
  return table;
}

Table placement_table(const Summary& summary) {
  using Row = const RankSummary&;
  const auto first_gpu = [](Row rank) { return rank.gpus.empty() ? GpuInfo() : rank.gpus[0].gpu; };
  TableOf table("placements", summary.ranks);
  table.column("rank", "rank", Unit::rank, [](Row rank) { return number(rank.identity.rank); });
  table.column("host", "host", Unit::text, [](Row rank) { return rank.process.host; });
  table.column("", "GPU", Unit::text, devices_text);
  table.column("", "model", Unit::text, [&](Row rank) { return first_gpu(rank).name; });
  table.column("", "PCI", Unit::text, [&](Row rank) { return first_gpu(rank).pci; });
  table.column("", "CPUs", Unit::text, [](Row rank) { return format_ranges(rank.process.cpus); });
  table.column("", "CPUs near the GPU", Unit::text,
               [&](Row rank) { return format_ranges(first_gpu(rank).near_cpus); });
  table.column("", "binding", Unit::text, binding_phrase);
  table.page = {{""}, "placement"};
  table.page->is_by_rank = true;
  return table;
}

Table time_parts_table(const std::string& title, const GpuTime& time) {
  if (!time.span) {
    Table empty;
    empty.text.emplace().afterword = title + ": no work inside the window";
    return empty;
  }
  std::vector<TimePart> parts;
  for (const TimePart& part : breakdown(time)) {
    if (part.is_shown()) parts.push_back(part);
  }
  TableOf table("", parts);
  table.column("", "part", Unit::text, &TimePart::name);
  table.column("", "time", Unit::time, &TimePart::time);
  table.column("", "share", Unit::share,
               [&](const TimePart& part) { return format_share(part.time, time.total()); });
  table.text = {{fmt::format("{}: {}, from {} to {} after launch", title, format_time(time.total()),
                             format_time(time.span->start), format_time(time.span->end))}};
  if (time.overlap > Time(0))
    table.text->footnotes =
        fmt::format("  Another {} of communication is hidden behind compute.\n", format_time(time.overlap));
  return table;
}

Table clocks_table(const Summary& summary) {
  constexpr size_t rows_at_first = 8;  // the sentences above it say what matters
  TableOf table("clocks", summary.clocks);
  table.column("host", "host", Unit::text, &HostClock::host);
  table.column("offset_ns", "clock ahead of the first by", Unit::time, &HostClock::offset);
  table.column("error_ns", "error at most", Unit::time, &HostClock::error);
  if (summary.clocks.size() > 1) table.page.emplace(PageView{{""}, "trust"}).rows_at_first = rows_at_first;
  return table;
}

}  // namespace gpu_profile
