#include "core/load/spill.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "core/base/descriptor.hpp"
#include "core/base/self.hpp"
#include "core/load/memory_limit.hpp"

namespace gpu_profile {
namespace {

// A smaller block is not worth a file.
constexpr size_t least_spilled_block = 256 << 10;
// The files' pages are unmapped when this much of them has become resident. They stay in the kernel's cache
// for as long as it has room.
constexpr uint64_t most_resident_spill = 64'000'000;
// A thread touches about 5 MB of new pages in this time.
constexpr Time spill_check_period = 2ms;
// No processor has smaller pages.
constexpr uintptr_t smallest_page = 4096;

// Null if that folder cannot take it. All of its room is claimed now, since a write to a mapping on a full
// disk would kill the process.
void* map_scratch_file(const std::string& folder, size_t size) {
  struct statfs disk {};
  rlimit largest_file{};
  if (::statfs(folder.c_str(), &disk) != 0 || disk.f_type == TMPFS_MAGIC || disk.f_type == RAMFS_MAGIC ||
      ::getrlimit(RLIMIT_FSIZE, &largest_file) != 0 || size > largest_file.rlim_cur)
    return nullptr;
  std::string path = folder + "/.gpu-profile-scratch-XXXXXX";
  const Descriptor file(::mkostemp(path.data(), O_CLOEXEC));
  if (!file || ::unlink(path.c_str()) != 0 || ::posix_fallocate(file.get(), 0, static_cast<off_t>(size)) != 0)
    return nullptr;
  void* block = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  return block == MAP_FAILED ? nullptr : block;
}

class SpilledBlocks {
 public:
  SpilledBlocks(std::vector<std::string> folders, uint64_t heap)
      : folders_(std::move(folders)), heap_(heap) {}

  void* allocate(size_t size) {
    if (process_memory().writable + size <= heap_) return nullptr;
    for (const std::string& folder : folders_) {
      void* block = map_scratch_file(folder, size);
      if (block == nullptr) continue;
      const std::lock_guard lock(mutex_);
      if (total_ == 0) std::thread([this] { keep_few_resident(); }).detach();
      sizes_[block] = size;
      total_ += size;
      has_blocks_.notify_one();
      return block;
    }
    return nullptr;
  }

  bool free(void* block) {
    std::unique_lock lock(mutex_);
    const auto known = sizes_.extract(block);
    lock.unlock();
    return known && ::munmap(block, known.mapped()) == 0;
  }

  [[nodiscard]] uint64_t total() const { return total_; }

 private:
  [[noreturn]] void keep_few_resident() {
    for (uint64_t of_other_files = 0;; std::this_thread::sleep_for(spill_check_period)) {
      std::unique_lock lock(mutex_);
      has_blocks_.wait(lock, [&] { return !sizes_.empty(); });
      if (process_memory().of_files < of_other_files + most_resident_spill) continue;
      for (const auto& [block, size] : sizes_) ::madvise(block, size, MADV_DONTNEED);
      of_other_files = process_memory().of_files;
    }
  }

  const std::vector<std::string> folders_;
  const uint64_t heap_;
  std::recursive_mutex mutex_;  // what is done under it may call operator delete
  std::condition_variable_any has_blocks_;
  std::map<void*, size_t> sizes_;
  std::atomic<uint64_t> total_{0};
};

// It is never freed, since its thread outlives main.
std::atomic<SpilledBlocks*> spilled_blocks{nullptr};

}  // namespace

void allow_spilling(const std::string& last_resort, uint64_t heap) {
  if (MemoryLimit::current() != nullptr) return;
  static auto* const blocks =
      new SpilledBlocks({environment_variable("TMPDIR").value_or("/tmp"), "/var/tmp", last_resort}, heap);
  spilled_blocks = blocks;
}

uint64_t spilled_bytes() {
  const SpilledBlocks* blocks = spilled_blocks;
  return blocks == nullptr ? 0 : blocks->total();
}

void* allocate_spilled(size_t size) {
  SpilledBlocks* blocks = size < least_spilled_block ? nullptr : spilled_blocks.load();
  return blocks == nullptr ? nullptr : blocks->allocate(size);
}

bool free_spilled(void* block) {
  SpilledBlocks* blocks =
      reinterpret_cast<uintptr_t>(block) % smallest_page != 0 ? nullptr : spilled_blocks.load();
  return blocks != nullptr && blocks->free(block);
}

}  // namespace gpu_profile
