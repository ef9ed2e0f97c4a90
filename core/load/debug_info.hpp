// Finds the source of an address in a module's DWARF, with libdw.
#pragma once

#include <elfutils/libdw.h>

#include <map>

#include "core/load/elf_file.hpp"
#include "core/model/stack.hpp"

namespace gpu_profile {

// It reads only the compilation units that it is asked about. For one thread at a time.
class DebugInfo {
 public:
  // Null if the file, which has to outlive it, has none that can be read.
  static std::unique_ptr<DebugInfo> read(const ElfFile& file);

  struct Source {
    // The function that holds the address, and those that are inlined there. The first may have no name.
    Stack frames;
    bool is_fortran = false;
  };
  // With no frames if the address is not covered.
  Source source_of(uint64_t address);

 private:
  struct Range {
    uint64_t start = 0, end = 0;
    Dwarf_Die entry{};
  };
  using Ranges = std::vector<Range>;  // by start
  using Handle = std::unique_ptr<Dwarf, int (*)(Dwarf*)>;

  bool open_shared_part(const ElfFile& file);
  static void add_ranges(Dwarf_Die& entry, Ranges& ranges);
  static void add_functions(Dwarf_Die& parent, Ranges& ranges, int depth);
  const Ranges& functions_of(Dwarf_Die& unit);

  // Distributions move what several files have in common into one more.
  std::unique_ptr<ElfFile> shared_file_;
  Handle shared_{nullptr, ::dwarf_end}, dwarf_{nullptr, ::dwarf_end};
  Ranges units_;
  std::map<Dwarf_Off, Ranges> functions_;  // by unit
};

}  // namespace gpu_profile
