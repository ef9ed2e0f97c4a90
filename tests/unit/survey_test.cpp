// The survey's figures for jobs that were seen only in part, and whom it blames.
#include "core/survey/survey.hpp"

#include "core/base/descriptor.hpp"
#include "core/report/json.hpp"
#include "tests/unit/unit.hpp"

namespace survey_test {
namespace {

using namespace gpu_profile;

// 1,000 s on two nodes with a GPU each.
DigestSource two_nodes() {
  DigestSource source;
  source.known.length = 1000s;
  source.processes = {{0, 0, "n1", {{"GPU-a", 0}}}, {1, 0, "n2", {{"GPU-b", 0}}}};
  return source;
}

// A window from the launch has 100 s of start-up, and then 10 s of which a fifth is idle.
DigestSource traced_from_launch() {
  DigestSource source = two_nodes();
  source.has_gpu_work = true;
  source.window = {0s, 110s};
  source.start_and_end = 100s;
  source.costs = {{{"idle-gap", "", "", 2s}}};
  return source;
}

std::string blamed_by(const DigestSource& source) {
  std::string all;
  for (const auto& [host, gpu, kind] : make_digest(source).blamed) all += host + ":" + gpu + " ";
  return all;
}

// Its summary.json has these members beside those of two ranks that have run for 1,000 s.
SiteSurvey survey_of_summary(const char* members) {
  Json summary = Json::parse(R"({"job": {"id": 7, "step": 0}, "findings": [], "ranks": [
    {"rank": 0, "host": "n1", "span_ns": 9, "ending": {"at_ns": 1000000000000}},
    {"rank": 1, "host": "n2", "span_ns": 9}]})");
  summary.update(Json::parse(members));
  const std::string folder = unit::scratch_folder();
  replace_file(folder + "/summary.json", json_text(summary));
  return survey_of(search_profiles({folder}));
}

TEST(a_windows_cost_is_carried_over_to_the_steps_and_not_to_the_start_up_or_a_hang) {
  DigestSource source = traced_from_launch();
  EXPECT_EQ(make_digest(source).lost(), 180s);
  source.costs.push_back({{"hang", "", "", 400s}});
  EXPECT_EQ(make_digest(source).lost(), 400s + 100s);

  const SiteSurvey survey = survey_of_summary(R"({"window": {"start_ns": 0, "stop_ns": 110000000000},
    "phases": [{"kind": "start-up", "start_ns": 0, "stop_ns": 100000000000},
               {"kind": "steady", "start_ns": 100000000000, "stop_ns": 110000000000}],
    "findings": [{"kind": "idle-gap", "cost_total_ns": 2000000000}]})");
  EXPECT_EQ(survey.profiles.at(0).digest.lost(), 180s);
}

TEST(a_window_of_a_watched_job_with_no_steps_is_carried_over_by_time) {
  DigestSource source = traced_from_launch();
  source.watched.emplace(DigestSource::Watched{});
  EXPECT_EQ(make_digest(source).lost(), 180s);
  source.costs[0].per_step = 200ms;
  EXPECT_EQ(make_digest(source).lost(), 180s);
}

TEST(a_straggler_that_the_watch_saw_costs_its_lateness_until_a_slowdown_takes_over) {
  DigestSource source = two_nodes();
  source.watched = {{.steps = 900, .losses = {}, .step = 1s, .lateness = {{0, 0s}, {1, 250ms}}}};
  source.alerts = {{"straggler", {"n2"}, {"GPU-b"}, {1}, 200s}};
  EXPECT_EQ(make_digest(source).lost(), 200s);
  source.watched->slowdowns = {{600s, never}};
  EXPECT_EQ(make_digest(source).lost(), 100s);
  source.watched->slowdowns = {{203s, never}};
  EXPECT(!make_digest(source).has_estimate());
  source.watched->slowdowns.clear();
  source.alerts[0].has_ended = true;
  const Digest digest = make_digest(source);
  EXPECT(digest.findings.at(0).kind == "straggler" && !digest.findings[0].lost);

  const SiteSurvey survey = survey_of_summary(R"({
    "alerts": [{"kind": "straggler", "ranks": [1], "hosts": ["n2"], "since_ns": 200000000000}],
    "watch": {"steps": 900, "step_ns": 1000000000, "ranks": [{"rank": 1, "lateness_ns": 250000000}]}})");
  EXPECT_HAS(survey_text(survey, 0s), "~0.111   ~20%  watched  straggler");
}

TEST(an_alert_blames_no_more_than_the_evidence_allows) {
  DigestSource source = two_nodes();
  source.alerts = {{"straggler", {"n2"}, {"GPU-b"}, {1}}};
  EXPECT_EQ(blamed_by(source), "n2: ");
  source.costs = {{{"straggler", "imbalance"}, {}, false, {1}}};
  EXPECT_EQ(blamed_by(source), "");
  source.costs[0].what.cause = "gpu";
  EXPECT_EQ(blamed_by(source), "n2: n2:GPU-b ");

  source.alerts = {{"hang", {"n1", "n2"}, {"GPU-a", "GPU-b"}, {0, 1}}};
  source.costs = {{{"hang"}, {}, false, {0, 1}}};
  EXPECT_EQ(blamed_by(source), "");
  source.alerts[0].kind = "hardware";
  EXPECT_EQ(blamed_by(source), "n1: n1:GPU-a n2: n2:GPU-b ");
}

TEST(the_hours_of_a_step_do_not_count_again_for_its_script) {
  const auto profile = [](const char* job, const char* step, Interval span, std::set<std::string> gpus) {
    Surveyed one{};
    one.digest.job = job;
    one.digest.step = step;
    one.digest.origin_wall = span.start;
    one.digest.length = span.length();
    one.digest.gpus = gpus.size();
    one.digest.nodes["n1"] = std::move(gpus);
    return one;
  };
  const SiteSurvey survey =
      survey_of({{profile("1", "batch", {0h, 10h}, {"a", "b"}), profile("1", "1", {1h, 9h}, {"a", "c"}),
                  profile("2", "0", {0h, 10h}, {"b"})},
                 {}});
  // Job 1 has the GPUs a and b for ten hours, and c for eight.
  EXPECT(survey.gpu_hours == 28 + 10);
}

TEST(a_report_that_was_built_while_its_job_ran_does_not_say_that_it_ended) {
  const SiteSurvey survey =
      survey_of_summary(R"({"ranks": [{"rank": 0, "host": "n1", "ending": {"how": "running"}}]})");
  const auto state_at = [&](Time now) {
    return Json::parse(survey_json(survey, now))["profiles"][0]["state"];
  };
  EXPECT(state_at(wall_now()) == "running" && state_at(wall_now() + 1h) == "unknown");
}

}  // namespace
}  // namespace survey_test
