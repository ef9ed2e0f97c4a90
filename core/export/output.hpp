// Where an export goes. It appears whole under its name, or not at all.
#pragma once

#include <fmt/format.h>

#include <concepts>
#include <map>
#include <mutex>

#include "core/base/descriptor.hpp"
#include "core/model/inventory.hpp"

namespace gpu_profile::exporting {

// A hidden folder beside `target`, which goes with this object or when a signal ends the process.
// Make only one at a time, and the first before any thread is started.
class Draft {
 public:
  // Throws if `target` exists, or nothing can be made beside it.
  explicit Draft(std::string target);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft();

  [[nodiscard]] const std::string& target() const { return target_; }
  // The file or folder to make, which `publish` renames to the target.
  [[nodiscard]] std::string result() const { return scratch("result"); }
  [[nodiscard]] std::string scratch(const std::string& name) const { return folder_ + "/" + name; }
  void publish() const;

 private:
  std::string target_, folder_;
};

// Buffered. All of it throws if it cannot write.
class Output {
 public:
  // To stdout.
  Output();
  // To the end of a file in the draft.
  Output(const Draft& draft, const std::string& path);

  // Takes text, letters and integers. It has no pattern to parse, so it is the faster for what every event
  // has.
  void write(const auto&... parts) {
    (append(parts), ...);
    flush_if_full();
  }
  template <class... Values>
  void print(fmt::format_string<Values...> pattern, Values&&... values) {
    fmt::format_to(fmt::appender(buffer_), pattern, std::forward<Values>(values)...);
    flush_if_full();
  }
  void finish();

 private:
  // This is enough that the system calls cost little, and still fits in the CPU's caches.
  static constexpr size_t full_buffer = 1U << 18;

  void append(std::string_view bytes) { buffer_.append(bytes); }
  void append(char letter) { buffer_.push_back(letter); }
  void append(std::integral auto number) {
    const fmt::format_int digits(number);
    append({digits.data(), digits.size()});
  }
  void flush_if_full() {
    if (buffer_.size() >= full_buffer) flush();
  }
  void flush();

  std::string failure_;
  Descriptor file_;
  fmt::memory_buffer buffer_;
};

// One file that several threads write. Each rank goes to a part of its own, and the parts are joined in the
// order of the ranks.
class RankParts {
 public:
  explicit RankParts(const Draft& draft) : draft_(draft) {}

  Output open(Rank rank);
  // Makes the draft's result.
  void join(std::string_view header);

 private:
  const Draft& draft_;
  std::mutex mutex_;
  std::map<Rank, std::string> paths_;
};

}  // namespace gpu_profile::exporting
