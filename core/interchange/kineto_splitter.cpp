#include "core/interchange/kineto_splitter.hpp"

#include <zlib.h>

#include <array>
#include <bit>
#include <cstring>
#include <system_error>

namespace gpu_profile::kineto {
namespace {

// docs/import.md states these.
constexpr uint64_t max_trace_size = 64ULL << 30;
constexpr size_t max_piece_size = 64U << 20;
constexpr uint64_t max_inflation = 300;  // real traces are near 15
constexpr int max_nesting = 100;

constexpr unsigned block_size = 256U << 10;
constexpr std::string_view json_space = " \t\r\n";

using Lanes = unsigned char __attribute__((vector_size(16)));

// A bit for each quote, backslash and bracket among the 64 bytes at `bytes`.
uint64_t syntax_mask(const char* bytes) {
  uint64_t mask = 0;
  for (size_t offset = 0; offset < 64; offset += sizeof(Lanes)) {
    Lanes lanes;
    std::memcpy(&lanes, bytes + offset, sizeof lanes);
    const Lanes folded = lanes | 0x20;  // square brackets become curly
    const auto halves = std::bit_cast<std::array<uint64_t, 2>>(
        ((lanes == '"') | (lanes == '\\') | (folded == '{') | (folded == '}')) & 1);
    constexpr uint64_t gather_low_bits = 0x0102040810204080;
    mask |= (halves[0] * gather_low_bits >> 56 | halves[1] * gather_low_bits >> 56 << 8) << offset;
  }
  return mask;
}

bool ends_with_events_key(std::string_view text) {
  return text.substr(0, text.find_last_not_of(": \t\r\n") + 1).ends_with("\"traceEvents\"");
}

std::string last_system_error() {
  return std::generic_category().message(errno);
}

}  // namespace

Refusal Refusal::foreign(const std::string& evidence) {
  return {Cause::foreign, "is not a PyTorch profiler trace: " + evidence +
                              ". Give the files that export_chrome_trace or tensorboard_trace_handler wrote"};
}

Splitter::Splitter(const std::string& path) : file_(gzopen(path.c_str(), "rbe"), gzclose) {
  if (!file_) throw unreadable("cannot be read: " + last_system_error());
  gzbuffer(file_.get(), block_size / 4);
  if (!read_block()) throw unreadable("is empty. Copy or export it again");
  check_start();
}

bool Splitter::next(std::string& events) {
  while (true) {
    scan();
    if (complete_ > 0) break;
    if (closed_) {
      check_end();
      return false;
    }
    if (!read_block()) {
      throw unreadable("is cut short: its JSON is still open after " + std::to_string(size_) +
                       " bytes. Copy or export it again");
    }
  }
  const size_t start = text_.find_first_not_of(", \t\r\n");
  events.assign("[").append(text_, start, complete_ - start).append("]");
  text_.erase(0, complete_);
  scanned_ -= complete_;
  complete_ = 0;
  return true;
}

bool Splitter::read_block() {
  const size_t kept = text_.size();
  if (kept + header_.size() > max_piece_size) throw beyond_limit("an event or a header of more than 64 MiB");
  text_.resize(kept + block_size);
  const int count = gzread(file_.get(), text_.data() + kept, block_size);
  int error = Z_OK;
  gzerror(file_.get(), &error);
  if (error == Z_ERRNO) throw unreadable("cannot be read: " + last_system_error());
  if (count < 0) throw unreadable("is damaged: its gzip data is not valid. Copy or export it again");
  if (count == 0 && error == Z_BUF_ERROR)
    throw unreadable("is cut short: its gzip data ends early. Copy or export it again");
  text_.resize(kept + static_cast<size_t>(count));
  size_ += static_cast<uint64_t>(count);

  if (size_ > max_trace_size) throw beyond_limit("more than 64 GiB of JSON");
  // The offset of a pipe is -1, and passes.
  if (size_ > max_piece_size && size_ / max_inflation > static_cast<uint64_t>(gzoffset(file_.get())))
    throw beyond_limit("gzip data that grows more than 300-fold");
  return count > 0;
}

void Splitter::check_start() {
  if (text_.starts_with("\xff\xfe") || text_.starts_with("\xfe\xff"))
    throw unreadable("is in UTF-16. Convert it with 'iconv -f UTF-16 -t UTF-8'");
  if (text_.starts_with("\xef\xbb\xbf")) text_.erase(0, 3);
  const size_t first = text_.find_first_not_of(json_space);
  if (first != std::string::npos && text_[first] != '{' && text_[first] != '[')
    throw Refusal::foreign("it does not start like JSON");
}

// Goes on to the end of what was read, or of the events, or of the document.
void Splitter::scan() {
  while (scanned_ < text_.size() && !closed_) {
    const size_t base = scanned_;
    const size_t count = std::min<size_t>(64, text_.size() - base);
    std::array<char, 64> tail;
    const char* bytes = text_.data() + base;
    if (count < tail.size()) {
      tail.fill(' ');
      bytes = static_cast<const char*>(std::memcpy(tail.data(), bytes, count));
    }
    size_t resume = base + count;
    bool in_string = in_string_;
    for (uint64_t mask = syntax_mask(bytes); mask != 0; mask &= mask - 1) {
      const auto offset = static_cast<size_t>(std::countr_zero(mask));
      const char letter = bytes[offset];
      if (letter == '"') {
        in_string = !in_string;
      } else if (letter == '\\') {
        resume = base + offset + 2;
        break;
      } else if (!in_string) {
        scanned_ = base + offset + 1;
        if (step(letter)) continue;
        in_string_ = false;
        if (complete_ > 0) return;
        resume = scanned_;
        break;
      }
    }
    in_string_ = in_string;
    scanned_ = resume;
  }
}

// Follows the bracket before `scanned_`. Returns false where the events or the document begin or end.
bool Splitter::step(char bracket) {
  if (bracket == '}' || bracket == ']') {
    closed_ = --depth_ <= 0;
    if (depth_ == events_depth_ && !closed_) complete_ = scanned_;
    if (depth_ >= events_depth_) return !closed_;
    events_depth_ = 0;
    return false;
  }
  if (++depth_ > max_nesting) throw beyond_limit("JSON nested more than 100 deep");
  if (events_depth_ != 0 || bracket != '[' || depth_ > 2) return true;
  if (depth_ == 2 && !ends_with_events_key({text_.data(), scanned_ - 1})) return true;
  recognised_ = recognised_ || depth_ == 2;
  events_depth_ = depth_;
  header_.append(text_, 0, scanned_);
  text_.erase(0, scanned_);
  scanned_ = 0;
  return false;
}

void Splitter::check_end() {
  if (!recognised_) throw Refusal::foreign("it has no traceEvents");
  // Some writers put a comma after the last event.
  const size_t start = text_.find_first_not_of(", \t\r\n");
  header_.append(text_, start, scanned_ - start);
  // To the very end, where gzip has its checksum.
  while (read_block()) {
  }
  if (text_.find_first_not_of(json_space, scanned_) != std::string::npos)
    throw unreadable("is damaged: it goes on after the end of its JSON. Give each trace a file of its own");
}

Refusal Splitter::unreadable(const std::string& text) const {
  return {recognised_ ? Refusal::Cause::broken : Refusal::Cause::doubtful, text};
}

Refusal Splitter::beyond_limit(const std::string& what) const {
  if (!recognised_) return Refusal::foreign("it has " + what);
  return unreadable("is beyond a limit: it has " + what + ". If it is not damaged, trace fewer steps");
}

}  // namespace gpu_profile::kineto
