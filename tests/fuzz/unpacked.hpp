// A profile with no compression and no checksums, which would stop nearly every mutation at the door.
#pragma once

#include <string>
#include <vector>

#include "core/recording/format.hpp"

namespace fuzz {

// How a piece goes into its recording.
enum class Form : uint8_t {
  tables,    // compressed, under a header with the right sizes and checksums
  damaged,   // the same, and then `Piece::harm` changes a bit or cuts it
  payload,   // as the stored bytes, under the right checksums
  verbatim,  // as it is, and in place of the file's header if it comes first
};

struct Piece {
  uint8_t file = 0;
  Form form = Form::tables;
  uint32_t harm = 0;
  gpu_profile::recording::ChunkHeader header{};
  std::string bytes;
};

struct Unpacked {
  uint8_t command = 0;  // what is done with it
  std::vector<Piece> pieces;
};

std::string to_input(const Unpacked& profile);
// Any bytes are some profile.
Unpacked from_input(std::string_view input);

// Keeps only some of the events of a long table.
Unpacked unpack(const std::string& folder);
// Returns the paths of the recordings.
std::vector<std::string> pack(const Unpacked& profile, const std::string& folder);

}  // namespace fuzz
