// Which kernel carries which of NCCL's calls, who is in a communicator, and which kernels meet.
#include <random>

#include "core/load/communicator_rows.hpp"
#include "core/load/nccl_launches.hpp"
#include "core/pipeline/match_across.hpp"
#include "core/pipeline/match_series.hpp"
#include "core/vendor/kernel_names.hpp"
#include "tests/unit/timelines.hpp"
#include "tests/unit/unit.hpp"

using namespace gpu_profile;

namespace {

using Texts = std::vector<std::string>;

// What one process does with NCCL, one thing after another.
class NcclScript {
 public:
  ProcessInfo process;

  NcclScript() { timeline_.window = {0s, 1h}; }

  void range(
      const std::string& name, const std::function<void()>& body = [] {}) {
    const size_t index = timeline_.ranges.size();
    timeline_.ranges.push_back({{now_, never}, name_of(name), thread, 0, Category::nccl_call});
    body();
    timeline_.ranges[index].span.end = now_ += 10us;
    now_ += 10us;
  }

  void call(
      const std::string& name, uint64_t communicator, uint64_t bytes,
      const std::function<void()>& body = [] {}) {
    range(name, [&] {
      add_call(name, communicator, bytes);
      body();
    });
  }

  void kernel(const std::string& operation, int device = 0) {
    timeline_.calls.push_back({{now_ += 1us, now_ + 2us}, name_of("cuLaunchKernelEx"), thread});
    add_work(operation, device, now_ + 1ms);
  }

  // The kernels run in the reverse order of their nodes.
  void replay(uint32_t capture, const std::vector<uint64_t>& sizes, const Texts& kernels) {
    timeline_.calls.push_back({{now_, now_ + 5us}, name_of("cudaGraphLaunch"), thread});
    now_ += 1us;
    for (uint32_t group = 0; const uint64_t bytes : sizes) {
      add_call("ncclAllReduce", 9, bytes);
      std::tie(timeline_.nccl_calls.back().capture, timeline_.nccl_calls.back().group) =
          std::pair(capture, ++group);
    }
    for (uint32_t node = size_of(kernels); node > 0; --node) {
      add_work(kernels[node - 1], 0, (now_ += 10us) + 1ms);
      timeline_.graph_kernels.push_back({timeline_.work.back().span.start, 7, 0, 3 * node});
    }
  }

  // For each kernel, "BYTES#NUMBER" of each of its calls.
  Texts carried() {
    join_nccl_calls(timeline_, process);
    Texts all;
    for (const GpuWork& work : timeline_.work) {
      const NcclLaunch* launch = timeline_.nccl_launch_of(work);
      Texts calls;
      for (Index index = launch != nullptr ? launch->first : 0; launch != nullptr && index < launch->end;
           ++index) {
        const NcclCall& one = timeline_.nccl_calls[index];
        calls.push_back(std::to_string(one.bytes) + "#" +
                        (one.sequence == recording::unnumbered ? "?" : std::to_string(one.sequence)));
      }
      all.push_back(join(calls, " "));
    }
    return all;
  }

  Index thread = 0;
  int current_device = 0;

 private:
  Index name_of(const std::string& name) {
    if (std::ranges::count(timeline_.names, name) == 0) timeline_.names.push_back(name);
    return static_cast<Index>(std::ranges::find(timeline_.names, name) - timeline_.names.begin());
  }

  void add_call(const std::string& name, uint64_t communicator, uint64_t bytes) {
    const uint64_t sequence = counts_[{communicator, -1}]++;
    timeline_.nccl_calls.push_back({now_, name_of(name), thread, communicator, sequence, bytes, -1, false,
                                    current_device, sequence - counts_[{communicator, current_device}]++});
  }

  void add_work(const std::string& operation, int device, Time start) {
    timeline_.configs.push_back({name_of("ncclDevKernel_" + operation), WorkKind::communication});
    timeline_.work.push_back({{start, start + 1us},
                              size_of(timeline_.configs) - 1,
                              size_of(timeline_.calls) - 1,
                              7,
                              static_cast<uint16_t>(device),
                              WorkKind::communication});
  }

  Timeline timeline_;
  Time now_ = 1ms;
  std::map<std::pair<uint64_t, int>, uint64_t> counts_;
};

using CommunicatorRows = std::vector<recording::Communicator>;

// "RANK/SIZE" in the communicator 9, for each process. Those are the ranks of a larger one, in order.
Texts ranks_from(std::vector<CommunicatorRows> rows) {
  std::vector<ProcessInfo> processes(rows.size());
  for (size_t index = 0; index < rows.size(); ++index) {
    rows[index].push_back({0, "ncclCommInitRank", 1, 0, 64, static_cast<int>(index)});
    processes[index].file = std::to_string(index);
    processes[index].communicators = communicators_in(rows[index]);
  }
  Texts ranks;
  for (auto& [file, own] : find_communicator_ranks(processes)) {
    std::string text = own[9].by_device.empty() ? std::to_string(own[9].rank) : "";
    for (const auto& [device, rank] : own[9].by_device) text += std::to_string(rank);
    ranks.push_back(text + "/" + std::to_string(own[9].size));
  }
  return ranks;
}

recording::Communicator used(const char* call, int peer = -1, int device = 0) {
  return {.call = call, .id = 9, .device = device, .peer = peer};
}

struct SeriesJob {
  const char* kernel = "deep_ep::internode::dispatch()";
  std::vector<int> groups{};         // of each rank
  std::vector<std::string> hosts{};  // of each rank; or all on one
  bool imported = false, has_steps = false, groups_in_step = false;
  Time skew{0};   // between the clocks of neighbouring ranks
  int lost = -1;  // a kernel that rank 1's recording lacks
};

// Odd ranks begin five kernels later. Returns the share of kernels that are matched, and expects that each
// is matched with just those that it met.
double matched_share(const SeriesJob& job) {
  constexpr int meetings = 200, in_step = 5;
  const size_t count = job.groups.size();
  std::vector<Collectives> ranks(count);
  std::vector<ProcessInfo> processes(count);
  std::vector<std::vector<int>> truth(count);
  std::vector<SeriesOwner> owners;
  std::vector<Collectives*> own;
  for (size_t rank = 0; rank < count; ++rank) {
    std::mt19937 of_group(job.groups_in_step ? 0 : static_cast<unsigned>(job.groups[rank])),
        of_rank(static_cast<unsigned>(rank));
    unit::TimelineMaker maker;
    const auto skew = static_cast<int>(job.skew * rank / 1us);
    for (int meeting = 0; meeting < meetings; ++meeting) {
      const int end = skew + 1000 * (meeting + 1) + static_cast<int>(of_group() % 400);
      const int start = end - 20 - (of_rank() % 2 == 0 ? 0 : static_cast<int>(of_rank() % 400));
      if ((rank % 2 == 1 && meeting < in_step) || (rank == 1 && meeting == job.lost)) continue;
      if (job.has_steps && meeting % in_step == 0)
        maker.range("ProfilerStep#" + std::to_string(meeting / in_step), start - 5, start + 4000);
      maker.work(job.kernel, start - 2, start, end + static_cast<int>(of_rank() % 3), 0,
                 WorkKind::communication);
      truth[rank].push_back(meeting * 100 + job.groups[rank]);
    }
    processes[rank].imported = job.imported;
    processes[rank].host = !job.hosts.empty() ? job.hosts[rank]
                           : job.imported     ? "rank-" + std::to_string(rank)
                                              : "n1";
    ranks[rank] = find_collectives(maker.make(), {}, static_cast<Index>(rank), !job.imported);
    owners.push_back({&ranks[rank], &processes[rank], Rank{static_cast<int>(rank)}});
    own.push_back(&ranks[rank]);
  }
  LocalExchange local;
  match_series(local, owners, job.imported ? std::nullopt : std::optional<Time>(10us));
  match_across(local, own, 1, 10us);
  std::map<uint64_t, int> meeting_of_key;
  std::map<int, uint64_t> key_of_meeting, communicators;
  size_t matched = 0, all = 0;
  for (size_t rank = 0; rank < count; ++rank) {
    all += ranks[rank].all.size();
    for (const Attendance& one : ranks[rank].attendances) {
      const int meeting = truth[rank][one.collective];
      const uint64_t communicator = ranks[rank].all[one.collective].communicator;
      EXPECT_EQ(meeting_of_key.try_emplace(one.key, meeting).first->second, meeting);
      EXPECT_EQ(key_of_meeting.try_emplace(meeting, one.key).first->second, one.key);
      EXPECT(communicator != 0 &&
             communicators.try_emplace(job.groups[rank], communicator).first->second == communicator);
      ++matched;
    }
  }
  return static_cast<double>(matched) / static_cast<double>(all);
}

}  // namespace

TEST(calls_without_a_kernel_are_carried_by_none) {
  NcclScript script;
  script.process.communicators = {{5, 0, 1}};
  script.call("ncclAllGather", 9, 1000);
  script.call("ncclAllReduce", 9, 8, [&] { script.kernel("AllReduce"); });
  script.range("ncclGroupStart");
  script.call("ncclAllReduce", 5, 2000);
  script.call("ncclAllReduce", 9, 16);
  script.call("ncclAllReduce", 9, 32);
  script.range("ncclGroupEnd", [&] { script.kernel("AllReduce"); });
  // A non-blocking communicator.
  script.call("ncclAllGather", 9, 3000);
  script.call("ncclAllReduce", 9, 64);
  script.thread = 1;
  script.kernel("AllReduce");
  EXPECT_EQ(script.carried(), Texts{"8#1", "16#2 32#3", "64#5"});
}

TEST(each_communicator_of_a_group_has_its_own_kernel) {
  NcclScript script;
  script.range("ncclGroupStart");
  script.call("ncclAllReduce", 9, 8);
  script.call("ncclAllReduce", 4, 16);
  script.range("ncclGroupEnd", [&] { script.kernel("AllReduce"), script.kernel("AllReduce"); });
  EXPECT_EQ(script.carried(), Texts{"16#0", "8#0"});
}

TEST(imported_launches_of_one_instant_keep_their_own_calls) {
  unit::TimelineMaker maker;
  for (const int start : {20, 30})
    maker.work("ncclDevKernel_SendRecv", 10, start, start + 5, 0, WorkKind::communication);
  Timeline timeline = maker.make();
  timeline.work[1].launch = 1;
  timeline.nccl_calls = {{10us, 0, 0, 9}, {10us, 0, 0, 4}};
  ProcessInfo process;
  process.imported = true;
  join_nccl_calls(timeline, process);
  std::vector<uint64_t> communicators;
  for (const GpuWork& work : timeline.work)
    communicators.push_back(timeline.nccl_calls[timeline.nccl_launch_of(work)->first].communicator);
  EXPECT_EQ(communicators, std::vector<uint64_t>{9, 4});
}

TEST(a_replays_kernels_carry_its_calls_in_the_order_of_their_nodes_or_none) {
  NcclScript script;
  script.replay(1, {8, 16}, {"AllReduce", "AllReduce"});
  script.call("ncclAllReduce", 9, 4, [&] { script.kernel("AllReduce"); });
  script.replay(2, {32, 64}, {"AllReduce"});
  script.replay(3, {128}, {"AllGather"});
  // It hangs in its second kernel, which is never reported.
  script.replay(1, {8, 16}, {"AllReduce"});
  EXPECT_EQ(script.carried(), Texts{"16#1", "8#0", "4#2", "", "", "8#6"});
}

TEST(a_process_with_several_gpus_numbers_the_calls_of_each) {
  NcclScript threads;
  for (const int device : {0, 0, 1, 0, 1, 1}) {
    threads.thread = static_cast<Index>(threads.current_device = device);
    threads.call("ncclAllReduce", 9, 8, [&] { threads.kernel("AllReduce", device); });
  }
  EXPECT_EQ(threads.carried(), Texts{"8#0", "8#1", "8#0", "8#2", "8#1", "8#2"});

  for (const bool sets_device : {false, true}) {
    NcclScript grouped;
    for (int step = 0; step < 2; ++step) {
      grouped.range("ncclGroupStart");
      for (const int device : {0, 1}) {
        grouped.current_device = sets_device ? device : 0;
        for (const uint64_t bytes : {8U, 16U}) grouped.call("ncclAllReduce", 9, bytes);
      }
      grouped.range("ncclGroupEnd", [&] { grouped.kernel("AllReduce", 1), grouped.kernel("AllReduce", 0); });
    }
    EXPECT_EQ(grouped.carried(), Texts{"8#0 16#1", "8#0 16#1", "8#2 16#3", "8#2 16#3"});
  }

  NcclScript unknown;
  for (const int device : {0, 1})
    unknown.call("ncclAllReduce", 9, 8, [&] { unknown.kernel("AllReduce", device); });
  EXPECT_EQ(unknown.carried(), Texts{"8#?", "8#?"});
}

TEST(a_communicator_that_is_not_described_has_those_who_use_it) {
  EXPECT_EQ(ranks_from({{used("ncclAllReduce")}, {used("ncclAllReduce")}}), Texts{"0/2", "1/2"});
  EXPECT_EQ(ranks_from({{used("ncclAllReduce")}}), Texts{"-1/0"});
  // A pipeline that runs against the order of the world's ranks, and one in neither order.
  const CommunicatorRows first{used("ncclSend", 1)}, last{used("ncclRecv", 1)};
  const CommunicatorRows middle{used("ncclRecv", 0), used("ncclSend", 2)};
  EXPECT_EQ(ranks_from({last, middle, first}), Texts{"2/3", "1/3", "0/3"});
  EXPECT_EQ(ranks_from({middle, first, last}), Texts{"-1/3", "-1/3", "-1/3"});
  // It was described before it had an id, or at its end.
  const auto without_id = [](int size, int rank, int device) {
    return recording::Communicator{0, "ncclCommInitRankConfig", 0, 0, size, rank, device};
  };
  EXPECT_EQ(ranks_from(
                {{without_id(2, 1, 0), used("ncclAllReduce")}, {without_id(2, 0, 0), used("ncclAllReduce")}}),
            Texts{"1/2", "0/2"});
  EXPECT_EQ(ranks_from({{without_id(4, 0, 0), without_id(4, 1, 1), used("ncclAllReduce")},
                        {without_id(4, 3, 0), without_id(4, 2, 1), used("ncclAllReduce")}}),
            Texts{"01/4", "32/4"});
  EXPECT_EQ(ranks_from({{used("ncclAllReduce"), {0, "ncclCommDestroy", 9, 0, 8, 5}}}), Texts{"5/8"});
  EXPECT_EQ(ranks_from({{{0, "ncclCommInitAll", 9, 0, 2}, used("ncclSend", 1, 0), used("ncclRecv", 0, 1)}}),
            Texts{"01/2"});
}

TEST(kernels_without_calls_meet_only_those_of_their_own_group) {
  const std::vector pairs{1, 1, 2, 2}, strided{1, 2, 1, 2, 1, 2}, one{1, 1, 1, 1};
  const char* custom = "void vllm::cross_device_reduce_1stage<float, 2>(vllm::RankData*)";
  const char* nccl = "ncclDevKernel_AllReduce_Sum_f32_RING_LL(int)";
  EXPECT(matched_share({.groups = pairs}) > 0.98);
  EXPECT(matched_share({.groups = strided, .hosts = {"a", "a", "b", "b", "c", "c"}}) > 0.98);
  EXPECT(matched_share(
             {.kernel = custom, .groups = pairs, .hosts = {"a", "a", "b", "b"}, .groups_in_step = true}) >
         0.98);
  EXPECT(matched_share({.kernel = "nvshmemi_signal_op_kernel()", .groups = one}) == 0);
  // Imported traces, by their steps or by their wall clocks.
  EXPECT(matched_share({.kernel = nccl, .groups = pairs, .imported = true, .has_steps = true, .skew = 70ms}) >
         0.98);
  EXPECT(matched_share({.kernel = nccl, .groups = one, .imported = true, .skew = 50us}) > 0.98);
  EXPECT(matched_share({.kernel = nccl, .groups = one, .imported = true, .skew = 70ms}) == 0);
  EXPECT(matched_share({.kernel = nccl, .groups = {1, 1}, .imported = true, .has_steps = true, .lost = 172}) >
         0.95);
  EXPECT(matched_share({.kernel = nccl, .groups = {1, 1}, .imported = true, .lost = 172}) == 0);
}

TEST(the_kernels_of_other_libraries_communicate_and_their_look_alikes_do_not) {
  const std::vector<std::pair<const char*, const char*>> kernels{
      {"_ZN7deep_ep9intranode8dispatchILi8EEEvPi", "dispatch (DeepEP)"},
      {"void deep_ep::elastic::hybrid_combine_impl<8>(int*)", "combine (DeepEP)"},
      {"void deep_ep::legacy::internode::cached_notify<false>(int)", "notify combine (DeepEP)"},
      {"void deep_ep::elastic::dispatch_copy_epilogue_impl<8>(int*)", ""},
      {"void deep_ep::layout::get_dispatch_layout<256>(long const*)", ""},
      {"void pack<deep_ep::dispatch_args>(deep_ep::dispatch_args)", ""},
      {"void rdxn_on_stream_kernel<float, (rdxn_ops)5>(int)", "AllReduce (NVSHMEM)"},
      {"nvshmemi_signal_wait_until_on_stream_kernel(unsigned long volatile*)", "Wait (NVSHMEM)"},
      {"void nvshmemi_init_array_kernel<long>(long*)", ""},
      {"void tensorrt_llm::kernels::moe_comm::moeA2ADispatchKernel<8>(int)", "dispatch (TensorRT-LLM)"},
      {"tensorrt_llm::kernels::moe_comm::moeA2APrepareDispatchKernel(int*)", ""},
      {"void flashinfer::trtllm_mnnvl_allreduce::twoshotAllreduceKernel<2>(int)", "AllReduce (FlashInfer)"},
      {"void flashinfer::trtllm_allreduce::reduce_fusion::rms_norm_kernel<float>(int)", ""},
      {"void flashinfer::trtllm_alltoall::computeSendRecvIndicesKernel<8>(int)", ""},
      {"void (anonymous namespace)::multimem_all_gather_kernel<16>(char*)", "AllGather (symmetric memory)"},
      {"void (anonymous namespace)::all_reduce_one_shot_push_kernel<__half>(int)", "AllReduce (custom)"},
      {"triton_poi_fused_add_one_shot_all_reduce_3", ""},
      {"void mscclpp::collective::allreducePacket<float>(float*)", "AllReduce (MSCCL++)"},
      {"void userbuffers_fp16_sum_inplace_gpu_mc_rs_oop<8>(int)", "ReduceScatter (userbuffers)"},
      {"kuserbuffers_inc(int*)", ""},
      {"ncclSymkDevKernel_AllGather_LL(ncclSymkDevWorkArgs4K)", "AllGather"}};
  for (const auto& [name, operation] : kernels) {
    EXPECT_EQ(communication_of(demangle(name)).value_or(CommunicationKernel()).operation,
              std::string(operation));
    EXPECT(*operation == 0 || may_communicate(name));
  }
}
