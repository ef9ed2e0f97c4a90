// A recording that keeps only its latest stretch: three files that are written in turn, each of
// which can be read alone. Without a limit, it is one file.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "core/recording/writer.hpp"

namespace gpu_profile::recording {

class Series {
 public:
  // `new_file` is called for each of the files when it is first needed. Throws if that or a write does.
  explicit Series(std::function<Descriptor()> new_file) : new_file_(std::move(new_file)) {}

  // Keeps at least `duration`, unless that would take more than `size`.
  void keep_only(Time duration, uint64_t size) { limit_.emplace(duration, size); }

  // Returns false if `new_file` gives none.
  bool open();
  [[nodiscard]] bool is_open() const { return writer_.has_value(); }
  void close() { writer_.reset(); }

  // Notes the rows that each later file has to repeat. To be called for every batch.
  void remember(const Batch& batch);
  void append(std::string chunk);

  // Whether the current file has had its share of the limit's size, or of its duration.
  [[nodiscard]] bool is_full() const {
    return limit_ && writer_ && writer_->size() >= limit_->second / file_count;
  }
  [[nodiscard]] bool is_old() const { return writer_ && part_due_.passed(); }

  // Starts the next file, in place of the oldest or, unless it `keeps_current`, of the current one. Its rows
  // must then use no earlier entry of a dictionary.
  bool turn_over(ChunkEncoder& encoder, const Anchor& anchor, Ticks whole_until, bool keeps_current = true);

  // Of all that was ever written.
  [[nodiscard]] uint64_t size() const { return size_; }

  // The facts that tie the files together. Empty without a limit.
  [[nodiscard]] std::vector<Fact> facts(Ticks time) const;

 private:
  static constexpr size_t file_count = 3;

  std::function<Descriptor()> new_file_;
  std::optional<std::pair<Time, uint64_t>> limit_;
  std::vector<Descriptor> files_;
  std::optional<Writer> writer_;
  size_t part_ = 0;
  const Time created_ = wall_now();
  Deadline part_due_{never};
  uint64_t size_ = 0;
  std::map<std::string, Fact> facts_;
  Batch repeated_;
};

}  // namespace gpu_profile::recording
