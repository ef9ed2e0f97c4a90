#include "core/collector/sources/threads/descendants.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "core/base/descriptor.hpp"
#include "core/base/text.hpp"

namespace gpu_profile {
namespace {

// Asking this many takes a millisecond or two.
constexpr size_t most_asked_at_once = 200;
// As a shell, a launcher, a fork server and its worker.
constexpr int most_generations = 4;

// 0 if it has left.
int parent_of(int process) {
  const std::string status = read_small_file("/proc/" + std::to_string(process) + "/stat");
  const size_t name = status.find('('), name_end = status.rfind(')');
  if (name_end == std::string::npos || is_our_name(std::string_view(status).substr(name + 1))) return 0;
  constexpr size_t state_and_parent = 16;
  const std::vector<std::string> words = split(trim(status.substr(name_end + 1, state_and_parent)), ' ');
  return words.size() < 2 || words[0] == "Z" ? 0 : parse_number<int>(words[1]).value_or(0);
}

bool is_of_our_user(int process) {
  struct stat folder {};
  // The function stat needs glibc 2.33.
  return ::syscall(SYS_newfstatat, AT_FDCWD, ("/proc/" + std::to_string(process)).c_str(), &folder, 0) == 0 &&
         folder.st_uid == ::geteuid();
}

}  // namespace

std::vector<int> Descendants::find() {
  const int self = ::getpid();
  std::vector<int> all;
  for (const std::string& name : names_in_folder("/proc")) {
    if (const auto process = parse_number<int>(name)) all.push_back(*process);
  }
  std::sort(all.begin(), all.end());
  std::erase_if(parents_,
                [&](const auto& known) { return !std::binary_search(all.begin(), all.end(), known.first); });
  // Ids are given out in a circle, so this is the order of their births.
  std::rotate(all.begin(), std::upper_bound(all.begin(), all.end(), self), all.end());
  size_t asked = 0;
  for (const int process : all) {
    if (process != self && !parents_.contains(process) && asked++ < most_asked_at_once)
      parents_[process] = is_of_our_user(process) ? parent_of(process) : 0;
  }
  std::erase_if(all, [&](int process) {
    for (int generation = 0; generation < most_generations; ++generation) {
      const auto found = parents_.find(process);
      if (found == parents_.end()) break;
      if ((process = found->second) == self) return false;
    }
    return true;
  });
  return all;
}

bool has_left(int process) {
  return parent_of(process) == 0;
}

}  // namespace gpu_profile
