#include <bitset>
#include <random>

#include "core/analysis/gpu_time/partition.hpp"
#include "core/analysis/kernels/kernel_table.hpp"
#include "core/load/clock_map.hpp"
#include "core/model/wording.hpp"
#include "core/report/text_grid.hpp"
#include "core/vendor/kernel_names.hpp"
#include "tests/unit/timelines.hpp"
#include "tests/unit/unit.hpp"

using namespace gpu_profile;

namespace {

using Instants = std::bitset<64>;

Instants instants_of(const std::vector<Interval>& intervals) {
  Instants instants;
  for (const Interval& interval : intervals) {
    for (Time at = interval.start; at < interval.end; ++at) instants.set(static_cast<size_t>(at.count()));
  }
  return instants;
}

std::vector<int64_t> numbers_of(const Timeline& timeline, std::optional<uint32_t> device = {}) {
  const GpuTime gpu_time = partition_time(timeline, find_collectives(timeline, {}, 0, true), device).gpu_time;
  return {static_cast<int64_t>(gpu_time.kernels),
          gpu_time.span_length() / 1us,
          gpu_time.compute / 1us,
          gpu_time.comm / 1us,
          gpu_time.overlap / 1us,
          gpu_time.copy / 1us,
          gpu_time.idle / 1us};
}

}  // namespace

TEST(interval_sets_agree_with_sets_of_instants) {
  std::mt19937 random(1);
  const auto some_intervals = [&] {
    std::vector<Interval> intervals(random() % 8);
    for (Interval& interval : intervals) {
      interval.start = Time(random() % 54);
      interval.end = interval.start + Time(random() % 12) - 2ns;
    }
    return intervals;
  };
  for (int trial = 0; trial < 5000; ++trial) {
    const std::vector<Interval> left = some_intervals();
    const std::vector<Interval> right = some_intervals();
    const auto check = [](const IntervalSet& set, Instants expected) {
      EXPECT_EQ(instants_of(set.parts()).to_string(), expected.to_string());
      EXPECT_EQ(set.length().count(), expected.count());
      EXPECT_EQ(set.length_within({20ns, 40ns}).count(), (expected & instants_of({{20ns, 40ns}})).count());
      EXPECT_EQ(set.parts().size(), (expected & ~(expected << 1)).count());
    };
    check(either(IntervalSet(left), IntervalSet(right)), instants_of(left) | instants_of(right));
    check(both(IntervalSet(left), IntervalSet(right)), instants_of(left) & instants_of(right));
    check(without(IntervalSet(left), IntervalSet(right)), instants_of(left) & ~instants_of(right));
  }
}

TEST(figures_are_unions_cut_at_the_window) {
  unit::TimelineMaker maker;
  maker.work("k", 0, 0, 30);
  maker.work("k", 1, 20, 40).device = 1;
  maker.work("nccl", 2, 35, 60, 0, WorkKind::communication);
  maker.work("copy", 3, 55, 70, 0, WorkKind::copy);
  maker.work("k", 4, 90, 120);
  Timeline timeline = maker.make();
  timeline.window = {10us, 100us};
  EXPECT_EQ(numbers_of(timeline), std::vector<int64_t>{4, 90, 40, 25, 5, 10, 20});
  EXPECT_EQ(numbers_of(timeline, 1), std::vector<int64_t>{1, 20, 20, 0, 0, 0, 0});
  EXPECT(!partition_time({}, {}).gpu_time.span);
}

TEST(the_kernel_table_is_costliest_first) {
  unit::TimelineMaker maker;
  maker.work("rare", 0, 0, 12);
  maker.work("copy", 0, 0, 99, 0, WorkKind::copy);
  for (const int length : {9, 1, 3, 2}) maker.work("frequent", 0, 0, length);
  KernelSums sums;
  sums.add(maker.make());
  const std::vector<KernelRow> table = std::move(sums).table(maker.make().names);
  EXPECT_EQ(table.size(), 2);
  EXPECT_EQ(table[0].name, "frequent");
  EXPECT_EQ((std::vector{table[0].total, table[0].min, table[0].median, table[0].max}),
            std::vector<Time>{15us, 1us, 2us, 9us});
}

TEST(drift_is_corrected_between_samples) {
  const ClockMap map({{0s, 1000s, 5us}, {10s, 1000s + 200us, 7us}, {20s, 1000s + 200us, 5us}});
  EXPECT_EQ(map.offset_at(5s), 1000s + 100us);
  EXPECT_EQ(map.offset_at(25s), 1000s + 200us);
  EXPECT_EQ(map.error_over({0s, 20s}), 7us);
  EXPECT_EQ(map.error_over({0s, 22s}), 105us);
}

TEST(samples_from_a_busy_host_are_left_out_unless_they_disagree) {
  const ClockMap quiet({{0s, 0us, 5us}, {10s, 900us, 1ms}, {20s, -400us, 2ms}, {30s, 0us, 5us}});
  EXPECT_EQ(quiet.offset_at(10s), 0us);
  EXPECT_EQ(quiet.error_over({0s, 30s}), 5us);
  const ClockMap wandering({{0s, 0us, 5us}, {10s, 900us, 100us}, {20s, 0us, 5us}});
  EXPECT_EQ(wandering.offset_at(10s), 900us);
  EXPECT_EQ(wandering.error_over({0s, 20s}), 100us);
}

TEST(a_poor_first_or_last_sample_is_narrowed_to_what_the_drift_allows) {
  const ClockMap map({{0s, 480us, 740us}, {1s, 0us, 20us}, {3s, 900us, 1ms}});
  EXPECT_EQ(map.offset_at(0s), 0us);
  EXPECT_EQ(map.offset_at(3s), 10us);
  EXPECT_EQ(map.error_over({0s, 3s}), 110us);
  const ClockMap drifting({{0s, 0us, 20us}, {1s, 2ms, 1ms}});
  EXPECT_EQ(drifting.offset_at(1s), 2ms);
  EXPECT_EQ(drifting.error_over({0s, 1s}), 1ms);
}

TEST(a_name_that_doubles_with_every_few_bytes_stays_mangled) {
  std::string name = "_Z1f1AS_IS_S_E";
  EXPECT_EQ(demangle(name), "f(A, A<A, A>)");
  for (const char last : std::string_view("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
    name += fmt::format("S_IS{0}_S{0}_E", last);
  EXPECT_EQ(demangle(name), name);
}

TEST(kernel_names_keep_what_tells_them_apart) {
  EXPECT_EQ(shorten_kernel_name(demangle("_ZN4demo4axpyIfEEvT_PS1_")), "axpy<float>");
  EXPECT_EQ(demangle("f"), "f");
  EXPECT_EQ(demangle("_Znonsense"), "_Znonsense");
  EXPECT_EQ(
      shorten_kernel_name("void at::native::elementwise<4, at::native::(anonymous "
                          "namespace)::clamp(at::Iter&)::{lambda()#1}::"
                          "operator()() const::{lambda(float)#1}, std::array<char*, 2ul> >(int, float)"),
      "elementwise<4, clamp, array<char*, 2ul>>");
  EXPECT_EQ(shorten_kernel_name("void reduce<at::sum<float>::operator()(at::Iter&)::{lambda(float)#1}>(int)"),
            "reduce<sum<float>>");
  EXPECT_EQ(shorten_kernel_name(
                "std::enable_if<!(false), void>::type internal::gemvx::kernel<int, (bool)1>(Params)"),
            "kernel<int, 1>");
  EXPECT_EQ(shorten_kernel_name("odd(name"), "odd(name");
  EXPECT_EQ(shorten_kernel_name("(all)"), "(all)");
}

TEST(communication_is_told_by_the_function_not_its_arguments) {
  EXPECT(
      is_communication_kernel("ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevKernelArgsStorage<4096ul>)"));
  EXPECT(is_communication_kernel("void vllm::cross_device_reduce_1stage<float, 2>(vllm::RankData*)"));
  EXPECT(is_communication_kernel("rccl_main_kernel(ncclDevComm*, unsigned long, ncclWork*)"));
  EXPECT(is_communication_kernel("void rcclGenericKernel<1, false>(ncclDevKernelArgsStorage<4096ul>)"));
  EXPECT(is_communication_kernel("mscclKernel_Sum_half_Simple_false(ncclDevComm*, mscclAlgo*, mscclWork*)"));
  EXPECT(is_communication_kernel("void quickreduce::allreduce_prototype_twoshot<Q4, __half>(__half*)"));
  EXPECT(!is_communication_kernel("__amd_rocclr_copyBuffer"));
  EXPECT(!is_communication_kernel("void pack<ncclKernelArgs>(ncclDevKernelArgs*)"));
}

TEST(quantities_read_well) {
  EXPECT_EQ((std::vector{format_time(412ms), format_time(38200ms), format_time(999700ns), format_time(14ns)}),
            std::vector<std::string>{"412 ms", "38.2 s", "1.00 ms", "14 ns"});
  EXPECT_EQ(counted(1234567, "kernel"), "1,234,567 kernels");
  EXPECT_EQ(format_share(1ns, 1s), "<1%");
}

TEST(a_tables_headings_cannot_steer_a_terminal) {
  TextGrid table({"<range", "a__b\x1b[2J"});
  table.add({"step", "7"});
  EXPECT_EQ(table.text(), "  range  a__b\\x1b[2J\n  step             7\n");
}
