#include "core/load/native_names.hpp"

#include <fmt/format.h>

#include <mutex>
#include <unordered_map>

#include "core/base/text.hpp"
#include "core/load/debug_info.hpp"
#include "core/load/function_names.hpp"
#include "core/load/memory_limit.hpp"
#include "core/recording/facts.hpp"
#include "core/recording/format.hpp"

namespace gpu_profile {
namespace {

void check_room_for(const ElfFile& file) {
  if (MemoryLimit* limit = MemoryLimit::current()) limit->check_room_for(file.memory_to_read());
}

// By the names of their facts; see fact::frame_prefix.
class ContainerNames {
 public:
  void add(const NativeAddress& place, const Stack& frames) {
    std::vector<std::string> lines;
    for (const Frame& frame : frames)
      lines.push_back(encode_fields(
          {{"function", frame.function}, {"file", frame.file}, {"line", std::to_string(frame.line)}}));
    const std::string text = join(lines, "\n");
    const std::lock_guard lock(mutex_);
    if (text.size() <= recording::max_name_size && keep(name_of(place), text))
      untaken_[name_of(place)] = text;
  }

  void adopt(const Fields& facts) {
    const std::lock_guard lock(mutex_);
    for (auto at = facts.lower_bound(recording::fact::frame_prefix);
         at != facts.end() && at->first.starts_with(recording::fact::frame_prefix); ++at)
      keep(at->first, at->second);
  }

  Fields take() {
    const std::lock_guard lock(mutex_);
    return std::exchange(untaken_, {});
  }

  // Empty if it is not known.
  Stack frames_at(const NativeAddress& place) {
    const std::lock_guard lock(mutex_);
    Stack frames;
    if (texts_.empty()) return frames;
    for (const std::string& line : split(field(texts_, name_of(place)), '\n')) {
      // A forged recording must not make each frame into thousands.
      constexpr size_t most_inlined = 64;
      const Fields parts = decode_fields(line);
      if (frames.size() == most_inlined || field(parts, "function").empty()) break;
      frames.push_back({field(parts, "function"), field(parts, "file"),
                        parse_number<uint32_t>(field(parts, "line")).value_or(0), true});
    }
    return frames;
  }

 private:
  static std::string name_of(const NativeAddress& place) {
    return fmt::format("{}{:x}.{}", recording::fact::frame_prefix, place.address, place.build_id);
  }

  // Returns whether it is new, and there is room for it.
  bool keep(const std::string& name, const std::string& text) {
    constexpr size_t most_bytes = 8 << 20;
    if (bytes_ > most_bytes || !texts_.emplace(name, text).second) return false;
    bytes_ += name.size() + text.size();
    return true;
  }

  std::mutex mutex_;
  Fields texts_, untaken_;
  size_t bytes_ = 0;
};

ContainerNames& container_names() {
  static auto& names = *new ContainerNames;
  return names;
}

class ModuleNames {
 public:
  Stack frames_at(const NativeAddress& frame) {
    const std::lock_guard lock(mutex_);
    if (!is_read_) read(std::string(frame.module), std::string(frame.build_id));
    is_read_ = true;
    if (const auto known = frames_.find(frame.address); known != frames_.end()) return known->second;
    // What libdw takes for it is seen only afterwards.
    if (MemoryLimit* limit = MemoryLimit::current()) limit->check_room_for(0);
    const Stack& frames = frames_[frame.address] = look_up(frame);
    if ((file_ && file_->is_in_container()) || (debug_file_ && debug_file_->is_in_container()))
      container_names().add(frame, frames);
    return frames;
  }

 private:
  void read(const std::string& path, const std::string& build_id) {
    // A MemoryLimit may have ended an earlier attempt.
    symbols_.clear();
    debug_info_.reset();
    file_ = ElfFile::open(path, build_id);
    if (!file_) return;
    check_room_for(*file_);
    file_->add_symbols(symbols_);
    debug_info_ = DebugInfo::read(*file_);
    if (!debug_info_) debug_file_ = file_->open_debug_file();
    if (!debug_file_) return;
    check_room_for(*debug_file_);
    debug_file_->add_symbols(symbols_);
    debug_info_ = DebugInfo::read(*debug_file_);
  }

  // A stripped library keeps some symbols, and the nearest of those is not the function's.
  [[nodiscard]] const char* symbol_at(uint64_t address) const {
    const auto after = std::partition_point(symbols_.begin(), symbols_.end(),
                                            [&](const ElfSymbol& symbol) { return symbol.start <= address; });
    return after != symbols_.begin() && address < std::prev(after)->end ? std::prev(after)->name : nullptr;
  }

  Stack look_up(const NativeAddress& place) {
    auto [frames, is_fortran] = debug_info_ ? debug_info_->source_of(place.address) : DebugInfo::Source();
    // A distribution's library names its sources by relative paths, which would pass for the user's own.
    const bool is_systems = place.module.starts_with("/usr/lib") || place.module.starts_with("/lib");
    if (frames.empty() || (is_systems && !frames[0].file.starts_with('/'))) frames = {Frame()};
    // The symbol has the namespaces that DWARF leaves out for a private function. Fortran's is only
    // decorated.
    if (const char* symbol = symbol_at(place.address);
        symbol != nullptr && (!is_fortran || frames[0].function.empty()))
      frames[0].function = short_function_name(symbol);
    for (Frame& frame : frames) {
      if (frame.function.empty()) frame.function = fmt::format("{:#x}", place.address);
      if (frame.line == 0) frame.file = place.module;
      frame.is_native = true;
    }
    return frames;
  }

  std::mutex mutex_;  // libdw is not safe for two threads in one file
  bool is_read_ = false;
  std::unique_ptr<ElfFile> file_, debug_file_;
  std::unique_ptr<DebugInfo> debug_info_;
  std::vector<ElfSymbol> symbols_;
  std::unordered_map<uint64_t, Stack> frames_;
};

struct KnownModules {
  std::mutex mutex;
  std::map<std::pair<std::string, std::string>, std::shared_ptr<ModuleNames>> by_path_and_id;
};

KnownModules& known_modules() {
  // It is never freed, since a thread that waits for a dead disk may outlive main.
  static auto& known = *new KnownModules;
  return known;
}

std::shared_ptr<ModuleNames> names_in_module(const NativeAddress& frame) {
  const std::lock_guard lock(known_modules().mutex);
  auto& names = known_modules().by_path_and_id[{std::string(frame.module), std::string(frame.build_id)}];
  if (!names) names = std::make_shared<ModuleNames>();
  return names;
}

bool is_python_module(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return name.starts_with("python") || name.starts_with("libpython");
}

}  // namespace

Stack name_native_frame(const NativeAddress& frame) {
  if (Stack kept = container_names().frames_at(frame); !kept.empty()) return kept;
  return names_in_module(frame)->frames_at(frame);
}

Fields take_container_names() {
  return container_names().take();
}

void adopt_container_names(const Fields& facts) {
  container_names().adopt(facts);
}

void forget_native_modules() {
  const std::lock_guard lock(known_modules().mutex);
  known_modules().by_path_and_id.clear();
}

Stack name_native_stack(std::span<const NativeAddress> frames, bool under_python) {
  Stack stack;  // the innermost first, until the end
  for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
    if (under_python && is_python_module(frame->module)) break;
    const Stack named = name_native_frame(*frame);
    // A program may have the interpreter linked in.
    if (under_python && named.front().function == "_PyEval_EvalFrameDefault") break;
    stack.insert(stack.end(), named.rbegin(), named.rend());
  }
  std::reverse(stack.begin(), stack.end());
  return stack;
}

}  // namespace gpu_profile
