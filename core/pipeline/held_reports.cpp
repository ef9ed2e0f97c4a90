#include "core/pipeline/held_reports.hpp"

#include <unistd.h>

#include <cstdio>
#include <system_error>
#include <utility>

#include "core/base/descriptor.hpp"

namespace gpu_profile {
namespace {

constexpr const char* held_suffix = ".held";

thread_local HeldReports* reports_held_on_thread = nullptr;

}  // namespace

HeldReports::HeldReports() {
  reports_held_on_thread = this;
}

HeldReports::~HeldReports() {
  reports_held_on_thread = nullptr;
  for (const std::string& path : paths_) ::unlink((path + held_suffix).c_str());
}

std::string HeldReports::release() {
  std::string error;
  std::erase_if(paths_, [&](const std::string& path) {
    if (std::rename((path + held_suffix).c_str(), path.c_str()) == 0) return true;
    const std::string cause = std::generic_category().message(errno);
    error = "cannot write " + path + ": " + cause;
    return false;
  });
  return error;
}

void HeldReports::save(const std::string& path, const std::string& contents) {
  if (reports_held_on_thread == nullptr) return replace_file(path, contents);
  const auto held = reports_held_on_thread->paths_.insert(path).first;
  try {
    replace_file(path + held_suffix, contents);
  } catch (const std::system_error& error) {
    reports_held_on_thread->paths_.erase(held);
    throw std::system_error(error.code(), "cannot write " + path);
  }
}

}  // namespace gpu_profile
