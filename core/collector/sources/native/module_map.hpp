// Which program or library holds the code at an address. It goes by /proc/self/maps, and never asks the
// dynamic loader, whose lock one of our threads might be holding when the program forks.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/base/clock.hpp"

namespace gpu_profile::unwinding {

struct Module {
  std::string path;
  std::string build_id{};     // see recording::Frame
  uint64_t bias = 0;          // what is added to the addresses in its file
  uint64_t unwind_index = 0;  // where its .eh_frame_hdr is, or 0
  // Bytes that another library in its place would not have, and where they are.
  std::string signature{};
  uint64_t signature_at = 0;

  [[nodiscard]] bool is_still_loaded() const;
};

class ModuleMap {
 public:
  // Null if the address is in no module's code. The module lasts until the next scan.
  const Module* find(uint64_t address);

  // Whether any code was there at the last scan, also such as a program generates.
  [[nodiscard]] bool knows(uint64_t address) { return code_at(address) != nullptr; }

  // Reads the mappings again, unless it did so lately. Returns whether it did.
  bool scan();

 private:
  struct Code {
    uint64_t start = 0, end = 0;
    uint64_t header = 0;  // where the start of its file is mapped, or 0
    enum class State : uint8_t { unread, good, bad } state = State::unread;
    Module module{};
  };

  Code* code_at(uint64_t address);
  static bool read_headers(Code& code);

  std::vector<Code> code_;  // by address
  Deadline next_scan_{0s};
};

}  // namespace gpu_profile::unwinding
