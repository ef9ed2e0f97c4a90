#include <fmt/core.h>

#include <random>

#include "core/base/statistics.hpp"
#include "tests/jobs/watched_job.hpp"

namespace jobs {
namespace {

using namespace gpu_profile;

constexpr uint64_t steps_to_announce = 30;

class SeededRun {
 public:
  enum class Fault : uint8_t { none, slow_host, slow_rank, slow_gpu, hang };

  SeededRun(int seed, int steps)
      : fault(seed % 2 == 0 ? Fault::none : static_cast<Fault>(1 + seed / 2 % 4)),
        dice_(static_cast<uint64_t>(seed)),
        steps_(steps) {}

  // What is wrong with its alerts; empty if nothing.
  std::string run() {
    job_.run(1s, launching());
    job_.run(scaled(1s, between(10, 300)), 0, running_at("build_index", 20), locked_at("main", 22));
    for (int step = 1; step <= steps_; ++step) {
      const bool is_faulty = fault != Fault::none && step >= fault_step_;
      if (is_faulty && fault == Fault::hang) return hang();
      if (step % evaluate_every_ == 0) evaluate();
      if (step % save_every_ == 0) save(is_done_by_first_ && step % evaluate_every_ == 0);
      job_.step(next_step(step, is_faulty));
      if (!job_.told.empty() && (!is_faulty || job_.told[0].alert.kind != AlertKind::slowdown))
        return fmt::format("a false alert at step {}: {}", step, job_.told[0].alert.text);
      if (!job_.told.empty()) {
        delay = job_.told[0].step + 1 - static_cast<uint64_t>(fault_step_);
        return delay <= steps_to_announce ? "" : fmt::format("{} after {} steps", describe(), delay);
      }
    }
    return fault == Fault::none ? "" : describe() + " never";
  }

  const Fault fault;
  uint64_t delay = 0;  // in steps

 private:
  double between(double low, double high) { return std::uniform_real_distribution(low, high)(dice_); }
  int whole_between(int low, int high) { return std::uniform_int_distribution(low, high)(dice_); }
  [[nodiscard]] std::string describe() const {
    return fmt::format("{:.0f}% on steps of {} ms with {:.1f}% of noise is announced", 100 * slowing_,
                       step_ / 1ms, 100 * noise_);
  }

  WatchedJob::Step next_step(int number, bool is_faulty) {
    std::normal_distribution<double> normal;
    wander_ = 0.99 * wander_ + 0.141 * wandering_ * normal(dice_);
    double factor = std::exp(noise_ * normal(dice_) + wander_);
    if (between(0, 1) < hiccups_) factor *= between(1.2, 4);
    if (number <= 3) factor *= 20.0 / number;
    // The checkpoint is still being written in the background.
    if (number > save_every_ && number % save_every_ < steps_slowed_by_saving_) factor *= 1.3;
    WatchedJob::Step step{scaled(step_, factor * host_part_), scaled(step_, factor * (1 - host_part_))};
    if (is_faulty) (fault == Fault::slow_gpu ? step.gpu : step.delay) += scaled(step_, factor * slowing_);
    if (is_faulty && fault == Fault::slow_rank) step.slow_rank = ranks_ - 1;
    return step;
  }

  void evaluate() {
    const Time length = scaled(step_, evaluation_steps_ * between(0.9, 1.1));
    if (is_done_by_first_) job_.enter_without(0);
    job_.run(length, 0, launching(), is_done_by_first_ ? waiting_for_gpu() : launching());
    job_.ranks[0].step.launches += static_cast<uint64_t>(300 * evaluation_steps_);
    job_.run(scoring_, 0, running_at("compute_scores", 120),
             is_done_by_first_ ? waiting_for_gpu() : running_at("compute_scores", 120));
  }

  void save(bool others_have_entered) {
    if (!others_have_entered) job_.enter_without(0);
    Doing doing = saving();
    // The disk may take the data in bursts.
    doing.writes = between(0, 1) < 0.7;
    job_.run(scaled(saving_, between(0.5, 1.5)), 0, doing, waiting_for_gpu());
  }

  // It has to be told within two seconds of the time that the manual gives.
  std::string hang() {
    const Time began = job_.now();
    const Time allowed =
        std::min<Time>(
            std::max({Time(60s), 10 * scaled(step_, 1.2), 2 * (scaled(saving_, 1.5) + scoring_ + 4 * step_)}),
            8min) +
        2s;
    const int rank = whole_between(0, ranks_ - 1);
    job_.enter_without(rank);
    job_.run(allowed, rank, locked_at("upload", 112), waiting_for_gpu());
    if (job_.told.empty()) return "a hang is not announced";
    const Alert& alert = job_.told[0].alert;
    const bool is_right = alert.kind == AlertKind::hang && alert.at > began &&
                          alert.ranks == std::vector{Rank{rank}} && alert.where &&
                          alert.where->frame.line == 112;
    return is_right ? "" : "a wrong alert: " + alert.text;
  }

  std::mt19937_64 dice_;
  const int steps_;
  const int ranks_ = whole_between(2, 4);
  WatchedJob job_{ranks_};
  const Time step_ = scaled(100ms, std::pow(20, between(0, 1)));
  const double host_part_ = between(0.1, 0.95);
  const double noise_ = between(0.005, 0.04), wandering_ = between(0, 0.01), hiccups_ = between(0, 0.01);
  double wander_ = 0;
  const int evaluate_every_ = whole_between(100, 1000), save_every_ = whole_between(200, 2000);
  const double evaluation_steps_ = between(5, 100);
  const bool is_done_by_first_ = between(0, 1) < 0.5;
  const Time scoring_ = between(0, 1) < 0.3 ? scaled(1s, between(5, 120)) : Time(0);
  const Time saving_ = scaled(2s, std::pow(100, between(0, 1)));
  const int steps_slowed_by_saving_ = whole_between(0, 10);
  const int fault_step_ = whole_between(100, steps_ - 100);
  const double slowing_ = 0.1 * std::pow(10, std::pow(between(0, 1), 2));
};

}  // namespace

std::string run_alert_trials(int count, int first_seed, int steps) {
  constexpr std::array names{"none", "all hosts slow down", "one rank slows down", "the GPUs slow down",
                             "a rank hangs"};
  std::array<int, names.size()> runs{}, right{};
  std::array<std::vector<uint64_t>, names.size()> delays;
  std::string text;
  for (int seed = first_seed; seed < first_seed + count; ++seed) {
    SeededRun run(seed, steps);
    const std::string wrong = run.run();
    const auto kind = static_cast<size_t>(run.fault);
    ++runs.at(kind);
    right.at(kind) += wrong.empty() ? 1 : 0;
    if (run.delay > 0) delays.at(kind).push_back(run.delay);
    if (!wrong.empty()) text += fmt::format("seed {} ({}): {}\n", seed, names.at(kind), wrong);
  }
  text += "| fault | runs | right | median steps until the alert |\n|---|---|---|---|\n";
  for (size_t kind = 0; kind < names.size(); ++kind) {
    text += fmt::format("| {} | {} | {} | {} |\n", names.at(kind), runs.at(kind), right.at(kind),
                        delays.at(kind).empty() ? "" : std::to_string(median(delays.at(kind))));
  }
  return text;
}

}  // namespace jobs
