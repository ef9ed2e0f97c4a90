#include "tests/jobs/saving_trials.hpp"

#include <fmt/core.h>

#include "core/base/statistics.hpp"
#include "tests/jobs/trials.hpp"

namespace jobs {
namespace {

using namespace gpu_profile;

struct Errors {
  std::vector<double> of_step, of_saving;
};

std::string row_of(const std::string& name, const Errors& errors) {
  const auto close =
      std::count_if(errors.of_step.begin(), errors.of_step.end(), [](double one) { return one <= 0.05; });
  return fmt::format("| {} | {} | {} | {:.1f}% | {:.1f}% | {:.1f}% |\n", name, errors.of_step.size(), close,
                     100 * median(errors.of_step), 100 * quantile(errors.of_step, 1),
                     100 * median(errors.of_saving));
}

}  // namespace

std::string run_saving_trials(int count, int first_seed, const std::string& scratch_folder) {
  std::map<std::string, Errors> by_cause;
  Errors all;
  std::string text;
  for (int seed = first_seed; seed < first_seed + count; ++seed) {
    Job job = seeded_job(seed);
    // Where no rank has a fault, all stall.
    const bool stalls = job.cause.empty();
    if (stalls) job.stall_every = 12;
    const Summary faulty = analysed(job, scratch_folder + "/job");
    job.cured = true;
    if (stalls) job.stall = 0s;
    const Time before = faulty.steps.value().mean,
               after = analysed(job, scratch_folder + "/job").steps.value().mean;

    // A fault that is not found counts as a saving of nothing.
    const auto found = std::find_if(faulty.findings.begin(), faulty.findings.end(), [&](const Finding& one) {
      return stalls ? one.period == 12 : one.kind == "straggler" || one.kind.starts_with("uneven-");
    });
    const Time saving = found == faulty.findings.end() ? 0s : found->saving_per_step.value_or(0s);
    const double error = std::abs(ratio(before - saving, after) - 1);
    for (Errors* errors : {&all, &by_cause[stalls ? "stalls" : job.cause]}) {
      errors->of_step.push_back(error);
      errors->of_saving.push_back(std::abs(ratio(saving, before - after) - 1));
    }
    if (error > 0.05)
      text += fmt::format(
          "seed {}: data {} tensor {} stages {}, {}: {} us became {} us, not {} us. {}\n", seed, job.data,
          job.tensor, job.stages, job.cause, before / 1us, after / 1us, (before - saving) / 1us,
          found == faulty.findings.end() ? "It was not found." : found->text + " " + faulty.replay.doubt);
  }
  text +=
      "| planted | jobs | step within 5% | median error of the step | largest | median error of the saving "
      "|\n|---|---|---|---|---|---|\n";
  for (const auto& [cause, errors] : by_cause) text += row_of("`" + cause + "`", errors);
  return text + row_of("all", all);
}

}  // namespace jobs
