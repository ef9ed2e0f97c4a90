// Makes chunks, and appends them to a recording.
#pragma once

#include <memory>
#include <string>

#include "core/base/descriptor.hpp"
#include "core/recording/batch.hpp"

struct ZSTD_CCtx_s;

namespace gpu_profile::recording {

class ChunkEncoder {
 public:
  ChunkEncoder();

  // Empties `batch`. The chunk has no place in a file's sequence yet. Throws on failure.
  std::string encode(Batch& batch, const Anchor& anchor, Ticks whole_until, uint32_t flags = 0);

 private:
  std::unique_ptr<ZSTD_CCtx_s, size_t (*)(ZSTD_CCtx_s*)> compressor_;
  std::string raw_;
  std::string stored_;
};

class Writer {
 public:
  // Starts a recording in the empty `file`. Throws if it cannot be written.
  explicit Writer(Descriptor file);

  // Appends `batch` as one chunk and empties it. Returns the chunk's size; throws if the write fails.
  size_t write(Batch& batch, const Anchor& anchor, Ticks whole_until, uint32_t flags = 0);
  void append_chunk(std::string chunk);

  [[nodiscard]] uint64_t size() const { return size_; }

 private:
  void append(std::string_view bytes);

  Descriptor file_;
  ChunkEncoder encoder_;
  uint64_t sequence_ = 0;
  uint64_t size_ = 0;
};

}  // namespace gpu_profile::recording
