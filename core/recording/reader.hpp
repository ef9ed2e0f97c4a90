// Reads a recording chunk by chunk, past whatever is damaged.
#pragma once

#include <memory>
#include <string>

#include "core/base/descriptor.hpp"
#include "core/recording/batch.hpp"

struct ZSTD_DCtx_s;

namespace gpu_profile::recording {

// What a reader had to pass over.
struct Damage {
  uint64_t lost_chunks = 0;
  uint64_t skipped_bytes = 0;
  bool cut = false;  // the file ends inside a chunk

  [[nodiscard]] bool any() const { return lost_chunks > 0 || skipped_bytes > 0 || cut; }
};

class Reader {
 public:
  // How a reader stood just before one of the chunks.
  struct Place {
    uint64_t offset = sizeof(FileHeader);
    uint64_t sequence = 0;
    Damage damage{};
  };

  // Throws, naming the file, if it cannot be read, is no recording or has a later format version.
  explicit Reader(const std::string& path);

  // Moves to the next intact chunk. Returns false at the end of the file.
  // Throws, naming the file, if it cannot be read or is beyond max_inflated_size.
  bool next();

  [[nodiscard]] const ChunkHeader& header() const { return header_; }

  [[nodiscard]] const Place& place() const { return place_; }
  // The next chunk is the one at that place, which may come from another reader of the file.
  void go_to(const Place& place);

  // Before this offset, only the chunks that describe are checked and have tables. The others are not read.
  void skip_events_before(uint64_t offset) { events_from_ = offset; }

  // The tables of the current chunk, valid until the next call. Empty, and counted as damage, if
  // they are malformed.
  const Batch& tables();

  [[nodiscard]] const Damage& damage() const { return damage_; }

 private:
  std::string_view read(uint64_t offset, size_t size);
  void skip_to_next_magic();

  std::string path_;
  Descriptor file_;
  std::unique_ptr<ZSTD_DCtx_s, size_t (*)(ZSTD_DCtx_s*)> decompressor_;
  uint64_t offset_ = 0;
  uint64_t expected_sequence_ = 0;
  uint64_t inflated_size_ = 0;
  uint64_t events_from_ = 0;
  Place place_;
  ChunkHeader header_{};
  std::string stored_;
  std::string raw_;
  Batch batch_;
  Damage damage_;
};

}  // namespace gpu_profile::recording
