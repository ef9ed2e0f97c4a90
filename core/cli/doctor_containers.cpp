// gpu-profile doctor: whether containers get what a profile needs.
#include <unistd.h>

#include <filesystem>
#include <sstream>

#include "core/base/descriptor.hpp"
#include "core/base/self.hpp"
#include "core/base/text.hpp"
#include "core/cli/doctor.hpp"
#include "core/cli/trial.hpp"
#include "core/model/wording.hpp"

namespace gpu_profile {
namespace {

std::string our_library_folder() {
  return std::filesystem::path(installed_file(collector_file)).parent_path();
}

// `printed` is what apptainer buildcfg printed.
Check check_apptainer(const std::string& printed) {
  std::string path;
  for (const std::string& line : split(printed, '\n')) {
    if (line.starts_with("APPTAINER_CONF_FILE=")) path = line.substr(line.find('=') + 1);
  }
  const std::string line = "bind path = " + our_library_folder();
  if (has_any(read_small_file(path), {"\n" + line}))
    return {CheckStatus::ok, "Apptainer binds the collector into containers"};
  return {CheckStatus::note,
          "Apptainer's containers cannot see the collector. Use --gpu-profile=containers, or add '" + line +
              "' to " + path + "."};
}

// The site's folder of settings, as a package or 'make install' has it, and then the user's. Empty without
// enroot.
std::vector<std::string> enroot_folders() {
  const std::string own =
      environment_variable("ENROOT_CONFIG_PATH")
          .value_or(environment_variable("XDG_CONFIG_HOME")
                        .value_or(environment_variable("HOME").value_or("") + "/.config") +
                    "/enroot");
  for (const std::string& site : {environment_variable("ENROOT_SYSCONF_PATH").value_or("/etc/enroot"),
                                  std::string("/usr/local/etc/enroot")}) {
    if (::access((site + "/mounts.d").c_str(), F_OK) == 0) return {site, own};
  }
  return {};
}

// Those that enroot reads, which it tells by their endings.
std::vector<std::string> enroot_files(const std::vector<std::string>& folders, const char* part,
                                      const char* ending) {
  std::vector<std::string> paths;
  for (const std::string& folder : folders) {
    for (const std::string& name : names_in_folder(folder + "/" + part)) {
      if (name.ends_with(ending)) paths.push_back(std::filesystem::path(folder) / part / name);
    }
  }
  return paths;
}

// Whether a line of the fstab mounts the path, or a folder above it, at the same place.
bool fstab_mounts(const std::string& fstab, const std::string& path) {
  return std::ranges::any_of(split(fstab, '\n'), [&](const std::string& line) {
    std::string source, target;
    std::istringstream(line) >> source >> target;
    // A line may leave its target out.
    if (!source.starts_with('/') || (target.starts_with('/') && target != source)) return false;
    return (path + "/").starts_with(source.ends_with('/') ? source : source + "/");
  });
}

std::string copy_advice(const char* file, const std::string& folder) {
  return std::string("Copy ") + file + " from the installed share/slurm-gpu-profile to " + folder +
         " on every node";
}

Check check_enroot_mounts(const std::vector<std::string>& folders, bool has_pyxis) {
  std::string fstab;
  for (const std::string& path : enroot_files(folders, "mounts.d", ".fstab"))
    fstab += read_small_file(path) + "\n";
  const std::string fix = copy_advice("50-gpu-profile.fstab", folders[0] + "/mounts.d");
  if (!fstab_mounts(fstab, installed_file(collector_file))) {
    return {has_pyxis ? CheckStatus::fail : CheckStatus::note,
            "enroot's containers cannot see " + installed_file(collector_file) +
                ", so nothing in them is recorded. " + fix +
                ". Until then, give srun --container-mounts=" + our_library_folder() + "."};
  }
  std::vector<std::string> missing;
  for (const std::string_view name : {sampler_file, trial::file, std::string_view("wrappers")}) {
    if (!fstab_mounts(fstab, installed_file(name))) missing.emplace_back(name);
  }
  if (missing.empty()) return {CheckStatus::ok, "enroot mounts the collector into containers"};
  return {CheckStatus::note,
          "enroot mounts the collector into containers, but not " + listed(missing, "or") + ". " + fix + "."};
}

Check check_enroot_hook(const std::vector<std::string>& folders) {
  for (const std::string& path : enroot_files(folders, "hooks.d", ".sh")) {
    if (!has_any(read_small_file(path), {our_library_folder() + "/wrappers"})) continue;
    if (::access(path.c_str(), X_OK) == 0) return {CheckStatus::ok, "enroot has gpu-profile's hook"};
    return {CheckStatus::fail, "enroot passes over " + path + ", which is not executable. Give it mode 755."};
  }
  return {CheckStatus::note,
          "enroot lacks gpu-profile's hook, so ncu does not start in a profiled container, and one with "
          "--container-unshare=net,ipc cannot reach the profiler. " +
              copy_advice("50-gpu-profile.sh", folders[0] + "/hooks.d") + "."};
}

}  // namespace

std::vector<Check> check_containers() {
  std::vector<Check> checks;
  if (const CommandOutput settings = output_of({{"apptainer", "buildcfg"}, own_environment()});
      settings.succeeded)
    checks.push_back(check_apptainer(settings.text));

  // Slurm lists the plugins' options in the order of plugstack.conf, with all that it includes.
  const std::string help = ask_srun("--help").text;
  const size_t pyxis = help.find(" --container-image"), ours = help.find(" --gpu-profile");
  const bool has_pyxis = pyxis != std::string::npos;
  if (has_pyxis && ours != std::string::npos) {
    checks.push_back(
        ours < pyxis
            ? Check{CheckStatus::ok, "The plugin comes before pyxis"}
            : Check{CheckStatus::fail,
                    "The plugin comes after pyxis, so a script with 'sbatch --container-image' runs "
                    "unprofiled. In plugstack.conf, move its line above the one that names or includes "
                    "pyxis."});
  }
  if (const std::vector<std::string> folders = enroot_folders(); !folders.empty()) {
    checks.push_back(check_enroot_mounts(folders, has_pyxis));
    checks.push_back(check_enroot_hook(folders));
  } else if (has_pyxis) {
    checks.push_back({CheckStatus::note,
                      "Slurm has pyxis, but enroot's settings are not on this host. To try a container: "
                      "gpu-profile doctor --job -- --container-image=IMAGE"});
  }
  return checks;
}

}  // namespace gpu_profile
