// Inside sbatch and salloc.
#include <cstdlib>

#include "core/session/injection.hpp"
#include "spank/contexts.hpp"

namespace gpu_profile::allocator {

void pass_options_to_job() {
  // A job that is submitted from a profiled one is no part of that profile.
  forget_inherited_profile();
  for (const char* name : {script_variable, refused_variable}) ::unsetenv(name);
  // Slurm's own way of passing options on does not reach the batch step under --export=NONE.
  if (!given_options().empty()) ::setenv(options_variable, encode_fields(given_options()).c_str(), 1);
}

}  // namespace gpu_profile::allocator
