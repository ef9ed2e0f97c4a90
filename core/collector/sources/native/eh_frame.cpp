#include "core/collector/sources/native/eh_frame.hpp"

#include <dwarf.h>

#include "core/collector/sources/native/dwarf_bytes.hpp"

namespace gpu_profile::unwinding {
namespace {

// The entry of a function with thousands of epilogues takes some tens of kilobytes.
constexpr uint32_t largest_entry = 256 << 10;
// Compilers remember one state at a time.
constexpr size_t most_remembered_rows = 8;

// The address of the last entry that starts at or before `address`, from the index that the linker sorted.
std::optional<uint64_t> find_entry(uint64_t index, uint64_t address) {
  constexpr size_t longest_header = 20;
  const std::string header = bytes_at(index, longest_header);
  DwarfBytes bytes(header, index);
  const uint64_t version = bytes.fixed<uint8_t>();
  const uint64_t start_encoding = bytes.fixed<uint8_t>();
  const uint64_t count_encoding = bytes.fixed<uint8_t>();
  const uint64_t row_encoding = bytes.fixed<uint8_t>();
  bytes.pointer(start_encoding);
  uint64_t high = bytes.pointer(count_encoding);
  if (bytes.has_failed() || version != 1 || row_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
    return std::nullopt;
  struct IndexRow {
    int32_t function, entry;
  };
  std::optional<uint64_t> entry;
  for (uint64_t low = 0; low < high;) {
    const uint64_t middle = low + (high - low) / 2;
    const auto row = value_at<IndexRow>(bytes.address() + middle * sizeof(IndexRow));
    if (!row) return std::nullopt;
    if (index + static_cast<uint64_t>(row->function) <= address) {
      entry = index + static_cast<uint64_t>(row->entry);
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return entry;
}

// What follows the length at `address`.
std::string entry_at(uint64_t address) {
  const uint32_t size = value_at<uint32_t>(address).value_or(0);
  return bytes_at(address + sizeof size, size <= largest_entry ? size : 0);
}

// What the entries of several functions share.
struct CommonEntry {
  uint64_t code_factor = 0, data_factor = 0, return_register = 0;
  uint64_t pointer_encoding = DW_EH_PE_absptr;
  bool has_extras = false, is_signal_frame = false;
};

// Leaves `bytes` at the instructions.
CommonEntry read_common_entry(DwarfBytes& bytes) {
  CommonEntry common;
  const uint64_t id = bytes.fixed<uint32_t>();
  const uint64_t version = bytes.fixed<uint8_t>();
  const std::string_view letters = bytes.text();
  common.code_factor = bytes.unsigned_leb();
  common.data_factor = bytes.signed_leb();
  common.return_register = version == 1 ? bytes.fixed<uint8_t>() : bytes.unsigned_leb();
  common.has_extras = letters.starts_with('z');
  DwarfBytes extras(bytes.take(common.has_extras ? bytes.unsigned_leb() : 0));
  for (const char letter : letters) {
    switch (letter) {
      case 'R': common.pointer_encoding = extras.fixed<uint8_t>(); break;
      case 'P': extras.pointer(extras.fixed<uint8_t>() & 0x0f); break;
      case 'L': extras.take(1); break;
      case 'S': common.is_signal_frame = true; break;
      case 'z':
      case 'B':
      case 'G': break;
      default: extras.give_up();
    }
  }
  if (id != 0 || (version != 1 && version != 3) || extras.has_failed() ||
      common.return_register >= register_count)
    bytes.give_up();
  return common;
}

// Runs the instructions that build a function's table, up to the row of one address.
class RowFinder {
 public:
  RowFinder(const CommonEntry& common, uint64_t function, uint64_t wanted)
      : common_(common), location_(function), wanted_(wanted) {}

  void run(DwarfBytes& bytes) {
    while (!bytes.is_at_end() && location_ <= wanted_) run_one(bytes);
    initial_ = row_;
  }

  void fill(FrameRule& rule) const {
    rule.frame_address = row_.frame_address;
    rule.is_outermost = row_.registers.at(common_.return_register).kind == Kind::lost;
    for (const RegisterRule& one : row_.registers) {
      if (one.kind != Kind::unchanged) rule.changed.push_back(one);
    }
  }

 private:
  using Kind = RegisterRule::Kind;
  struct Row {
    Formula frame_address;
    std::array<RegisterRule, register_count> registers;
  };

  void run_one(DwarfBytes& bytes) {
    const uint64_t code = bytes.fixed<uint8_t>();
    // Three instructions have their operand in their own low bits.
    const uint64_t low = code & 0x3f;
    const auto number = [&] { return bytes.unsigned_leb(); };
    const auto scaled = [&](uint64_t offset) { return Formula{.offset = offset * common_.data_factor}; };
    const auto expression = [&] { return Formula{.expression = std::string(bytes.take(number()))}; };
    Formula& frame = row_.frame_address;
    // The braces make sure that the operands are read in their order.
    switch (code == low ? code : code - low) {
      case DW_CFA_nop:
      // On aarch64, this code says that the return address is signed. Older headers lack its name there.
      case DW_CFA_GNU_window_save: break;
      case DW_CFA_GNU_args_size: number(); break;
      case DW_CFA_advance_loc: location_ += low * common_.code_factor; break;
      case DW_CFA_advance_loc1: location_ += bytes.fixed<uint8_t>() * common_.code_factor; break;
      case DW_CFA_advance_loc2: location_ += bytes.fixed<uint16_t>() * common_.code_factor; break;
      case DW_CFA_advance_loc4: location_ += bytes.fixed<uint32_t>() * common_.code_factor; break;
      case DW_CFA_set_loc: location_ = bytes.pointer(common_.pointer_encoding); break;
      case DW_CFA_def_cfa: frame = {number(), number()}; break;
      case DW_CFA_def_cfa_sf: frame = {number(), bytes.signed_leb() * common_.data_factor}; break;
      case DW_CFA_def_cfa_register: frame = {number(), frame.offset}; break;
      case DW_CFA_def_cfa_offset: frame.offset = number(); break;
      case DW_CFA_def_cfa_offset_sf: frame.offset = bytes.signed_leb() * common_.data_factor; break;
      case DW_CFA_def_cfa_expression: frame.expression = expression().expression; break;
      case DW_CFA_offset: set({low, Kind::stored_at, scaled(number())}); break;
      case DW_CFA_offset_extended: set({number(), Kind::stored_at, scaled(number())}); break;
      case DW_CFA_offset_extended_sf: set({number(), Kind::stored_at, scaled(bytes.signed_leb())}); break;
      case DW_CFA_val_offset: set({number(), Kind::equal_to, scaled(number())}); break;
      case DW_CFA_val_offset_sf: set({number(), Kind::equal_to, scaled(bytes.signed_leb())}); break;
      case DW_CFA_register: set({number(), Kind::equal_to, {number()}}); break;
      case DW_CFA_expression: set({number(), Kind::stored_at, expression()}); break;
      case DW_CFA_val_expression: set({number(), Kind::equal_to, expression()}); break;
      case DW_CFA_undefined: set({number(), Kind::lost}); break;
      case DW_CFA_same_value: set({number(), Kind::unchanged}); break;
      case DW_CFA_restore: restore(low); break;
      case DW_CFA_restore_extended: restore(number()); break;
      case DW_CFA_remember_state:
        if (remembered_.size() == most_remembered_rows) return bytes.give_up();
        remembered_.push_back(row_);
        break;
      case DW_CFA_restore_state:
        if (remembered_.empty()) return bytes.give_up();
        row_ = std::move(remembered_.back());
        remembered_.pop_back();
        break;
      default: bytes.give_up();
    }
  }

  // The vector registers are of no use for unwinding.
  void set(RegisterRule rule) {
    if (const size_t number = rule.number; number < register_count) row_.registers[number] = std::move(rule);
  }

  void restore(uint64_t number) {
    if (number < register_count) row_.registers[number] = initial_.registers[number];
  }

  const CommonEntry& common_;
  uint64_t location_;
  const uint64_t wanted_;
  Row row_, initial_;
  std::vector<Row> remembered_;
};

}  // namespace

std::optional<FrameRule> find_frame_rule(uint64_t index, uint64_t address) {
  const std::optional<uint64_t> place = find_entry(index, address);
  if (!place) return std::nullopt;
  const std::string own_entry = entry_at(*place);
  DwarfBytes own(own_entry, *place + sizeof(uint32_t));
  const uint64_t common_place = *place + sizeof(uint32_t) - own.fixed<uint32_t>();
  const std::string common_entry = entry_at(common_place);
  DwarfBytes shared(common_entry, common_place + sizeof(uint32_t));
  const CommonEntry common = read_common_entry(shared);

  FrameRule rule;
  rule.function = own.pointer(common.pointer_encoding);
  rule.function_end = rule.function + own.pointer(common.pointer_encoding & 0x0f);
  rule.return_register = common.return_register;
  rule.is_signal_frame = common.is_signal_frame;
  if (common.has_extras) own.take(own.unsigned_leb());
  if (address < rule.function || address >= rule.function_end) return std::nullopt;
  RowFinder finder(common, rule.function, address);
  finder.run(shared);
  finder.run(own);
  if (shared.has_failed() || own.has_failed()) return std::nullopt;
  finder.fill(rule);
  return rule;
}

}  // namespace gpu_profile::unwinding
