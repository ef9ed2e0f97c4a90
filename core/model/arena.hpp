// Memory for millions of small things that are freed together, such as a node for each collective. It comes
// in large blocks, which can be spilled to disk.
#pragma once

#include <memory_resource>

namespace gpu_profile {

// The default resource would call the aligned form of operator new, which knows of no limit.
inline std::pmr::memory_resource* plain_heap() {
  struct Heap final : std::pmr::memory_resource {
    void* do_allocate(size_t size, size_t /*alignment*/) override { return ::operator new(size); }
    void do_deallocate(void* block, size_t /*size*/, size_t /*alignment*/) override {
      ::operator delete(block);
    }
    [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
      return this == &other;
    }
  };
  static Heap heap;
  return &heap;
}

struct Arena final : std::pmr::monotonic_buffer_resource {
  Arena() : monotonic_buffer_resource(plain_heap()) {}
};

}  // namespace gpu_profile
