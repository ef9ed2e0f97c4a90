// The classes of a job's kernels, the findings about slow ones, and the hints.
#include "core/analysis/efficiency/faults.hpp"
#include "core/report/json.hpp"
#include "core/report/text.hpp"
#include "tests/unit/summaries.hpp"
#include "tests/unit/timelines.hpp"
// It includes check.h, and so comes last.
#include "tests/unit/scripted_job.hpp"

using namespace gpu_profile;

namespace efficiency_tests {
namespace {

const std::string h100 = "NVIDIA H100 80GB HBM3";
const std::string in_fp32 = "sm80_xmma_gemm_f32f32_f32f32_f32_tn_n_tilesize128x128x8_ffma";
const std::string in_tf32 = "sm90_xmma_gemm_f32f32_tf32f32_f32_tn_n_tilesize128x128x32";
const std::string in_bf16 = "nvjet_sm90_tst_256x128_64x4_1x2_h_bz_coopA_TNT";
const std::string odd_sized =
    "void cutlass::Kernel2<cutlass_75_tensorop_bf16_s1688gemm_bf16_128x128_tn_align1>(P)";
const std::string adds =
    "void at::native::vectorized_elementwise_kernel<4, at::native::CUDAFunctor_add<float> >(int)";
const std::string softmax = "void softmax_warp_forward<float, float, float, 10, false, false>(float*)";

struct Launched {
  std::string name;
  int length = 0;  // in microseconds
  std::array<uint32_t, 2> grid{1024, 64};
};

// Twelve steps of those kernels. The host takes `launch` microseconds for each, and waits at the end of a
// step.
Timeline steps_of(const std::vector<Launched>& kernels, int launch = 2) {
  unit::TimelineMaker maker;
  for (int step = 0, start = 0; step < 12; ++step) {
    int host = start, gpu = start;
    for (const Launched& kernel : kernels) {
      host += launch;
      gpu = std::max(gpu, host + 2) + kernel.length;
      maker.work(kernel.name, host, gpu - kernel.length, gpu);
    }
    maker.call("cudaDeviceSynchronize", host + 1, gpu + 1);
    maker.range("step", start, gpu + 2);
    start = gpu + 2;
  }
  Timeline timeline = maker.make();
  for (WorkConfig& config : timeline.configs) {
    const auto kernel = std::ranges::find(kernels, timeline.names[config.name], &Launched::name);
    if (kernel != kernels.end())
      config.launch = {.grid_x = kernel->grid[0], .grid_y = kernel->grid[1], .grid_z = 1, .block_x = 128};
  }
  return timeline;
}

Summary summary_on(const std::string& gpu, const Timeline& timeline) {
  ProcessInfo process;
  process.gpus = {{0, recording::DeviceUse::worked, "", "", gpu, {}}};
  return unit::summary_of({timeline}, process);
}

Summary run_on(const std::string& gpu, const std::vector<Launched>& kernels, int launch = 2) {
  return summary_on(gpu, steps_of(kernels, launch));
}

std::string kinds_in(const auto& rows) {
  std::vector<std::string> kinds;
  for (const auto& row : rows) kinds.push_back(row.kind);
  return join(kinds, " ");
}

// The part of the step that the first finding saves.
double saved_by(const Summary& summary) {
  return ratio(summary.findings.at(0).saving_per_step.value(), summary.steps->mean);
}

const Launched large_fp32{in_fp32, 2760, {128, 32}};

}  // namespace

// The times after the fixes were measured on an H200, for the same sizes.
TEST(the_saving_of_slow_products_is_what_the_fix_gave_on_a_real_gpu) {
  const std::string even =
      "void cutlass::Kernel2<cutlass_80_tensorop_bf16_s16816gemm_bf16_256x128_64x3_tn_align2>(P)";
  const std::vector<std::tuple<Launched, int, const char*>> products{
      {large_fp32, 364, "no-tensor-cores"},
      {{in_fp32, 220, {2048, 1}}, 73, "no-tensor-cores"},
      {{odd_sized, 2105, {64, 32}}, 342, "unaligned-sizes"},
      {{even, 1038, {32, 32}}, 342, "unaligned-sizes"}};
  for (const auto& [product, fixed, kind] : products) {
    const Summary summary = run_on("NVIDIA H200", {product, product, product, product});
    EXPECT_EQ(kinds_in(summary.findings), kind);
    EXPECT(std::abs(1 - saved_by(summary) - static_cast<double>(fixed) / product.length) < 0.08);
    EXPECT(summary.findings[0].cost_per_step < summary.steps->mean);
  }
}

TEST(the_saving_follows_the_peaks_of_the_gpu) {
  EXPECT(saved_by(run_on(h100, {large_fp32})) > 0.8);
  EXPECT(saved_by(run_on("NVIDIA L40S", {large_fp32})) < 0.5);
  const Summary unknown = run_on("NVIDIA GeForce RTX 4090", {large_fp32});
  EXPECT_EQ(kinds_in(unknown.findings), "");
  EXPECT_EQ(kinds_in(unknown.hints), "no-tensor-cores");
  EXPECT_EQ(kinds_in(run_on("Tesla V100-SXM2-32GB", {{"volta_sgemm_128x64_nn", 2000}}).hints), "");
}

TEST(the_advice_on_tf32_is_in_the_terms_of_the_framework) {
  const auto text_beside = [](const std::string& other) {
    return run_on(h100, {large_fp32, {other, 100}}).findings.at(0).text;
  };
  EXPECT_HAS(text_beside(adds), "torch.set_float32_matmul_precision(\"high\")");
  EXPECT_HAS(text_beside(adds), "changes the results slightly");
  EXPECT_HAS(text_beside(adds), "--gpu-profile=operators");
  EXPECT_HAS(text_beside("loop_add_fusion"), "jax_default_matmul_precision");
  EXPECT_HAS(text_beside("advance_particles"), "CUBLAS_TF32_TENSOR_OP_MATH");
}

TEST(products_that_tf32_would_not_help_are_no_fault) {
  const std::vector<std::vector<Launched>> programs{
      {{in_bf16, 2000}, {in_fp32, 100, {32, 32}}},
      {{in_tf32, 2000}, large_fp32},
      {{"sm90_xmma_gemm_f64f64_f64f64_f64_nn_n_tilesize128x64x16", 2000}},
      {{"void gemv2T_kernel_val<int, int, float>(P)", 2000}},
      {{"void getrf_pivot<getrf_params_<float, 256> >(int)", 2000}, large_fp32},
      // It writes 1 GB, which takes all of that time.
      {{in_fp32, 380, {4096, 4}}},
      {{"sm90_xmma_fprop_implicit_gemm_f32f32_tf32f32_f32", 200}, {"ampere_scudnn_128x64_relu_nn_v1", 2000}}};
  for (const auto& kernels : programs)
    EXPECT_EQ(kernels[0].name + ": " + kinds_in(run_on(h100, kernels).findings), kernels[0].name + ": ");
}

TEST(the_products_inside_a_convolution_need_the_switch_of_cudnn) {
  const Summary summary = run_on(h100, {{"void cudnn::winogradForwardData4x4<float, float>(P)", 200},
                                        large_fp32,
                                        {"void cudnn::winogradForwardOutput4x4<float, float>(P)", 200},
                                        {adds, 100}});
  EXPECT_EQ(kinds_in(summary.findings), "no-tensor-cores");
  EXPECT_HAS(summary.findings[0].text, "torch.backends.cudnn.allow_tf32");
}

TEST(slow_products_are_not_told_where_the_gpu_waits_for_its_launches) {
  const std::vector<Launched> kernels(200, {in_fp32, 40, {8, 8}});
  EXPECT_EQ(kinds_in(run_on(h100, kernels).findings), "no-tensor-cores");
  const Summary waiting = run_on(h100, kernels, 60);
  EXPECT_EQ(kinds_in(waiting.findings), "launch-bound");
  // With the kernels as they are.
  EXPECT(waiting.replay.ideal_step >= 200 * 40us);
}

TEST(a_blocking_copy_follows_the_products_that_it_waits_for) {
  const auto saving_with = [](int called, int ended, int gap) {
    unit::TimelineMaker maker;
    for (int start = 0; start < 120'000; start += 10'000) {
      maker.range("step", start, start + 10'000);
      maker.work(in_fp32, start, start + 5, start + ended);
      maker.work("copy", start + called, start + ended + gap, start + 9'990, 0, WorkKind::copy);
    }
    Timeline timeline = maker.make();
    for (const GpuWork& work : timeline.work) {
      if (work.kind != WorkKind::copy) continue;
      timeline.configs[work.config].from = recording::Memory::device;
      timeline.configs[work.config].to = recording::Memory::pageable;
      timeline.calls[work.launch].span.end = work.span.end + 5us;
    }
    Summary summary = summary_on("NVIDIA H200", timeline);
    std::erase_if(summary.findings, [](const Finding& one) { return one.kind != "no-tensor-cores"; });
    return saved_by(summary);
  };
  EXPECT(saving_with(10, 9'900, 2) > 0.8);
  EXPECT(std::abs(saving_with(10, 9'900, 20) - saving_with(10, 9'900, 2)) < 0.01);
  // The copy's own delay after its call stays.
  EXPECT(saving_with(4'500, 5'000, 3'000) < 0.1);
}

TEST(a_kernel_that_waits_for_room_beside_another_stream_follows_that) {
  unit::TimelineMaker maker;
  for (int start = 0; start < 120'000; start += 10'000) {
    maker.range("step", start, start + 10'000);
    maker.work(in_fp32, start, start + 5, start + 5'000);
    maker.work(in_fp32, start + 10, start + 4'950, start + 9'990).stream = 13;
    maker.call("cudaDeviceSynchronize", start + 20, start + 9'995);
  }
  const Summary summary = summary_on("NVIDIA H200", maker.make());
  EXPECT_EQ(summary.replay.replayed_step, summary.replay.recorded_step);
  EXPECT(saved_by(summary) > 0.8 && saved_by(summary) < 0.87);
}

TEST(a_run_of_kernels_keeps_what_their_fixes_would_gain) {
  replay::Graph graph;
  const std::array faults{KernelFault::none, KernelFault::fp32_products, KernelFault::none,
                          KernelFault::unaligned};
  for (Index index = 0; const KernelFault fault : faults) {
    if (index > 0) graph.edges.push_back({Time(0), index - 1});
    graph.nodes.push_back(
        {.at = index * 1ms,
         .length = 1ms,
         .edges_end = index,
         .if_mended = fault == KernelFault::none ? 1 : 0.25F,
         .launches = 1,
         .fault_code = static_cast<uint8_t>(static_cast<uint8_t>(fault) % kernel_fault_count)});
    ++index;
  }
  replay::merge_kernels(graph, 10);
  EXPECT_EQ(graph.nodes.size(), 2);
  EXPECT_EQ(graph.nodes[0].fault(), KernelFault::fp32_products);
  EXPECT_EQ(scaled(graph.nodes[0].length, graph.nodes[0].if_mended), 2250us);
  EXPECT_EQ(graph.nodes[1].fault(), KernelFault::unaligned);
}

TEST(what_a_straggler_computes_beyond_its_peers_is_charged_once) {
  const auto with_late_rank = [](Time extra) {
    const auto step = [&](unit::RankScript& script) {
      script.kernel("void dgrad_engine<float>(int)", 10ms + (script.rank == 1 ? extra : 0ms));
      script.collective("ncclAllReduce", script.world(), 1 << 20);
      script.update();
    };
    return unit::run_script(2, step, 0, h100);
  };
  const auto of_kernels = [](const Summary& summary) {
    const auto found = std::ranges::find(summary.findings, "kernels", &Finding::cause);
    EXPECT(found != summary.findings.end());
    return *found;
  };
  const Summary even = with_late_rank(0ms), late = with_late_rank(20ms);
  EXPECT_HAS(kinds_in(late.findings), "straggler");
  EXPECT(std::chrono::abs(*of_kernels(late).cost_per_step - *of_kernels(even).cost_per_step) < 500us);
  EXPECT(*of_kernels(late).saving_per_step > *of_kernels(even).saving_per_step * 2);
}

TEST(a_rank_without_the_names_of_its_kernels_gains_as_the_others_do) {
  const Summary summary = run_on(h100, {large_fp32});
  RankSummary nameless = summary.ranks[0];
  nameless.identity.rank = Rank{1};
  nameless.process.reduced = true;
  nameless.results = {};
  Findings findings;
  find_kernel_faults({summary, {summary.ranks.data(), &nameless}, summary.totals}, findings);
  EXPECT_EQ(findings.at(0).cost_per_step, summary.findings.at(0).cost_per_step);
  EXPECT(findings[0].remedies.at(1).ranks == std::vector{Rank{1}});
  EXPECT(std::abs(1 - findings[0].remedies[1].factor - saved_by(summary)) < 0.02);
}

TEST(each_hint_is_given_only_to_a_program_that_has_not_followed_it) {
  const std::string lists =
      "void at::native::multi_tensor_apply_kernel<Lists<2>, UnaryOpFunctor<float> >(int)";
  const std::string adam =
      "void at::native::multi_tensor_apply_kernel<Lists<4>, FusedAdamMathFunctor<float> >(int)";
  const std::string divides =
      "void at::native::vectorized_elementwise_kernel<4, addcdiv_cuda_kernel<float> >(int)";
  const std::string transposes = "void at::native::elementwise_kernel<128, 4, direct_copy_kernel_cuda>(int)";
  const std::string loss = "void at::native::nll_loss_forward_reduce_cuda_kernel_2d<float>(float*)";
  const Launched product{in_bf16, 1000};
  const std::vector<std::pair<const char*, std::vector<Launched>>> programs{
      {"fusion", {product, {adds, 100}, {adds, 100}}},
      {"", {product, {adds, 20}, {adds, 20}}},
      {"", {product, {adds, 200}, product, {adds, 200}}},
      {"", {product, {adds, 100}, {adds, 100}, {"triton_poi_fused_gelu_0", 200}}},
      {"unfused-optimizer", {product, {lists, 100}}},
      {"unfused-optimizer", {product, {adds, 100}, {divides, 100}}},
      {"", {product, {lists, 100}, {adam, 100}}},
      {"unfused-attention", {product, {adds, 10}, {softmax, 300}, product}},
      {"", {product, {softmax, 300}, {loss, 10}, {softmax, 300}, product}},
      {"layout", {product, {"void cudnn::nchwToNhwcKernel<float>(P)", 100}}},
      {"strided-copies", {product, {transposes, 200}}},
      {"small-grids", {product, {"relax", 1000, {66, 1}}}},
      {"", {product, {"relax", 1000, {67, 1}}}}};
  for (size_t index = 0; const auto& [hint, kernels] : programs) {
    const Summary summary = run_on(h100, kernels);
    const std::string place = std::to_string(index++) + ": ";
    EXPECT_EQ(place + kinds_in(summary.hints) + kinds_in(summary.findings), place + hint);
  }
}

TEST(the_summary_has_the_classes_and_then_the_hints) {
  const Summary summary = run_on(h100, {{in_bf16, 750}, {adds, 125}, {adds, 125}});
  EXPECT_HAS(brief_text(summary), "of the compute: matrix products 75%, elementwise 25%\n");
  EXPECT_HAS(brief_text(summary), "summary.txt has 1 hint");
  const std::string text = summary_text(summary);
  EXPECT_HAS(text.substr(text.find("No finding")),
             "Hint: Elementwise kernels that directly follow each other take 25%");
  const Json document = Json::parse(summary_json(summary));
  EXPECT(document["compute_shares"]["matmul"] == 0.75);
  EXPECT(document["hints"][0]["kind"] == "fusion");

  const Summary own = run_on(h100, {{"relax", 1000}});
  EXPECT(brief_text(own).find("of the compute") == std::string::npos);
  EXPECT(Json::parse(summary_json(own))["hints"] == Json::array());
}

}  // namespace efficiency_tests
