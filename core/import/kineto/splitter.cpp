#include "core/import/kineto/splitter.hpp"

#include <utility>

#include "core/import/kineto/limits.hpp"
#include "core/import/kineto/quotes.hpp"

namespace gpu_profile::kineto {
namespace {

// docs/import.md states these.
constexpr size_t max_piece_size = 64U << 20;
constexpr int max_nesting = 100;

// A block fits in the CPU's caches, and is longer than nearly any event.
constexpr unsigned block_size = 256U << 10;
// A faulty event that has not ended after this many blocks is taken to have lost its end.
constexpr unsigned most_faulty_blocks = 4;
// Mending quotes may take this many steps for each byte that is read, so that the time stays linear.
constexpr int64_t mending_steps_per_byte = 16;
constexpr std::string_view json_space = " \t\r\n";

bool ends_with_events_key(std::string_view text) {
  return text.substr(0, text.find_last_not_of(": \t\r\n") + 1).ends_with("\"traceEvents\"");
}

}  // namespace

Refusal not_a_trace(const std::string& evidence) {
  return {Refusal::Cause::foreign,
          "is not a PyTorch profiler trace: " + evidence +
              ". Give the files that export_chrome_trace, tensorboard_trace_handler or nsys export --type "
              "sqlite wrote, as they are or compressed with gzip"};
}

Splitter::Splitter(const std::string& path) : path_(path), file_(path) {
  if (!read_block())
    throw unreadable(file_.failure().empty() ? "is empty. Copy or export it again" : file_.failure());
  check_start();
}

bool Splitter::next(std::string& events) {
  while (true) {
    scan();
    take_events();
    text_.erase(0, complete_);
    scanned_ -= complete_;
    taken_ = complete_ = 0;
    if (!events_.empty()) break;
    if (closed_) {
      check_end();
      return false;
    }
    if (is_faulty_ && (at_end_ || scanned_ > most_faulty_blocks * block_size))
      throw malformed("event " + std::to_string(event_count_ + 1));
    if (at_end_ && !file_.failure().empty()) throw unreadable(file_.failure());
    if (at_end_) {
      throw unreadable("is cut short: its JSON is still open after " + std::to_string(file_.size()) +
                       " bytes. Copy or export it again");
    }
    read_block();
  }
  events.assign("[").append(events_, events_.find_first_not_of(", \t\r\n")).append("]");
  events_.clear();
  return true;
}

void Splitter::take_events() {
  events_.append(text_, taken_, complete_ - taken_);
  taken_ = complete_;
}

bool Splitter::read_block() {
  if (at_end_) return false;
  if (text_.size() + header_.size() > max_piece_size)
    throw beyond_limit("an event or a header of more than 64 MiB");
  const auto count = static_cast<int64_t>(file_.read(text_, block_size));
  mending_budget_ += mending_steps_per_byte * count;
  at_end_ = count == 0;

  if (file_.size() > max_trace_size) throw beyond_limit(too_much_json);
  if (recognised_ && !std::exchange(has_forecast_, true)) {
    if (const auto overrun = foreseen_overrun(path_)) throw beyond_limit(*overrun);
  }
  if (file_.inflates_too_much()) throw beyond_limit(importing::GzipFile::too_much_inflation);
  return !at_end_;
}

void Splitter::check_start() {
  if (text_.starts_with("\xff\xfe") || text_.starts_with("\xfe\xff"))
    throw unreadable("is in UTF-16. Convert it with 'iconv -f UTF-16 -t UTF-8'");
  if (text_.starts_with("\xef\xbb\xbf")) text_.erase(0, 3);
  const size_t first = text_.find_first_not_of(json_space);
  if (first != std::string::npos && text_[first] != '{' && text_[first] != '[')
    throw not_a_trace("it does not start like JSON");
}

// Leaves the last block for later, since it takes what follows a quote to judge it.
void Splitter::scan() {
  const auto end = [&] { return text_.size() - (at_end_ ? 0 : std::min<size_t>(block_size, text_.size())); };
  while (scanned_ < end() && !closed_) scan_lanes(std::min<size_t>(64, end() - scanned_));
}

// Follows the next `count` bytes, or as many as come before a jump.
void Splitter::scan_lanes(size_t count) {
  const size_t base = scanned_;
  std::array<char, 64> tail;
  const char* bytes = text_.data() + base;
  if (count < tail.size()) {
    tail.fill(' ');
    bytes = static_cast<const char*>(std::memcpy(tail.data(), bytes, count));
  }
  for (uint64_t mask = punctuation_mask(bytes); mask != 0; mask &= mask - 1) {
    const auto offset = static_cast<size_t>(std::countr_zero(mask));
    const char letter = bytes[offset];
    scanned_ = base + offset + 1;
    if (in_string_ && letter == '\\') {
      ++scanned_;
      return;
    }
    if (in_string_ && letter != '"') continue;
    const bool fits = in_string_ ? may_follow_string({text_.data() + scanned_, text_.size() - scanned_})
                                 : grammar_.follow(letter);
    in_string_ = !in_string_ && letter == '"';
    if (!fits && events_depth_ != 0 && !is_faulty_) {
      if (mend_event()) return;
      is_faulty_ = true;
    }
    if ((letter == '{' || letter == '[') && !open_bracket(letter)) return;
    if ((letter == '}' || letter == ']') && !close_bracket()) return;
  }
  scanned_ = base + count;
}

// These two follow the bracket before `scanned_`. They return whether the scan goes straight on.
bool Splitter::open_bracket(char bracket) {
  const int depth = grammar_.depth();
  if (depth > max_nesting) throw beyond_limit("JSON nested more than 100 deep");
  if (events_depth_ != 0 || bracket != '[' || depth > 2) return true;
  if (depth == 2 && !ends_with_events_key({text_.data(), scanned_ - 1})) return true;
  recognised_ = recognised_ || depth == 2;
  events_depth_ = depth;
  between_events_ = grammar_;
  take_events();
  // Some writers put a comma after the last event.
  const size_t start = text_.find_first_not_of(", \t\r\n", complete_);
  header_.append(text_, start, scanned_ - start);
  taken_ = complete_ = scanned_;
  return true;
}

bool Splitter::close_bracket() {
  const int depth = grammar_.depth();
  closed_ = depth <= 0;
  if (depth < events_depth_) events_depth_ = 0;
  if (depth != events_depth_ || closed_) return !closed_;
  const std::string_view text = text_;
  if (is_faulty_) {
    // The parser may pass over the fault, but must not take several events for one.
    const std::string_view event = text.substr(complete_, scanned_ - complete_);
    if (event.find("\"ph\"") != event.rfind("\"ph\""))
      throw malformed("event " + std::to_string(event_count_ + 1));
  } else if (!follows_event(text.substr(scanned_)) && mend_event()) {
    return false;
  }
  is_faulty_ = false;
  complete_ = scanned_;
  ++event_count_;
  return true;
}

// Takes the event after `complete_`, if unescaped quotes are all that is wrong with it.
bool Splitter::mend_event() {
  const size_t start = std::min(text_.find_first_not_of(", \t\r\n", complete_), text_.size());
  const auto mended = mend_quotes(std::string_view(text_).substr(start), TracePart::event, mending_budget_);
  if (!mended) return false;
  complete_ = start;
  take_events();
  events_ += mended->json;
  taken_ = complete_ = scanned_ = start + mended->length;
  grammar_ = between_events_;
  in_string_ = false;
  ++event_count_;
  return true;
}

void Splitter::check_end() {
  if (!recognised_) throw not_a_trace("it has no traceEvents");
  const size_t start = text_.find_first_not_of(", \t\r\n");
  header_.append(text_, start, scanned_ - start);
  // To the very end, where gzip has its checksum.
  while (read_block()) {
  }
  if (!file_.failure().empty()) throw unreadable(file_.failure());
  if (text_.find_first_not_of(json_space, scanned_) != std::string::npos)
    throw unreadable("is damaged: it goes on after the end of its JSON. Give each trace a file of its own");
}

Refusal Splitter::malformed(const std::string& where) const {
  if (!recognised_) return not_a_trace("it is not valid JSON");
  return unreadable("is damaged: " + where + " is not valid JSON. Copy or export it again");
}

Refusal Splitter::unreadable(const std::string& text) const {
  return {recognised_ ? Refusal::Cause::broken : Refusal::Cause::doubtful, text};
}

Refusal Splitter::beyond_limit(const std::string& what) const {
  return recognised_ ? Refusal::beyond_limit(what) : not_a_trace("it has " + what);
}

}  // namespace gpu_profile::kineto
