// What NCCL and the sampler of Python attach to their NVTX events. An export has it as JSON, as the bytes
// that the program gave, or not at all.
#pragma once

#include <simdjson.h>

#include "core/import/nsys/database.hpp"

namespace gpu_profile::nsys {

struct PythonFrame {
  std::string function, file;
  uint32_t line = 0;
};

struct Payload {
  std::map<std::string, int64_t, std::less<>> numbers;  // by the names of their fields
  std::vector<PythonFrame> frames;                      // the innermost first

  [[nodiscard]] int64_t get(std::string_view name, int64_t if_absent) const {
    const auto found = numbers.find(name);
    return found == numbers.end() ? if_absent : found->second;
  }
};

class PayloadReader {
 public:
  static constexpr const char* columns = "[jsonText], [jsonTextId], [binaryData]";

  explicit PayloadReader(Database& database);

  // From `columns`, which start at `first`. What cannot be read is left out.
  Payload read(const Rows& row, int first);

 private:
  struct Field {
    std::string name;
    size_t offset = 0, width = 0;
  };

  void add_json(simdjson::dom::element value, int depth, Payload& payload);
  std::string text_in(simdjson::simdjson_result<simdjson::dom::element> value);
  void add_bytes(std::string_view bytes, Payload& payload);

  Database& database_;
  std::map<uint64_t, std::map<int64_t, Field>> schemas_;  // by id, and then by index
  simdjson::dom::parser parser_;
};

}  // namespace gpu_profile::nsys
