// The signs that a user binds a program already. Our binding yields to every one of them.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

namespace gpu_profile {

using VariableLookup = std::function<std::optional<std::string>(const char* name)>;

// The name of a variable that makes OpenMP or an MPI launcher bind the program, if one is set.
std::optional<std::string> binding_variable(const VariableLookup& lookup);

// The name of a program in the command that binds what it starts, if there is one.
std::optional<std::string> binding_program(std::span<const std::string> command);

struct SrunBinding {
  bool cpus = false;
  bool memory = false;
};

// What the user asked srun to bind, by its arguments or environment. Only srun can know that, because slurmd
// turns its automatic binding into the same kind of mask as the user's.
SrunBinding srun_binding(std::span<const std::string> srun_arguments, const VariableLookup& lookup);

}  // namespace gpu_profile
