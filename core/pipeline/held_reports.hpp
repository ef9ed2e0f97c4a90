// Holds back the files of a build that may yet be given up, so that no folder gets a part of a report.
#pragma once

#include <set>
#include <string>

namespace gpu_profile {

// While it lives, the reports that its thread saves go beside their places. Those that have not been
// released by its end are removed.
class HeldReports {
 public:
  HeldReports();
  HeldReports(const HeldReports&) = delete;
  HeldReports& operator=(const HeldReports&) = delete;
  ~HeldReports();

  // Puts them in their places. Returns why not, if one could not be.
  std::string release();

  // As replace_file, unless this thread holds its reports back.
  static void save(const std::string& path, const std::string& contents);

 private:
  std::set<std::string> paths_;
};

}  // namespace gpu_profile
