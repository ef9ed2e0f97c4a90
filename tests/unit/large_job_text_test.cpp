#include "core/report/large_job_text.hpp"

#include <numeric>
#include <random>

#include "core/analysis/memory/peaks.hpp"
#include "core/analysis/passes.hpp"
#include "core/base/short_list.hpp"
#include "core/report/like_rows.hpp"
#include "core/report/watch_tables.hpp"
#include "tests/unit/reported_job.hpp"

namespace grouping {
namespace {

using namespace gpu_profile;

std::vector<int> numbers_below(int end, const std::function<bool(int)>& is_in) {
  std::vector<int> numbers;
  for (int number = 0; number < end; ++number) {
    if (is_in(number)) numbers.push_back(number);
  }
  return numbers;
}

// Shares, of which three points matter.
std::vector<RowSet> sets_of(size_t rows, const std::function<double(size_t)>& share) {
  RowFigure figure{{}, 0.03};
  for (size_t row = 0; row < rows; ++row) figure.values.emplace_back(share(row));
  return sort_into_sets(std::vector<RowKind>(rows), {figure});
}

// Eight to a node. Each computes for 900 ms of a second.
Summary job_of_like_ranks(int count) {
  Summary summary;
  summary.programs.resize(1);
  summary.expected_ranks = count;
  for (int number = 0; number < count; ++number) {
    RankSummary& rank = summary.ranks.emplace_back();
    rank.identity.rank = Rank{number};
    rank.process.host = "n" + std::to_string(number / 8);
    rank.gpu_time = rank.steady = {.kernels = 100, .span = Interval{0s, 1s}, .compute = 900ms, .idle = 100ms};
  }
  return summary;
}

void make_idle(RankSummary& rank, Time idle) {
  rank.steady.idle = idle;
  rank.steady.compute = 1s - idle;
}

// With one blank between words, and none for a line's end.
std::string words_of(const std::string& text) {
  std::istringstream stream(text);
  return join({std::istream_iterator<std::string>(stream), {}}, " ");
}

TEST(long_lists_show_their_stride_and_count_what_they_leave_out) {
  EXPECT_EQ(short_list({0, 2, 4, 6, 8}, 16), "0,2,4,6,8");
  EXPECT_EQ(short_list(numbers_below(512, [](int rank) { return rank % 8 == 0; }), 16), "0,8,...,504");
  EXPECT_EQ(strided_list(numbers_below(512, [](int rank) { return rank % 32 < 8 && rank != 3; }), 16),
            "0-2,4-7,32-39,64-71,...,480-487");
  EXPECT_EQ(strided_list(numbers_below(200, [](int rank) { return rank % 10 == 0 && rank != 100; }), 16),
            "0,10,...,90,110,120,...,190");
  EXPECT_EQ(short_list({1, 4, 9, 16, 25, 36, 49, 50, 51}, 10), "1,4,9,16 and 5 more");
}

TEST(noise_does_not_split_a_healthy_job) {
  std::mt19937_64 random(1);
  size_t jobs = 0, split_jobs = 0;
  for (const double noise : {0.001, 0.01, 0.03, 0.1}) {
    for (const size_t rows : {17U, 32U, 64U, 512U}) {
      for (int trial = 0; trial < 10; ++trial, ++jobs) {
        std::normal_distribution share(0.5, noise);
        const size_t sets = sets_of(rows, [&](size_t /*row*/) { return share(random); }).size();
        EXPECT(sets <= 2);
        split_jobs += sets - 1;
      }
    }
  }
  EXPECT(split_jobs * 50 <= jobs);
}

TEST(clusters_and_outliers_are_told_from_noise) {
  std::mt19937_64 random(2);
  std::normal_distribution noise(0.0, 0.004);
  const std::vector<RowSet> sets = sets_of(512, [&](size_t row) {
    return noise(random) + (row == 37 ? 0.3 : row % 8 == 0 ? 0.7 : 0.6);
  });
  EXPECT_EQ(sets.size(), 3);
  EXPECT(!sets[0].is_odd && sets[0].rows.size() == 447);
  EXPECT_EQ(sets[1].rows, std::vector<size_t>{37});
  EXPECT(sets[2].is_odd && sets[2].rows.size() == 64 && std::abs(sets[2].oddities.at(0).usual - 0.6) < 0.01);
  // Two halves, of which neither is an outlier of the whole.
  EXPECT_EQ(sets_of(64, [&](size_t row) { return noise(random) + (row < 32 ? 0.5 : 0.6); }).size(), 2);
}

TEST(a_job_of_sixteen_ranks_keeps_a_row_for_each) {
  EXPECT_HAS(words_of(ranks_text(job_of_like_ranks(16))), "14 n1 100 1.00 s 90% 10% 15 n1");
  EXPECT_HAS(words_of(ranks_text(job_of_like_ranks(17))),
             "0-16 17 3 nodes 100 1.00 s 90% 10% No rank stands out");
}

TEST(blamed_ranks_and_those_with_problems_are_listed_though_their_figures_are_usual) {
  Summary summary = job_of_like_ranks(512);
  summary.findings.push_back({.kind = "straggler", .ranks = {Rank{37}}, .text = ""});
  summary.problems.push_back({"far-from-gpu", {"n9"}, {}, ""});
  summary.problems.push_back({"wall-clocks", {}, numbers_of(summary.main_ranks()), ""});
  summary.ranks[200].gpu_time.reset();
  make_idle(summary.ranks[300], 400ms);
  make_idle(summary.ranks[301], 120ms);
  const std::string text = words_of(ranks_text(summary));
  EXPECT_HAS(text, "0-511 but * 501 63 nodes 100 1.00 s 90% 10% least-most 88-90% 10-12% * 37 1 n4");
  EXPECT_HAS(text, "* Rank 37: named by finding 1 (straggler).");
  EXPECT_HAS(text, "* Ranks 72-79: named by a problem (far-from-gpu).");
  EXPECT_HAS(text, "* Rank 200: not traced.");
  EXPECT_HAS(text, "idle 40% against the usual 10%");
  EXPECT(!has_any(text, {"wall-clocks"}));
}

TEST(a_finding_that_names_most_ranks_does_not_divide_them) {
  Summary summary = job_of_like_ranks(64);
  summary.findings.push_back({.kind = "idle-gap", .ranks = numbers_of(summary.main_ranks()), .text = ""});
  std::erase(summary.findings[0].ranks, Rank{41});
  const std::string text = words_of(ranks_text(summary));
  EXPECT_HAS(text, "0-63 64 8 nodes");
  EXPECT_HAS(text, "Named by finding 1 (idle-gap): 63 of the 64 ranks (0-40,42-63).");
}

TEST(each_stage_is_a_group_and_a_rank_is_held_against_its_own) {
  Summary summary = job_of_like_ranks(64);
  summary.layout.stages.resize(2);
  for (RankSummary& rank : summary.ranks) {
    const int stage = number(rank.identity.rank) % 2;
    summary.layout.stages[static_cast<size_t>(stage)].push_back(rank.identity.rank);
    if (stage == 1 && rank.identity.rank != Rank{63}) make_idle(rank, 300ms);
  }
  const std::string text = words_of(ranks_text(summary));
  EXPECT_HAS(
      text,
      "0,2,...,62 32 stage 0 8 nodes 100 1.00 s 90% 10% 1,3,...,61 31 stage 1 8 nodes 100 1.00 s 70% 30%");
  EXPECT_HAS(text, "idle 10% against the usual 30%");
}

TEST(the_text_is_short_when_each_of_16384_ranks_differs_and_still_names_the_blamed) {
  Summary summary = job_of_like_ranks(16384);
  std::mt19937_64 random(3);
  for (RankSummary& rank : summary.ranks) {
    make_idle(rank, std::chrono::milliseconds(random() % 1000));
    const std::string own = std::to_string(number(rank.identity.rank));
    rank.process.ending.how = Ending::How::exited;
    rank.process.ending.number = static_cast<int>(random() % 200);
    summary.problems.push_back(
        {"recording-damaged", {rank.process.host}, {rank.identity.rank}, "Rank " + own});
  }
  summary.findings.push_back({.kind = "straggler", .ranks = {Rank{9999}}, .text = ""});
  const std::string text = ranks_text(summary);
  EXPECT(std::ranges::count(text, '\n') < 150);
  EXPECT_HAS(text, "* Rank 9999: named by finding 1 (straggler)");
  EXPECT_EQ(problems_text(summary, "! "),
            "! Rank 0\n! Rank 1\n! Rank 2\n"
            "! summary.json has 16,381 more problems of this kind (recording-damaged), of ranks 3-16383.\n");
}

TEST(the_tables_of_memory_and_of_the_watch_are_grouped_too) {
  Summary summary = job_of_like_ranks(64);
  RunWatch watch = unit::watch_of_steps(10, [](uint64_t /*step*/) { return 100ms; });
  watch.ranks.resize(64, watch.ranks[0]);
  for (size_t row = 0; row < 64; ++row) {
    watch.ranks[row] = watch.ranks[0];
    watch.ranks[row].rank = summary.ranks[row].identity.rank;
    MemoryPeaks peaks;
    peaks.allocated = row == 5 ? 2'000'000'000 : 20'000'000'000;
    summary.ranks[row].results.put(peaks);
  }
  watch.ranks[9].lateness = 30ms;
  watch.ranks[63].gpus[0].throttling = recording::throttled_by::heat;
  WholeRun run;
  run.watch = std::make_shared<const RunWatch>(watch);
  summary.whole_run = std::make_shared<const WholeRun>(run);
  EXPECT_HAS(words_of(job_tables_text(job_tables(summary), summary)),
             "* Rank 5: allocated 2.00 GB against the usual 20.0 GB.");
  const std::string watched = words_of(job_tables_text(watch_tables(summary), summary));
  EXPECT_HAS(watched, "0-8,10-62 62 8 nodes 10 100 ms");
  EXPECT_HAS(watched, "* Rank 63: throttled by heat. * Rank 9: late by 30.0 ms against the usual 0.");
}

}  // namespace
}  // namespace grouping
