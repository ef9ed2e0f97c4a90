#include "core/load/memory_limit.hpp"

#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <utility>

#include "core/base/descriptor.hpp"
#include "core/base/parallel.hpp"

namespace gpu_profile {
namespace {

// The kernel is asked each time that this much has been allocated, which takes about 5 us.
constexpr uint64_t bytes_between_checks = 256 << 10;
// malloc maps blocks of this size by themselves, and so gives them back when they are freed. Left to itself,
// it raises the size up to the second.
constexpr int least_mapped_block = 128 << 10, usual_least_mapped_block = 32 << 20;

thread_local MemoryLimit* limit_of_thread = nullptr;
thread_local MemoryLimit::Refuses refused_on_thread = MemoryLimit::Refuses::nothing;

}  // namespace

ProcessMemory process_memory() {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  // Most of it would be the sanitizer's own.
  return {};
#else
  const Descriptor file(::open("/proc/self/statm", O_RDONLY | O_CLOEXEC));
  std::array<char, 256> text{};
  const char* const end = text.data() + std::max<ssize_t>(::read(file.get(), text.data(), text.size()), 0);
  std::array<uint64_t, 6> pages{};
  const char* next = text.data();
  for (uint64_t& count : pages) next = std::min(std::from_chars(next, end, count).ptr + 1, end);
  const auto page = static_cast<uint64_t>(::getpagesize());
  return {pages[1] * page, pages[2] * page, pages[5] * page};
#endif
}

MemoryLimit::Scope::Scope(Refuses refuses) : outer_(std::exchange(refused_on_thread, refuses)) {}

MemoryLimit::Scope::~Scope() {
  refused_on_thread = outer_;
}

MemoryLimit::MemoryLimit(uint64_t bytes) : limit_(bytes) {
  ::mallopt(M_MMAP_THRESHOLD, least_mapped_block);
  ::malloc_trim(0);
  at_start_ = static_cast<int64_t>(process_memory().resident);
  limit_of_thread = this;
  works_alone = true;
}

MemoryLimit::~MemoryLimit() {
  works_alone = false;
  limit_of_thread = nullptr;
  ::malloc_trim(0);
  ::mallopt(M_MMAP_THRESHOLD, usual_least_mapped_block);
}

MemoryLimit* MemoryLimit::current() {
  return limit_of_thread;
}

// What has been allocated may not be resident yet, and can become so with no further allocation.
uint64_t MemoryLimit::room() const {
  const auto allocated = static_cast<uint64_t>(std::max<int64_t>(at_start_ + held_, 0));
  return limit_ - std::min(limit_, std::max(process_memory().resident, allocated));
}

void MemoryLimit::check_room_for(uint64_t bytes) {
  if (bytes >= room()) refuse();
}

void MemoryLimit::refuse() {
  was_reached_ = true;
  throw std::bad_alloc();
}

void MemoryLimit::check_allocation(size_t size) {
  unchecked_ += size;
  if (unchecked_ < bytes_between_checks || refused_on_thread == Refuses::nothing ||
      (refused_on_thread == Refuses::all_but_json && size % json_size == 0) || std::uncaught_exceptions() > 0)
    return;
  unchecked_ = 0;
  check_room_for(size);
}

}  // namespace gpu_profile
