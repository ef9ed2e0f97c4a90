// Cuts a trace into pieces of JSON that can be parsed alone, so that it is never whole in memory.
#pragma once

#include <cstdint>
#include <string>

#include "core/import/gzip_file.hpp"
#include "core/import/kineto/json_syntax.hpp"
#include "core/import/refusal.hpp"

namespace gpu_profile::kineto {

using importing::Refusal;

Refusal not_a_trace(const std::string& evidence);

// All its calls throw Refusal.
class Splitter {
 public:
  // The file may be compressed with gzip, whatever its name.
  explicit Splitter(const std::string& path);

  // Sets `events` to a JSON array of the next events, with the quotes in their strings escaped. Returns false
  // at the end of the file.
  bool next(std::string& events);

  // At the end: the document without its events.
  [[nodiscard]] const std::string& header() const { return header_; }

  // Whether the file has shown itself to be a trace. Only its events can show that of a bare array.
  [[nodiscard]] bool recognised() const { return recognised_; }
  void recognise() { recognised_ = true; }

  // `where` is a part of the file, such as "event 5".
  [[nodiscard]] Refusal malformed(const std::string& where) const;

 private:
  bool read_block();
  void check_start();
  void scan();
  void scan_lanes(size_t count);
  bool open_bracket(char bracket);
  bool close_bracket();
  bool mend_event();
  void take_events();
  void check_end();
  [[nodiscard]] Refusal unreadable(const std::string& text) const;
  [[nodiscard]] Refusal beyond_limit(const std::string& what) const;

  std::string path_;
  importing::GzipFile file_;  // its failure is told once what came before has been scanned
  bool at_end_ = false, has_forecast_ = false;
  std::string header_;
  std::string events_;   // taken from `text_`, and not yet handed on
  std::string text_;     // what was read last
  size_t taken_ = 0;     // in `text_`, as are the next two
  size_t complete_ = 0;  // the end of the last whole event
  size_t scanned_ = 0;
  JsonGrammar grammar_;               // at `scanned_`
  JsonGrammar between_events_;        // just inside the array of events
  int events_depth_ = 0;              // the depth just inside the array of events; 0 outside it
  uint64_t event_count_ = 0;          // up to `complete_`
  int64_t mending_budget_ = 1 << 24;  // grows with what is read, so that the time stays linear
  bool is_faulty_ = false;            // the open event is not JSON, and not for its quotes
  bool in_string_ = false;
  bool closed_ = false;
  bool recognised_ = false;
};

}  // namespace gpu_profile::kineto
