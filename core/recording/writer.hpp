// Appends chunks to a recording.
#pragma once

#include <memory>
#include <string>

#include "core/os/descriptor.hpp"
#include "core/recording/records.hpp"

struct ZSTD_CCtx_s;

namespace gpu_profile::recording {

class Writer {
 public:
  // Starts a recording in the empty `file`. Throws if it cannot be written.
  explicit Writer(Descriptor file);

  // Appends `batch` as one chunk and empties it. Returns the chunk's size; throws if the write fails.
  size_t write(Batch& batch, const Anchor& anchor, Ticks whole_until);

  [[nodiscard]] uint64_t size() const { return size_; }

 private:
  void append(std::string_view bytes);

  Descriptor file_;
  std::unique_ptr<ZSTD_CCtx_s, size_t (*)(ZSTD_CCtx_s*)> compressor_;
  std::string raw_;
  std::string stored_;
  uint64_t sequence_ = 0;
  uint64_t size_ = 0;
};

}  // namespace gpu_profile::recording
