#include "core/recording/writer.hpp"

#include <unistd.h>
#include <zstd.h>

#include <cstring>
#include <stdexcept>

#include "core/recording/tables.hpp"

namespace gpu_profile::recording {
namespace {

constexpr int compression_level = 3;

// A block of zstd has one entropy code, so each long column gets a block of its own. Returns the size.
size_t compress(ZSTD_CCtx& context, std::string_view raw, const std::vector<size_t>& column_ends,
                ZSTD_outBuffer stored) {
  constexpr size_t long_column = 512;
  const auto checked = [](size_t result) {
    if (ZSTD_isError(result) == 0) return result;
    throw std::runtime_error(std::string("cannot compress the recording: ") + ZSTD_getErrorName(result));
  };
  checked(ZSTD_CCtx_reset(&context, ZSTD_reset_session_only));
  checked(ZSTD_CCtx_setParameter(&context, ZSTD_c_compressionLevel, compression_level));
  checked(ZSTD_CCtx_setPledgedSrcSize(&context, raw.size()));
  ZSTD_inBuffer input{raw.data(), 0, 0};
  const auto put = [&](size_t end, ZSTD_EndDirective how) {
    input.size = end;
    if (checked(ZSTD_compressStream2(&context, &stored, &input, how)) != 0)
      throw std::runtime_error("cannot compress the recording: it grew");
  };
  for (const size_t end : column_ends) {
    if (end - input.pos >= long_column && end < raw.size()) put(end, ZSTD_e_flush);
  }
  put(raw.size(), ZSTD_e_end);
  return stored.pos;
}

// Fills in what the header says about the rows.
void summarise(const Batch& batch, ChunkHeader& header) {
  const auto cover = [&](Ticks start, Ticks end) {
    header.first = header.last == 0 ? start : std::min(header.first, start);
    header.last = std::max(header.last, end);
  };
  batch.for_each([&]<class Row>(const std::vector<Row>& rows) {
    if constexpr (describes<Row>) {
      if (!rows.empty()) header.flags |= chunk_describes;
    } else if constexpr (std::is_same_v<Row, ThreadSample>) {
      // Its duration reaches into the future.
      for (const Row& row : rows) cover(row.start, row.start);
    } else if constexpr (requires { &Row::duration; }) {
      for (const Row& row : rows) cover(row.start, row.start + row.duration);
    } else if constexpr (requires { &Row::time; }) {
      for (const Row& row : rows) cover(row.time, row.time);
    }
  });
}

}  // namespace

ChunkEncoder::ChunkEncoder() : compressor_(ZSTD_createCCtx(), ZSTD_freeCCtx) {
  if (!compressor_) throw std::bad_alloc();
}

std::string ChunkEncoder::encode(Batch& batch, const Anchor& anchor, Ticks whole_until, uint32_t flags) {
  raw_.clear();
  const std::vector<size_t> column_ends = encode_tables(batch, raw_);
  constexpr size_t block_overhead = 16;
  stored_.resize(sizeof(ChunkHeader) + ZSTD_compressBound(raw_.size()) + block_overhead * column_ends.size());
  char* const payload = stored_.data() + sizeof(ChunkHeader);
  const size_t stored_size =
      compress(*compressor_, raw_, column_ends, {payload, stored_.size() - sizeof(ChunkHeader), 0});

  ChunkHeader header{};
  header.magic = chunk_magic;
  header.stored_size = static_cast<uint32_t>(stored_size);
  header.raw_size = static_cast<uint32_t>(raw_.size());
  header.flags = flags;
  header.whole_until = whole_until;
  header.anchor = anchor;
  summarise(batch, header);
  header.payload_checksum = checksum({payload, stored_size});
  std::memcpy(stored_.data(), &header, sizeof header);

  batch.clear();
  return stored_.substr(0, sizeof header + stored_size);
}

Writer::Writer(Descriptor file) : file_(std::move(file)) {
  FileHeader header{file_magic, format_version, 0};
  header.checksum = checksum(header);
  append({reinterpret_cast<const char*>(&header), sizeof header});
}

size_t Writer::write(Batch& batch, const Anchor& anchor, Ticks whole_until, uint32_t flags) {
  const uint64_t size_before = size_;
  append_chunk(encoder_.encode(batch, anchor, whole_until, flags));
  return size_ - size_before;
}

void Writer::append_chunk(std::string chunk) {
  ChunkHeader header{};
  std::memcpy(&header, chunk.data(), sizeof header);
  header.sequence = sequence_;
  header.header_checksum = checksum(header);
  std::memcpy(chunk.data(), &header, sizeof header);
  append(chunk);
  ++sequence_;
}

void Writer::append(std::string_view bytes) {
  if (!write_all(file_.get(), bytes)) {
    // Without the part that fitted, another chunk can follow once there is room.
    const int cause = errno;
    std::ignore = ::ftruncate(file_.get(), static_cast<off_t>(size_));
    errno = cause;
    throw_errno("cannot write the recording");
  }
  size_ += bytes.size();
}

}  // namespace gpu_profile::recording
