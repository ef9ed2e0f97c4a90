// The memory of a made-up CPython with two threads, which a test may change between any two reads.
#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "core/collector/sources/python/python_reader.hpp"

namespace fuzz {

class PythonImage final : public gpu_profile::RemoteMemory {
 public:
  static constexpr uint64_t base = 0x10000, size = 0x20000, code_type = 0x5000, one_reference = 1;
  static constexpr uint32_t id_in_pthread = 16;

  explicit PythonImage(int minor) : layout(*gpu_profile::cpython::layout_of(minor)) {
    put(runtime + layout.main_interpreter, interpreter);
    uint64_t next = 0;
    for (uint32_t id = 1; const uint64_t state : threads) {
      put(state + gpu_profile::cpython::thread_next, std::exchange(next, state));
      put(state + gpu_profile::cpython::thread_interpreter, interpreter);
      const uint64_t pthread = allocate(64);
      put(state + layout.pthread, pthread);
      put(pthread + id_in_pthread, id++);
      set_top(state, 0);
    }
    put(interpreter + layout.first_thread, next);
    give_gil(threads[0]);
  }

  void read_pieces(std::span<gpu_profile::MemoryPiece> pieces) const override {
    if (before_read) before_read();
    for (gpu_profile::MemoryPiece& piece : pieces) {
      piece.was_read = piece.address - base <= size && piece.size <= size - (piece.address - base);
      if (piece.was_read) bytes_.copy(static_cast<char*>(piece.into), piece.size, piece.address - base);
    }
  }

  [[nodiscard]] gpu_profile::cpython::Runtime description() const {
    return {layout, runtime, code_type, id_in_pthread};
  }

  void put(uint64_t address, auto value) {
    std::memcpy(&bytes_.at(address - base), &value, sizeof value);
    fields.push_back(address);
  }

  void put_text(uint64_t object, std::string_view text) {
    constexpr uint8_t compact_ascii = 0x64;
    put(object, one_reference);
    put(object + gpu_profile::cpython::object_length, text.size());
    put(object + gpu_profile::cpython::string_state, compact_ascii);
    bytes_.replace(object + layout.ascii_text - base, text.size(), text);
  }

  // Its first instruction is on `line`, and its second on the next.
  uint64_t add_code(std::string_view name, int line) {
    using namespace gpu_profile::cpython;
    using namespace std::string_view_literals;
    const uint64_t code = allocate(256), table = allocate(64);
    for (const uint64_t object : {code, table}) put(object, one_reference);
    put(code + object_type, code_type);
    put(code + layout.first_line, line);
    for (const auto& [field, text] : {std::pair(layout.name, name), std::pair(layout.file, "a.py"sv)}) {
      const uint64_t object = allocate(96);
      put_text(object, text);
      put(code + field, object);
    }
    const std::string_view lines = layout.line_format == LineFormat::increments ? "\x02\x01"sv
                                   : layout.line_format == LineFormat::ranges   ? "\x02\x00\x02\x01"sv
                                                                                : "\xe8\x00\xe8\x02"sv;
    put(code + layout.lines, table);
    put(table + object_length, lines.size());
    for (uint64_t place = table + bytes_contents; const char byte : lines) put(place++, byte);
    if (layout.instructions != absent) put(code + object_length, uint64_t{2});
    return code;
  }

  uint64_t add_frame(uint64_t caller, uint64_t code) {
    const uint64_t frame = allocate(128);
    put(frame + layout.caller, caller);
    set_code(frame, code, 0);
    if (layout.executing != gpu_profile::cpython::absent)
      put(frame + layout.executing, layout.executing_value);
    return frame;
  }

  void set_code(uint64_t frame, uint64_t code, uint32_t instruction) {
    put(frame + layout.code, code);
    if (layout.instructions != gpu_profile::cpython::absent)
      return put(frame + layout.instruction, code + layout.instructions + uint64_t{2} * instruction);
    put(frame + layout.instruction, layout.minor == 9 ? 2 * instruction : instruction);
  }

  void set_top(uint64_t state, uint64_t frame) {
    if (layout.frame_in_call == gpu_profile::cpython::absent) return put(state + layout.top_frame, frame);
    const uint64_t call = state + 224;
    put(state + layout.top_frame, call);
    put(call + layout.frame_in_call, frame);
  }

  void give_gil(uint64_t state) {
    const uint64_t gil = (layout.gil_is_in_runtime ? runtime : interpreter) + layout.gil;
    put(gil + offsetof(gpu_profile::cpython::GilState, last_holder), state);
    put(gil + offsetof(gpu_profile::cpython::GilState, locked), 1);
    put(gil + offsetof(gpu_profile::cpython::GilState, switches), ++switches_);
  }

  void set_collecting(int collecting) { put(interpreter + layout.collecting, collecting); }

  const gpu_profile::cpython::Layout layout;
  std::function<void()> before_read;
  std::vector<uint64_t> fields;  // the addresses that have been written

 private:
  uint64_t allocate(uint64_t bytes) { return std::exchange(free_, free_ + bytes); }

  std::string bytes_ = std::string(size, '\0');
  uint64_t free_ = base, switches_ = 0;

 public:
  const uint64_t runtime = allocate(1024), interpreter = allocate(8192);
  const std::array<uint64_t, 2> threads{allocate(256), allocate(256)};  // their ids are 1 and 2
};

}  // namespace fuzz
