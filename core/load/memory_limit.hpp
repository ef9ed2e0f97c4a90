// A limit on the whole process's resident memory, which one thread keeps by failing to allocate.
#pragma once

#include <cstdint>
#include <new>

namespace gpu_profile {

// What the kernel says of this process, in bytes. All are 0 if it does not.
struct ProcessMemory {
  uint64_t resident = 0;
  uint64_t of_files = 0;  // the part of that which is mapped from files
  uint64_t writable = 0;  // private memory, whether it has been touched or not
};

// It allocates nothing, so operator new can call it.
ProcessMemory process_memory();

// While it lives, the thread that made it starts no helper threads, and its operator new throws
// std::bad_alloc instead of taking the process past the limit.
class MemoryLimit {
 public:
  // A Json allocates arrays of Json while it is destroyed, where an exception would end the process.
  enum class Refuses : uint8_t { nothing, all_but_json, all };
  static constexpr size_t json_size = 16;

  // Says what may be refused on this thread, for a while. It has no effect on a thread with no limit.
  class Scope {
   public:
    explicit Scope(Refuses refuses);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    Refuses outer_;
  };

  // At first it refuses all but Json.
  explicit MemoryLimit(uint64_t bytes);
  MemoryLimit(const MemoryLimit&) = delete;
  MemoryLimit& operator=(const MemoryLimit&) = delete;
  ~MemoryLimit();

  // That of this thread, or null.
  static MemoryLimit* current();

  // Whether it has ever refused, even if somebody has caught that.
  [[nodiscard]] bool was_reached() const { return was_reached_; }
  [[nodiscard]] uint64_t room() const;

  // For memory that a C library is about to take. Throws std::bad_alloc if there is no room for it.
  void check_room_for(uint64_t bytes);
  [[noreturn]] void refuse();

  // For operator new and operator delete.
  void check_allocation(size_t size);
  void count(int64_t change) { held_ += change; }

 private:
  uint64_t limit_;
  int64_t at_start_ = 0, held_ = 0;
  uint64_t unchecked_ = 0;
  bool was_reached_ = false;
  Scope scope_{Refuses::all_but_json};
};

}  // namespace gpu_profile
