// The layouts of jobs that communicate as well-known frameworks do, and the findings about their
// communication.
#include "core/analysis/communication/pass.hpp"
#include "core/base/text.hpp"
#include "tests/unit/scripted_job.hpp"

using namespace gpu_profile;
using unit::RankScript;
using unit::run_script;

namespace {

constexpr uint64_t megabytes = 1 << 20;
constexpr int layers_of_model = 4;

// "data 0,1; pipeline 0,2".
std::string groups_in(const Summary& summary) {
  std::vector<std::string> groups;
  for (const LayoutGroup& group : summary.layout.groups) {
    std::vector<int> ranks;
    for (const Rank rank : group.ranks) ranks.push_back(number(rank));
    groups.push_back(fmt::format("{} {}", role_name(group.role), fmt::join(ranks, ",")));
  }
  return join(groups, "; ");
}

std::string axes_of(const Summary& summary) {
  return layout_text(summary.layout, summary.expected_ranks);
}

std::string kinds_in(const Findings& findings) {
  std::vector<std::string> kinds;
  for (const Finding& finding : findings) kinds.push_back(finding.kind);
  return join(kinds, " ");
}

// A forward pass of 4 ms and a backward pass of 8 ms. `after_layer` is told whether it is in the second.
void add_model_passes(RankScript& script, const std::function<void(bool backward)>& after_layer,
                      bool with_ranges = true) {
  for (const bool backward : {false, true}) {
    const auto pass = [&] {
      for (int layer = 0; layer < layers_of_model; ++layer) {
        script.kernel(backward ? "gelu_backward" : "gelu", 100us);
        script.kernel("gemm", backward ? 1900us : 900us);
        after_layer(backward);
      }
    };
    with_ranges ? script.in_range(backward ? "backward" : "forward", pass) : pass();
  }
}

void reduce_beside(RankScript& script, const RankScript::Members& group, Time length = 100us) {
  script.collective("ncclAllReduce", group, 25 * megabytes, length, true);
}

struct PipelinePlan {
  RankScript::Members stages;
  int micro_batches = 4, virtual_stages = 1;
  bool trains = true, by_pairs = false;
  std::function<void()> in_chunk = [] {};
};

// All forward passes and then all backward passes, in ticks that each end with one exchange.
void add_pipeline_pass(RankScript& script, const PipelinePlan& schedule, bool backward) {
  RankScript::Members chain = schedule.stages, all = chain;
  if (backward) std::reverse(chain.begin(), chain.end());
  std::sort(all.begin(), all.end());
  const auto count = static_cast<int>(chain.size());
  const int chunks = schedule.micro_batches * schedule.virtual_stages;
  const auto own = static_cast<int>(std::find(chain.begin(), chain.end(), script.rank) - chain.begin());
  const int previous = (own + count - 1) % count;
  const int to = chain[static_cast<size_t>((own + 1) % count)], from = chain[static_cast<size_t>(previous)];
  for (int tick = 0; tick < chunks + count; ++tick) {
    const auto sends = [&](int stage) {
      return tick >= stage && tick - stage < chunks - (stage + 1 == count ? schedule.micro_batches : 0);
    };
    if (tick >= own && tick - own < chunks) {
      script.in_range(backward ? "backward" : "forward", [&] {
        script.kernel("attention");
        schedule.in_chunk();
        script.kernel("gemm");
      });
    }
    const auto only_if = [](bool is_so, int rank) {
      return is_so ? RankScript::Members{rank} : RankScript::Members();
    };
    if (schedule.by_pairs) {
      script.exchange({std::min(script.rank, to), std::max(script.rank, to)}, only_if(sends(own), to), {});
      script.exchange({std::min(script.rank, from), std::max(script.rank, from)}, {},
                      only_if(sends(previous), from));
    } else {
      script.exchange(all, only_if(sends(own), to), only_if(sends(previous), from));
    }
  }
}

void add_pipeline(RankScript& script, const PipelinePlan& schedule) {
  add_pipeline_pass(script, schedule, false);
  if (schedule.trains) add_pipeline_pass(script, schedule, true);
}

void pass_round_ring(RankScript& script, const RankScript::Members& ring) {
  const auto own = static_cast<size_t>(std::find(ring.begin(), ring.end(), script.rank) - ring.begin());
  script.exchange(ring, {ring[(own + 1) % ring.size()]}, {ring[(own + ring.size() - 1) % ring.size()]});
}

}  // namespace

TEST(the_model_job_has_its_three_axes_with_ranges_and_without) {
  for (const bool nvtx : {true, false}) {
    const std::string folder = unit::scratch_folder() + "/job";
    jobs::write_recordings(
        {.data = 2, .tensor = 2, .stages = 3, .steps = 6, .layers = 1, .nvtx = nvtx, .cause = ""}, folder);
    const Summary summary = unit::summary_of_profile(folder);
    EXPECT_EQ(axes_of(summary), "2 data x 2 tensor x 3 pipeline");
    EXPECT(summary.layout.stages.at(2) == std::vector({Rank{8}, Rank{9}, Rank{10}, Rank{11}}));
    EXPECT_EQ(summary.layout.groups.back().micro_batches, 6);
  }
}

TEST(weights_that_are_gathered_are_data_parallel_and_activations_tensor_parallel) {
  for (const bool with_ranges : {true, false}) {
    const Summary summary = run_script(8, [&](RankScript& script) {
      const auto after_layer = [&](bool backward) {
        for (const char* call : {"ncclReduceScatter", "ncclAllGather"})
          script.collective(call, script.along(1, 2), megabytes);
        script.collective("ncclAllGather", script.along(2, 2), megabytes, 100us, true);
        if (!backward) return;
        script.collective("ncclReduceScatter", script.along(2, 2), megabytes, 100us, true);
        reduce_beside(script, script.along(4, 2));
      };
      add_model_passes(script, after_layer, with_ranges);
      script.collective("ncclAllReduce", script.world(), 4);
      script.update();
    });
    EXPECT_EQ(groups_in(summary),
              "data 0,2; data 0,4; data 1,3; data 1,5; data 2,6; data 3,7; data 4,6; data 5,7; "
              "tensor 0,1; tensor 2,3; tensor 4,5; tensor 6,7; unknown 0,1,2,3,4,5,6,7");
    EXPECT_EQ(axes_of(summary), "4 data x 2 tensor");
    EXPECT_EQ(kinds_in(summary.findings), "");
  }
}

TEST(a_pipeline_has_its_order_its_micro_batches_and_its_virtual_stages) {
  for (const PipelinePlan& schedule :
       {PipelinePlan{{3, 0, 2, 1}, 5}, PipelinePlan{{0, 1, 2, 3}, 4, 3}, PipelinePlan{{1, 0}, 4, 2},
        PipelinePlan{{0, 1}, 1}, PipelinePlan{{0, 1, 2}, 3, 1, true, true},
        PipelinePlan{{4, 3, 2, 1, 0}, 6, 1, false}}) {
    const Summary summary = run_script(static_cast<int>(schedule.stages.size()), [&](RankScript& script) {
      add_pipeline(script, schedule);
      const auto [low, high] = std::minmax(schedule.stages.front(), schedule.stages.back());
      if (schedule.trains && (script.rank == low || script.rank == high))
        script.collective("ncclAllReduce", {low, high}, 100 * megabytes);
      script.collective("ncclAllReduce", script.world(), 4);
      if (schedule.trains) script.update();
    });
    EXPECT_EQ(groups_in(summary), fmt::format("pipeline {}", fmt::join(schedule.stages, ",")));
    EXPECT_EQ(summary.layout.groups[0].micro_batches, schedule.micro_batches);
    EXPECT_EQ(summary.layout.groups[0].virtual_stages, schedule.virtual_stages);
  }
}

TEST(ring_attention_is_no_pipeline_and_does_not_hide_one) {
  const Summary summary = run_script(6, [](RankScript& script) {
    add_pipeline(script, {.stages = script.along(3, 2),
                          .in_chunk = [&] { pass_round_ring(script, script.along(1, 3)); }});
    reduce_beside(script, script.along(1, 3));
    script.update();
  });
  EXPECT_EQ(groups_in(summary),
            "data 0,1,2; data 3,4,5; pipeline 0,3; pipeline 1,4; pipeline 2,5; unknown 0,1,2; unknown 3,4,5");
}

TEST(a_halo_exchange_is_no_pipeline) {
  // The second is a convolution that is split in space.
  for (const char* kernel : {"stencil", "conv_dgrad"}) {
    const Summary summary = run_script(4, [&](RankScript& script) {
      const RankScript::Members left(script.rank > 0 ? 1 : 0, script.rank - 1),
          right(script.rank < 3 ? 1 : 0, script.rank + 1);
      script.kernel(kernel);
      script.exchange(script.world(), right, left);
      script.kernel("unpack", 10us);
      script.exchange(script.world(), left, right);
      script.collective("ncclAllReduce", script.world(), 8);
    });
    EXPECT_EQ(groups_in(summary), "unknown 0,1,2,3");
    EXPECT_EQ(axes_of(summary), "");
  }
}

TEST(a_pipeline_that_lacks_ranks_has_no_stages) {
  const auto step = [](RankScript& script) {
    add_pipeline(script, {{0, 1, 2, 3}});
    script.update();
  };
  const Summary summary = run_script(4, step, 1);
  EXPECT_EQ(groups_in(summary), "pipeline 0,1,2");
  EXPECT_EQ(summary.layout.groups[0].size, 0);
  EXPECT(summary.layout.stages.empty() && !summary.layout.groups[0].micro_batches);
}

TEST(all_to_alls_are_for_experts_unless_they_surround_an_attention_or_embeddings) {
  for (const auto& [kernel, groups] :
       {std::pair("grouped_gemm", "expert"), {"flash_attention", "unknown"}, {"embedding_bag", "unknown"}}) {
    const Summary summary = run_script(4, [&, name = kernel](RankScript& script) {
      add_model_passes(script, [&](bool backward) {
        script.exchange(script.world(), script.world(), script.world());
        script.kernel(name);
        script.exchange(script.world(), script.world(), script.world());
        if (backward) reduce_beside(script, script.world());
      });
      script.update();
    });
    EXPECT_EQ(groups_in(summary), fmt::format("data 0,1,2,3; {} 0,1,2,3", groups));
    EXPECT_EQ(axes_of(summary), groups == std::string("expert") ? "4 data, experts over 4" : "4 data");
  }
}

TEST(a_custom_all_reduce_belongs_to_those_that_it_meets_or_else_to_the_innermost_communicator) {
  for (const int in_step : {2, 1}) {
    const Summary summary = run_script(4, [&](RankScript& script) {
      if (in_step == 1) script.communicator(script.along(1, 2));
      for (int layer = 0; layer < layers_of_model; ++layer) {
        script.kernel("paged_attention", 1ms + script.rank / in_step * 137us);
        script.actions.push_back({jobs::Action::communicate, "vllm::cross_device_reduce_1stage", 20us});
      }
    });
    EXPECT_EQ(groups_in(summary), "tensor 0,1; tensor 2,3");
  }
}

TEST(gradients_that_are_reduced_after_the_backward_pass_could_overlap) {
  const auto job = [](Time length, bool overlaps) {
    return run_script(2, [&](RankScript& script) {
      add_model_passes(script, [&](bool backward) {
        if (backward && overlaps) reduce_beside(script, script.world(), length / layers_of_model);
      });
      if (!overlaps) script.in_range("sync", [&] { reduce_beside(script, script.world(), length); });
      script.update();
    });
  };
  const Findings findings = job(5ms, false).findings;
  EXPECT_EQ(kinds_in(findings), "exposed-communication");
  EXPECT_EQ(findings[0].cost_per_step, 4ms);
  EXPECT_EQ(findings[0].range, (RangePath{"step", "sync"}));
  EXPECT_EQ(
      std::pair(findings[0].remedies.at(0).operation, std::lround(100 * findings[0].remedies[0].factor)),
      std::pair(std::string("AllReduce"), 20L));
  // No more can be hidden than the backward pass lasts.
  EXPECT_EQ(job(50ms, false).findings.at(0).cost_per_step, 6400us);
  EXPECT_EQ(kinds_in(job(700us, false).findings), "");
  EXPECT_EQ(kinds_in(job(50ms, true).findings), "");
}

TEST(blocking_all_reduces_are_a_finding_for_gradients_and_not_for_activations) {
  for (const bool also_forward : {false, true}) {
    const Summary summary = run_script(2, [&](RankScript& script) {
      add_model_passes(script, [&](bool backward) {
        if (backward || also_forward) script.collective("ncclAllReduce", script.world(), 8 * megabytes, 1ms);
      });
      script.update();
    });
    EXPECT_EQ(axes_of(summary), also_forward ? "2 tensor" : "2 data");
    EXPECT_EQ(kinds_in(summary.findings), also_forward ? "" : "exposed-communication");
  }
}

TEST(gradients_that_are_reduced_in_every_micro_batch_cost_all_but_the_last_time) {
  const auto job = [](const char* call, bool always, bool updates_always) {
    return run_script(2, [&](RankScript& script) {
      for (int batch = 1; batch <= 4; ++batch) {
        add_model_passes(script, [&](bool backward) {
          if (backward && (always || batch == 4))
            script.collective(call, script.world(), megabytes, 1500us, true);
        });
        script.kernel("join", 1us);
        script.actions.back().joins_streams = true;
        if (updates_always || batch == 4) script.update();
      }
    });
  };
  const Findings findings = job("ncclAllReduce", true, false).findings;
  EXPECT_EQ(kinds_in(findings), "repeated-reduction");
  EXPECT(std::chrono::abs(findings[0].cost_per_step.value() - 4500us) < 10us);
  EXPECT(has_any(findings[0].text, {"each of 4 micro-batches"}) && !has_any(findings[0].text, {"memory"}));
  EXPECT(has_any(job("ncclReduceScatter", true, false).findings.at(0).text, {"costs memory"}));
  EXPECT_EQ(kinds_in(job("ncclAllReduce", false, false).findings), "");
  EXPECT_EQ(kinds_in(job("ncclAllReduce", true, true).findings), "");
}

TEST(small_collectives_are_a_finding_if_they_could_be_one) {
  const auto job = [](int calls, bool trains) {
    return run_script(2, [&](RankScript& script) {
      if (trains) add_model_passes(script, [](bool) {});
      for (int call = 0; call < calls; ++call) {
        script.collective("ncclAllReduce", script.world(), 4096, 50us);
        script.kernel("axpy", 10us);
      }
      if (trains) script.update();
    });
  };
  const Summary summary = job(41, true);
  EXPECT_EQ(kinds_in(summary.findings), "small-collectives");
  EXPECT(std::chrono::abs(summary.findings[0].cost_per_step.value() - 1800us) < 10us);
  EXPECT_EQ(kinds_in(job(12, true).findings), "");
  // A solver needs each of its sums at once.
  EXPECT_EQ(kinds_in(job(41, false).findings), "");
}

TEST(a_bandwidth_is_held_against_peers_and_against_a_known_link) {
  // The pairs move 20 GB/s, unless the last is slower.
  const auto job = [](Time last_pair) {
    return run_script(6, [&](RankScript& script) {
      add_model_passes(script, [&](bool) {
        script.collective("ncclAllReduce", script.along(1, 2), 4'200'000,
                          script.rank >= 4 ? last_pair : 210us);
      });
      script.collective("ncclAllReduce", script.world(), 4);
      script.update();
    });
  };
  const auto judge = [](const Summary& summary, Findings findings = {}) {
    communication_pass.judge({summary, summary.main_ranks(), summary.totals}, findings);
    return findings;
  };
  Summary slow = job(840us);
  const Finding found = judge(slow).at(0);
  EXPECT_EQ(std::pair(found.kind, found.reason),
            (std::pair<std::string, std::string>("low-bandwidth", "below-peers")));
  EXPECT(found.ranks == std::vector({Rank{4}, Rank{5}}) && found.remedies.at(0).communicators.size() == 1);
  EXPECT_EQ(found.cost_per_step, 8 * 630us / 3);
  EXPECT(has_any(found.text, {"5.00 GB/s"}) && has_any(found.text, {"20.0 GB/s"}));
  EXPECT_EQ(judge(slow, {{.kind = "straggler", .ranks = {Rank{4}}, .cause = "network", .text = ""}}).size(),
            1);
  slow.ranks[5].gpus[0].gpu.uuid = slow.ranks[4].gpus[0].gpu.uuid;
  EXPECT_EQ(kinds_in(judge(slow)), "");

  Summary even = job(380us);
  EXPECT_EQ(kinds_in(judge(even)), "");
  for (RankSummary& rank : even.ranks)
    rank.gpus[0].gpu.limits = {.max_pcie_generation = 4, .max_pcie_width = 16};
  EXPECT_EQ(kinds_in(judge(even)), "");
  for (RankSummary& rank : even.ranks) rank.gpus[0].gpu.limits = {.nvlinks = 18, .nvlink_mb_per_s = 25'000};
  EXPECT_EQ(judge(even).at(0).reason, "below-link");
}
