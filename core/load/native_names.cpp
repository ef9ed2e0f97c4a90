#include "core/load/native_names.hpp"

#include <fmt/format.h>

#include <mutex>
#include <unordered_map>

#include "core/load/debug_info.hpp"
#include "core/load/function_names.hpp"
#include "core/load/memory_limit.hpp"

namespace gpu_profile {
namespace {

void check_room_for(const ElfFile& file) {
  if (MemoryLimit* limit = MemoryLimit::current()) limit->check_room_for(file.memory_to_read());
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
    return frames_[frame.address] = look_up(frame);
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
  return names_in_module(frame)->frames_at(frame);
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
