// What the name of a `python_function` event says about a frame.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace gpu_profile::kineto {

inline constexpr std::string_view built_in_file = "<built-in>";

struct PythonName {
  std::string function;  // empty if the event is to be left out
  std::string file;
  uint32_t line = 0;  // where the function was entered, and not the line that runs
};

// PyTorch cuts every folder of sys.path off the paths, the script's own too. The files of the standard
// library and of well-known packages get a folder back that shows them to be a library's.
PythonName python_name(std::string_view name);

}  // namespace gpu_profile::kineto
