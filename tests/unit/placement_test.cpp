#include <filesystem>
#include <fstream>
#include <map>
#include <numeric>
#include <random>
#include <thread>

#include "core/base/text.hpp"
#include "core/placement/task.hpp"
#include "core/placement/user_binding.hpp"
#include "tests/unit/unit.hpp"

using namespace gpu_profile;

namespace {

using Bindings = std::vector<std::string>;

Machine real_machine(const std::string& name) {
  return Topology(unit::outside_data("topologies/" + name + ".xml")).machine();
}

CpuList cpus(const char* list) {
  return parse_ranges(list).value();
}

// Two sockets of four cores with two threads (CPU n and n + 8), and two GPUs on each.
Machine two_sockets() {
  Machine machine;
  for (int core = 0; core < 8; ++core) machine.cores.push_back({core, core + 8});
  machine.memories = {{0, cpus("0-3,8-11")}, {1, cpus("4-7,12-15")}};
  for (size_t gpu = 0; gpu < 4; ++gpu)
    machine.gpus.push_back({"gpu" + std::to_string(gpu), machine.memories[gpu / 2].near});
  return machine;
}

// What Linux shows of two GH200s with two cores each, as hwloc reads it. Each GPU has three NUMA nodes
// without CPUs: one for its memory, which the driver names, one with a MIG instance's, and one that is spare.
Machine two_grace_hoppers() {
  const std::string root = unit::scratch_folder();
  const auto write = [&](const std::string& folder, const char* name, const std::string& text) {
    std::filesystem::create_directories(root + folder);
    std::ofstream(root + folder + "/" + name) << text << '\n';
  };
  const std::array chip_masks{"3", "c"};
  write("/sys/devices/system/cpu", "online", "0-3");
  for (size_t cpu = 0; cpu < 4; ++cpu) {
    const std::string folder = fmt::format("/sys/devices/system/cpu/cpu{}/topology", cpu);
    write(folder, "core_cpus", fmt::format("{:x}", 1 << cpu));
    write(folder, "package_cpus", chip_masks.at(cpu / 2));
  }
  const auto chip_of = [](size_t node) { return node < 2 ? node : (node - 2) / 3; };
  for (size_t node = 0; node < 8; ++node) {
    const std::string folder = fmt::format("/sys/devices/system/node/node{}", node);
    write(folder, "cpumap", node < 2 ? chip_masks.at(node) : "0");
    write(folder, "meminfo",
          fmt::format("Node {} MemTotal: {} kB", node, node == 4 || node == 7 ? 0 : 1 << 26));
    std::vector<int> distances;
    for (size_t other = 0; other < 8; ++other) {
      const bool are_hosts = node < 2 && other < 2;
      distances.push_back(other == node ? 10 : are_hosts ? 40 : chip_of(other) == chip_of(node) ? 80 : 120);
    }
    write(folder, "distance", fmt::format("{}", fmt::join(distances, " ")));
  }
  for (size_t chip = 0; chip < 2; ++chip) {
    const std::string pci = fmt::format("00{}9:01:00.0", chip);
    write("/proc/driver/nvidia/gpus/" + pci, "numa_status", fmt::format("Node: {}", 2 + 3 * chip));
    write("/sys/bus/pci/devices/" + pci, "local_cpus", chip_masks.at(chip));
    write("/sys/bus/pci/devices/" + pci, "vendor", "0x10de");
    write("/sys/bus/pci/devices/" + pci, "class", "0x030200");
  }
  ::setenv("HWLOC_FSROOT", root.c_str(), 1);
  return Topology().machine();
}

Allotment everything(const Machine& machine, size_t tasks) {
  Allotment allotment;
  allotment.tasks = tasks;
  allotment.cpus = machine.cpus();
  allotment.gpus.resize(machine.gpus.size());
  std::iota(allotment.gpus.begin(), allotment.gpus.end(), 0);
  return allotment;
}

// "GPUS CPUS NUMA"
std::string describe(const Machine& machine, const TaskPlan& task) {
  Bindings gpus;
  for (const size_t gpu : task.gpus) gpus.push_back(machine.gpus[gpu].pci);
  return join({join(gpus, "+"), format_ranges(task.cpus), format_ranges(task.numa)}, " ");
}

Bindings plan(const Machine& machine, const Allotment& allotment) {
  Bindings lines;
  for (const TaskPlan& task : plan_placement(machine, allotment)) lines.push_back(describe(machine, task));
  return lines;
}

// Each task works out its own part, as in a step.
std::vector<TaskPlan> placed(const Machine& machine, const std::vector<TaskShare>& shares,
                             size_t cpus_per_task, bool one_gpu_each = false) {
  std::vector<TaskPlan> plans;
  for (const TaskShare& share : shares) {
    SlurmTask task{plans.size(), cpus_per_task, share.cpus, {}};
    for (const size_t gpu : share.gpus) task.visible.push_back({std::to_string(gpu), gpu});
    plans.push_back(place_task(machine, task, shares, one_gpu_each).value().plan);
  }
  return plans;
}

Bindings placed_cpus(const std::vector<TaskShare>& shares, size_t cpus_per_task) {
  Bindings lines;
  for (const TaskPlan& task : placed(two_sockets(), shares, cpus_per_task))
    lines.push_back(format_ranges(task.cpus) + (task.why_not_moved.empty() ? "" : " held back"));
  return lines;
}

// One to four sockets, with GPUs on any of them.
Machine random_machine(std::mt19937& random) {
  const auto sockets = static_cast<int>(1 + random() % 4);
  const auto cores = sockets * static_cast<int>(1 + random() % 4);
  const auto threads = static_cast<int>(1 + random() % 2);
  Machine machine;
  for (int socket = 0; socket < sockets; ++socket) machine.memories.push_back({socket, {}});
  for (int core = 0; core < cores; ++core) {
    CpuList& own = machine.cores.emplace_back();
    for (int thread = 0; thread < threads; ++thread) own.push_back(core + thread * cores);
    CpuList& near = machine.memories[static_cast<size_t>(core * sockets / cores)].near;
    near = either(near, own);
  }
  for (size_t left = 1 + random() % 8; left > 0; --left)
    machine.gpus.push_back({"gpu", machine.memories[random() % machine.memories.size()].near});
  return machine;
}

// Equal or uneven runs of cores or of threads, in any order, and GPUs that may be any task's.
std::vector<TaskShare> random_shares(const Machine& machine, std::mt19937& random) {
  std::vector<CpuList> units = machine.cores;
  if (random() % 2 == 0) {
    units.clear();
    for (const int cpu : machine.cpus()) units.push_back({cpu});
  }
  std::shuffle(units.begin(), units.end(), random);
  std::vector<TaskShare> shares(1 + random() % std::min<size_t>(units.size(), 8));
  if (random() % 2 == 0) units.resize(units.size() / shares.size() * shares.size());
  for (size_t unit = 0; unit < units.size(); ++unit) {
    CpuList& own = shares[unit % shares.size()].cpus;
    own = either(own, units[unit]);
  }
  const size_t gpus_each = random() % 3;
  for (TaskShare& share : shares) {
    share.gpus = everything(machine, 1).gpus;
    if (gpus_each == 0) continue;
    std::shuffle(share.gpus.begin(), share.gpus.end(), random);
    share.gpus.resize(std::min(gpus_each, share.gpus.size()));
  }
  return shares;
}

bool share_a_core(const Machine& machine, const CpuList& one, const CpuList& other) {
  return std::any_of(machine.cores.begin(), machine.cores.end(), [&](const CpuList& core) {
    return !both(core, one).empty() && !both(core, other).empty();
  });
}

VariableLookup variables(std::map<std::string, std::string> values) {
  return [values = std::move(values)](const char* name) {
    return values.contains(name) ? std::optional(values.at(name)) : std::nullopt;
  };
}

}  // namespace

TEST_WITH_OUTSIDE_DATA(gpus_count_in_pci_order_and_tasks_get_whole_cores) {
  const Machine machine = real_machine("24em64t-2n6c2t-pci");
  EXPECT_EQ(plan(machine, everything(machine, 3)),
            Bindings{"0000:06:00.0 0,2,4,6,8,10,12,14,16,18,20,22 0", "0000:11:00.0 1,3,5,13,15,17 1",
                     "0000:14:00.0 7,9,11,19,21,23 1"});
  EXPECT_EQ(plan(machine, everything(machine, 1)),
            Bindings{"0000:06:00.0+0000:11:00.0+0000:14:00.0 0-23 0-1"});
}

TEST_WITH_OUTSIDE_DATA(a_dgx_2_and_a_power8_split_by_socket) {
  const Machine dgx = real_machine("nvidiaDGX2");
  const Bindings tasks = plan(dgx, everything(dgx, 16));
  EXPECT_EQ((Bindings{tasks[0], tasks[7], tasks[8], tasks[15]}),
            Bindings{"0000:34:00.0 0 0", "0000:5e:00.0 1 0", "0000:b7:00.0 24 1", "0000:e7:00.0 25 1"});
  const Machine power8 = real_machine("power8gpudistances");
  std::vector<std::pair<std::string, std::vector<int>>> memory;
  for (const TaskPlan& task : plan_placement(power8, everything(power8, 4)))
    memory.emplace_back(power8.gpus[task.gpus.at(0)].pci, task.numa);
  EXPECT_EQ(memory,
            decltype(memory){
                {"0002:01:00.0", {0}}, {"0003:01:00.0", {0}}, {"000a:01:00.0", {1}}, {"000b:01:00.0", {1}}});
}

TEST_WITH_OUTSIDE_DATA(on_every_real_machine_any_allotment_keeps_the_rules) {
  std::mt19937 random(1);
  for (const char* name : {"24em64t-2n6c2t-pci", "nvidiaDGX2", "power8gpudistances", "irregular-groups"}) {
    const Machine machine = real_machine(name);
    EXPECT(machine.gpus.size() >= 2);
    for (int trial = 0; trial < 300; ++trial) {
      Allotment allotment = everything(machine, 2 + random() % (2 * machine.gpus.size()));
      const auto keep_some = [&](auto& items) {
        std::shuffle(items.begin(), items.end(), random);
        items.resize(1 + random() % items.size());
        std::sort(items.begin(), items.end());
      };
      if (trial % 2 == 1) keep_some(allotment.cpus);
      if (trial % 3 == 1) keep_some(allotment.gpus);
      if (trial % 5 == 1)
        allotment.cpus_per_task = std::max<size_t>(allotment.cpus.size() / allotment.tasks, 1);

      const std::vector<TaskPlan> tasks = plan_placement(machine, allotment);
      for (size_t index = 0; index < tasks.size(); ++index) {
        const TaskPlan& task = tasks[index];
        EXPECT_EQ(task.gpus, GpuList{allotment.gpus[index % allotment.gpus.size()]});
        EXPECT(task.cpus.size() >= allotment.cpus_per_task && without(task.cpus, allotment.cpus).empty());
        const CpuList near = both(machine.gpus[task.gpus[0]].near, allotment.cpus);
        if (near.empty() || allotment.cpus_per_task > 1 || !task.why_not_moved.empty()) continue;
        EXPECT_EQ(without(task.cpus, near), CpuList());
        for (const Machine::Memory& memory : machine.memories) {
          EXPECT_EQ(std::count(task.numa.begin(), task.numa.end(), memory.node),
                    both(memory.near, task.cpus).empty() ? 0 : 1);
        }
      }
    }
  }
}

TEST(host_memory_is_never_preferred_on_a_node_of_a_gpu) {
  // hwloc hides the nodes that the driver names until 2.10, and shows them from 2.11 on.
  for (const char* shows : {"0", "1"}) {
    ::setenv("HWLOC_KEEP_NVIDIA_GPU_NUMA_NODES", shows, 1);
    const Machine machine = two_grace_hoppers();
    EXPECT_EQ(plan(machine, everything(machine, 2)), Bindings{"0009:01:00.0 0-1 0", "0019:01:00.0 2-3 1"});
    EXPECT_EQ(plan(machine, everything(machine, 1)), Bindings{"0009:01:00.0+0019:01:00.0 0-3 0-1"});
    EXPECT_EQ(machine.memories.size(), 2);
  }
}

TEST(more_tasks_than_gpus_share_the_cores_near_them) {
  EXPECT_EQ(plan(two_sockets(), everything(two_sockets(), 6)),
            Bindings{"gpu0 0,8 0", "gpu1 1,9 0", "gpu2 4-5,12-13 1", "gpu3 6-7,14-15 1", "gpu0 2,10 0",
                     "gpu1 3,11 0"});
}

TEST(a_task_whose_gpu_has_no_allotted_cpu_near_takes_what_is_left) {
  Allotment allotment = everything(two_sockets(), 2);
  allotment.cpus = cpus("0-3");
  allotment.gpus = {0, 2};
  EXPECT_EQ(plan(two_sockets(), allotment), Bindings{"gpu0 0-1 0", "gpu2 2-3 0"});
}

TEST(no_task_gets_fewer_cpus_than_it_asked_for) {
  Allotment allotment = everything(two_sockets(), 2);
  allotment.cpus_per_task = 8;
  EXPECT_EQ(plan(two_sockets(), allotment),
            Bindings{"gpu0 0-1,4-5,8-9,12-13 0", "gpu1 2-3,6-7,10-11,14-15 0"});
}

TEST(tasks_that_slurm_has_bound_take_the_closest_free_gpu_and_stay) {
  Allotment allotment = everything(two_sockets(), 4);
  allotment.task_cpus = {cpus("0"), cpus("4"), cpus("1"), cpus("5")};
  allotment.cpus = cpus("0-1,4-5");
  EXPECT_EQ(plan(two_sockets(), allotment), Bindings{"gpu0 0 0", "gpu2 4 1", "gpu1 1 0", "gpu3 5 1"});
}

TEST(single_gives_even_an_only_task_one_gpu) {
  Allotment allotment = everything(two_sockets(), 1);
  allotment.one_gpu_each = true;
  EXPECT_EQ(plan(two_sockets(), allotment), Bindings{"gpu0 0-3,8-11 0"});
}

TEST(a_task_confined_to_its_gpu_is_moved_to_it) {
  // With ConstrainDevices every task is told device 0, and only access shows that it has the fourth.
  std::vector<DriverInfo> driver(4, {"", false});
  driver[3].accessible = true;
  const SlurmTask task{1, 1, cpus("0"), visible_gpus(driver, "0")};
  const TaskPlacement placement =
      place_task(two_sockets(), task, {{{cpus("4"), {0}}, share_of(task)}}, false).value();
  EXPECT_EQ(describe(two_sockets(), placement.plan), "gpu3 4 1");
  EXPECT_EQ(placement.device, 0);
}

TEST(tasks_move_only_where_the_order_of_their_gpus_calls_for_it) {
  const auto with_gpus = [](GpuList order) {
    return placed_cpus({{cpus("0,8"), {order[0]}},
                        {cpus("4,12"), {order[1]}},
                        {cpus("1,9"), {order[2]}},
                        {cpus("5,13"), {order[3]}}},
                       2);
  };
  EXPECT_EQ(with_gpus({0, 2, 1, 3}), Bindings{"0,8", "4,12", "1,9", "5,13"});
  EXPECT_EQ(with_gpus({0, 1, 2, 3}), Bindings{"0,8", "1,9", "4,12", "5,13"});
  EXPECT_EQ(with_gpus({3, 2, 1, 0}), Bindings{"4,12", "5,13", "0,8", "1,9"});
}

TEST(where_the_near_cores_are_too_few_tasks_trade_places_or_stay) {
  EXPECT_EQ(placed_cpus({{cpus("0,8"), {2}}, {cpus("4,12"), {0}}, {cpus("5,13"), {1}}}, 1),
            Bindings{"4,12", "0,8", "5,13 held back"});
  EXPECT_EQ(placed_cpus({{cpus("0,8"), {0}}, {cpus("4,12"), {1}}}, 2), Bindings{"0,8", "4,12 held back"});
}

TEST(unbound_tasks_are_not_crowded_onto_the_few_cores_near_their_gpus) {
  EXPECT_EQ(placed_cpus(std::vector<TaskShare>(2, {cpus("0,4-7"), {0, 1}}), 1),
            Bindings(2, "0,4-7 held back"));
}

TEST(no_layout_makes_tasks_share_a_thread_or_a_core_that_they_had_not) {
  std::mt19937 random(1);
  size_t moves = 0;
  for (int trial = 0; trial < 1500; ++trial) {
    const Machine machine = random_machine(random);
    const std::vector<TaskShare> shares = random_shares(machine, random);
    const size_t cpus_per_task = 1 + random() % shares.back().cpus.size();
    const std::vector<TaskPlan> plans = placed(machine, shares, cpus_per_task, random() % 2 == 0);
    CpuList allotted;
    for (const TaskShare& share : shares) allotted = either(allotted, share.cpus);
    for (size_t task = 0; task < plans.size(); ++task) {
      const CpuList& own = plans[task].cpus;
      moves += own == shares[task].cpus ? 0 : 1;
      EXPECT(own.size() >= cpus_per_task && without(own, allotted).empty());
      EXPECT(plans[task].why_not_moved.empty() || own == shares[task].cpus);
      for (size_t other = 0; other < task; ++other) {
        EXPECT(both(own, plans[other].cpus).empty());
        EXPECT(!share_a_core(machine, own, plans[other].cpus) ||
               share_a_core(machine, shares[task].cpus, shares[other].cpus));
      }
    }
  }
  EXPECT(moves > 500);
}

TEST(a_task_that_does_not_know_where_all_the_others_belong_stays_and_says_why) {
  const SlurmTask task{0, 1, cpus("4"), {{"0", 0}}};
  const TaskPlan alone = place_task(two_sockets(), task, std::nullopt, false).value().plan;
  EXPECT_EQ(alone.cpus, cpus("4"));
  EXPECT_HAS(alone.why_not_moved, "other tasks did not say");
  const TaskPlan beside_mig =
      place_task(two_sockets(), task, {{share_of(task), {cpus("0"), {}}}}, false).value().plan;
  EXPECT_EQ(beside_mig.cpus, cpus("4"));
  EXPECT_HAS(beside_mig.why_not_moved, "it is not known");
}

TEST(either_all_tasks_learn_of_each_other_or_none_does) {
  const std::vector<TaskShare> shares{{cpus("0-3,8191"), {3, 1}}, {cpus("4"), {}}};
  Rendezvous rendezvous(2);
  std::optional<std::vector<TaskShare>> heard_by_first;
  std::thread first([&] { heard_by_first = rendezvous.exchange(0, shares[0], Deadline(1h)); });
  const auto heard_by_second = rendezvous.exchange(1, shares[1], Deadline(1h));
  first.join();
  EXPECT(heard_by_first == shares && heard_by_second == shares);

  Rendezvous missed(2);
  EXPECT(!missed.exchange(0, shares[0], Deadline(0s)) && !missed.exchange(1, shares[1], Deadline(1h)));
  Rendezvous cancelled(2);
  cancelled.cancel();
  EXPECT(!cancelled.exchange(0, shares[0], Deadline(1h)));
}

TEST(devices_may_be_named_by_uuid_or_as_mig_instances) {
  const std::vector<DriverInfo> driver{{"GPU-aa11"}, {"GPU-bb22"}, {"GPU-cc33"}, {"GPU-dd44"}};
  const auto place = [&](const char* devices) {
    const SlurmTask task{1, 1, cpus("0-15"), visible_gpus(driver, devices)};
    return place_task(two_sockets(), task, std::vector(2, share_of(task)), true);
  };
  EXPECT_EQ(describe(two_sockets(), place("GPU-aa11,GPU-dd")->plan), "gpu3 4-7,12-15 1");
  EXPECT_EQ(place("MIG-GPU-cc33/1/0,MIG-GPU-cc33/2/0")->device_name, "MIG-GPU-cc33/2/0");
  EXPECT_EQ(describe(two_sockets(), place("MIG-0123,MIG-4567")->plan), " 0-15 ");
  EXPECT_EQ(place("MIG-0123,MIG-4567")->device_name, "MIG-4567");
  EXPECT_EQ(place("2,9,0")->device_name, "2");
  EXPECT(!place("") && !place("NoDevFiles"));
}

TEST(the_users_own_binding_is_recognised) {
  const auto binds = [](const Bindings& arguments) { return srun_binding(arguments, variables({})).cpus; };
  EXPECT(binds({"srun", "--cpu-bind=cores"}) && binds({"srun", "--cpu_bind", "none"}) &&
         binds({"srun", "--cpu-b=v,map_cpu:1"}));
  EXPECT(!binds({"srun", "--cpu-bind=verbose"}) && !binds({"srun", "--cpus-per-task=2"}) &&
         !binds({"srun", "--mem-bind=local"}));
  EXPECT(srun_binding({}, variables({{"SLURM_MEM_BIND", "local"}})).memory);
  EXPECT_EQ(binding_variable(variables({{"OMP_PLACES", "cores"}})), "OMP_PLACES");
  EXPECT(!binding_variable(variables({{"OMP_PROC_BIND", "FALSE"}})));
  EXPECT_EQ(binding_program(Bindings{"sh", "-c", "/usr/bin/numactl -N1 ./a"}), "numactl");
}
