// A modelled job that is watched: its ranks' pulses go through the monitors of their nodes and of the job.
#pragma once

#include <random>

#include "core/watch/job_monitor.hpp"
#include "core/watch/node_monitor.hpp"

namespace jobs {

using gpu_profile::Time;

// What a rank does for a while.
struct Doing {
  gpu_profile::Stack stack;
  gpu_profile::Motion motion = gpu_profile::Motion::moving;
  gpu_profile::recording::ThreadState state = gpu_profile::recording::ThreadState::running;
  bool launches = false, waits_for_gpu = false, writes = false;
  std::string object{};
};

Doing launching();
Doing waiting_for_gpu();
// At that line of train.py, in that function.
Doing running_at(const std::string& function, uint32_t line);
Doing locked_at(const std::string& function, uint32_t line);
Doing saving();

class WatchedJob {
 public:
  // Each node has `ranks_on_node` of them.
  explicit WatchedJob(int count, const gpu_profile::Settings& settings = {}, int ranks_on_node = 1);

  struct Step {
    Time host, gpu;  // how long the hosts launch, and then wait
    // One rank, or with -1 all, first spend this long at data.py:88.
    Time delay{0};
    int slow_rank = -1;
    uint64_t launches = 1000;
    bool is_traced = false;
  };
  void step(const Step& step);
  void steps(int count, const Step& each);

  void run(Time length, const Doing& all);
  void run(Time length, int one, const Doing& its, const Doing& others);
  // All but that rank enter a collective.
  void enter_without(int rank);
  void end_rank(int rank);

  [[nodiscard]] Time now() const { return now_; }
  [[nodiscard]] uint64_t steps_done() const { return ranks[0].pulse.vitals.steps; }
  [[nodiscard]] gpu_profile::RunWatch watch() const { return job_.describe(now_); }

  struct Told {
    gpu_profile::Alert alert;
    uint64_t step;  // how many had ended by then
  };
  std::vector<Told> told;
  std::vector<Time> windows_wanted;

  struct ModelledRank {
    gpu_profile::Pulse pulse;  // the next
    gpu_profile::PulsedStep step{};
    const Doing* doing = nullptr;
    std::map<gpu_profile::Stack, uint32_t> stacks{};
    bool has_ended = false;
  };
  std::vector<ModelledRank> ranks;

 private:
  void enter(ModelledRank& rank);
  void sample(ModelledRank& rank, Time at);
  void tick();
  [[nodiscard]] gpu_profile::JobStacks stacks() const;

  int ranks_on_node_;
  std::vector<gpu_profile::NodeMonitor> nodes_;
  gpu_profile::JobMonitor job_;
  Time now_{0}, next_sample_{0}, next_tick_ = gpu_profile::pulse_period;
  std::minstd_rand jitter_{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same in every run
};

// Tries the alerts on seeded runs, of which every other has a planted slowdown or hang. Returns a Markdown
// table, after a line for each run that it got wrong.
std::string run_alert_trials(int count, int first_seed, int steps);

}  // namespace jobs
