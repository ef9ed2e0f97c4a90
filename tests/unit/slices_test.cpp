// Slices keep their arguments on the way from a recording to the page. export_test.cpp has the exports.
#include "core/analysis/windows/windows.hpp"
#include "core/load/load_timeline.hpp"
#include "core/load/timeline_pieces.hpp"
#include "core/recording/dictionary.hpp"
#include "core/recording/facts.hpp"
#include "core/recording/folder.hpp"
#include "core/recording/writer.hpp"
#include "core/report/timeline/excerpt.hpp"
#include "core/session/session.hpp"
#include "tests/unit/timelines.hpp"
#include "tests/unit/unit.hpp"

using namespace gpu_profile;

namespace {

using Texts = std::vector<std::string>;

// Gives "gc generation=2 cause=full" for each.
Texts slices_as_text(const Timeline& timeline, const std::vector<Slice>& slices) {
  Texts texts;
  for (const Slice& slice : slices) {
    std::string& text = texts.emplace_back(timeline.names[slice.name]);
    timeline.for_each_argument(slice, [&](const SliceArgument& argument, uint64_t value) {
      text +=
          fmt::format(" {}={}", argument.name,
                      argument.type == ArgumentType::text ? timeline.names[value] : std::to_string(value));
    });
  }
  return texts;
}

Texts slices_as_text(const Timeline& timeline, Category category) {
  return slices_as_text(timeline, timeline.own_lists.at(category));
}

// Each step is a chunk with a kernel and a barrier of MPI, whose communicator comes a chunk later.
Recordings recording_of_barriers(uint32_t steps) {
  using namespace recording;
  const std::string folder = claim_folder(unit::scratch_folder() + "/job", make_token());
  Writer writer(create_process_recording(folder, "n1", 1));
  Batch batch;
  Dictionary dictionary(batch);
  const auto write = [&](Ticks now) {
    writer.write(batch, {now, static_cast<int64_t>(now), static_cast<int64_t>(now)}, now);
  };
  batch.add(Fact{1, fact::mpi, "traced"});
  write(1);
  const Id mpi = dictionary.id_of(mpi_domain_name), barrier = dictionary.id_of("MPI_Barrier");
  for (uint32_t step = 1; step <= steps; ++step) {
    const Ticks start = Ticks{step} * 1000;
    batch.add(CudaCall{start, 10, 100 + step, 1, dictionary.id_of("cudaLaunchKernel")});
    batch.add(Kernel{{start + 20, 50, 100 + step}});
    // Stream 9 waits for that kernel, and so does the kernel's own stream.
    batch.add(EventWait{start + 90, 9, step});
    batch.add(EventWait{start + 95, 7, step});
    batch.add(RangeEdge{start + 100, 1, Edge::push, mpi, barrier});
    batch.add(RangeEdge{start + 200, 1, Edge::pop, mpi});
    write(start + 300);
    batch.add(recording::NcclCall{start + 100, 1, barrier, UINT64_MAX - step % 2});
    if (step > 1) batch.add(EventMark{101 + step, 7, step});
    write(start + 400);
  }
  return open_recordings(list_recordings(folder));
}

// Has ten kernels, 100 us apart, and an operator around each launch.
Timeline timeline_with_new_kinds() {
  unit::TimelineMaker maker;
  for (int step = 0; step < 10; ++step) {
    maker.slice(unit::operator_category, "mm", 100 * step + 5, 100 * step + 15, static_cast<uint64_t>(step),
                "[8, 8]");
    maker.kernel("gemm", 100 * step + 10);
  }
  maker.slice(unit::pause_category, "gc", 50, 60, 0, "young");
  maker.slice(unit::pause_category, "gc", 450, 460, 2, "full");
  return maker.make();
}

// Gives each launch a correlation id, by which work points at it while a recording is being read.
Timeline as_being_read(Timeline timeline) {
  for (GpuWork& work : timeline.work) {
    timeline.calls[work.launch].correlation = work.launch + 1;
    ++work.launch;
  }
  return timeline;
}

Texts operators_of_steps(std::initializer_list<int> steps) {
  Texts texts;
  for (const int step : steps) texts.push_back(fmt::format("mm flops={} shapes=[8, 8]", step));
  return texts;
}

// The first wait's event was recorded before the recording began.
TEST(waits_between_streams_are_the_same_in_an_outline) {
  const Recordings recordings = recording_of_barriers(200);
  const ProcessInfo& process = recordings.inventory.processes.at(0);
  for (const size_t most_events : {SIZE_MAX, size_t{20}}) {
    const Timeline timeline =
        load_timeline(recordings.sources.at(process.file), process, {-never, never}, {most_events});
    EXPECT(timeline.outlined.has_value() == (most_events == 20));
    EXPECT_EQ(timeline.stream_waits.size(), 199);
    for (size_t step = 1; const StreamWait& wait : timeline.stream_waits) {
      const Time launched = timeline.ranges.at(step++).span.start - 100ns;
      EXPECT(wait.stream == 9 && wait.awaited == 7);
      EXPECT(wait.time == launched + 90ns && wait.marked == launched + 1ns);
    }
  }
}

TEST(arguments_are_loaded_and_equal_ones_are_stored_once) {
  const Recordings recordings = recording_of_barriers(4);
  const ProcessInfo& process = recordings.inventory.processes.at(0);
  const Timeline timeline = load_timeline(recordings.sources.at(process.file), process, {-never, never}, {});
  EXPECT_EQ(timeline.ranges.size(), 4);
  for (size_t call = 0; call < 4; ++call) {
    EXPECT_EQ(timeline.ranges[call].category, Category::mpi_call);
    EXPECT_EQ(timeline.argument(timeline.ranges[call], "communicator"), UINT64_MAX - (call + 1) % 2);
    EXPECT_EQ(timeline.argument(timeline.calls[call], "correlation"), 101 + call);
  }
  EXPECT_EQ(timeline.argument_values.size(), 1 + 2);
  EXPECT_EQ(timeline.argument(timeline.calls[0], "communicator"), 0);
}

TEST(an_outline_and_its_pieces_have_the_arguments_of_the_whole) {
  const Recordings recordings = recording_of_barriers(200);
  const ProcessInfo& process = recordings.inventory.processes.at(0);
  const ProcessRecording& source = recordings.sources.at(process.file);
  const Timeline whole = load_timeline(source, process, {-never, never}, {});
  const Timeline outline = load_timeline(source, process, {-never, never}, {.most_events = 20});
  EXPECT(outline.outlined && outline.calls.size() < whole.calls.size());
  EXPECT_EQ(slices_as_text(outline, outline.ranges), slices_as_text(whole, whole.ranges));

  Texts calls;
  load_pieces(source, process, {-never, never}, outline, 20, [&](const Timeline& piece) {
    EXPECT(piece.ranges.empty());
    for (const Slice& call : piece.calls) {
      if (piece.share.holds(call.span.start)) calls.push_back(slices_as_text(piece, {call})[0]);
    }
  });
  EXPECT_EQ(calls, slices_as_text(whole, whole.calls));
}

TEST(a_slice_gets_no_new_arguments_once_the_timeline_has_no_room) {
  Timeline timeline;
  ArgumentStore store;
  Slice early{.span = {}, .category = Category::mpi_call}, last = early, too_late = early, repeated = early;
  store.set(early, {7}, timeline);
  timeline.argument_values.resize((1U << Slice::argument_bits) - 1);
  store.set(last, {8}, timeline);
  store.set(too_late, {9}, timeline);
  store.set(repeated, {7}, timeline);
  EXPECT_EQ(timeline.argument(last, "communicator"), 8);
  EXPECT_EQ(timeline.argument(too_late, "communicator"), 0);
  EXPECT_EQ(timeline.argument(repeated, "communicator"), 7);
}

TEST(new_kinds_are_cut_to_the_window) {
  Timeline timeline = timeline_with_new_kinds();
  const WindowCut cut = cut_to_window(timeline, ProcessInfo(), {1, {300us, 600us}}, Settings());
  EXPECT_EQ(slices_as_text(timeline, unit::pause_category), Texts{"gc generation=2 cause=full"});
  EXPECT_EQ(slices_as_text(timeline, unit::operator_category), operators_of_steps({3, 4, 5}));

  Timeline piece = timeline_with_new_kinds();
  cut.trim_slices(piece);
  EXPECT_EQ(slices_as_text(piece, unit::operator_category), operators_of_steps({3, 4, 5}));
}

TEST(a_new_kind_that_is_read_in_pieces_is_in_exactly_one) {
  Timeline timeline = as_being_read(timeline_with_new_kinds());
  // Slices may be recorded in any order.
  std::ranges::reverse(timeline.own_lists[unit::operator_category]);
  EXPECT_EQ(events_in_pieces(timeline), 30);
  std::vector<Texts> pieces;
  const auto note = [&](const Timeline& piece) {
    pieces.push_back(slices_as_text(piece, unit::operator_category));
  };
  take_piece(timeline, 350us, note);
  take_piece(timeline, 750us, note);
  note(timeline);
  EXPECT_EQ(pieces, std::vector{operators_of_steps({0, 1, 2}), operators_of_steps({3, 4, 5, 6}),
                                operators_of_steps({7, 8, 9})});
  EXPECT_EQ(timeline.own_lists[unit::pause_category].size(), 2);
}

TEST(an_outline_keeps_new_kinds_whole_or_where_the_page_shows_them) {
  Timeline timeline = as_being_read(timeline_with_new_kinds());
  Outliner outliner({.most_events = 2, .spared = {{400us, 500us}}});
  take_piece(timeline, 850us, [&](const Timeline& piece) { outliner.add(piece); });
  std::move(outliner).finish(timeline);
  EXPECT_EQ(slices_as_text(timeline, unit::operator_category), operators_of_steps({4, 8, 9}));
  EXPECT_EQ(slices_as_text(timeline, unit::pause_category),
            Texts{"gc generation=0 cause=young", "gc generation=2 cause=full"});
}

TEST(the_page_gives_a_new_kind_a_lane_for_each_depth) {
  unit::TimelineMaker maker;
  maker.range("step", 0, 100);
  maker.slice(unit::operator_category, "linear", 5, 30, 0, "");
  maker.slice(unit::operator_category, "mm", 8, 20, 0, "");
  maker.slice(unit::operator_category, "relu", 30, 40, 0, "");
  maker.kernel("gemm", 10);
  const Timeline timeline = maker.make();
  const Excerpt excerpt = excerpt_of({{}, timeline, build_range_tree(timeline), {}}, {.ranks = {{"", 100}}});
  Texts lanes;
  for (const LaneGroup& group : excerpt.groups) {
    for (const Lane& lane : group.lanes) {
      std::string& text = lanes.emplace_back(group.title + " " + lane.title + ":");
      for (const Bar& bar : lane.bars) text += " " + excerpt.labels[bar.label].name;
    }
  }
  EXPECT_EQ(lanes, Texts{"GPU 0 stream 7: gemm", "GPU 0 its ranges: step", "main thread ranges: step",
                         "main thread operators: linear relu", "main thread operators: mm",
                         "main thread CUDA calls: cudaLaunchKernel"});
}

}  // namespace
