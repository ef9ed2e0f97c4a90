// Cuts a trace into pieces of JSON that can be parsed alone, so that it is never whole in memory.
#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>

struct gzFile_s;

namespace gpu_profile::kineto {

// Why a file gives no trace. The text reads on from the file's name.
class Refusal : public std::runtime_error {
 public:
  enum class Cause : uint8_t {
    foreign,   // it is something else
    doubtful,  // it broke off before it showed what it is
    broken,    // it is a trace
  };
  Refusal(Cause why, const std::string& text) : std::runtime_error(text), cause(why) {}

  static Refusal foreign(const std::string& evidence);

  Cause cause;
};

// All its calls throw Refusal.
class Splitter {
 public:
  // The file may be compressed with gzip, whatever its name.
  explicit Splitter(const std::string& path);

  // Sets `events` to a JSON array of the next events. Returns false at the end of the file.
  bool next(std::string& events);

  // At the end: the document without its events.
  [[nodiscard]] const std::string& header() const { return header_; }

  // Whether the file has shown itself to be a trace. Only its events can show that of a bare array.
  [[nodiscard]] bool recognised() const { return recognised_; }
  void recognise() { recognised_ = true; }

 private:
  bool read_block();
  void check_start();
  void scan();
  bool step(char bracket);
  void check_end();
  [[nodiscard]] Refusal unreadable(const std::string& text) const;
  [[nodiscard]] Refusal beyond_limit(const std::string& what) const;

  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  uint64_t size_ = 0;  // read so far, uncompressed
  std::string header_;
  std::string text_;     // read and not yet handed on
  size_t scanned_ = 0;   // in `text_`; one past its end after a final backslash
  size_t complete_ = 0;  // in `text_`: the end of the last whole event
  int depth_ = 0;
  int events_depth_ = 0;  // the depth just inside the array of events; 0 outside it
  bool in_string_ = false;
  bool closed_ = false;
  bool recognised_ = false;
};

}  // namespace gpu_profile::kineto
