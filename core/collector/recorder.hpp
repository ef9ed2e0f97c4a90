// Gathers rows, and turns them into chunks of the process's recording.
#pragma once

#include <optional>

#include "core/collector/process_facts.hpp"
#include "core/collector/ticks.hpp"
#include "core/os/fields.hpp"
#include "core/recording/dictionary.hpp"
#include "core/recording/writer.hpp"

namespace gpu_profile {

class Recorder {
 public:
  recording::Batch& batch() { return batch_; }
  recording::Dictionary& dictionary() { return dictionary_; }

  void add_facts(const Fields& facts, Ticks time = ticks_now());
  void add_loss(recording::LossCause cause, uint64_t count);

  // Rows are held until there is a file. Throws if it cannot be written.
  void open(Descriptor file);
  [[nodiscard]] bool is_open() const { return writer_.has_value(); }

  // Everything before `mark` is among the rows so far.
  void whole_until(Ticks mark) { whole_until_ = std::max(whole_until_, mark); }

  // Both throw CollectorProblem if the write fails. The first also writes an empty chunk now and
  // then, which tells how long a killed process lived.
  void write();
  void write_if_large();

  // Whether what is written, and what CUPTI still holds, will about fill `max_size`.
  [[nodiscard]] bool nears(uint64_t max_size) const;

 private:
  void write_chunk(recording::Batch& batch, const recording::Anchor& anchor);

  recording::Batch batch_;
  recording::Dictionary dictionary_{batch_};
  const recording::Anchor created_ = take_anchor();
  std::optional<recording::Writer> writer_;
  Ticks whole_until_ = 0;
  ThreadNames thread_names_;
  Time last_rows_{0};
  Deadline heartbeat_{0s};
  uint64_t size_at_forget_ = 0;
  uint64_t last_chunk_size_ = 0;
};

}  // namespace gpu_profile
