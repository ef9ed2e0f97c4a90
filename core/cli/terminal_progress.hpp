// Shows the stages of long work in one line of the terminal.
#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "core/base/clock.hpp"
#include "core/base/progress.hpp"

namespace gpu_profile {

// What the line says of these stages, the outermost first, in at most `width` columns.
std::string progress_text(const std::vector<ProgressStage*>& stages, size_t width);

// While it lives it is the process's view of progress, if stderr is a terminal that can wipe a line.
class TerminalProgress final : public ProgressView {
 public:
  TerminalProgress();
  ~TerminalProgress() override;

  void begin(ProgressStage& stage) override;
  void end(const ProgressStage& stage) override;
  void add_bytes(uint64_t bytes) override;
  void pause() override;
  void resume() override;

 private:
  void keep_drawing(const std::stop_token& stop);
  // These need the mutex.
  void draw();
  void show(std::string text);

  Deadline first_drawing_;
  std::mutex mutex_;
  std::condition_variable_any timer_;
  std::vector<ProgressStage*> stages_;
  std::string shown_;
  std::jthread painter_;
};

}  // namespace gpu_profile
