#include "core/analysis/counters/counters.hpp"

#include <dlfcn.h>

#include <filesystem>
#include <fstream>

#include "core/analysis/counters/clocks.hpp"
#include "core/analysis/ranges/range_table.hpp"
#include "core/analysis/windows/windows.hpp"
#include "core/options/options.hpp"
#include "core/sampler/gauges.hpp"
#include "core/sampler/metric_set.hpp"
#include "core/sampler/other_jobs.hpp"
#include "core/vendor/cupti_library.hpp"
#include "tests/unit/timelines.hpp"
#include "tests/unit/unit.hpp"

using namespace gpu_profile;
using recording::CounterKind;

namespace {

// Samples of 100 us from 0 on.
CounterTrack track_of(const char* name, const char* unit, CounterKind kind,
                      const std::vector<float>& values) {
  CounterTrack track{name, unit, kind, 0, {}, values};
  for (int sample = 0; sample < std::ssize(values); ++sample)
    track.spans.push_back({sample * 100us, (sample + 1) * 100us});
  return track;
}

long rounded(const CounterValues& values, const char* name) {
  return std::lround(values.find(name)->value());
}

std::vector<std::string> metric_names(const MetricSet& set) {
  std::vector<std::string> names;
  for (const Counter& counter : set.counters()) names.push_back(counter.name);
  return names;
}

// The real one, which needs no GPU for this.
const ProfilerApi& real_cupti() {
  static const ProfilerApi api(cupti_candidates(0));
  return api;
}

bool add_unless_sanitized(const char* file, const TTest* test) {
  if (::dlsym(RTLD_DEFAULT, "__sanitizer_print_stack_trace") == nullptr) return unit::add_test(file, test);
  std::printf("ok - %s # skip CUPTI uses RTLD_DEEPBIND, which sanitizers refuse\n", test->name);
  return false;
}

#define TEST_WITH_REAL_CUPTI(name) UNIT_TEST(name, add_unless_sanitized)

}  // namespace

TEST(a_reading_of_the_clock_counts_for_the_work_that_is_nearest_to_it) {
  unit::TimelineMaker maker;
  maker.work("a", 0, 50, 250);
  maker.work("beside", 0, 60, 70);
  maker.work("far", 0, 5'000'000, 5'000'100);
  Timeline timeline = maker.make();
  timeline.clocks[0] = {{100us, 2000, 0}, {300us, 1000, recording::throttled_by::heat}, {900us, 300, 0}};
  timeline.clocks[1] = {{100us, 500, 0}};
  ClockSums sums(timeline);
  sums.add(timeline);
  CounterValues rank;
  rank.clocks = sums.values();
  EXPECT_EQ(rounded(rank, "sm_clock"), 1'750'000'000);
  EXPECT_EQ(rounded(rank, "throttled_by_heat"), 25);
  EXPECT_EQ(rounded(rank, "throttled_by_power"), 0);
}

TEST(what_work_causes_goes_to_the_work_and_what_passes_is_divided_by_time) {
  unit::TimelineMaker maker;
  maker.work("a", 0, 50, 325);
  Timeline timeline = maker.make();
  timeline.counters = {track_of("x__bytes", "byte", CounterKind::amount, {50, 100, 100, 25, 7}),
                       track_of("x__cycles", "", CounterKind::elapsed, {200, 200, 200, 200, 200}),
                       track_of("x__busy", "percent", CounterKind::activity, {45, 90, 90, 22.5, 0}),
                       track_of("power", "watt", CounterKind::level, {0, 110, 110, 0, 0})};
  const CounterValues values = CounterIntegrator(timeline).over({0}, 1);
  EXPECT_EQ(rounded(values, "x__bytes"), 275);
  EXPECT_EQ(rounded(values, "x__cycles"), 550);
  EXPECT_EQ(rounded(values, "x__busy"), 90);
  EXPECT_EQ(rounded(values, "power"), 80);
  EXPECT(!values.is_too_short() && !values.is_shared() && !values.is_partial());
}

TEST(neighbours_divide_a_sample_and_concurrent_work_shares_it) {
  unit::TimelineMaker maker;
  maker.work("short", 0, 0, 20);
  maker.work("long", 1, 20, 400);
  maker.work("beside", 2, 100, 400).stream = 8;
  maker.work("unsampled", 3, 600, 700);
  Timeline timeline = maker.make();
  timeline.counters = {track_of("x__bytes", "byte", CounterKind::amount, {100, 100, 100, 100})};
  const CounterIntegrator integrator(timeline);
  EXPECT_EQ(rounded(integrator.over({0}, 1), "x__bytes"), 20);
  EXPECT(integrator.over({0}, 1).is_too_short() && integrator.over({0}, 1).is_shared());
  EXPECT_EQ(rounded(integrator.over({2}, 1), "x__bytes"), 300);
  EXPECT(integrator.over({2}, 1).is_shared());
  EXPECT_EQ(rounded(integrator.over({0, 1, 2}, 1), "x__bytes"), 400);
  EXPECT(!integrator.over({0, 1, 2}, 1).is_shared());
  EXPECT(integrator.over({3}, 1).values.empty() && integrator.over({1, 3}, 1).is_partial());
  std::vector<CounterValues> steps;
  add_between(timeline, integrator, {0us, 150us, 400us}, steps);
  EXPECT_EQ(rounded(steps.at(0), "x__bytes"), 150);
  EXPECT_EQ(rounded(steps.at(1), "x__bytes"), 250);
}

TEST(a_calls_amount_does_not_shrink_where_the_window_or_the_samples_cut_calls) {
  unit::TimelineMaker maker;
  for (int call = 0; call < 5; ++call) {
    maker.range("step", call * 200, call * 200 + 10);
    maker.work("a", call * 200, call * 200, call * 200 + 200);
  }
  Timeline timeline = maker.make();
  timeline.counters = {track_of("x__bytes", "byte", CounterKind::amount, std::vector<float>(6, 50))};
  cut_to_window(timeline, {}, {1, {350us, 850us}}, {});
  const CounterValues step = unit::range_table(timeline).at(0).counters;
  EXPECT_EQ(step.calls, 2.5);
  EXPECT_EQ(std::lround(step.for_one_call(*step.find("x__bytes"))), 100);
}

TEST_WITH_REAL_CUPTI(the_default_set_fits_one_pass_of_a_hopper_and_most_of_it_that_of_other_chips) {
  EXPECT_EQ(MetricSet(real_cupti(), "GH100", {}, {}).counters().size(), 10);
  for (const char* chip : {"GA100", "AD102", "GB100"}) {
    const MetricSet set(real_cupti(), chip, {}, {});
    EXPECT(set.counters().size() >= 6 && set.complaint().empty());
  }
}

TEST_WITH_REAL_CUPTI(metrics_get_their_usual_suffix_and_unknown_ones_near_names) {
  const MetricSet set(
      real_cupti(), "GH100", {},
      {"gpu__cycles_elapsed", "dram__bytes_read", "dram__bytes_read.sum", "gpu__dram_throughput",
       "dram__bytes_write.sum.per_second", "dram__byte_reed", "dram__bytes.nonsense"});
  EXPECT_EQ(metric_names(set),
            std::vector<std::string>{"gpu__cycles_elapsed.avg", "dram__bytes_read.sum",
                                     "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed",
                                     "dram__bytes_write.sum.per_second"});
  EXPECT_EQ(set.counters()[0].kind, CounterKind::elapsed);
  EXPECT_EQ(set.counters()[1].kind, CounterKind::amount);
  EXPECT_EQ(set.counters()[2].kind, CounterKind::activity);
  EXPECT_EQ(set.counters()[3].unit, "byte/second");
  EXPECT_HAS(set.complaint(), "'dram__byte_reed'. Near names are dram__bytes_read, ");
  EXPECT_HAS(set.complaint(), "cannot sample 'dram__bytes.nonsense'");
}

TEST_WITH_REAL_CUPTI(metrics_that_need_a_second_pass_are_left_out) {
  const MetricSet set(real_cupti(), "GH100", {},
                      {"sm__cycles_active", "lts__throughput", "l1tex__throughput", "sm__throughput"});
  EXPECT_HAS(set.complaint(), "no room for ");
  EXPECT_HAS(set.complaint(), "This set fits, and was sampled: sm__cycles_active.avg");
}

TEST(network_traffic_is_that_of_physical_ports) {
  const std::string classes = unit::scratch_folder();
  const auto put = [&](const std::string& path, const char* text) {
    std::filesystem::create_directories(std::filesystem::path(classes + path).parent_path());
    std::ofstream(classes + path) << text << '\n';
  };
  put("/infiniband/mlx5_0/ports/1/counters/port_rcv_data", "10");
  put("/infiniband/mlx5_1/ports/1/counters/port_rcv_data", "15");
  for (const std::string port : {"eth0", "ib0", "bond0"}) {
    put("/net/" + port + "/statistics/tx_bytes", "7");
    put("/net/" + port + "/type", port == "ib0" ? "32" : "1");
    if (port != "bond0") put("/net/" + port + "/device", "");
  }
  std::map<std::string, double> totals;
  for (const Gauge& gauge : network_gauges(classes)) {
    if (const auto total = gauge.read()) totals[gauge.counter.name] = *total;
  }
  EXPECT_EQ(totals, std::map<std::string, double>{{"infiniband_in", 100}, {"ethernet_out", 7}});
}

TEST(in_a_pid_namespace_only_the_count_of_processes_tells_of_a_stranger) {
  Session session;
  session.token = make_token();
  constexpr int unseen = 1 << 23;
  EXPECT(!has_stranger({unseen, unseen + 1}, {5, 6}, session));
  EXPECT(has_stranger({unseen, unseen + 1}, {5}, session));
  EXPECT(has_stranger({5, unseen}, {5}, session));
}

TEST(the_period_suits_the_window) {
  EXPECT_EQ(sampling_period(parse_settings({})), Time(1ms));
  EXPECT_EQ(sampling_period(parse_settings({{"stop", "10m"}})), Time(10ms));
  EXPECT_EQ(sampling_period(parse_settings({{"keep", "1d"}})), Time(20ms));
  EXPECT_EQ(sampling_period(parse_settings({{"stop", "10m"}, {"counter-period", "0.2ms"}})), Time(200us));
}
