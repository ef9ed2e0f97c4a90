#include "spank/step_layout.hpp"

#include <slurm/slurmdb.h>

#include <cstdlib>
#include <memory>
#include <type_traits>

#include "core/base/text.hpp"
#include "core/session/unasked.hpp"
#include "spank/spank_api.hpp"

// libslurm's functions come from the srun that loaded us, so that there is one copy of its state.
// Unlike a function, a variable that slurmstepd lacks would keep it from loading the plugin.
#pragma weak working_cluster_rec

namespace gpu_profile {
namespace {

struct Component {
  uint32_t job;
  std::optional<int> het_group;
};

slurm_step_id_t step_id(uint32_t job, uint32_t step) {
  slurm_step_id_t id{};
  id.job_id = job;
  id.step_id = step;
  id.step_het_comp = NO_VAL;
  return id;
}

// Later releases of Slurm name a job by a step's id.
template <class Id>
int load_job(int (*load)(job_info_msg_t**, Id, uint16_t), job_info_msg_t** jobs, uint32_t job) {
  if constexpr (std::is_integral_v<Id>) {
    return load(jobs, job, SHOW_ALL);
  } else {
    return load(jobs, step_id(job, NO_VAL), SHOW_ALL);
  }
}

template <class Get>
int load_step(Get* get, job_step_info_response_msg_t** steps, slurm_step_id_t id) {
  if constexpr (std::is_invocable_v<Get, slurm_step_id_t*, job_step_info_response_msg_t**, uint16_t>) {
    return get(&id, steps, SHOW_ALL);
  } else {
    return get(0, id.job_id, id.step_id, steps, SHOW_ALL);
  }
}

// A step that names no resources has been given its job's.
bool part_has_gpus(uint32_t job, uint32_t step) {
  job_step_info_response_msg_t* loaded = nullptr;
  if (load_step(slurm_get_job_steps, &loaded, step_id(job, step)) != SLURM_SUCCESS) return false;
  const std::unique_ptr<job_step_info_response_msg_t, void (*)(job_step_info_response_msg_t*)> steps(
      loaded, slurm_free_job_step_info_response_msg);
  for (const job_step_info_t& one : std::span(steps->job_steps, steps->job_step_count)) {
    for (const char* resources :
         {one.tres_per_step, one.tres_per_node, one.tres_per_socket, one.tres_per_task}) {
      if (resources != nullptr && has_gpu_resource(resources)) return true;
    }
  }
  return false;
}

// A heterogeneous job is several jobs, and a step may be in any of them.
std::vector<Component> components_of(uint32_t job) {
  const auto load = [](uint32_t id) {
    job_info_msg_t* jobs = nullptr;
    if (load_job(slurm_load_job, &jobs, id) != SLURM_SUCCESS) jobs = nullptr;
    return std::unique_ptr<job_info_msg_t, void (*)(job_info_msg_t*)>(jobs, slurm_free_job_info_msg);
  };
  auto jobs = load(job);
  const uint32_t leader = jobs && jobs->record_count > 0 ? jobs->job_array[0].het_job_id : 0;
  if (leader == 0) return {{job, std::nullopt}};
  if (leader != job) jobs = load(leader);
  std::vector<Component> components;
  for (uint32_t index = 0; jobs && index < jobs->record_count; ++index) {
    components.push_back(
        {jobs->job_array[index].job_id, static_cast<int>(jobs->job_array[index].het_job_offset)});
  }
  return components;
}

// Adds nothing if the step is not in that component.
void add_part(const Component& component, uint32_t step, Request& request) {
  slurm_step_id_t id = step_id(component.job, step);
  const std::unique_ptr<slurm_step_layout_t, void (*)(slurm_step_layout_t*)> layout(
      slurm_job_step_layout_get(&id), slurm_job_step_layout_free);
  if (!layout) return;

  // Parts may share a node, which still gets one agent.
  std::vector<std::string> added;
  const auto names = slurm_hostlist_create(layout->node_list);
  for (uint32_t node = 0; node < layout->node_cnt; ++node) {
    const std::unique_ptr<char, void (*)(void*)> name(slurm_hostlist_shift(names), std::free);
    if (!name) break;
    if (!request.tasks.contains(name.get())) added.emplace_back(name.get());
    request.tasks[name.get()] =
        std::to_string(number_field(request.tasks, name.get()).value_or(0) + layout->tasks[node]);
  }
  slurm_hostlist_destroy(names);
  if (!added.empty()) {
    request.nodes.push_back({added.size() == layout->node_cnt ? layout->node_list : join(added, ","),
                             static_cast<int>(added.size()), component.het_group});
  }
}

}  // namespace

std::optional<std::string> other_cluster() {
  const slurmdb_cluster_rec_t* cluster = &working_cluster_rec != nullptr ? working_cluster_rec : nullptr;
  if (cluster == nullptr || cluster->name == nullptr || cluster->control_host == nullptr) return std::nullopt;
  const std::string host = cluster->control_host;
  return join({cluster->name, has_any(host, {":"}) ? "[" + host + "]" : host,
               std::to_string(cluster->control_port), std::to_string(cluster->rpc_version)},
              ":");
}

bool step_has_gpus(uint32_t job, uint32_t step, bool may_be_heterogeneous) {
  if (!may_be_heterogeneous) return part_has_gpus(job, step);
  const std::vector<Component> components = components_of(job);
  return std::any_of(components.begin(), components.end(),
                     [&](const Component& component) { return part_has_gpus(component.job, step); });
}

void add_step_layout(uint32_t job, uint32_t step, Request& request) {
  const std::vector<Component> components = components_of(job);
  for (const Component& component : components) add_part(component, step, request);
  if (request.nodes.empty())
    throw std::runtime_error(std::string("cannot learn the step's nodes: ") + slurm_strerror(errno));
  request.session.job = std::to_string(components[0].job);
}

}  // namespace gpu_profile
