// A timeline that is read in pieces gives what it gives whole.
#include <mutex>
#include <random>

#include "core/analysis/passes.hpp"
#include "core/analysis/steps/from_kernels.hpp"
#include "core/base/near_order.hpp"
#include "core/pipeline/job_analyser.hpp"
#include "core/recording/folder.hpp"
#include "core/report/json.hpp"
#include "core/report/page.hpp"
#include "tests/jobs/model.hpp"
#include "tests/unit/timelines.hpp"
#include "tests/unit/unit.hpp"

using namespace gpu_profile;

namespace {

struct Reading {
  std::map<Rank, std::string> ranks;
  std::string summary, page;
  size_t outlines = 0, work_in_memory = 0;
};

Reading read_with(const std::string& folder, size_t most_events) {
  LocalExchange local;
  JobAnalyser analyser(recording::list_recordings(folder), local);
  analyser.set_most_events(most_events);
  Reading reading;
  std::mutex mutex;
  const auto note = [&](const RankInput& rank, const RankReport& report) {
    const std::lock_guard lock(mutex);
    reading.ranks[rank.identity.rank] = rank_json(report, rank_tables(report, rank.program), rank.window);
    reading.outlines += rank.timeline.outlined ? 1 : 0;
    reading.work_in_memory += rank.timeline.work.size();
  };
  const Summary summary = analyser.analyse(analyser.latest_window(), note).value();
  reading.summary = summary_json(summary);
  // Only a rank that is whole in memory has the rest of its window in the page.
  ExcerptPlan plan = plan_excerpts(summary, 2000 * summary.ranks.size());
  plan.has_overview = false;
  reading.page = report_page(summary, plan, analyser.excerpts(plan), true);
  return reading;
}

void expect_same_in_pieces(const jobs::Job& job) {
  const std::string folder = unit::scratch_folder() + "/job";
  jobs::write_recordings(job, folder);
  const Reading whole = read_with(folder, SIZE_MAX);
  const Reading pieces = read_with(folder, 20'000);
  EXPECT_EQ(whole.outlines, 0);
  EXPECT_EQ(pieces.outlines, job.ranks());
  EXPECT(pieces.work_in_memory * 2 < whole.work_in_memory);
  EXPECT(pieces.summary == whole.summary);
  EXPECT(pieces.ranks == whole.ranks);
  EXPECT(pieces.page == whole.page);
}

}  // namespace

TEST(a_job_with_ranges_and_a_straggler) {
  expect_same_in_pieces({.pieces = 100, .cause = "host", .slow_rank = 1, .delay = 20ms});
}

TEST(a_job_whose_steps_come_from_its_kernels) {
  expect_same_in_pieces({.pieces = 100, .nvtx = false, .cause = "copies", .delay = 20ms});
}

TEST(a_pipeline_in_a_late_window) {
  expect_same_in_pieces(
      {.data = 1, .stages = 2, .layers = 1, .pieces = 100, .window_start = 777ms, .cause = ""});
}

TEST(steps_of_kernels_go_on_across_stretches_and_end_with_the_training) {
  Timeline all;
  all.window = {0s, 1h};
  all.names = {"gemm", "norm", "adam"};
  all.configs = {{0}, {1}, {2}};
  const auto run = [&](std::initializer_list<Index> names, int times) {
    for (int time = 0; time < times; ++time) {
      for (const Index name : names)
        all.work.push_back({{std::ssize(all.work) * 10us, std::ssize(all.work) * 10us + 9us}, name});
    }
  };
  for (int step = 0; step < 100; ++step) {
    run({0, 1}, 100);
    run({2}, 24);
  }
  run({0, 1}, 20'000);
  const auto in_pieces = [&](const PieceVisitor& visit) {
    Timeline piece = all;
    for (auto next = all.work.begin(); next != all.work.end(); next += 400) {
      piece.work.assign(next, next + 400);
      piece.share.end = next + 400 == all.work.end() ? never : piece.work.back().span.end;
      visit(piece);
    }
  };
  const std::vector<Time> edges = steps_of_kernels(in_pieces, 4000).value().edges();
  EXPECT(edges.size() >= 100 && edges.size() <= 101);
  for (size_t step = 2; step < edges.size(); ++step) EXPECT_EQ(edges[step] - edges[step - 1], Time(2240us));
}

TEST(a_median_is_exact_also_where_durations_are_only_counted) {
  std::mt19937 random(1);
  unit::TimelineMaker maker;
  maker.work("a", 0, 0, 1);
  Timeline timeline = maker.make();
  for (const unsigned long_ones : {10U, 45U, 55U}) {
    std::vector<Time> durations;
    timeline.work.clear();
    while (durations.size() < 100'000) {
      durations.emplace_back(random() % 100 < long_ones ? 1'000'000 + random() % 50'000 : random() % 3000);
      timeline.work.push_back({{0s, durations.back()}});
    }
    KernelSums sums;
    sums.add(timeline);
    const KernelRow row = std::move(sums).table(timeline.names).at(0);
    std::sort(durations.begin(), durations.end());
    EXPECT_EQ(row.calls, 100'000);
    const std::vector found{row.min, row.median, row.max};
    EXPECT_EQ(found, std::vector{durations[0], durations[49'999], durations.back()});
  }
}

TEST(sorting_and_searching_near_order_agree_with_the_librarys) {
  std::mt19937 random(2);
  const auto by_key = [](const auto& a, const auto& b) { return a.first < b.first; };
  for (const unsigned disorder : {1U, 9U, 5000U}) {
    std::vector<std::pair<unsigned, unsigned>> items;
    for (unsigned place = 0; place < 1000; ++place)
      items.emplace_back(place / 3 + random() % disorder, place);
    auto expected = items;
    std::stable_sort(expected.begin(), expected.end(), by_key);
    sort_nearly_sorted(items, by_key);
    EXPECT(items == expected);
    for (unsigned key = 0; key < 400; ++key) {
      const auto is_before = [&](const auto& item) { return item.first < key; };
      EXPECT_EQ(partition_point_near(items, random() % 1100, is_before),
                std::count_if(items.begin(), items.end(), is_before));
    }
  }
}
