// Reads versions off the files that a process has mapped: from their names, or from the records that pip and
// conda leave beside a package. It calls none of their code.
#pragma once

#include <set>

#include "core/base/fields.hpp"

namespace gpu_profile {

class MappedVersions {
 public:
  // `maps` is the text of /proc/PID/maps. Each package's folder is looked into only once.
  Fields find_new(std::string_view maps);

 private:
  void add_packages(std::string_view path, Fields& versions);

  std::set<std::string> tried_;
};

}  // namespace gpu_profile
