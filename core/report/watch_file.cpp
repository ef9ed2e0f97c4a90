#include "core/report/watch_file.hpp"

#include <fcntl.h>
#include <fmt/compile.h>
#include <sys/stat.h>
#include <zstd.h>

#include <cmath>

#include "core/base/descriptor.hpp"
#include "core/base/text.hpp"
#include "core/model/table.hpp"
#include "core/recording/folder.hpp"
#include "core/report/watch_fields.hpp"

namespace gpu_profile {
namespace {

using watch_fields::describe;
using watch_fields::describe_lists;
using watch_fields::names_for;

constexpr uint64_t watch_format = 1;
// It is written every few seconds, so the time matters more than the size.
constexpr int watch_compression = 1;
// Far above what 16,384 ranks need. They keep a forged file from taking all memory.
constexpr size_t longest_watch_line = 4 << 20, most_watch_bytes = 128 << 20, most_watch_lines = 1 << 18;
constexpr const char* watch_is_too_large = "it holds more than any job writes";

template <class Value>
concept Optional = requires(Value value) {
  value.has_value();
};
template <class Value>
concept List = requires(Value value) {
  value.emplace_back();
};

size_t zstd_checked(size_t result) {
  if (ZSTD_isError(result) != 0) throw std::runtime_error(lower_case(ZSTD_getErrorName(result)));
  return result;
}

// Compresses as it goes, and builds no tree, so that the agent holds little more than the finished file.
class WatchWriter {
 public:
  WatchWriter() {
    if (!context_) throw std::bad_alloc();
    zstd_checked(ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, watch_compression));
    zstd_checked(ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_checksumFlag, 1));
  }

  void add_line(std::string_view name, const auto& value) {
    text_ += '{';
    put_member(name, value);
    text_ += "}\n";
    if (text_.size() >= ZSTD_CStreamInSize()) compress(ZSTD_e_continue);
  }

  std::string finish() {
    compress(ZSTD_e_end);
    return std::move(packed_);
  }

 private:
  void compress(ZSTD_EndDirective how) {
    ZSTD_inBuffer input{text_.data(), text_.size(), 0};
    for (size_t left = 1; input.pos < input.size || (how == ZSTD_e_end && left > 0);) {
      ZSTD_outBuffer output{block_.data(), block_.size(), 0};
      left = zstd_checked(ZSTD_compressStream2(context_.get(), &output, &input, how));
      packed_.append(block_, 0, output.pos);
    }
    text_.clear();
  }

  template <class Value>
  void put_member(std::string_view name, const Value& value) {
    if constexpr (Optional<Value>) {
      if (value) put_member(name, *value);
    } else {
      text_.append(text_.back() == '{' ? "\"" : ",\"").append(name).append("\":");
      put(value);
    }
  }

  template <class Value>
  void put(const Value& value) {
    if constexpr (std::is_same_v<Value, std::string>) {
      const auto is_plain = [](char byte) {
        return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
      };
      if (std::all_of(value.begin(), value.end(), is_plain)) {
        text_.append(1, '"').append(value).append(1, '"');
      } else {
        text_ += Json(value).dump(-1, ' ', false, Json::error_handler_t::replace);
      }
    } else if constexpr (std::is_same_v<Value, Time>) {
      put(value.count());
    } else if constexpr (std::is_same_v<Value, Rank>) {
      put(number(value));
    } else if constexpr (std::is_enum_v<Value>) {
      const auto place = static_cast<size_t>(value);
      put(std::string(names_for(value).at(place < names_for(value).size() ? place : 0)));
    } else if constexpr (std::is_arithmetic_v<Value>) {
      text_ += std::isfinite(value) ? fmt::format(FMT_COMPILE("{}"), value) : "null";
    } else if constexpr (List<Value>) {
      text_ += '[';
      for (const auto& item : value) {
        if (text_.back() != '[') text_ += ',';
        put(item);
      }
      text_ += ']';
    } else {
      text_ += '{';
      describe(value, [&](std::string_view name, const auto& member) { put_member(name, member); });
      text_ += '}';
    }
  }

  std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> context_{ZSTD_createCCtx(), ZSTD_freeCCtx};
  std::string text_, packed_, block_ = std::string(ZSTD_CStreamOutSize(), '\0');
};

// An ordered object takes a time to parse that grows with the square of its members.
using Parsed = nlohmann::json;

// `room` is how many bytes of memory the members of lists may still take.
template <class Value>
void take_value(const Parsed& json, Value& value, size_t& room) {
  const auto expect = [](bool is_so) {
    if (!is_so) throw std::runtime_error("a value is of the wrong kind");
  };
  if (json.is_null()) return;
  if constexpr (Optional<Value>) {
    take_value(json, value.emplace(typename Value::value_type{}), room);
  } else if constexpr (std::is_same_v<Value, Time>) {
    expect(json.is_number_integer());
    value = std::clamp(Time(json.get<int64_t>()), -never, never);
  } else if constexpr (std::is_same_v<Value, Rank>) {
    expect(json.is_number_unsigned() && json.get<uint64_t>() < INT32_MAX);
    value = Rank{json.get<int32_t>()};
  } else if constexpr (std::is_enum_v<Value>) {
    const auto& names = names_for(value);
    const auto found = std::find(names.begin(), names.end(), json.get<std::string>());
    expect(found != names.end());
    value = static_cast<Value>(found - names.begin());
  } else if constexpr (std::is_arithmetic_v<Value> || std::is_same_v<Value, std::string>) {
    expect(std::is_floating_point_v<Value> || !json.is_number_float());
    value = json.get<Value>();
  } else if constexpr (List<Value>) {
    expect(json.is_array());
    const size_t bytes = json.size() * sizeof(typename Value::value_type);
    if (bytes > room) throw std::runtime_error(watch_is_too_large);
    room -= bytes;
    for (const Parsed& item : json) take_value(item, value.emplace_back(), room);
  } else {
    expect(json.is_object());
    describe(value, [&](const std::string& name, auto& member) {
      if (const auto found = json.find(name); found != json.end()) take_value(*found, member, room);
    });
  }
}

void for_each_watch_line(const std::string& packed, const std::function<void(std::string_view)>& visit) {
  const std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  std::string block(ZSTD_DStreamOutSize(), '\0'), text;
  ZSTD_inBuffer input{packed.data(), packed.size(), 0};
  size_t bytes = 0, lines = 0;
  for (size_t left = 1; left > 0;) {
    ZSTD_outBuffer output{block.data(), block.size(), 0};
    left = zstd_checked(ZSTD_decompressStream(context.get(), &output, &input));
    if (left > 0 && input.pos == input.size && output.pos == 0) throw std::runtime_error("it is cut short");
    text.append(block, 0, output.pos);
    bytes += output.pos;
    size_t start = 0;
    for (size_t end = 0; (end = text.find('\n', start)) != std::string::npos; start = end + 1, ++lines)
      visit(std::string_view(text).substr(start, end - start));
    text.erase(0, start);
    if (text.size() > longest_watch_line || bytes > most_watch_bytes || lines > most_watch_lines)
      throw std::runtime_error(watch_is_too_large);
  }
}

RunWatch unpack_watch(const std::string& packed) {
  RunWatch watch;
  uint64_t format = 0;
  size_t room = most_watch_bytes;
  for_each_watch_line(packed, [&](std::string_view text) {
    const Parsed line = Parsed::parse(text);
    if (line.contains("format")) take_value(line["format"], format, room);
    if (format > watch_format) throw std::runtime_error("a later release of gpu-profile wrote it");
    if (line.contains("run")) take_value(line["run"], watch, room);
    describe_lists(watch, [&](const char* name, auto& list) {
      if (line.contains(name)) take_value(line[name], list.emplace_back(), room);
    });
  });
  if (format == 0) throw std::runtime_error("it names no format");
  return watch;
}

}  // namespace

void save_watch(const std::string& folder, const RunWatch& watch) {
  WatchWriter writer;
  writer.add_line("format", watch_format);
  writer.add_line("run", watch);
  describe_lists(watch, [&](const char* name, const auto& list) {
    for (const auto& item : list) writer.add_line(name, item);
  });
  replace_file(recording::watch_path(folder), writer.finish());
}

std::optional<RunWatch> load_watch(const std::string& folder) {
  const std::string path = recording::watch_path(folder);
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file && errno == ENOENT) return std::nullopt;
  struct stat status {};
  if (!file || ::fstat(file.get(), &status) != 0) throw_errno("cannot read " + path);
  try {
    if (!S_ISREG(status.st_mode) || static_cast<size_t>(status.st_size) > most_watch_bytes)
      throw std::runtime_error("it is not a file that an agent wrote");
    return unpack_watch(read_from_start(file));
  } catch (const Parsed::exception&) {
    throw std::runtime_error("cannot read " + path + ": a line is malformed");
  } catch (const std::runtime_error& error) {
    throw std::runtime_error("cannot read " + path + ": " + error.what());
  }
}

}  // namespace gpu_profile
