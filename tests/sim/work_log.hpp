// What the simulated GPUs of a host have run, for the simulated counters, which are read in another
// process. It is kept only where SIM_WORK_LOG names a file.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <string>

#include "tests/sim/gpu.hpp"

namespace sim {

struct LoggedWork {
  Time start, end;
  uint64_t bytes;
  uint32_t device;
  uint32_t is_product;  // of matrices
};

// -1 if there is no log.
inline int work_log() {
  static const int file = [] {
    const char* path = std::getenv("SIM_WORK_LOG");
    std::array<char, 256> host{};
    gethostname(host.data(), host.size() - 1);
    return path == nullptr ? -1
                           : open((std::string(path) + "." + host.data()).c_str(),
                                  O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  }();
  return file;
}

}  // namespace sim
