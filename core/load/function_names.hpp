// The names of native functions, as their authors wrote them.
#pragma once

#include <string>

namespace gpu_profile {

// "solver::Grid::relax" from a symbol: with no return type, parameters or template arguments, and without
// what compilers add for clones, OpenMP regions and Fortran modules.
std::string short_function_name(const std::string& symbol);

}  // namespace gpu_profile
