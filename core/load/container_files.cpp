#include "core/load/container_files.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <map>
#include <mutex>

namespace gpu_profile {
namespace {

constexpr off_t largest_source_file = 4'000'000;
// The copies count towards the job's memory limit.
constexpr size_t most_kept_source_bytes = 32 << 20;

struct KnownContainers {
  struct Source {
    size_t offset = 0, size = 0;
    time_t modified = 0;
  };

  std::mutex mutex;
  std::map<ino_t, std::weak_ptr<const ContainerRoot>> roots;
  std::map<std::string, std::optional<Source>> sources;
  // Their texts are in a memfd, and so do not count towards the agent's own bound.
  Descriptor texts;
  size_t texts_size = 0;
};

KnownContainers& known_containers() {
  // It is never freed, since a thread that waits for a dead disk may outlive main.
  static auto& known = *new KnownContainers;
  return known;
}

}  // namespace

std::shared_ptr<const ContainerRoot> ContainerRoot::of_process(int pid) {
  const std::string process = "/proc/" + std::to_string(pid);
  auto root = std::make_shared<ContainerRoot>();
  root->mounts_ = Descriptor(::open((process + "/ns/mnt").c_str(), O_RDONLY | O_CLOEXEC));
  struct stat its {
  }, ours{};
  if (::fstat(root->mounts_.get(), &its) != 0 || ::stat("/proc/self/ns/mnt", &ours) != 0 ||
      its.st_ino == ours.st_ino)
    return nullptr;
  root->root_ = Descriptor(::open((process + "/root").c_str(), O_PATH | O_CLOEXEC));
  if (!root->root_) return nullptr;

  const std::lock_guard lock(known_containers().mutex);
  auto& roots = known_containers().roots;
  std::erase_if(roots, [](const auto& known) { return known.second.expired(); });
  if (auto same = roots[its.st_ino].lock()) return same;
  roots[its.st_ino] = root;
  return root;
}

std::vector<std::shared_ptr<const ContainerRoot>> ContainerRoot::all() {
  const std::lock_guard lock(known_containers().mutex);
  std::vector<std::shared_ptr<const ContainerRoot>> held;
  for (const auto& [id, known] : known_containers().roots) {
    if (auto root = known.lock()) held.push_back(std::move(root));
  }
  return held;
}

std::string ContainerRoot::reach(const std::string& path) const {
  return "/proc/self/fd/" + std::to_string(root_.get()) + path;
}

void ContainerRoot::keep_source(const std::string& path) const {
  KnownContainers& known = known_containers();
  if (const std::lock_guard lock(known.mutex);
      !path.starts_with('/') || !known.sources.try_emplace(path).second)
    return;
  if (std::error_code missing; std::filesystem::equivalent(path, reach(path), missing)) return;
  const std::optional<SourceText> source = read_source(reach(path));
  const std::lock_guard lock(known.mutex);
  if (!source || known.texts_size + source->text.size() > most_kept_source_bytes) return;
  if (!known.texts) known.texts = Descriptor(::memfd_create("gpu-profile-sources", MFD_CLOEXEC));
  const size_t size = source->text.size();
  if (::pwrite(known.texts.get(), source->text.data(), size, static_cast<off_t>(known.texts_size)) !=
      static_cast<ssize_t>(size))
    return;
  known.sources[path] = {std::exchange(known.texts_size, known.texts_size + size), size, source->modified};
}

std::optional<SourceText> read_source(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  struct stat status {};
  if (::fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > largest_source_file)
    return std::nullopt;
  return SourceText{read_from_start(file), status.st_mtim.tv_sec};
}

std::optional<SourceText> kept_source(const std::string& path) {
  KnownContainers& known = known_containers();
  const std::lock_guard lock(known.mutex);
  const auto found = known.sources.find(path);
  if (found == known.sources.end()) return std::nullopt;
  const std::optional<KnownContainers::Source>& place = found->second;
  if (!place) return std::nullopt;
  SourceText source{std::string(place->size, '\0'), place->modified};
  if (::pread(known.texts.get(), source.text.data(), place->size, static_cast<off_t>(place->offset)) < 0)
    return std::nullopt;
  return source;
}

}  // namespace gpu_profile
