#include "core/load/elf_file.hpp"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <zlib.h>

#include <cstring>
#include <filesystem>

#include "core/base/descriptor.hpp"
#include "core/load/container_files.hpp"
#include "core/recording/module_id.hpp"

namespace gpu_profile {
namespace {

constexpr const char* debug_folder = "/usr/lib/debug";

// The files of /proc, some of which never end, claim to be regular and empty.
bool may_be_elf(const struct stat& file) {
  return S_ISREG(file.st_mode) && file.st_size >= static_cast<off_t>(sizeof(Elf64_Ehdr));
}

uLong checksum_of(Elf* elf) {
  size_t size = 0;
  const char* bytes = ::elf_rawfile(elf, &size);
  return ::crc32_z(0, reinterpret_cast<const Bytef*>(bytes), size);
}

}  // namespace

std::string debug_path_of(const std::string& build_id) {
  if (build_id.size() <= 2) return "";
  return std::string(debug_folder) + "/.build-id/" + build_id.substr(0, 2) + "/" + build_id.substr(2) +
         ".debug";
}

std::unique_ptr<ElfFile> ElfFile::open_any(const std::string& path) {
  static const bool is_usable = ::elf_version(EV_CURRENT) != EV_NONE;
  // It looks before it opens, since opening a device may do something, and again in case the file was
  // swapped.
  struct stat status {};
  if (!is_usable || ::stat(path.c_str(), &status) != 0 || !may_be_elf(status)) return nullptr;
  const Descriptor descriptor(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  if (!descriptor || ::fstat(descriptor.get(), &status) != 0 || !may_be_elf(status)) return nullptr;

  auto file = std::make_unique<ElfFile>();
  file->elf_ = {::elf_begin(descriptor.get(), ELF_C_READ_MMAP_PRIVATE, nullptr), ::elf_end};
  // From here on it needs no descriptor. A file that could not be mapped is read now.
  if (::elf_kind(file->elf()) != ELF_K_ELF || ::elf_cntl(file->elf(), ELF_C_FDREAD) != 0) return nullptr;
  file->path_ = path;
  file->size_and_time_ = recording::size_and_time_text(status);
  const void* id = nullptr;
  if (const ssize_t size = ::dwelf_elf_gnu_build_id(file->elf(), &id); size > 0)
    file->build_id_ = recording::build_id_text({static_cast<const char*>(id), static_cast<size_t>(size)});
  return file;
}

std::unique_ptr<ElfFile> ElfFile::find(const std::string& path,
                                       const std::function<bool(const ElfFile&)>& fits) {
  if (!path.starts_with('/')) return nullptr;
  if (auto file = open_any(path); file && fits(*file)) return file;
  for (const auto& container : ContainerRoot::all()) {
    auto file = open_any(container->reach(path));
    if (!file) continue;
    file->path_ = path;
    file->is_in_container_ = true;
    if (fits(*file)) return file;
  }
  return nullptr;
}

std::unique_ptr<ElfFile> ElfFile::open(const std::string& path, const std::string& build_id) {
  return find(path, [&](const ElfFile& file) {
    return build_id == (file.build_id_.empty() ? file.size_and_time_ : file.build_id_);
  });
}

std::unique_ptr<ElfFile> ElfFile::open_debug_file() const {
  if (auto file = open(debug_path_of(build_id_), build_id_)) return file;
  GElf_Word checksum = 0;
  const char* name = ::dwelf_elf_gnu_debuglink(elf(), &checksum);
  if (name == nullptr) return nullptr;
  const std::string folder = std::filesystem::path(path_).parent_path();
  const auto fits = [&](const ElfFile& file) {
    return file.path_ != path_ && file.build_id_ == build_id_ &&
           (!build_id_.empty() || checksum_of(file.elf()) == checksum);
  };
  for (const std::string& place : {folder, folder + "/.debug", debug_folder + folder}) {
    if (auto file = find(place + "/" + name, fits)) return file;
  }
  return nullptr;
}

// libdw unpacks all compressed sections at once. Of the others it touches only parts.
uint64_t ElfFile::memory_to_read() const {
  uint64_t bytes = 0;
  for (Elf_Scn* section = nullptr; (section = ::elf_nextscn(elf(), section)) != nullptr;) {
    GElf_Shdr header{};
    if (::gelf_getshdr(section, &header) == nullptr) continue;
    if (GElf_Chdr packed{};
        (header.sh_flags & SHF_COMPRESSED) != 0 && ::gelf_getchdr(section, &packed) != nullptr) {
      bytes += header.sh_size + packed.ch_size;
    } else if (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM || header.sh_type == SHT_STRTAB) {
      bytes += header.sh_size;
    }
  }
  return bytes;
}

void ElfFile::add_symbols(std::vector<ElfSymbol>& symbols) const {
  for (Elf_Scn* section = nullptr; (section = ::elf_nextscn(elf(), section)) != nullptr;) {
    GElf_Shdr header{};
    if (::gelf_getshdr(section, &header) == nullptr ||
        (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
      continue;
    Elf_Data* data = ::elf_getdata(section, nullptr);
    GElf_Sym symbol{};
    for (int index = 0; ::gelf_getsym(data, index, &symbol) != nullptr; ++index) {
      if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF || symbol.st_size == 0)
        continue;
      const char* name = ::elf_strptr(elf(), header.sh_link, symbol.st_name);
      if (name != nullptr && *name != '\0')
        symbols.push_back({symbol.st_value, symbol.st_value + symbol.st_size, name});
    }
  }
  // "write" rather than "__libc_write", and "open" rather than "open64".
  const auto plainness = [](const ElfSymbol& one) {
    return std::tuple(std::strspn(one.name, "_"), std::strcspn(one.name, "@"), std::string_view(one.name));
  };
  std::sort(symbols.begin(), symbols.end(), [&](const ElfSymbol& a, const ElfSymbol& b) {
    return a.start != b.start ? a.start < b.start : plainness(b) < plainness(a);
  });
}

}  // namespace gpu_profile
