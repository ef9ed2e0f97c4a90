#include "core/import/gzip_file.hpp"

#include <zlib.h>

#include <algorithm>
#include <system_error>

#include "core/base/progress.hpp"

namespace gpu_profile::importing {
namespace {

std::string unreadable_file() {
  return "cannot be read: " + std::generic_category().message(errno);
}

}  // namespace

GzipFile::GzipFile(const std::string& path) : file_(gzopen(path.c_str(), "rbe"), gzclose) {
  constexpr unsigned buffer_size = 64U << 10;
  if (file_) gzbuffer(file_.get(), buffer_size);
  if (!file_) failure_ = unreadable_file();
}

size_t GzipFile::read(std::string& bytes, unsigned most) {
  if (!failure_.empty()) return 0;
  const size_t kept = bytes.size();
  bytes.resize(kept + most);
  const auto offset = gzoffset(file_.get());
  const int result = gzread(file_.get(), bytes.data() + kept, most);
  ProgressStage::add_bytes(static_cast<uint64_t>(gzoffset(file_.get()) - offset));
  int error = Z_OK;
  gzerror(file_.get(), &error);
  // From zlib 1.3.2 on, the next read forgets it.
  ends_early_ |= error == Z_BUF_ERROR;
  if (error == Z_ERRNO) {
    failure_ = unreadable_file();
  } else if (result < 0) {
    failure_ = "is damaged: its gzip data is not valid. Copy or export it again";
  } else if (result == 0 && ends_early_) {
    failure_ = "is cut short: its gzip data ends early. Copy or export it again";
  }
  const auto count = static_cast<size_t>(std::max(result, 0));
  bytes.resize(kept + count);
  size_ += count;
  return count;
}

bool GzipFile::is_compressed() const {
  return file_ && gzdirect(file_.get()) == 0;
}

bool GzipFile::inflates_too_much() const {
  // docs/import.md states these. Real traces are near 15.
  constexpr uint64_t free_size = 64U << 20, most_inflation = 300;
  // The offset of a pipe is -1, and passes.
  return size_ > free_size && size_ / most_inflation > static_cast<uint64_t>(gzoffset(file_.get()));
}

}  // namespace gpu_profile::importing
