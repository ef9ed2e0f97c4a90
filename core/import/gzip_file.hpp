// Reads a file that may be compressed with gzip, whatever its name.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

struct gzFile_s;

namespace gpu_profile::importing {

class GzipFile {
 public:
  explicit GzipFile(const std::string& path);

  // Appends up to `most` bytes, and returns how many. That is 0 at the end, and after a failure.
  size_t read(std::string& bytes, unsigned most);

  // Why it could not be read to its end, in words that read on from its name; or empty.
  [[nodiscard]] const std::string& failure() const { return failure_; }
  [[nodiscard]] uint64_t size() const { return size_; }  // read so far, uncompressed
  [[nodiscard]] bool is_compressed() const;
  // Whether what was read has grown more than the data of any real trace does.
  [[nodiscard]] bool inflates_too_much() const;
  static constexpr const char* too_much_inflation = "gzip data that grows more than 300-fold";

 private:
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  std::string failure_;
  bool ends_early_ = false;
  uint64_t size_ = 0;
};

}  // namespace gpu_profile::importing
