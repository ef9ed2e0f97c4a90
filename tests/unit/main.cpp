// unit-tests: runs every test, each in a process of its own. CK_RUN_CASE=NAME picks NAME_test.cpp.
#include <cstdlib>
#include <filesystem>
#include <map>
#include <vector>

#include "tests/unit/unit.hpp"

namespace {

namespace fs = std::filesystem;

std::map<std::string, std::vector<const TTest*>>& tests() {
  static std::map<std::string, std::vector<const TTest*>> by_file;
  return by_file;
}

fs::path scratch_root;

}  // namespace

bool unit::add_test(const char* file, const TTest* test) {
  const std::string stem = fs::path(file).stem();
  tests()[stem.substr(0, stem.rfind("_test"))].push_back(test);
  return true;
}

std::string unit::scratch_folder() {
  std::string path = scratch_root / "XXXXXX";
  return mkdtemp(path.data());
}

std::string unit::outside_data(const std::string& name) {
  const char* source = std::getenv("GPU_PROFILE_SOURCE");
  return fs::path(source != nullptr ? source : ".") / "../shared/data" / name;
}

bool unit::add_test_with_outside_data(const char* file, const TTest* test) {
  if (fs::exists(outside_data(""))) return add_test(file, test);
  std::printf("ok - %s # skip there is no %s\n", test->name, outside_data("").c_str());
  return false;
}

int main() {
  std::string folder = fs::temp_directory_path() / "gpu-profile-unit-XXXXXX";
  scratch_root = mkdtemp(folder.data());
  std::fflush(stdout);
  Suite* suite = suite_create("gpu-profile");
  for (const auto& [name, group] : tests()) {
    TCase* cases = tcase_create(name.c_str());
    tcase_set_timeout(cases, 120);
    for (const TTest* test : group) tcase_add_test(cases, test);
    suite_add_tcase(suite, cases);
  }
  SRunner* runner = srunner_create(suite);
  srunner_run_all(runner, CK_ENV);
  const int failed = srunner_ntests_failed(runner);
  srunner_free(runner);
  std::error_code ignored;
  fs::remove_all(scratch_root, ignored);
  return failed == 0 ? 0 : 1;
}
