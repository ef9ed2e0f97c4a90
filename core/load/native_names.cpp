#include "core/load/native_names.hpp"

#include <fmt/format.h>

#include <mutex>
#include <unordered_map>

#include "core/load/debug_info.hpp"
#include "core/load/function_names.hpp"

namespace gpu_profile {
namespace {

class ModuleNames {
 public:
  Stack frames_at(const NativeAddress& frame) {
    const std::lock_guard lock(mutex_);
    if (!std::exchange(is_read_, true)) read(std::string(frame.module), std::string(frame.build_id));
    const auto [known, is_new] = frames_.try_emplace(frame.address);
    if (is_new) known->second = look_up(frame);
    return known->second;
  }

 private:
  void read(const std::string& path, const std::string& build_id) {
    file_ = ElfFile::open(path, build_id);
    if (!file_) return;
    file_->add_symbols(symbols_);
    debug_info_ = DebugInfo::read(*file_);
    if (!debug_info_) debug_file_ = file_->open_debug_file();
    if (!debug_file_) return;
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

ModuleNames& names_in_module(const NativeAddress& frame) {
  static std::mutex mutex;
  // It is never freed, since a thread that waits for a dead disk may outlive main.
  static auto& modules = *new std::map<std::pair<std::string, std::string>, ModuleNames>();
  const std::lock_guard lock(mutex);
  return modules[{std::string(frame.module), std::string(frame.build_id)}];
}

bool is_python_module(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return name.starts_with("python") || name.starts_with("libpython");
}

}  // namespace

Stack name_native_frame(const NativeAddress& frame) {
  return names_in_module(frame).frames_at(frame);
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
