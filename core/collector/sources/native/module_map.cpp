#include "core/collector/sources/native/module_map.hpp"

#include <elf.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <charconv>
#include <cstring>

#include "core/base/descriptor.hpp"
#include "core/base/text.hpp"
#include "core/collector/sources/native/safe_memory.hpp"
#include "core/recording/module_id.hpp"

namespace gpu_profile::unwinding {
namespace {

// A scan of PyTorch's thousands of mappings takes milliseconds, and holds up the program's calls of mmap.
constexpr Time shortest_scan_pause = 250ms;
constexpr int scan_pause_factor = 200;
// Linkers write about a dozen segments, and some tens of bytes of notes.
constexpr size_t most_segments = 64;
constexpr size_t most_note_bytes = 4096;

struct MapsLine {
  uint64_t start = 0, end = 0, offset = 0;
  bool is_code = false;
  std::string_view path;
};

// "55d0c8a00000-55d0c8a21000 r-xp 00002000 fe:01 1234   /usr/bin/program"
MapsLine parse_maps_line(std::string_view line) {
  const auto next = [&](char separator) {
    const std::string_view word = line.substr(0, line.find(separator));
    line.remove_prefix(std::min(word.size() + 1, line.size()));
    return word;
  };
  const auto number = [](std::string_view word) {
    uint64_t value = 0;
    std::from_chars(word.data(), word.data() + word.size(), value, 16);
    return value;
  };
  MapsLine parsed;
  parsed.start = number(next('-'));
  parsed.end = number(next(' '));
  parsed.is_code = next(' ').find('x') != std::string_view::npos;
  parsed.offset = number(next(' '));
  next(' ');
  next(' ');
  parsed.path = trim(line);
  return parsed;
}

void find_build_id(const Elf64_Phdr& segment, Module& module) {
  const uint64_t start = module.bias + segment.p_vaddr;
  const std::string notes = bytes_at(start, std::min<size_t>(segment.p_filesz, most_note_bytes));
  const size_t padding = segment.p_align == 8 ? 7 : 3;
  Elf64_Nhdr note{};
  for (size_t at = 0; at + sizeof note <= notes.size();) {
    std::memcpy(&note, &notes[at], sizeof note);
    const size_t content = (at + sizeof note + note.n_namesz + padding) & ~padding;
    if (content + note.n_descsz > notes.size()) return;
    if (note.n_type == NT_GNU_BUILD_ID && notes.compare(at + sizeof note, note.n_namesz, "GNU", 4) == 0) {
      module.signature = notes.substr(content, note.n_descsz);
      module.signature_at = start + content;
      module.build_id = recording::build_id_text(module.signature);
    }
    at = (content + note.n_descsz + padding) & ~padding;
  }
}

}  // namespace

bool Module::is_still_loaded() const {
  return bytes_at(signature_at, signature.size()) == signature;
}

ModuleMap::Code* ModuleMap::code_at(uint64_t address) {
  const auto found =
      std::partition_point(code_.begin(), code_.end(), [&](const Code& code) { return code.end <= address; });
  return found != code_.end() && found->start <= address ? &*found : nullptr;
}

const Module* ModuleMap::find(uint64_t address) {
  Code* code = code_at(address);
  if (code == nullptr) return nullptr;
  if (code->state == Code::State::unread)
    code->state = code->header != 0 && read_headers(*code) ? Code::State::good : Code::State::bad;
  return code->state == Code::State::good ? &code->module : nullptr;
}

bool ModuleMap::scan() {
  if (!next_scan_.passed()) return false;
  const Time began = read_clock(CLOCK_THREAD_CPUTIME_ID);
  code_.clear();
  const std::string maps = read_small_file("/proc/self/maps");
  MapsLine first_of_file;
  for (size_t at = 0, end = 0; (end = maps.find('\n', at)) != std::string::npos; at = end + 1) {
    const MapsLine line = parse_maps_line(std::string_view(maps).substr(at, end - at));
    // A small library's later segments may begin in the first page of its file too.
    const bool continues = line.path == first_of_file.path && line.start == first_of_file.end;
    if (line.offset == 0 && !line.path.empty() && !continues) first_of_file = line;
    // The file is read in parts, between which the mappings may have changed.
    if (!line.is_code || (!code_.empty() && line.start < code_.back().end)) continue;
    code_.push_back({.start = line.start,
                     .end = line.end,
                     .header = line.path == first_of_file.path ? first_of_file.start : 0,
                     .module = {std::string(line.path)}});
  }
  const Time took = read_clock(CLOCK_THREAD_CPUTIME_ID) - began;
  next_scan_ = Deadline(std::max(shortest_scan_pause, scan_pause_factor * took));
  return true;
}

bool ModuleMap::read_headers(Code& code) {
  const auto header = value_at<Elf64_Ehdr>(code.header);
  if (!header || std::memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_phnum > most_segments)
    return false;
  Module& module = code.module;
  std::vector<Elf64_Phdr> segments(header->e_phnum);
  module.signature_at = code.header + header->e_phoff;
  module.signature = bytes_at(module.signature_at, segments.size() * sizeof(Elf64_Phdr));
  if (segments.empty() || module.signature.size() != segments.size() * sizeof(Elf64_Phdr)) return false;
  std::memcpy(segments.data(), module.signature.data(), module.signature.size());

  const auto first = std::find_if(segments.begin(), segments.end(),
                                  [](const Elf64_Phdr& segment) { return segment.p_type == PT_LOAD; });
  if (first == segments.end()) return false;
  module.bias = code.header - (first->p_vaddr - first->p_offset);
  bool holds_code = false;
  for (const Elf64_Phdr& segment : segments) {
    const uint64_t start = module.bias + segment.p_vaddr;
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0)
      holds_code |= start < code.end && code.start < start + segment.p_memsz;
    if (segment.p_type == PT_GNU_EH_FRAME) module.unwind_index = start;
    if (segment.p_type == PT_NOTE) find_build_id(segment, module);
  }

  // The C library's stat is too new for the collector.
  struct stat file {};
  if (constexpr std::string_view deleted = " (deleted)"; module.path.ends_with(deleted)) {
    module.path.resize(module.path.size() - deleted.size());
  } else if (module.build_id.empty() &&
             ::syscall(SYS_newfstatat, AT_FDCWD, module.path.c_str(), &file, 0) == 0) {
    module.build_id = recording::size_and_time_text(file);
  }
  return holds_code;
}

}  // namespace gpu_profile::unwinding
