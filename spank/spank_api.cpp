#include "spank/spank_api.hpp"

#include "core/session/supervisor_request.hpp"

namespace gpu_profile {

std::vector<std::string> Spank::command() const {
  int count = 0;
  char** words = nullptr;
  if (spank_get_item(handle_, S_JOB_ARGV, &count, &words) != ESPANK_SUCCESS || words == nullptr) return {};
  return {words, words + count};
}

std::string Spank::step_name() const {
  const auto step = item<uint32_t>(S_JOB_STEPID);
  if (step == SLURM_BATCH_SCRIPT) return "batch";
  return step == SLURM_INTERACTIVE_STEP ? "interactive" : std::to_string(step);
}

bool Spank::is_script() const {
  const auto step = item<uint32_t>(S_JOB_STEPID);
  return step == SLURM_BATCH_SCRIPT || step == SLURM_INTERACTIVE_STEP;
}

JobNames Spank::job_names(const VariableLookup& lookup) const {
  return gpu_profile::job_names(std::to_string(item<uint32_t>(S_JOB_ID)), step_name(), lookup);
}

std::optional<std::string> Spank::job_variable(const char* name) const {
  // Slurm does not tell a value's length, so the buffer starts small, as most values are, and grows fast.
  constexpr size_t first_size = 256;
  constexpr size_t growth_factor = 16;
  // This is well above the 128 KiB that Linux allows one variable of a program.
  constexpr size_t longest_value = 1 << 20;
  for (size_t size = first_size; size <= longest_value; size *= growth_factor) {
    std::string value(size, '\0');
    const spank_err_t result = spank_getenv(handle_, name, value.data(), static_cast<int>(size));
    if (result == ESPANK_SUCCESS) return value.erase(value.find('\0'));
    if (result != ESPANK_NOSPACE) break;
  }
  return std::nullopt;
}

VariableLookup Spank::job_variables() const {
  return [this](const char* name) { return job_variable(name); };
}

Environment Spank::job_environment() const {
  char** const variables = item<char**>(S_JOB_ENV);
  return variables == nullptr ? Environment() : to_environment(variables);
}

void Spank::set_job_variable(const char* name, const std::string& value) const {
  spank_setenv(handle_, name, value.c_str(), 1);
}

}  // namespace gpu_profile
