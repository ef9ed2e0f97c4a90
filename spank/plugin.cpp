// The hooks that Slurm calls, each sent on to the file of its context.
#include "core/base/self.hpp"
#include "spank/contexts.hpp"

using namespace gpu_profile;

namespace {

// A hook always succeeds: a failure would end the job, or drain the node.
template <class Work>
int in_context(spank_context_t context, Work work) noexcept {
  try {
    if (spank_context() == context) work();
  } catch (const std::exception& error) {
    tell_user(std::string(error.what()) + "; the job goes on");
  }
  return ESPANK_SUCCESS;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

// NOLINTBEGIN(modernize-avoid-c-arrays)
extern const char plugin_name[];
extern const char plugin_type[];
extern const unsigned plugin_version;
extern const unsigned spank_plugin_version;
// NOLINTEND(modernize-avoid-c-arrays)
SPANK_PLUGIN(gpu_profile, 1)

int slurm_spank_init(spank_t handle, int count, char** arguments) {
  for (const spank_context_t context : {S_CTX_ALLOCATOR, S_CTX_LOCAL, S_CTX_REMOTE}) {
    in_context(context, [&] { register_options({handle, count, arguments}); });
  }
  return ESPANK_SUCCESS;
}

int slurm_spank_init_post_opt(spank_t handle, int count, char** arguments) {
  in_context(S_CTX_ALLOCATOR, allocator::pass_options_to_job);
  return in_context(S_CTX_LOCAL, [&] { local::leave_inherited_profile({handle, count, arguments}); });
}

int slurm_spank_local_user_init(spank_t handle, int count, char** arguments) {
  return in_context(S_CTX_LOCAL, [&] { local::start_profile({handle, count, arguments}); });
}

int slurm_spank_user_init(spank_t handle, int count, char** arguments) {
  return in_context(S_CTX_REMOTE, [&] { remote::prepare_step({handle, count, arguments}); });
}

int slurm_spank_task_init(spank_t handle, int count, char** arguments) {
  return in_context(S_CTX_REMOTE, [&] { remote::prepare_task({handle, count, arguments}); });
}

int slurm_spank_task_exit(spank_t handle, int count, char** arguments) {
  return in_context(S_CTX_REMOTE, [&] { remote::hold_task({handle, count, arguments}); });
}

int slurm_spank_exit(spank_t /*handle*/, int /*count*/, char** /*arguments*/) {
  return in_context(S_CTX_LOCAL, local::finish_profile);
}
}
#pragma GCC visibility pop
