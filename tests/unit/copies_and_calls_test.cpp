// copy_table and call_table.
#include "core/analysis/passes.hpp"
#include "core/report/json.hpp"
#include "core/report/text.hpp"
#include "tests/unit/timelines.hpp"
#include "tests/unit/unit.hpp"

using namespace gpu_profile;

namespace {

using recording::Memory;

// Copies of five kinds and one kernel, each from a call of 1 us, and one synchronisation of 70 us.
Timeline timeline_with_copies() {
  unit::TimelineMaker maker;
  maker.work("pageable", 0, 10, 110, 0, WorkKind::copy);
  maker.work("pageable", 2, 110, 410, 0, WorkKind::copy);
  maker.work("pinned", 4, 410, 430, 0, WorkKind::copy);
  maker.work("back", 6, 430, 435, 0, WorkKind::copy);
  maker.work("within", 8, 435, 437, 0, WorkKind::copy);
  maker.work("memset", 10, 437, 438, 0, WorkKind::copy);
  maker.work("pinned", 12, 438, 500, 0, WorkKind::copy).finished = false;
  maker.work("gemm", 14, 440, 500);
  Timeline timeline = maker.make();
  const std::map<std::string, std::pair<Memory, Memory>> places{
      {"pageable", {Memory::pageable, Memory::device}},
      {"pinned", {Memory::pinned, Memory::device}},
      {"back", {Memory::device, Memory::host}},
      {"within", {Memory::device, Memory::device}},
      {"memset", {Memory::fill, Memory::device}}};
  for (WorkConfig& config : timeline.configs) {
    if (config.kind != WorkKind::copy) continue;
    std::tie(config.from, config.to) = places.at(timeline.names[config.name]);
    config.bytes = 1'000'000;
  }
  timeline.names.emplace_back("cudaDeviceSynchronize");
  timeline.calls.push_back({{430us, 500us}, size_of(timeline.names) - 1});
  return timeline;
}

RankReport report_of(const Timeline& timeline, bool reduced = false,
                     recording::StopCause cause = recording::StopCause::exit) {
  ProcessInfo process;
  process.reduced = reduced;
  const PieceReader pieces = [&](const PieceVisitor& visit) { visit(timeline); };
  return analyse_rank({{},
                       "order",
                       process,
                       {},
                       Window{1, timeline.window, cause},
                       timeline,
                       build_range_tree(timeline),
                       pieces,
                       {},
                       {},
                       {}});
}

std::string member_of(const RankReport& report, const char* name) {
  Json rows = Json::parse(rank_json(report, rank_tables(report, {}), {})).at(name);
  // With no steps, the steady figures are those of the window.
  for (Json& row : rows) {
    EXPECT_EQ(row.at("steady").at("total_ns").dump(), row.at("total_ns").dump());
    row.erase("steady");
  }
  return rows.dump();
}

}  // namespace

TEST(finished_copies_are_summed_by_direction_and_pinning) {
  const auto row = [](const char* direction, const char* pinning, int calls, int total_ns,
                      int64_t gigabytes_per_s) {
    return fmt::format(
        R"({{"direction":"{}","pinning":{},"calls":{},"bytes":{},"total_ns":{},"bytes_per_s":{}}})",
        direction, pinning, calls, calls * 1'000'000, total_ns, gigabytes_per_s * 1'000'000'000);
  };
  EXPECT_EQ(member_of(report_of(timeline_with_copies()), "copy_table"),
            "[" +
                join({row("host-to-device", "\"pageable\"", 2, 400'000, 5),
                      row("host-to-device", "\"pinned\"", 1, 20'000, 50),
                      row("device-to-host", "null", 1, 5000, 200),
                      row("device-to-device", "null", 1, 2000, 500), row("memset", "null", 1, 1000, 1000)},
                     ",") +
                "]");
}

TEST(calls_are_summed_by_name_from_the_windows_start) {
  Timeline timeline = timeline_with_copies();
  timeline.window.start = 3us;
  EXPECT_EQ(member_of(report_of(timeline), "call_table"),
            R"([{"name":"cudaDeviceSynchronize","calls":1,"total_ns":70000,"max_ns":70000},)"
            R"({"name":"cudaLaunchKernel","calls":6,"total_ns":6000,"max_ns":1000}])");
}

TEST(calls_after_the_program_has_closed_the_window_do_not_count) {
  Timeline timeline = timeline_with_copies();
  timeline.whole_launches.end = 20us;
  EXPECT_EQ(member_of(report_of(timeline, false, recording::StopCause::program), "call_table"),
            R"([{"name":"cudaLaunchKernel","calls":8,"total_ns":8000,"max_ns":1000}])");
}

TEST(a_rank_that_is_left_out_has_its_copies_and_no_calls) {
  const RankReport report = report_of(timeline_with_copies(), true);
  EXPECT_EQ(member_of(report, "call_table"), "null");
  EXPECT_HAS(member_of(report, "copy_table"), "pageable");
}

TEST(the_text_report_has_copies_and_calls) {
  const RankReport report = report_of(timeline_with_copies());
  Tables tables = rank_tables(report, {});
  EXPECT_HAS(rank_text(report, {}, tables, {}),
             "\nCopies, hidden or not\n"
             "  direction         host memory  calls    bytes    total  bandwidth\n"
             "  host-to-device    pageable         2  2.00 MB   400 us  5.00 GB/s\n"
             "  host-to-device    pinned           1  1.00 MB  20.0 us  50.0 GB/s\n"
             "  device-to-host    ?                1  1.00 MB  5.00 us   200 GB/s\n"
             "  device-to-device                   1  1.00 MB  2.00 us   500 GB/s\n"
             "  memset                             1  1.00 MB  1.00 us  1.00 TB/s\n"
             "\nCUDA calls that were traced, with the host's time in them\n"
             "  call                   calls    total     mean      max\n"
             "  cudaDeviceSynchronize      1  70.0 us  70.0 us  70.0 us\n"
             "  cudaLaunchKernel           8  8.00 us  1.00 us  1.00 us\n");
}
