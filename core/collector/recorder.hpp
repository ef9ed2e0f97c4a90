// Gathers rows, and turns them into chunks of the process's recording.
#pragma once

#include <atomic>
#include <deque>
#include <optional>

#include "core/base/fields.hpp"
#include "core/collector/process_facts.hpp"
#include "core/recording/dictionary.hpp"
#include "core/recording/series.hpp"
#include "core/recording/ticks.hpp"
#include "core/vendor/problem.hpp"

namespace gpu_profile {

// The recording cannot be created or appended to, so it cannot hold this problem either.
class WriteFailure : public CollectorProblem {
 public:
  explicit WriteFailure(const std::string& text) : CollectorProblem("write-failed", text) {}
};

class Recorder {
 public:
  Recorder(const Settings& settings, std::function<Descriptor()> new_file);

  recording::Batch& batch() { return batch_; }
  recording::Dictionary& dictionary() { return dictionary_; }

  void add_facts(const Fields& facts, Ticks time = ticks_now());
  void add_problem(const CollectorProblem& problem);
  void add_loss(recording::LossCause cause, uint64_t count);

  // Rows are held until there is a file. Returns false if there is to be none; throws on failure.
  bool open();
  [[nodiscard]] bool is_open() const { return series_.is_open(); }

  // Everything before `mark` is among the rows so far.
  void whole_until(Ticks mark) { whole_until_ = std::max(whole_until_, mark); }
  [[nodiscard]] Ticks whole_until() const { return whole_until_; }

  // From now on, events only go into a look-back in memory, which keeps the latest few seconds.
  void look_back();
  // Writes what that has from `since` on, and all that follows. Returns from when on it is whole,
  // if some of the look-back has had to be dropped.
  std::optional<Ticks> stop_looking_back(Ticks since);
  [[nodiscard]] bool looks_back() const { return looks_back_; }

  // Both throw WriteFailure if the write fails. The first also writes an empty chunk now and
  // then if `shows_life`, which tells how long a killed process lived.
  void write(bool shows_life = false);
  void write_if_large();

  // Whether what is written since begin_window, and what the sources still hold, will about fill `max_size`.
  [[nodiscard]] bool nears(uint64_t max_size) const;
  // It may write, and throw as `write` does.
  void begin_window();

  // From any thread: how long the write that is under way has taken.
  [[nodiscard]] Time time_in_write() const {
    return monotonic_now() - std::min(writing_since_.load(), monotonic_now());
  }
  [[nodiscard]] Time time_without_work() const {
    return holds_work() ? Time(0) : monotonic_now() - last_work_;
  }

  // Is called with each batch just before it is encoded.
  std::function<void()> before_encoding;
  // Likewise, for one who only reads it.
  std::function<void()> on_batch;

 private:
  // Chunks that need no dictionary from before them.
  struct Segment {
    std::vector<std::string> chunks;
    size_t size = 0;
    Ticks until = 0;
    Time began = monotonic_now();
  };

  [[nodiscard]] bool holds_work() const {
    return !batch_.rows<recording::Kernel>().empty() || !batch_.rows<recording::Copy>().empty();
  }
  void note_pause();
  std::string encode_events();
  void add_to_look_back();
  void forget_dictionary();
  // Times `writing`, and turns its failure into a WriteFailure.
  void write_or_close(const std::function<void()>& writing);

  recording::Batch batch_;
  recording::Dictionary dictionary_{batch_};
  const recording::Anchor created_ = take_anchor();
  recording::ChunkEncoder encoder_;
  recording::Series series_;
  ThreadNames thread_names_;
  Ticks whole_until_ = 0;
  std::atomic<Time> writing_since_{never};
  Time last_rows_{0};
  Time last_work_ = monotonic_now();
  Ticks work_ended_ = 0;
  bool file_has_work_ = false;
  Deadline heartbeat_{0s};
  bool dictionary_is_new_ = true;
  uint64_t size_at_forget_ = 0;
  uint64_t size_at_window_ = 0;
  uint64_t last_chunk_size_ = 0;

  const bool keeps_latest_;
  bool noted_pause_ = false;

  bool looks_back_ = false;
  std::deque<Segment> look_back_;
  size_t look_back_bytes_ = 0;
  std::optional<Ticks> dropped_until_;
};

}  // namespace gpu_profile
