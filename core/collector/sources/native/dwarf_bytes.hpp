// Takes apart the numbers of DWARF's unwind tables.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

namespace gpu_profile::unwinding {

// Past the end, and after anything that it does not understand, it gives zeros and has failed.
class DwarfBytes {
 public:
  // `address` is where the bytes are in the process.
  explicit DwarfBytes(std::string_view bytes, uint64_t address = 0) : rest_(bytes), address_(address) {}

  [[nodiscard]] bool is_at_end() const { return rest_.empty(); }
  [[nodiscard]] bool has_failed() const { return has_failed_; }
  [[nodiscard]] uint64_t address() const { return address_; }

  void give_up() {
    has_failed_ = true;
    rest_ = {};
  }

  std::string_view take(uint64_t size) {
    if (size > rest_.size()) give_up();
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    address_ += taken.size();
    return taken;
  }

  std::string_view text() {
    const std::string_view taken = take(rest_.find('\0'));
    take(1);
    return taken;
  }

  // Here and below, a negative number is in two's complement, so that sums simply wrap around.
  template <class Number>
  uint64_t fixed() {
    Number value = 0;
    if (const std::string_view bytes = take(sizeof value); !bytes.empty())
      std::memcpy(&value, bytes.data(), sizeof value);
    return static_cast<uint64_t>(value);
  }

  uint64_t unsigned_leb() { return leb(false); }
  uint64_t signed_leb() { return leb(true); }

  // The low half of `encoding` is the form of the number, and the high half what it is relative to.
  uint64_t pointer(uint64_t encoding) {
    constexpr uint64_t relative_to_itself = 0x10;
    const uint64_t base = (encoding & 0xf0) == relative_to_itself ? address_ : 0;
    if ((encoding & 0xf0) > relative_to_itself) give_up();
    switch (encoding & 0x0f) {
      case 0x0:
      case 0x4:
      case 0xc: return base + fixed<uint64_t>();
      case 0x1: return base + unsigned_leb();
      case 0x2: return base + fixed<uint16_t>();
      case 0x3: return base + fixed<uint32_t>();
      case 0x9: return base + signed_leb();
      case 0xa: return base + fixed<int16_t>();
      case 0xb: return base + fixed<int32_t>();
      default: give_up(); return 0;
    }
  }

 private:
  uint64_t leb(bool is_signed) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const uint64_t byte = fixed<uint8_t>();
      value |= (byte & 0x7f) << shift;
      if ((byte & 0x80) != 0) continue;
      const bool is_negative = is_signed && (byte & 0x40) != 0 && shift + 7 < 64;
      return is_negative ? value | UINT64_MAX << (shift + 7) : value;
    }
    give_up();
    return 0;
  }

  std::string_view rest_;
  uint64_t address_;
  bool has_failed_ = false;
};

}  // namespace gpu_profile::unwinding
