#include "spank/step_layout.hpp"

#include <cstdlib>
#include <memory>

#include "spank/spank_api.hpp"

// libslurm's functions come from the srun that loaded us, so that there is one copy of its state.

namespace gpu_profile {

void add_step_layout(uint32_t job, uint32_t step, Request& request) {
  slurm_step_id_t id{};
  id.job_id = job;
  id.step_id = step;
  id.step_het_comp = NO_VAL;
  const std::unique_ptr<slurm_step_layout_t, void (*)(slurm_step_layout_t*)> layout(
      slurm_job_step_layout_get(&id), slurm_job_step_layout_free);
  if (!layout)
    throw std::runtime_error(std::string("cannot learn the step's nodes: ") + slurm_strerror(errno));
  request.nodes = {layout->node_list, static_cast<int>(layout->node_cnt)};

  const auto names = slurm_hostlist_create(layout->node_list);
  for (uint32_t node = 0; node < layout->node_cnt; ++node) {
    const std::unique_ptr<char, void (*)(void*)> name(slurm_hostlist_shift(names), std::free);
    if (name) request.tasks[name.get()] = std::to_string(layout->tasks[node]);
  }
  slurm_hostlist_destroy(names);
}

}  // namespace gpu_profile
