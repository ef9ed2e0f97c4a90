// Reads the memory of a running process, our own included, where a stale address is an error and no crash.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace gpu_profile {

struct MemoryPiece {
  uint64_t address = 0;
  size_t size = 0;
  void* into = nullptr;
  bool was_read = false;  // all of it
};

class RemoteMemory {
 public:
  RemoteMemory() = default;
  RemoteMemory(const RemoteMemory&) = delete;
  RemoteMemory& operator=(const RemoteMemory&) = delete;
  virtual ~RemoteMemory() = default;

  // In their order. One that fails does not stop the rest.
  virtual void read_pieces(std::span<MemoryPiece> pieces) const = 0;

  bool read(uint64_t address, void* into, size_t size) const {
    MemoryPiece piece{address, size, into};
    read_pieces({&piece, 1});
    return piece.was_read;
  }

  template <class Value = uint64_t>
  [[nodiscard]] std::optional<Value> get(uint64_t address) const {
    Value value{};
    return read(address, &value, sizeof value) ? std::optional(value) : std::nullopt;
  }
};

class MemoryOfProcess final : public RemoteMemory {
 public:
  explicit MemoryOfProcess(int pid) : pid_(pid) {}

  // Takes one system call for many pieces. Reads nothing until may_read_memory has returned true.
  void read_pieces(std::span<MemoryPiece> pieces) const override;

 private:
  int pid_;
};

// Whether a seccomp filter watches the calling thread. Such a filter may kill us for an unusual call.
bool has_call_filter();

// Whether the process would survive the system calls that `call` makes. For a thread that blocks all signals.
bool filter_spares(void (*call)());

// Finds out whether this process may call process_vm_readv. For a thread that blocks all signals.
bool may_read_memory();

}  // namespace gpu_profile
