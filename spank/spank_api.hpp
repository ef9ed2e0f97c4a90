// SPANK, for C++.
#pragma once

extern "C" {
#include <slurm/slurm.h>
#include <slurm/spank.h>
}

#include <optional>
#include <string>
#include <vector>

#include "core/base/child.hpp"
#include "core/options/output_pattern.hpp"
#include "core/options/site.hpp"
#include "core/placement/user_binding.hpp"

namespace gpu_profile {

// One call of a hook.
class Spank {
 public:
  Spank(spank_t handle, int argument_count, char** arguments)
      : handle_(handle), arguments_(arguments), argument_count_(argument_count) {}

  [[nodiscard]] spank_t handle() const { return handle_; }
  [[nodiscard]] Site site() const { return parse_site({arguments_, arguments_ + argument_count_}); }

  // Zero where the item does not exist in this context.
  template <class Value>
  [[nodiscard]] Value item(spank_item_t which) const {
    Value value{};
    spank_get_item(handle_, which, &value);
    return value;
  }

  [[nodiscard]] std::vector<std::string> command() const;

  // "0", "1", ..., "batch" or "interactive".
  [[nodiscard]] std::string step_name() const;
  // Whether the step is a batch script or salloc's shell, whose processes are not Slurm's tasks.
  [[nodiscard]] bool is_script() const;

  [[nodiscard]] JobNames job_names(const VariableLookup& lookup) const;

  // The job's environment, in slurmstepd.
  [[nodiscard]] std::optional<std::string> job_variable(const char* name) const;
  [[nodiscard]] VariableLookup job_variables() const;
  [[nodiscard]] Environment job_environment() const;
  void set_job_variable(const char* name, const std::string& value) const;

 private:
  spank_t handle_;
  char** arguments_;
  int argument_count_;
};

}  // namespace gpu_profile
