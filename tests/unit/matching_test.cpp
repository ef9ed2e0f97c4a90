#include <random>

#include "core/analysis/gpu_time/partition.hpp"
#include "core/load/nccl_launches.hpp"
#include "core/pipeline/match_across.hpp"
#include "tests/unit/timelines.hpp"
#include "tests/unit/unit.hpp"

using namespace gpu_profile;

namespace {

using Waits = std::vector<int64_t>;

Waits waits_of(std::vector<RankArrival> arrivals, Time clock_error = Time(0)) {
  for (Index index = 0; index < arrivals.size(); ++index) arrivals[index].collective = index;
  Waits waits(arrivals.size(), -1);
  for (const Match& match : match_arrivals(arrivals, clock_error))
    waits[match.collective] = (match.last_arrival - arrivals[match.collective].span.start).count();
  return waits;
}

RankArrival arrival(int start, int end, Pairing pairing = Pairing::by_number, bool finished = true) {
  return {1, {Time(start), Time(end)}, 0, 0, 3, pairing, finished};
}

}  // namespace

TEST(each_rank_waits_for_the_last_in_any_order_and_any_number_of_rounds) {
  std::mt19937_64 random(2);
  for (int trial = 0; trial < 300; ++trial) {
    std::vector<Collectives> ranks(2 + random() % 6);
    std::vector<std::vector<Time>> expected(ranks.size());
    for (int collective = 0; collective < 20; ++collective) {
      const uint64_t key = random();
      const Time last(1000 + random() % 1000);
      std::vector<Index> members;
      for (Index rank = 0; rank < ranks.size(); ++rank) {
        if (random() % 3 != 0) members.push_back(rank);
      }
      std::shuffle(members.begin(), members.end(), random);
      for (const Index rank : members) {
        const Interval span{rank == members[0] ? last : last - Time(random() % 1000),
                            last + Time(1 + random() % 50)};
        ranks[rank].arrivals.push_back({key, span, rank, size_of(ranks[rank].all)});
        ranks[rank].all.push_back({.span = span, .last_arrival = span.start, .work = 0});
        expected[rank].push_back(members.size() > 1 ? last : never);
      }
    }
    std::vector<Collectives*> own;
    for (Collectives& rank : ranks) own.push_back(&rank);
    LocalExchange local;
    match_across(local, own, 1 + random() % 4, Time(0));
    for (size_t rank = 0; rank < ranks.size(); ++rank) {
      std::vector<Time> found;
      for (const Collective& collective : ranks[rank].all)
        found.push_back(collective.matched ? collective.last_arrival : never);
      EXPECT_EQ(found, expected[rank]);
    }
  }
}

TEST(the_parts_of_a_ranks_time_are_those_of_each_instant) {
  std::mt19937 random(3);
  for (int trial = 0; trial < 2000; ++trial) {
    unit::TimelineMaker maker;
    for (int count = 0; count < 6; ++count) {
      const int start = static_cast<int>(random() % 50);
      maker.work(std::to_string(count), count, start, start + 1 + static_cast<int>(random() % 12), 0,
                 static_cast<WorkKind>(random() % 3));
    }
    const Timeline timeline = maker.make();
    Collectives collectives = find_collectives(timeline, {}, 0, true);
    for (Index index = 0; index < collectives.all.size(); ++index)
      collectives.apply({0, index, static_cast<int>(random() % 60) * 1us});
    const GpuTime gpu_time = partition_time(timeline, collectives).gpu_time;

    std::vector<Time> expected(5);
    for (Time at = timeline.work[0].span.start; at < gpu_time.span.value_or(Interval()).end; at += 1us) {
      size_t part = 4;
      for (const GpuWork& work : timeline.work) {
        if (work.span.holds(at))
          part = std::min<size_t>(part, work.kind == WorkKind::compute ? 0
                                        : work.kind == WorkKind::copy  ? 3
                                                                       : 2);
      }
      for (const Collective& collective : collectives.all)
        part = std::min<size_t>(part, collective.transferring().holds(at) ? 1 : 4);
      expected[part] += 1us;
    }
    EXPECT_EQ(
        (std::vector{gpu_time.compute, gpu_time.transfer(), gpu_time.wait, gpu_time.copy, gpu_time.idle}),
        expected);
  }
}

TEST(the_special_cases_of_matching) {
  // A root that is done before the last receiver comes.
  EXPECT_EQ(waits_of({arrival(0, 30), arrival(20, 60), arrival(50, 60)}), Waits{20, 30, 0});
  // One never came.
  EXPECT_EQ(waits_of({arrival(0, 90, Pairing::by_number, false), arrival(20, 90, Pairing::by_number, false)}),
            Waits{90, 70});
  EXPECT_EQ(waits_of({arrival(0, 50, Pairing::by_duration), arrival(7000, 7010, Pairing::by_duration)}),
            Waits{40, 0});
  // A guess that the times refute.
  EXPECT_EQ(waits_of({arrival(0, 50, Pairing::by_order), arrival(40, 50, Pairing::by_order),
                      arrival(70, 80, Pairing::by_order)}),
            Waits{40, 0, -1});
  EXPECT_EQ(waits_of({arrival(0, 50)}), Waits{-1});
}

TEST(parts_that_miss_each_other_by_the_clocks_error_have_met) {
  const std::vector guessed{arrival(0, 50, Pairing::by_order), arrival(70, 80, Pairing::by_order)};
  EXPECT_EQ(waits_of(guessed, 20ns), Waits{70, 0});
  EXPECT_EQ(waits_of(guessed, 19ns), Waits{-1, -1});
  const std::vector numbered{arrival(0, 50), arrival(70, 80)};
  EXPECT_EQ(waits_of(numbered, 20ns), Waits{70, 0});
  EXPECT_EQ(waits_of(numbered, 19ns), Waits{0, 0});
}

TEST(a_kernel_carries_the_calls_since_the_last_one) {
  unit::TimelineMaker maker(2);
  maker.work("ncclDevKernel_SendRecv", 10, 20, 30, 0, WorkKind::communication);
  maker.work("ncclDevKernel_SendRecv", 12, 30, 40, 0, WorkKind::communication);
  maker.work("ncclDevKernel_AllReduce", 5000, 5010, 5020, 1, WorkKind::communication);
  Timeline timeline = maker.make();
  for (const Time time : {1us, 2us, 4000us, 9000us}) timeline.nccl_calls.push_back({time});
  join_nccl_calls(timeline);
  std::vector<std::vector<Index>> launches;
  for (const NcclLaunch& launch : timeline.nccl_launches)
    launches.push_back({launch.first, launch.end, launch.part});
  EXPECT_EQ(launches, std::vector<std::vector<Index>>{{0, 2, 0}, {0, 2, 1}, {2, 3, 0}});
  EXPECT(timeline.nccl_calls[2].finished && !timeline.nccl_calls[3].finished);
}

TEST(a_splits_ranks_follow_its_keys_and_both_ends_name_one_channel) {
  std::vector<ProcessInfo> processes(3);
  for (int rank = 0; ProcessInfo & process : processes) {
    process.file = std::to_string(rank);
    process.communicators = {{9, rank * 2, 8, true, rank == 0 ? 5 : 1}};
    ++rank;
  }
  auto communicator_ranks = find_communicator_ranks(processes);
  EXPECT_EQ((std::vector{communicator_ranks["0"][9].rank, communicator_ranks["1"][9].rank,
                         communicator_ranks["2"][9].rank, communicator_ranks["0"][9].size}),
            std::vector{2, 0, 1, 3});
  EXPECT_EQ(channel_of(9, 0, false, communicator_ranks["0"]),
            channel_of(9, 2, true, communicator_ranks["1"]));
  EXPECT(channel_of(9, 0, false, communicator_ranks["0"]) != channel_of(9, 0, true, communicator_ranks["0"]));
}
