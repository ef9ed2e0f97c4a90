#include "core/recording/reader.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <zstd.h>

#include <cstring>
#include <stdexcept>

#include "core/recording/tables.hpp"

namespace gpu_profile::recording {
namespace {

template <class Header>
bool copy_header(std::string_view bytes, Header& header) {
  if (bytes.size() < sizeof header) return false;
  std::memcpy(&header, bytes.data(), sizeof header);
  return true;
}

bool is_intact(const ChunkHeader& header) {
  return header.magic == chunk_magic && header.header_checksum == checksum(header) &&
         header.stored_size <= max_chunk_size && header.raw_size <= max_chunk_size;
}

}  // namespace

Reader::Reader(const std::string& path)
    : path_(path),
      file_(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)),
      decompressor_(ZSTD_createDCtx(), ZSTD_freeDCtx) {
  if (!file_) throw_errno("cannot open " + path);
  FileHeader file_header{};
  const std::string_view start = read(0, sizeof file_header + sizeof header_);
  offset_ = sizeof file_header;
  if (!copy_header(start, file_header)) {
    damage_.cut = true;
  } else if (file_header.checksum != checksum(file_header) || file_header.magic != file_magic) {
    const bool has_chunk = copy_header(start.substr(sizeof file_header), header_) && is_intact(header_);
    if (file_header.magic != file_magic && !has_chunk) throw std::runtime_error(path + " is not a recording");
    damage_.skipped_bytes += sizeof file_header;
  } else if (file_header.version > format_version) {
    throw std::runtime_error(path + " has format version " + std::to_string(file_header.version) +
                             ", which needs a later gpu-profile");
  }
}

bool Reader::next() {
  for (;;) {
    const std::string_view start = read(offset_, sizeof header_);
    if (!copy_header(start, header_)) {
      damage_.cut |= !start.empty();
      return false;
    }
    if (!is_intact(header_)) {
      skip_to_next_magic();
      continue;
    }
    const uint64_t at = offset_;
    const bool is_read = (header_.flags & chunk_describes) != 0 || at >= events_from_;
    if (is_read && read(offset_ + sizeof header_, header_.stored_size).size() < header_.stored_size) {
      damage_.cut = true;
      return false;
    }
    offset_ += sizeof header_ + header_.stored_size;
    if ((is_read && header_.payload_checksum != checksum(stored_)) || header_.sequence < expected_sequence_) {
      damage_.skipped_bytes += sizeof header_ + header_.stored_size;
      continue;
    }
    inflated_size_ += header_.raw_size;
    if (inflated_size_ > max_inflated_size && inflated_size_ / 1000 > offset_)
      throw std::runtime_error(path_ + " is beyond a limit: it has data that grows more than 1,000-fold");
    damage_.lost_chunks += header_.sequence - expected_sequence_;
    expected_sequence_ = header_.sequence + 1;
    place_ = {at, header_.sequence, damage_};
    return true;
  }
}

void Reader::go_to(const Place& place) {
  offset_ = place.offset;
  expected_sequence_ = place.sequence;
  damage_ = place.damage;
}

const Batch& Reader::tables() {
  raw_.resize(header_.raw_size);
  const size_t size =
      ZSTD_decompressDCtx(decompressor_.get(), raw_.data(), raw_.size(), stored_.data(), stored_.size());
  if (size != raw_.size() || !decode_tables(raw_, batch_)) {
    batch_.clear();
    ++damage_.lost_chunks;
  }
  return batch_;
}

std::string_view Reader::read(uint64_t offset, size_t size) {
  stored_.resize(size);
  size_t filled = 0;
  while (filled < size) {
    const ssize_t got =
        ::pread(file_.get(), &stored_[filled], size - filled, static_cast<off_t>(offset + filled));
    if (got == 0) break;
    if (got < 0 && errno != EINTR) throw_errno("cannot read " + path_);
    if (got > 0) filled += static_cast<size_t>(got);
  }
  stored_.resize(filled);
  return stored_;
}

void Reader::skip_to_next_magic() {
  constexpr size_t block_size = 4096;
  const uint64_t damaged_from = offset_++;
  for (;;) {
    const std::string_view block = read(offset_, block_size);
    const size_t found = block.find({chunk_magic.data(), chunk_magic.size()});
    if (found != std::string_view::npos || block.size() < block_size) {
      offset_ += std::min(found, block.size());
      break;
    }
    offset_ += block_size - chunk_magic.size();
  }
  damage_.skipped_bytes += offset_ - damaged_from;
}

}  // namespace gpu_profile::recording
