// What the walker tells a sink, and what each format makes of a kind of slice that it does not know.
#include <sqlite3.h>

#include <fstream>
#ifdef WITH_PROTOZERO
#include <protozero/pbf_reader.hpp>
#endif

#include "core/analysis/gpu_time/partition.hpp"
#include "core/base/text.hpp"
#include "core/export/formats.hpp"
#include "core/export/output.hpp"
#include "core/export/walker.hpp"
#include "tests/unit/timelines.hpp"
#include "tests/unit/unit.hpp"

using namespace gpu_profile;

namespace {

using Lines = std::vector<std::string>;

// Writes down a line for each call.
class RecordingSink : public exporting::Sink {
 public:
  explicit RecordingSink(Needs needs) : needs_(needs) {}

  [[nodiscard]] Needs needs() const override { return needs_; }
  void add_thread(exporting::Shared<Thread> thread) override { note("thread {}", thread->id); }
  void add_stream(exporting::Stream stream) override { note("stream {}.{}", stream.device, stream.number); }
  void add_step(const exporting::WalkedStep& step) override {
    note("step {} {}", step.number, shown(step.span));
  }
  void add_slice(const exporting::SliceEvent& slice) override {
    note("{} {} {}{}{}", slice.category.name, *slice.name, shown(slice.span), shown(slice.origin),
         shown(slice.collective));
    for (const exporting::Argument& one : slice.arguments)
      lines.back() += fmt::format(" {}={}", one.name, one.text ? *one.text : std::to_string(one.number));
    for (const exporting::LaunchArrow& flow : slice.flows)
      lines.back() += fmt::format(" to flow {}", flow.id);
  }
  void end_slices() override { note("end of slices"); }
  void add_work(const exporting::WorkEvent& work) override {
    note("work {} {}{}{}", *work.name, shown(work.span), shown(work.launch), shown(work.collective));
    for (const exporting::CarriedCall& carried : work.nccl_calls) lines.back() += " carries " + *carried.name;
    if (needs_.flows && work.flow != 0) lines.back() += fmt::format(" from flow {}", work.flow);
  }
  void end_work() override { note("end of work"); }
  void add_counter(const exporting::CounterEvent& counter) override {
    note("counter {} from {} {}", counter.name, shown(counter.spans[0]), fmt::join(counter.values, ","));
  }
  void add_gpu_time(uint16_t device, const Partition& partition) override {
    note("GPU {} computes {}", device, partition.compute.length() / 1us);
  }
  void finish() override { note("finish"); }

  Lines lines;

 private:
  template <class... Values>
  void note(fmt::format_string<Values...> pattern, Values&&... values) {
    lines.push_back(fmt::format(pattern, std::forward<Values>(values)...));
  }
  static std::string shown(Interval span) { return fmt::format("{}-{}", span.start / 1us, span.end / 1us); }
  static std::string shown(const exporting::Origin& origin) {
    return (origin.correlation == 0 ? "" : fmt::format(" #{}", origin.correlation)) +
           (origin.range ? " in " + *origin.range : "");
  }
  static std::string shown(const exporting::CollectivePart* part) {
    return part == nullptr ? "" : fmt::format(" {} waits {}", part->name, part->wait() / 1us);
  }

  Needs needs_;
};

// A timeline with what the analysis knows about it.
struct RankToExport {
  explicit RankToExport(Timeline made) : timeline(std::move(made)) {
    for (Collective& collective : collectives.all) {
      collective.matched = true;
      collective.last_arrival = collective.span.start + 3us;
    }
  }

  void walk(exporting::Sink& sink, Interval wanted = {-never, never},
            const std::optional<std::string>& step = {}) const {
    const RankInput input{identity, source, process,     communicators, window, timeline,
                          tree,     pieces, collectives, steps,         program};
    exporting::walk(exporting::Selection(input, wanted), step, sink);
  }

  [[nodiscard]] Lines told(exporting::Sink::Needs needs, Interval wanted = {-never, never},
                           const std::optional<std::string>& step = {}) const {
    RecordingSink sink(needs);
    walk(sink, wanted, step);
    return sink.lines;
  }

  // Returns the path of the result.
  [[nodiscard]] std::string export_as(std::string_view name) const {
    const exporting::ExportedRank rank{identity, process, communicators};
    const exporting::ExportedJob job{{}, 1, {{identity.rank, rank}}, timeline.categories};
    const exporting::Draft draft(unit::scratch_folder() + "/export");
    for (const exporting::Format& format : exporting::formats()) {
      if (format.name != name) continue;
      const auto exporter = format.to_draft(job, draft);
      walk(*exporter->sink_for(rank, timeline.window));
      exporter->finish();
    }
    draft.publish();
    return draft.target();
  }

  Timeline timeline;
  RankIdentity identity;
  std::string source;
  ProcessInfo process;
  CommunicatorRanks communicators;
  std::optional<Window> window;
  RangeTree tree = build_range_tree(timeline);
  PieceReader pieces;
  Collectives collectives = find_collectives(timeline, communicators, 0, true);
  std::optional<StepStatistics> steps;
  Program program;
};

Timeline timeline_of_each_event() {
  unit::TimelineMaker maker;
  maker.range("forward", 10, 50);
  maker.work("gemm", 10, 20, 40);
  maker.slice(unit::pause_category, "gc", 30, 35, 2, "a \"full\" heap");
  maker.mpi_call("MPI_Barrier", 60, 70, 99);
  maker.work("ncclDevKernel_AllReduce", 80, 85, 95, 0, WorkKind::communication).stream = 9;
  Timeline timeline = maker.make();
  timeline.names.emplace_back("ncclAllReduce");
  timeline.nccl_calls = {{79us, size_of(timeline.names) - 1}};
  timeline.nccl_launches = {{1, 0, 1}};
  timeline.counters = {{"power", "W", {}, 0, {{0us, 30us}, {30us, 60us}, {60us, 90us}}, {1, 2, 3}}};
  return timeline;
}

std::string contents_of(const std::string& path) {
  std::ifstream file(path);
  return {std::istreambuf_iterator<char>(file), {}};
}

#ifdef WITH_PROTOZERO
// Gives each slice of a Perfetto trace as "track | category name key=value". The numbers are of its fields.
Lines perfetto_slices(const std::string& trace) {
  using Fields = std::multimap<uint32_t, std::pair<uint64_t, std::string>>;
  const auto parse = [](const std::string& bytes) {
    Fields fields;
    for (protozero::pbf_reader message(bytes); message.next();) {
      auto& [number, text] = fields.insert({message.tag(), {}})->second;
      switch (message.wire_type()) {
        case protozero::pbf_wire_type::varint: number = message.get_uint64(); break;
        case protozero::pbf_wire_type::length_delimited: text = message.get_string(); break;
        default: message.skip();
      }
    }
    return fields;
  };
  const auto number = [](const Fields& all, uint32_t tag) {
    return all.contains(tag) ? all.find(tag)->second.first : 0;
  };
  const auto text = [](const Fields& all, uint32_t tag) {
    return all.contains(tag) ? all.find(tag)->second.second : "";
  };
  std::map<uint64_t, std::string> tracks;
  std::map<uint32_t, std::map<uint64_t, std::string>> interned;
  Lines slices;
  for (const auto& [tag, bytes] : parse(trace)) {
    const Fields packet = parse(bytes.second), track = parse(text(packet, 60)),
                 event = parse(text(packet, 11));
    tracks[number(track, 1)] = text(track, 2);
    for (const auto& [table, entry] : parse(text(packet, 12)))
      interned[table][number(parse(entry.second), 1)] = text(parse(entry.second), 2);
    if (number(event, 9) != 1) continue;
    slices.push_back(fmt::format("{} | {} {}", tracks[number(event, 11)], interned[1][number(event, 3)],
                                 interned[2][number(event, 10)]));
    for (auto [field, end] = event.equal_range(4); field != end; ++field) {
      const Fields argument = parse(field->second.second);
      slices.back() += fmt::format(
          " {}={}", interned[3][number(argument, 1)],
          argument.contains(17) ? interned[29][number(argument, 17)] : std::to_string(number(argument, 3)));
    }
  }
  return slices;
}
#endif

// Gives the first column of each row.
Lines query(const std::string& path, const char* sql) {
  sqlite3* database = nullptr;
  sqlite3_open(path.c_str(), &database);
  Lines rows;
  const auto note = [](void* to, int /*columns*/, char** values, char** /*names*/) {
    static_cast<Lines*>(to)->emplace_back(values[0]);
    return 0;
  };
  EXPECT_EQ(sqlite3_exec(database, sql, note, &rows, nullptr), SQLITE_OK);
  sqlite3_close(database);
  return rows;
}

TEST(a_sink_is_told_tracks_then_slices_by_list_then_work_then_counters) {
  EXPECT_EQ(RankToExport(timeline_of_each_event()).told({}),
            Lines{"thread 0", "stream 0.7", "stream 0.9", "range forward 10-50",
                  "mpi MPI_Barrier 60-70 MPI_Barrier waits 3",
                  "pause gc 30-35 in forward generation=2 cause=a \"full\" heap",
                  "call cudaLaunchKernel 10-11 #1 in forward", "call cudaLaunchKernel 80-81 #2",
                  "end of slices", "work gemm 20-40 #1 in forward",
                  "work ncclDevKernel_AllReduce 85-95 #2 AllReduce waits 3 carries ncclAllReduce",
                  "end of work", "counter power from 0-30 1,2,3", "finish"});
}

TEST(a_sink_may_ask_for_slices_by_start_with_flows_and_for_gpu_time) {
  EXPECT_EQ(
      RankToExport(timeline_of_each_event()).told({.slices_by_start = true, .flows = true, .gpu_time = true}),
      Lines{"thread 0", "stream 0.7", "stream 0.9", "range forward 10-50",
            "call cudaLaunchKernel 10-11 #1 in forward to flow 1",
            "pause gc 30-35 in forward generation=2 cause=a \"full\" heap",
            "mpi MPI_Barrier 60-70 MPI_Barrier waits 3", "call cudaLaunchKernel 80-81 #2 to flow 2",
            "end of slices", "work gemm 20-40 #1 in forward from flow 1",
            "work ncclDevKernel_AllReduce 85-95 #2 AllReduce waits 3 carries ncclAllReduce from flow 2",
            "end of work", "counter power from 0-30 1,2,3", "GPU 0 computes 20", "finish"});
}

TEST(a_stretch_has_its_work_whole_with_the_launch_and_the_slices_since) {
  EXPECT_EQ(RankToExport(timeline_of_each_event()).told({}, {38us, 55us}),
            Lines{"thread 0", "stream 0.7", "stream 0.9", "range forward 10-50",
                  "pause gc 30-35 in forward generation=2 cause=a \"full\" heap",
                  "call cudaLaunchKernel 10-11 #1 in forward", "end of slices",
                  "work gemm 20-40 #1 in forward", "end of work", "counter power from 30-60 2", "finish"});
}

TEST(work_that_seems_to_start_before_its_launch_gets_no_flow) {
  unit::TimelineMaker maker;
  maker.work("early", 10, 9, 12);
  EXPECT_EQ(RankToExport(maker.make()).told({.flows = true}),
            Lines{"thread 0", "stream 0.7", "call cudaLaunchKernel 10-11 #1", "end of slices",
                  "work early 9-12 #1", "end of work", "finish"});
}

TEST(steps_are_told_if_asked_for_and_not_marked_already) {
  const auto steps_told = [](const std::string& name, bool asks) {
    unit::TimelineMaker maker;
    for (int step = 0; step < 5; ++step) {
      maker.range(name + std::to_string(step), 100 * step + 10, 100 * step + 90);
      maker.kernel("gemm", 100 * step + 20);
    }
    Lines lines = RankToExport(maker.make()).told({.steps = asks}, {200us, 400us}, name + "*");
    std::erase_if(lines, [](const std::string& line) { return !line.starts_with("step"); });
    return lines;
  };
  EXPECT_EQ(steps_told("batch", true), Lines{"step 2 210-290", "step 3 310-390"});
  EXPECT_EQ(steps_told("batch", false), Lines());
  EXPECT_EQ(steps_told("ProfilerStep#", true), Lines());
}

#ifdef WITH_PROTOZERO
TEST(perfetto_gives_a_new_kind_a_track_of_its_own) {
  const Lines slices =
      perfetto_slices(contents_of(RankToExport(timeline_of_each_event()).export_as("perfetto")));
  EXPECT_EQ(Lines(slices.begin(), slices.begin() + 4),
            Lines{"CPU thread 0 | range forward", "CPU thread 0 | call cudaLaunchKernel",
                  "CPU thread 0: pause | pause gc generation=2 cause=a \"full\" heap",
                  "CPU in MPI | mpi MPI_Barrier wait_ns=3000"});
}
#endif

TEST(kineto_gives_a_new_kind_its_own_category) {
  EXPECT_HAS(contents_of(RankToExport(timeline_of_each_event()).export_as("kineto") + "/rank-00000.json"),
             R"({"ph":"X","cat":"pause","name":"gc","pid":0,"tid":0,"ts":30.000,"dur":5.000,)"
             R"("args":{"generation":2,"cause":"a \"full\" heap"}})");
}

TEST(sqlite_has_a_table_for_new_kinds) {
  const std::string path = RankToExport(timeline_of_each_event()).export_as("sqlite");
  EXPECT_EQ(query(path,
                  "SELECT printf('%s %s %d-%d %d %s', category, name, start, end, "
                  "json_extract(arguments, '$.generation'), json_extract(arguments, '$.cause')) FROM SLICES"),
            Lines{"pause gc 30000-35000 2 a \"full\" heap"});
  EXPECT_EQ(query(path, "SELECT text || ' ' || domainId FROM NVTX_EVENTS"),
            Lines{"forward 0", "MPI_Barrier 2"});
}

TEST(csv_gets_a_column_for_the_arguments_of_new_kinds) {
  const std::string text = contents_of(RankToExport(timeline_of_each_event()).export_as("csv"));
  EXPECT_HAS(text, ",value,unit,arguments\n");
  EXPECT_HAS(text,
             "\n0,,pause,gc,30000,5000,1,0,,forward,,,,,,,,,,,,,,,,,"
             R"("{""generation"":2,""cause"":""a \""full\"" heap""}")"
             "\n");
  const Lines rows = split(trim(text), '\n');
  for (const std::string& row : rows)
    EXPECT_EQ(std::ranges::count(row.substr(0, row.find('"')), ','), std::ranges::count(rows[0], ','));
}

TEST(the_formats_are_named_for_the_command_line) {
  EXPECT_EQ(exporting::all_format_names(), "perfetto, kineto, sqlite, csv, otf2, pprof or folded");
  EXPECT_EQ(exporting::folder_format_names(), "kineto or otf2");
  EXPECT_EQ(exporting::stdout_format_names(), "csv or folded");
}

}  // namespace
