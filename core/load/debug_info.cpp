#include "core/load/debug_info.hpp"

#include <dwarf.h>
#include <elfutils/libdwelf.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "core/load/function_names.hpp"
#include "core/recording/module_id.hpp"

namespace gpu_profile {
namespace {

// Scopes nest this deep only in a forged file, which must not overflow our stack.
constexpr int deepest_scope = 200;

const char* text_attribute(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute{};
  const char* text = ::dwarf_formstring(::dwarf_attr_integrate(&entry, name, &attribute));
  return text != nullptr ? text : "";
}

std::optional<Dwarf_Word> number_attribute(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute{};
  Dwarf_Word number = 0;
  if (::dwarf_formudata(::dwarf_attr(&entry, name, &attribute), &number) != 0) return std::nullopt;
  return number;
}

// Only the mangled name has the namespaces.
std::string name_of_function(Dwarf_Die& function) {
  const std::string mangled = text_attribute(function, DW_AT_linkage_name);
  return short_function_name(mangled.starts_with("_Z") ? mangled : text_attribute(function, DW_AT_name));
}

// `visit` returns whether to go on.
void for_each_child(Dwarf_Die& parent, const auto& visit) {
  Dwarf_Die child{};
  for (int status = ::dwarf_child(&parent, &child); status == 0 && visit(child);)
    status = ::dwarf_siblingof(&child, &child);
}

// The calls that are inlined at `address`, the outermost first.
std::vector<Dwarf_Die> inlined_calls(Dwarf_Die scope, uint64_t address) {
  std::vector<Dwarf_Die> calls;
  bool is_deeper = true;
  for (int depth = 0; std::exchange(is_deeper, false) && depth < deepest_scope; ++depth) {
    for_each_child(scope, [&](Dwarf_Die& child) {
      const int tag = ::dwarf_tag(&child);
      is_deeper = tag != DW_TAG_subprogram && ::dwarf_haspc(&child, address) == 1;
      if (is_deeper) scope = child;
      if (is_deeper && tag == DW_TAG_inlined_subroutine) calls.push_back(child);
      return !is_deeper;
    });
  }
  return calls;
}

void place_frame(Frame& frame, Dwarf_Die& unit, const char* file, uint64_t line) {
  if (file == nullptr || line == 0) return;
  // libdw has put the folder before some relative names already.
  const std::filesystem::path folder = text_attribute(unit, DW_AT_comp_dir);
  frame.file = (folder.is_absolute() ? folder / file : std::filesystem::path(file)).lexically_normal();
  frame.line = static_cast<uint32_t>(line);
}

template <class Range>
std::optional<Dwarf_Die> entry_holding(const std::vector<Range>& ranges, uint64_t address) {
  const auto after = std::partition_point(ranges.begin(), ranges.end(),
                                          [&](const Range& range) { return range.start <= address; });
  if (after == ranges.begin() || address >= std::prev(after)->end) return std::nullopt;
  return std::prev(after)->entry;
}

template <class Range>
void sort_ranges(std::vector<Range>& ranges) {
  std::stable_sort(ranges.begin(), ranges.end(),
                   [](const Range& a, const Range& b) { return a.start < b.start; });
}

}  // namespace

std::unique_ptr<DebugInfo> DebugInfo::read(const ElfFile& file) {
  auto info = std::make_unique<DebugInfo>();
  info->dwarf_.reset(::dwarf_begin_elf(file.elf(), DWARF_C_READ, nullptr));
  if (!info->dwarf_ || !info->open_shared_part(file)) return nullptr;
  // Clang writes no .debug_aranges, which libdw's own search needs.
  Dwarf_Die unit{};
  for (Dwarf_CU* at = nullptr;
       ::dwarf_get_units(info->dwarf_.get(), at, &at, nullptr, nullptr, &unit, nullptr) == 0;)
    add_ranges(unit, info->units_);
  sort_ranges(info->units_);
  if (info->units_.empty()) info.reset();
  return info;
}

// Left to itself, libdw would open whatever the file names, even a FIFO.
bool DebugInfo::open_shared_part(const ElfFile& file) {
  const char* name = nullptr;
  const void* id = nullptr;
  const ssize_t size = ::dwelf_dwarf_gnu_debugaltlink(dwarf_.get(), &name, &id);
  if (size <= 0) return size == 0;
  const std::string build_id =
      recording::build_id_text({static_cast<const char*>(id), static_cast<size_t>(size)});
  std::error_code ignored;
  shared_file_ =
      ElfFile::open(std::filesystem::canonical(file.path(), ignored).parent_path() / name, build_id);
  if (!shared_file_) shared_file_ = ElfFile::open(debug_path_of(build_id), build_id);
  if (shared_file_) shared_.reset(::dwarf_begin_elf(shared_file_->elf(), DWARF_C_READ, nullptr));
  if (shared_) ::dwarf_setalt(dwarf_.get(), shared_.get());
  return shared_ != nullptr;
}

void DebugInfo::add_ranges(Dwarf_Die& entry, Ranges& ranges) {
  Dwarf_Addr base = 0;
  Range range{.entry = entry};
  for (ptrdiff_t at = 0; (at = ::dwarf_ranges(&entry, at, &base, &range.start, &range.end)) > 0;) {
    // Linkers leave the code that they have discarded at address 0.
    if (range.start != 0 && range.start < range.end) ranges.push_back(range);
  }
}

// A function may lie in any scope: a namespace, a Fortran module, or another function's class or block.
void DebugInfo::add_functions(Dwarf_Die& parent, Ranges& ranges, int depth) {
  for_each_child(parent, [&](Dwarf_Die& child) {
    if (::dwarf_tag(&child) == DW_TAG_subprogram) add_ranges(child, ranges);
    if (depth < deepest_scope) add_functions(child, ranges, depth + 1);
    return true;
  });
}

const DebugInfo::Ranges& DebugInfo::functions_of(Dwarf_Die& unit) {
  const auto [known, is_new] = functions_.try_emplace(::dwarf_dieoffset(&unit));
  if (is_new) {
    add_functions(unit, known->second, 0);
    sort_ranges(known->second);
  }
  return known->second;
}

DebugInfo::Source DebugInfo::source_of(uint64_t address) {
  std::optional<Dwarf_Die> unit = entry_holding(units_, address);
  if (!unit) return {};
  const int language = ::dwarf_srclang(&*unit);
  Source source{{Frame()},
                language == DW_LANG_Fortran77 || language == DW_LANG_Fortran90 ||
                    language == DW_LANG_Fortran95 || language == DW_LANG_Fortran03 ||
                    language == DW_LANG_Fortran08};
  Stack& frames = source.frames;
  if (std::optional<Dwarf_Die> function = entry_holding(functions_of(*unit), address)) {
    frames.back().function = name_of_function(*function);
    Dwarf_Files* files = nullptr;
    ::dwarf_getsrcfiles(&*unit, &files, nullptr);
    for (Dwarf_Die& call : inlined_calls(*function, address)) {
      const auto file = number_attribute(call, DW_AT_call_file);
      place_frame(frames.back(), *unit, file ? ::dwarf_filesrc(files, *file, nullptr, nullptr) : nullptr,
                  number_attribute(call, DW_AT_call_line).value_or(0));
      frames.push_back({name_of_function(call), ""});
    }
  }
  Dwarf_Line* row = ::dwarf_getsrc_die(&*unit, address);
  if (int line = 0; ::dwarf_lineno(row, &line) == 0 && line > 0)
    place_frame(frames.back(), *unit, ::dwarf_linesrc(row, nullptr, nullptr), static_cast<uint64_t>(line));
  return source;
}

}  // namespace gpu_profile
