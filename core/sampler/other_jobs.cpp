#include "core/sampler/other_jobs.hpp"

#include <unistd.h>

#include "core/base/descriptor.hpp"
#include "core/base/self.hpp"
#include "core/base/text.hpp"

namespace gpu_profile {
namespace {

bool is_of_job(int pid, const Session& session) {
  const std::vector<std::string> variables =
      split(read_small_file("/proc/" + std::to_string(pid) + "/environ"), '\0');
  return std::any_of(variables.begin(), variables.end(), [&](const std::string& variable) {
    return variable.find(session.token) != std::string::npos ||
           (!session.job.empty() && variable == "SLURM_JOB_ID=" + session.job);
  });
}

}  // namespace

bool has_part_of_gpu() {
  const auto share =
      parse_number<int>(environment_variable("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE").value_or(""));
  return environment_variable("SLURM_SHARDS_ON_NODE") ||
         (environment_variable("SLURM_JOB_ID") && share && *share < 100);
}

bool has_stranger(const std::vector<int>& on_gpu, const std::vector<int>& users, const Session& session) {
  const auto among = [](const std::vector<int>& pids, int pid) {
    return std::find(pids.begin(), pids.end(), pid) != pids.end();
  };
  const auto unknown = std::count_if(on_gpu.begin(), on_gpu.end(), [&](int pid) {
    return !among(users, pid) && pid != ::getpid() && !is_of_job(pid, session);
  });
  return unknown > std::count_if(users.begin(), users.end(), [&](int pid) { return !among(on_gpu, pid); });
}

}  // namespace gpu_profile
