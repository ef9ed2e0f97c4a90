// A SPANK plugin that takes a task into a container when and how pyxis does, for tests that lack pyxis.
//
//   --container-image=FOLDER   This becomes the root, with the host's /proc, /sys and /dev, and with the
//   files
//                              that follow the plugin in plugstack.conf. The user is root there.
//   --container-unshare=net    The container also gets a network of its own.
//
// As with enroot's hook for PMI, all of a node's tasks get the first one's variables that begin with SLURM_,
// but for their ids. The task's PATH becomes /usr/bin.
extern "C" {
#include <slurm/spank.h>
}
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstring>
#include <fstream>
#include <string>
#include <vector>

namespace {

std::string image;
bool has_own_network = false;

struct FirstTask {
  std::atomic<bool> is_chosen, has_written;
  std::array<char, 1 << 20> variables;  // each ends with a null, and an empty one ends them
};
FirstTask* first_task = nullptr;

void share_variables(spank_t handle) {
  if (!first_task->is_chosen.exchange(true)) {
    char** own = nullptr;
    spank_get_item(handle, S_JOB_ENV, &own);
    for (char* end = first_task->variables.data(); *own != nullptr; ++own) {
      if (std::string_view(*own).starts_with("SLURM_")) end = stpcpy(end, *own) + 1;
    }
    first_task->has_written = true;
  }
  while (!first_task->has_written) usleep(1000);
  for (const char* at = first_task->variables.data(); *at != '\0'; at += std::strlen(at) + 1) {
    const std::string name(at, std::strchr(at, '='));
    if (name != "SLURM_PROCID" && name != "SLURM_LOCALID" && name != "SLURM_TASK_PID")
      spank_setenv(handle, name.c_str(), at + name.size() + 1, 1);
  }
}

bool enter(const std::vector<std::string>& mounts) {
  const std::string user = "0 " + std::to_string(geteuid()) + " 1",
                    group = "0 " + std::to_string(getegid()) + " 1";
  // A process that has changed its user does not own its files in /proc.
  prctl(PR_SET_DUMPABLE, 1);
  if (unshare(CLONE_NEWUSER | CLONE_NEWNS | (has_own_network ? CLONE_NEWNET : 0)) != 0) return false;
  std::ofstream("/proc/self/setgroups") << "deny";
  std::ofstream("/proc/self/uid_map") << user;
  std::ofstream("/proc/self/gid_map") << group;
  for (const std::string& path : mounts) {
    if (mount(path.c_str(), (image + path).c_str(), nullptr, MS_BIND | MS_REC, nullptr) != 0) return false;
  }
  return chroot(image.c_str()) == 0 && chdir("/") == 0;
}

int take_option(int which, const char* value, int /*is_remote*/) {
  if (which == 0) image = value;
  if (which == 1) has_own_network = true;
  return 0;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

// NOLINTBEGIN(modernize-avoid-c-arrays)
extern const char plugin_name[];
extern const char plugin_type[];
extern const unsigned plugin_version;
extern const unsigned spank_plugin_version;
// NOLINTEND(modernize-avoid-c-arrays)
SPANK_PLUGIN(pyxis, 1)

int slurm_spank_init(spank_t handle, int /*count*/, char** /*arguments*/) {
  static std::array<std::string, 3> texts{"container-image", "container-unshare", "VALUE"};
  for (const size_t which : {0U, 1U}) {
    spank_option option{texts[which].data(),     texts[2].data(), texts[2].data(), 1,
                        static_cast<int>(which), take_option};
    spank_option_register(handle, &option);
  }
  first_task = static_cast<FirstTask*>(
      mmap(nullptr, sizeof(FirstTask), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  return 0;
}

int slurm_spank_task_init(spank_t handle, int count, char** arguments) {
  if (image.empty()) return 0;
  share_variables(handle);
  spank_setenv(handle, "PATH", "/usr/bin", 1);
  std::vector<std::string> mounts{"/proc", "/sys", "/dev"};
  mounts.insert(mounts.end(), arguments, arguments + count);
  return enter(mounts) ? 0 : -1;
}
}
#pragma GCC visibility pop
