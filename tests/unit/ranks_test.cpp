#include "core/model/ranks.hpp"

#include "tests/unit/unit.hpp"

using namespace gpu_profile;

namespace {

ProcessInfo process(const std::string& name, Fields variables, Interval alive = {0s, 10s}) {
  ProcessInfo info;
  info.file = info.host = name;
  info.variables = std::move(variables);
  info.alive = alive;
  info.gpus.emplace_back().use = recording::DeviceUse::worked;
  return info;
}

ProcessInfo idle(ProcessInfo info) {
  info.gpus[0].use = recording::DeviceUse::opened;
  return info;
}

// "SOURCE of EXPECTED: NAME=RANK.ATTEMPT ..."
std::string ranked(const std::vector<ProcessInfo>& processes) {
  const Ranking ranking = assign_ranks(processes);
  std::string text = fmt::format("{} of {}:", ranking.source, ranking.expected);
  for (const RankIdentity& rank : ranking.ranks)
    text += fmt::format(" {}={}.{}", rank.file, number(rank.rank), rank.attempt);
  return text;
}

}  // namespace

TEST(rank_beats_the_task_id_that_torchrun_workers_share) {
  EXPECT_EQ(ranked({process("a", {{"RANK", "1"}, {"WORLD_SIZE", "4"}, {"SLURM_PROCID", "0"}}),
                    process("b", {{"RANK", "0"}, {"WORLD_SIZE", "4"}, {"SLURM_PROCID", "0"}})}),
            "RANK of 4: b=0.0 a=1.0");
}

TEST(replicas_that_all_claim_rank_0_fall_through_to_slurm) {
  std::vector replicas{process("a", {{"RANK", "0"}, {"SLURM_PROCID", "1"}}),
                       process("b", {{"RANK", "0"}, {"SLURM_PROCID", "0"}})};
  for (ProcessInfo& replica : replicas) replica.largest_communicator = {1, 1, 0};
  EXPECT_EQ(ranked(replicas), "slurm of 2: b=0.0 a=1.0");
}

TEST(lightning_ranks_come_from_node_and_local_rank) {
  const auto worker = [](const char* name, const char* node, const char* local) {
    return process(name, {{"NODE_RANK", node}, {"LOCAL_RANK", local}, {"WORLD_SIZE", "4"}});
  };
  EXPECT_EQ(ranked({worker("a", "1", "0"), worker("b", "0", "1"), worker("c", "0", "0")}),
            "lightning of 4: c=0.0 b=1.0 a=2.0");
  EXPECT_EQ(ranked({worker("a", "1000", "1000000")}), "order of 1: a=0.0");
}

TEST(a_restart_is_another_attempt) {
  EXPECT_EQ(ranked({process("late", {{"RANK", "0"}}, {11s, 20s}), process("early", {{"RANK", "0"}})}),
            "RANK of 1: early=0.0 late=0.1");
}

TEST(an_idle_process_is_a_rank_only_if_its_rank_is_free) {
  EXPECT_EQ(ranked({idle(process("launcher", {{"RANK", "0"}})), process("a", {{"RANK", "0"}}),
                    idle(process("b", {{"RANK", "1"}})), idle(process("loader", {}))}),
            "RANK of 2: a=0.0 b=1.0");
}

TEST(with_no_source_the_order_is_by_host) {
  EXPECT_EQ(ranked({process("n10", {{"RANK", "-1"}}), process("n2", {{"RANK", "x"}})}),
            "order of 2: n2=0.0 n10=1.0");
  EXPECT_EQ(ranked({}), "order of 0:");
}

TEST(launchers_and_data_loaders_with_gpu_work_are_no_ranks) {
  const auto member = [](const char* name, int pid, int parent, Fields variables) {
    ProcessInfo info = process(name, std::move(variables));
    info.host = "n1";
    info.pid = pid;
    info.parent_pid = parent;
    return info;
  };
  EXPECT_EQ(ranked({member("launcher", 10, 1, {}), member("a", 11, 10, {{"RANK", "0"}}),
                    member("loader", 12, 11, {{"RANK", "0"}})}),
            "RANK of 1: a=0.0");
  ProcessInfo early = member("early", 10, 1, {{"RANK", "0"}});
  early.ended = true;
  ProcessInfo late = member("late", 11, 10, {{"RANK", "0"}});
  late.alive = {early.alive.end + 1s, early.alive.end + 2s};
  EXPECT_EQ(ranked({early, late}), "RANK of 1: early=0.0 late=0.1");
  const Fields task{{"SLURM_PROCID", "0"}};
  EXPECT_EQ(ranked({member("a", 10, 1, task), member("spawned", 11, 10, task)}),
            "order of 2: a=0.0 spawned=1.0");
}
