#include "core/import/nsys/payloads.hpp"

#include <cstring>

#include "core/import/recordings.hpp"

namespace gpu_profile::nsys {
namespace {

// No collector of ours keeps more frames. The innermost are kept.
constexpr size_t most_python_frames = 256;
// NCCL's schemas have a few fields each, and a file has a few dozen schemas.
constexpr size_t most_payload_fields = 16, most_payload_schemas = 4096;
constexpr std::string_view frames_field = "Frames";

// Returns 0 if the bytes end before it does.
int64_t integer_at(std::string_view bytes, size_t offset, size_t width) {
  if (offset > bytes.size() || width > bytes.size() - offset) return 0;
  int64_t value = 0;
  std::memcpy(&value, bytes.data() + offset, width);
  return width == sizeof(int32_t) ? static_cast<int32_t>(value) : value;
}

// NVTX's types long, long long, int64, size_t and address, signed or not; the others that we read have four.
size_t width_of_type(int64_t type) {
  constexpr std::array<int64_t, 8> wide_types{7, 8, 9, 10, 17, 18, 22, 23};
  return std::ranges::count(wide_types, type) > 0 ? sizeof(int64_t) : sizeof(int32_t);
}

// Nsight Systems stores the names in Python's frames as its own window shows them, in HTML.
void unescape_markup(std::string& name) {
  constexpr std::array<std::pair<std::string_view, char>, 4> entities{
      {{"&lt;", '<'}, {"&gt;", '>'}, {"&amp;", '&'}, {"&quot;", '"'}}};
  size_t kept = std::min(name.find('&'), name.size());
  for (size_t at = kept; at < name.size(); ++kept) {
    const auto* const entity = std::ranges::find_if(
        entities, [&](const auto& one) { return std::string_view(name).substr(at).starts_with(one.first); });
    name[kept] = entity == entities.end() ? name[at] : entity->second;
    at += entity == entities.end() ? 1 : entity->first.size();
  }
  name.resize(kept);
}

}  // namespace

// Each process numbers its domains in its own way, but a library gives its schemas the same ids in all.
PayloadReader::PayloadReader(Database& database) : database_(database) {
  for (Rows row = database.query("NVTX_PAYLOAD_SCHEMA_ENTRIES",
                                 "SELECT [schemaId], [idx], [name], [offset], [type] FROM []");
       row.next() && schemas_.size() < most_payload_schemas;) {
    if (row.wide(1) < most_payload_fields) {
      schemas_[row.wide(0)][row.number(1)] = {
          std::string(row.text(2).substr(0, importing::longest_short_name)), row.wide(3),
          width_of_type(row.number(4))};
    }
  }
}

Payload PayloadReader::read(const Rows& row, int first) {
  Payload payload;
  const std::string json(row.has(first + 1) ? database_.string(row.number(first + 1)) : row.text(first));
  if (simdjson::dom::element value; !json.empty() && parser_.parse(json).get(value) == simdjson::SUCCESS) {
    add_json(value, 0, payload);
  } else {
    add_bytes(row.text(first + 2), payload);
  }
  for (PythonFrame& frame : payload.frames) {
    unescape_markup(frame.function);
    unescape_markup(frame.file);
  }
  return payload;
}

// A schema that has a name is an object of that name.
void PayloadReader::add_json(simdjson::dom::element value, int depth, Payload& payload) {
  simdjson::dom::object object;
  if (depth > 1 || value.get(object) != simdjson::SUCCESS) return;
  for (const auto [name, member] : object) {
    simdjson::dom::array frames;
    if (member.is_int64() || member.is_uint64()) {
      if (payload.numbers.size() < most_payload_fields)
        payload.numbers.emplace(name,
                                member.is_int64() ? int64_t(member) : static_cast<int64_t>(uint64_t(member)));
    } else if (name == frames_field && member.get(frames) == simdjson::SUCCESS) {
      for (const simdjson::dom::element frame : frames) {
        if (payload.frames.size() == most_python_frames) break;
        int64_t line = 0;
        if (frame["Line"].get(line) != simdjson::SUCCESS || line < 0) line = 0;
        payload.frames.push_back(
            {text_in(frame["Function"]), text_in(frame["File"]), static_cast<uint32_t>(line)});
      }
    } else {
      add_json(member, depth + 1, payload);
    }
  }
}

std::string PayloadReader::text_in(simdjson::simdjson_result<simdjson::dom::element> value) {
  if (int64_t id = 0; value.get(id) == simdjson::SUCCESS) return database_.string(id);
  std::string_view text;
  return value.get(text) == simdjson::SUCCESS ? std::string(text) : "";
}

// They start with four numbers: the domain, the schema, the payload's size and its offset.
void PayloadReader::add_bytes(std::string_view bytes, Payload& payload) {
  constexpr size_t word = sizeof(uint64_t);
  const auto head = [&](size_t index) {
    return static_cast<uint64_t>(integer_at(bytes, index * word, word));
  };
  const auto schema = schemas_.find(head(1));
  if (schema == schemas_.end() || head(3) == 0 || head(3) > bytes.size()) return;
  const std::string_view data = bytes.substr(head(3), head(2));
  for (size_t end = 0; const auto& [index, field] : schema->second) {
    // An offset of 0 means the next aligned place.
    const size_t offset =
        field.offset != 0 ? field.offset : (end + field.width - 1) / field.width * field.width;
    end = offset + field.width;
    if (offset > data.size() || end > data.size()) return;
    payload.numbers.emplace(field.name, integer_at(data, offset, field.width));
    if (field.name != frames_field) continue;
    // Each frame has the ids of its function and its file, and its line.
    for (size_t at = offset; at + 3 * word <= data.size() && payload.frames.size() < most_python_frames;
         at += 3 * word) {
      PythonFrame& frame = payload.frames.emplace_back();
      frame.function = database_.string(integer_at(data, at, word));
      frame.file = database_.string(integer_at(data, at + word, word));
      frame.line =
          static_cast<uint32_t>(std::max<int64_t>(integer_at(data, at + 2 * word, sizeof(int32_t)), 0));
    }
  }
}

}  // namespace gpu_profile::nsys
