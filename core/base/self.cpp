#include "core/base/self.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sched.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <csignal>
#include <cstdlib>

#include "core/base/descriptor.hpp"
#include "core/base/progress.hpp"
#include "core/base/quiet.hpp"
#include "core/base/text.hpp"

namespace gpu_profile {
namespace {

// Room for 8192 CPUs, the most that Linux supports.
using CpuMask = std::array<cpu_set_t, 8>;

std::string own_folder() {
  Dl_info symbol{};
  link_map* module = nullptr;
  ::dladdr1(reinterpret_cast<void*>(&own_folder), &symbol, reinterpret_cast<void**>(&module),
            RTLD_DL_LINKMAP);
  const char* file = module != nullptr && module->l_name[0] != '\0' ? module->l_name : "/proc/self/exe";
  std::array<char, PATH_MAX> resolved{};
  const std::string path = ::realpath(file, resolved.data()) != nullptr ? resolved.data() : file;
  return path.substr(0, path.rfind('/'));
}

}  // namespace

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::optional<std::string> environment_variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr) return std::nullopt;
  return value;
}

std::vector<std::string> command_line(const std::string& process) {
  std::string words = read_small_file("/proc/" + process + "/cmdline");
  if (words.ends_with('\0')) words.pop_back();
  return split(words, '\0');
}

std::vector<int> allowed_cpus(int thread) {
  CpuMask mask{};
  ::sched_getaffinity(thread, sizeof mask, mask.data());
  std::vector<int> cpus;
  for (size_t cpu = 0; cpu < sizeof mask * CHAR_BIT; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof mask, mask.data())) cpus.push_back(static_cast<int>(cpu));
  }
  return cpus;
}

bool set_allowed_cpus(int thread, const std::vector<int>& cpus) {
  CpuMask mask{};
  for (const int cpu : cpus) CPU_SET_S(static_cast<size_t>(cpu), sizeof mask, mask.data());
  return ::sched_setaffinity(thread, sizeof mask, mask.data()) == 0;
}

std::string installed_file(std::string_view name) {
  const std::string beside = own_folder() + "/" + std::string(name);
  return ::access(beside.c_str(), F_OK) == 0 ? beside : PKGLIBDIR "/" + std::string(name);
}

void tell_user(std::string_view message) {
  const ProgressPause pause;
  write_to_log("gpu-profile: " + printable(message) + "\n");
}

void ignore_signals() {
  for (int number = 1; number < NSIG; ++number) {
    const bool fault = number == SIGSEGV || number == SIGBUS || number == SIGFPE || number == SIGILL;
    // Ignoring SIGCHLD would discard the children's exit status.
    if (!fault && number != SIGCHLD) std::signal(number, SIG_IGN);
  }
}

}  // namespace gpu_profile
