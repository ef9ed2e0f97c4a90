// model-job: writes the recordings of a modelled training job, or tries the analysis on many.
#include <CLI/CLI.hpp>

#include "tests/jobs/model.hpp"
#include "tests/jobs/saving_trials.hpp"
#include "tests/jobs/trials.hpp"
#include "tests/jobs/watched_job.hpp"

int main(int count, char** words) try {
  using namespace std::chrono_literals;
  jobs::Job job;
  std::string folder;
  int trials = 0;
  bool of_savings = false, of_alerts = false;
  int delay_ms = 0;
  int clock_miss_ms = 0;
  int start_up_ms = 0, stall_ms = 0, drift_ms = 0;
  CLI::App app("Writes the recordings of a modelled training job.");
  app.add_option("DIR", folder, "The profile's folder")->required();
  app.add_option("--data", job.data, "Data-parallel ranks")->check(CLI::PositiveNumber);
  app.add_option("--tensor", job.tensor, "Tensor-parallel ranks")->check(CLI::PositiveNumber);
  app.add_option("--stages", job.stages, "Pipeline stages")->check(CLI::PositiveNumber);
  app.add_option("--steps", job.steps)->check(CLI::PositiveNumber);
  app.add_option("--layers", job.layers, "Each has 4 kernels in a micro-batch")->check(CLI::PositiveNumber);
  app.add_option("--pieces", job.pieces, "Cut each computing kernel into this many")
      ->check(CLI::Range(1, 3000));
  app.add_option("--option", job.options, "An option's name and value, as if the job had been given it");
  app.add_option("--noise", job.noise);
  app.add_option("--seed", job.seed);
  app.add_option("--start-up-ms", start_up_ms, "It first makes its weights for this long");
  app.add_option("--accumulation", job.accumulation, "Micro-batches for each update")
      ->check(CLI::PositiveNumber);
  app.add_option("--evaluate-every", job.evaluate_every, "It evaluates after every Nth step");
  app.add_option("--evaluation", job.evaluation, "The batches of an evaluation")->check(CLI::PositiveNumber);
  app.add_option("--stall-every", job.stall_every, "All hosts pause after every Nth step");
  app.add_option("--stall-ms", stall_ms);
  app.add_option("--drift-ms", drift_ms, "Loading takes this much longer by the end");
  app.add_option("--batch-spread", job.batch_spread,
                 "How much batch sizes vary from step to step, such as 0.3");
  app.add_option("--uneven", job.uneven, "And from replica to replica");
  app.add_option("--long-tail", job.long_tail, "The share of steps in which a host has a hiccup")
      ->check(CLI::Range(0.0, 1.0));
  app.add_option("--slow-cause", job.cause)
      ->check(
          CLI::IsMember({"host", "gpu", "imbalance", "copies", "network", "stage", "batches", "experts"}));
  app.add_option("--slow-rank", job.slow_rank, "-1 is another in each step");
  app.add_flag("--all-but", job.all_but, "All the other ranks are slow instead");
  app.add_option("--slow-ms", delay_ms);
  app.add_option("--every", job.every, "It is slow only in every Nth step")->check(CLI::PositiveNumber);
  app.add_flag("--cured", job.cured, "The same job, with the advice about its cause followed");
  app.add_flag_callback(
      "--fixed-sizes", [&] { job.sizes = jobs::Sizes::fixed; }, "More work changes no launch size");
  app.add_flag_callback(
      "--no-sizes", [&] { job.sizes = jobs::Sizes::none; }, "No launch size is recorded");
  app.add_flag("--experts", job.experts, "Each layer has experts, between two all-to-alls");
  app.add_flag("--gauges", job.gauges, "The GPUs' clocks are recorded");
  app.add_option("--ranks-on-gpu", job.ranks_on_gpu)->check(CLI::PositiveNumber);
  app.add_flag("!--no-nvtx", job.nvtx);
  app.add_flag("!--wall-clocks", job.measured_clocks);
  app.add_option("--clock-miss-ms", clock_miss_ms, "All hosts but the first seem later by this");
  app.add_option("--trials", trials,
                 "Instead, analyse this many seeded jobs in DIR, and print how well that went");
  app.add_flag("--savings", of_savings, "The trials are of the savings: each job is also modelled cured");
  app.add_flag("--alerts", of_alerts, "The trials are of the alerts, in watched runs of --steps steps");
  CLI11_PARSE(app, count, words);
  job.delay = delay_ms * 1ms;
  job.start_up = start_up_ms * 1ms;
  job.stall = stall_ms * 1ms;
  job.drift = drift_ms * 1ms;
  job.clock_miss = clock_miss_ms * 1ms;
  if (of_alerts) std::cout << jobs::run_alert_trials(trials, static_cast<int>(job.seed), job.steps);
  if (trials > 0 && !of_alerts)
    std::cout << (of_savings ? jobs::run_saving_trials : jobs::run_trials)(trials, static_cast<int>(job.seed),
                                                                           folder);
  if (trials == 0) jobs::write_recordings(job, folder);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "model-job: %s\n", error.what());
  return 1;
}
