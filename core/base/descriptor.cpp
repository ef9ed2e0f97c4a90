#include "core/base/descriptor.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

namespace gpu_profile {

void throw_errno(const std::string& action) {
  throw std::system_error(errno, std::generic_category(), action);
}

void Descriptor::close() {
  if (number_ < 0) return;
  const int pending_error = errno;
  ::close(std::exchange(number_, -1));
  errno = pending_error;
}

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(static_cast<size_t>(written));
  }
  return true;
}

bool await(int descriptor, short events, Deadline deadline) {
  pollfd watched{descriptor, events, 0};
  for (;;) {
    const int ready = ::poll(&watched, 1, deadline.poll_timeout());
    if (ready > 0) return true;
    if ((ready < 0 && errno != EINTR) || deadline.passed()) return false;
  }
}

std::string read_small_file(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string contents;
  std::array<char, 4096> block{};
  for (ssize_t got = 0; file && (got = ::read(file.get(), block.data(), block.size())) > 0;) {
    contents.append(block.data(), static_cast<size_t>(got));
  }
  return contents;
}

std::string read_from_start(const Descriptor& file) {
  std::string contents;
  std::array<char, 16384> block{};
  for (;;) {
    const ssize_t got = ::pread(file.get(), block.data(), block.size(), static_cast<off_t>(contents.size()));
    if (got > 0) contents.append(block.data(), static_cast<size_t>(got));
    if (got == 0 || (got < 0 && errno != EINTR)) return contents;
  }
}

std::vector<std::string> names_in_folder(const std::string& path) {
  std::vector<std::string> names;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(::opendir(path.c_str()), ::closedir);
  while (const dirent* entry = listing ? ::readdir(listing.get()) : nullptr) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  return names;
}

void replace_file(const std::string& path, std::string_view contents) {
  const std::string draft = path + ".part" + std::to_string(::getpid());
  const Descriptor file(::open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666));
  if (file && write_all(file.get(), contents) && std::rename(draft.c_str(), path.c_str()) == 0) return;
  const int cause = errno;
  ::unlink(draft.c_str());
  errno = cause;
  throw_errno("cannot write " + path);
}

}  // namespace gpu_profile
