// Long work says how far it is. Only a command on a terminal shows that; elsewhere nobody is listening.
#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

namespace gpu_profile {

class ProgressStage;

// Its functions are called on any thread.
class ProgressView {
 public:
  virtual ~ProgressView() = default;

  virtual void begin(ProgressStage& stage) = 0;
  virtual void end(const ProgressStage& stage) = 0;
  // Advances the stage that is counted in bytes, if there is one.
  virtual void add_bytes(uint64_t bytes) = 0;
  // Takes what is shown off the terminal, until `resume` on the same thread.
  virtual void pause() = 0;
  virtual void resume() = 0;
};

// Set and cleared while no stage and no other thread is under way.
inline ProgressView* progress_view = nullptr;

// A stage of work, for as long as it lives. One that begins during another is shown as a part of it.
// Its words are literals in ASCII: ProgressStage("reading", 512, "ranks") shows as "reading 37 of 512 ranks".
class ProgressStage {
 public:
  static constexpr std::string_view bytes = "bytes";

  // With no `amount`, only what is being done is shown.
  explicit ProgressStage(std::string_view words, uint64_t amount = 0, std::string_view counted_in = {})
      : doing(words), unit(counted_in), total(amount) {
    if (progress_view != nullptr) progress_view->begin(*this);
  }
  ProgressStage(const ProgressStage&) = delete;
  ProgressStage& operator=(const ProgressStage&) = delete;
  ~ProgressStage() {
    if (progress_view != nullptr) progress_view->end(*this);
  }

  // On any thread.
  void advance(uint64_t amount = 1) { done_.fetch_add(amount, std::memory_order_relaxed); }
  [[nodiscard]] uint64_t done() const { return done_.load(std::memory_order_relaxed); }

  // For a reader that does not know whose stage it serves.
  static void add_bytes(uint64_t amount) {
    if (progress_view != nullptr) progress_view->add_bytes(amount);
  }

  const std::string_view doing, unit;
  const uint64_t total;

 private:
  std::atomic<uint64_t> done_{0};
};

// While it lives, the terminal is free for other output.
class ProgressPause {
 public:
  ProgressPause() {
    if (progress_view != nullptr) progress_view->pause();
  }
  ProgressPause(const ProgressPause&) = delete;
  ProgressPause& operator=(const ProgressPause&) = delete;
  ~ProgressPause() {
    if (progress_view != nullptr) progress_view->resume();
  }
};

}  // namespace gpu_profile
