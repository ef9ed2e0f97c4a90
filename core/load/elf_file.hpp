// A program, a library or a file of debug information, opened by a path that a recording gave.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

struct Elf;

namespace gpu_profile {

struct ElfSymbol {
  uint64_t start = 0, end = 0;
  const char* name = nullptr;  // lasts as long as its file
};

class ElfFile {
 public:
  // Null unless `path` is a regular file, in ELF, that has this recording::Frame::build_id. It is looked for
  // on the host, and then in each ContainerRoot.
  static std::unique_ptr<ElfFile> open(const std::string& path, const std::string& build_id);

  // The file into which its debug information was moved, by build id or by .gnu_debuglink; or null. Only
  // this machine's files are looked at.
  [[nodiscard]] std::unique_ptr<ElfFile> open_debug_file() const;

  [[nodiscard]] Elf* elf() const { return elf_.get(); }
  [[nodiscard]] const std::string& path() const { return path_; }

  [[nodiscard]] bool is_in_container() const { return is_in_container_; }

  // About how much becomes resident when its symbols are read, and its debug information is opened.
  [[nodiscard]] uint64_t memory_to_read() const;

  // Adds its functions. Of the names of one function, the one that a programmer would use comes last.
  void add_symbols(std::vector<ElfSymbol>& symbols) const;

 private:
  static std::unique_ptr<ElfFile> open_any(const std::string& path);
  static std::unique_ptr<ElfFile> find(const std::string& path,
                                       const std::function<bool(const ElfFile&)>& fits);

  std::unique_ptr<Elf, int (*)(Elf*)> elf_{nullptr, nullptr};
  std::string path_;
  std::string build_id_;  // empty if it was linked without
  std::string size_and_time_;
  bool is_in_container_ = false;
};

// Where a distribution's debug package puts the file with that build id.
std::string debug_path_of(const std::string& build_id);

}  // namespace gpu_profile
