// Files, their descriptors, and the errors of the calls that use them.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/base/clock.hpp"

namespace gpu_profile {

// Throws std::system_error, whose text is "ACTION: " and the description of errno.
[[noreturn]] void throw_errno(const std::string& action);

// Owns a file descriptor; empty when made from a negative number.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() { close(); }

  [[nodiscard]] int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }
  void close();

 private:
  int number_ = -1;
};

// Writes all of `bytes`. Returns false, with errno set, if it could not.
bool write_all(int descriptor, std::string_view bytes);

// Waits for one of poll's `events`, a hang-up or an error. Returns false if the deadline came first.
bool await(int descriptor, short events, Deadline deadline);

// The contents of a small file, as those under /proc and /sys are; empty if it cannot be read.
std::string read_small_file(const std::string& path);

// All that a file holds, wherever its position is, or as much as can be read.
std::string read_from_start(const Descriptor& file);

// In no order, and empty if it cannot be read.
std::vector<std::string> names_in_folder(const std::string& path);

// Replaces the file at `path` in one step, so that a reader never sees half of it. Throws on failure.
void replace_file(const std::string& path, std::string_view contents);

}  // namespace gpu_profile
