#include "tests/fuzz/unpacked.hpp"

#include <zstd.h>

#include <cstring>
#include <filesystem>
#include <map>
#include <memory>

#include "core/recording/folder.hpp"
#include "core/recording/reader.hpp"
#include "core/recording/tables.hpp"

namespace fuzz {
namespace {

using namespace gpu_profile;
using namespace gpu_profile::recording;

void put(std::string& bytes, const auto& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

void take(std::string_view& bytes, auto& value) {
  bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&value), sizeof value));
}

std::string compressed(std::string_view raw) {
  static const std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  std::string stored(ZSTD_compressBound(raw.size()), '\0');
  stored.resize(ZSTD_compressCCtx(context.get(), stored.data(), stored.size(), raw.data(), raw.size(), 1));
  return stored;
}

std::string chunk_of(const Piece& piece) {
  if (piece.form == Form::verbatim) return piece.bytes;
  const std::string stored = piece.form == Form::payload ? piece.bytes : compressed(piece.bytes);
  ChunkHeader header = piece.header;
  header.magic = chunk_magic;
  header.stored_size = static_cast<uint32_t>(stored.size());
  if (piece.form != Form::payload) header.raw_size = static_cast<uint32_t>(piece.bytes.size());
  header.payload_checksum = checksum(stored);
  header.header_checksum = checksum(header);
  std::string chunk;
  put(chunk, header);
  chunk += stored;
  if (piece.form != Form::damaged) return chunk;
  const size_t at = piece.harm / 16 % chunk.size();
  if (piece.harm % 16 >= 8) return chunk.substr(0, at);
  chunk[at] = static_cast<char>(chunk[at] ^ 1 << piece.harm % 8);
  return chunk;
}

// A small input is tried more often.
Batch thinned(Batch batch) {
  constexpr size_t most_rows = 100;
  const auto spread = [](auto& samples) {
    for (size_t row = 0; samples.size() > most_rows && row < most_rows; ++row)
      samples[row] = samples[row * samples.size() / most_rows];
  };
  spread(batch.rows<CounterSample>());
  spread(batch.rows<ThreadSample>());
  batch.for_each([]<class Row>(std::vector<Row>& rows) {
    if ((Row::kind >= Kernel::kind || Row::kind == recording::Frame::kind) && rows.size() > most_rows)
      rows.resize(most_rows);
  });
  return batch;
}

}  // namespace

std::string to_input(const Unpacked& profile) {
  std::string input;
  put(input, profile.command);
  for (const Piece& piece : profile.pieces) {
    put(input, piece.file);
    put(input, piece.form);
    put(input, piece.harm);
    put(input, piece.header);
    put(input, static_cast<uint32_t>(piece.bytes.size()));
    input += piece.bytes;
  }
  return input;
}

Unpacked from_input(std::string_view input) {
  Unpacked profile;
  take(input, profile.command);
  while (!input.empty()) {
    Piece& piece = profile.pieces.emplace_back();
    uint32_t size = 0;
    take(input, piece.file);
    take(input, piece.form);
    take(input, piece.harm);
    take(input, piece.header);
    take(input, size);
    piece.bytes = input.substr(0, size);
    input.remove_prefix(piece.bytes.size());
  }
  return profile;
}

Unpacked unpack(const std::string& folder) {
  Unpacked profile;
  uint8_t file = 0;
  for (const std::string& path : list_recordings(folder)) {
    for (Reader reader(path); reader.next();) {
      profile.pieces.push_back({file, Form::tables, 0, reader.header(), {}});
      encode_tables(thinned(reader.tables()), profile.pieces.back().bytes);
    }
    ++file;
  }
  return profile;
}

std::vector<std::string> pack(const Unpacked& profile, const std::string& folder) {
  constexpr int most_files = 16;
  FileHeader header{file_magic, format_version, 0};
  header.checksum = checksum(header);
  std::map<int, std::string> files;
  for (const Piece& piece : profile.pieces) {
    std::string& bytes = files[piece.file % most_files];
    if (bytes.empty() && piece.form != Form::verbatim) put(bytes, header);
    bytes += chunk_of(piece);
  }
  std::filesystem::create_directories(folder + "/recordings");
  // With no host in its name, a recording's facts say where it is from.
  for (const auto& [file, bytes] : files)
    replace_file(folder + "/recordings/" + std::to_string(file) + ".gpurec", bytes);
  return list_recordings(folder);
}

}  // namespace fuzz
