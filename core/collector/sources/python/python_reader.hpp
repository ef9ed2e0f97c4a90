// Reads a running CPython from the side: its threads, their stacks, its GIL and its garbage collector. It
// takes no lock and changes nothing, and anything that it reads may be stale or half written.
#pragma once

#include "core/collector/sources/python/code_cache.hpp"
#include "core/collector/sources/python/find_python.hpp"
#include "core/collector/sources/python/frame_walker.hpp"
#include "core/collector/sources/stacks/thread_look.hpp"

namespace gpu_profile::cpython {

struct PythonThread {
  uint64_t state = 0, pthread = 0;
  uint32_t id = 0;  // the kernel's
};

// The main interpreter at one moment.
struct Glance {
  uint64_t interpreter = 0;
  uint64_t gil_address = 0;
  GilState gil;
  struct Collector {
    std::array<char, collection_counts_size> counts{};  // they tell one collection from the next
    int32_t collecting = 0;
    bool operator==(const Collector&) const = default;
  } collector;

  [[nodiscard]] bool is_in_gil(uint64_t address) const { return address - gil_address < gil_size; }
};

struct PythonStack {
  std::vector<SeenFrame> frames;  // the outermost first; their texts last until the next stack is read
  uint8_t marks = 0;              // see recording::sample_mark
};

class Reader {
 public:
  Reader(const RemoteMemory& memory, const Runtime& runtime)
      : memory_(memory),
        runtime_(runtime),
        walker_(memory, runtime.layout),
        codes_(memory, runtime.layout, runtime.code_type) {}

  // Nothing before Python is initialised, and after it has shut down. The others use the latest glance.
  const std::optional<Glance>& glance();

  // All threads that have a state, up to a few thousand, the newest first.
  std::vector<PythonThread> threads();
  // The one that holds the GIL, or held it last.
  std::optional<PythonThread> last_holder();

  // It has no frames if the thread has none, or if they could not be read.
  PythonStack stack_of(const PythonThread& thread, bool is_blocked);

  // Whether so many reads have failed, and none has worked, that the layout must be another.
  [[nodiscard]] bool is_baffled() const;

 private:
  std::optional<PythonThread> thread_at(uint64_t state, uint64_t* next = nullptr);
  std::optional<Chain> confirmed_chain(const PythonThread& thread, bool is_blocked);
  [[nodiscard]] std::optional<std::vector<SeenFrame>> named(const Chain& chain) const;
  void follow_collection(const std::optional<Glance>& before);
  bool collects(const PythonThread& thread, const Chain& chain);

  const RemoteMemory& memory_;
  const Runtime runtime_;
  FrameWalker walker_;
  CodeCache codes_;
  std::optional<Glance> glance_;
  uint64_t failures_ = 0;
  bool has_worked_ = false;

  // Of the collection that is under way.
  struct Collection {
    uint64_t thread = 0;
    bool is_certain = false;
    uint64_t switches = 0;
    std::optional<RawFrame> at{};
  } collection_;
};

}  // namespace gpu_profile::cpython
