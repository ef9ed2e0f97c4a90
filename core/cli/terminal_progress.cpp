#include "core/cli/terminal_progress.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <csignal>

#include "core/base/descriptor.hpp"
#include "core/base/self.hpp"
#include "core/base/text.hpp"
#include "core/model/wording.hpp"

namespace gpu_profile {
namespace {

// A command that ends sooner needs no sign of life.
constexpr int usual_delay_ms = 500;
constexpr auto between_drawings = 100ms;

Time delay_of_progress() {
  const std::string given = environment_variable("GPU_PROFILE_PROGRESS_DELAY_MS").value_or("");
  return std::chrono::milliseconds(parse_number<int>(given).value_or(usual_delay_ms));
}

// A terminal that does not control this process has no foreground for it.
bool is_in_foreground() {
  const pid_t group = ::tcgetpgrp(STDERR_FILENO);
  return group < 0 || group == ::getpgrp();
}

// Without the last column, in which some terminals wrap.
size_t usable_columns() {
  constexpr size_t usual_columns = 80;
  winsize size{};
  return (::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : usual_columns) -
         1;
}

std::string stage_text(const ProgressStage& stage) {
  if (stage.total == 0) return std::string(stage.doing);
  const uint64_t done = std::min(stage.done(), stage.total);
  if (stage.unit == ProgressStage::bytes)
    return fmt::format("{} {} of {}", stage.doing, format_bytes(static_cast<double>(done)),
                       format_bytes(static_cast<double>(stage.total)));
  return fmt::format("{} {} of {}{}{}", stage.doing, done, stage.total, stage.unit.empty() ? "" : " ",
                     stage.unit);
}

}  // namespace

std::string progress_text(const std::vector<ProgressStage*>& stages, size_t width) {
  if (stages.empty()) return {};
  std::string text = stage_text(*stages.back());
  // The figures are at the end, so the start gives way.
  if (text.size() > width) return text.substr(text.size() - width);
  for (size_t outer = stages.size(); outer-- > 0;) {
    const std::string before = (outer > 0 ? stage_text(*stages[outer - 1]) : "gpu-profile") + ": ";
    if (before.size() + text.size() > width) break;
    text.insert(0, before);
  }
  return text;
}

TerminalProgress::TerminalProgress() : first_drawing_(delay_of_progress()) {
  if (::isatty(STDERR_FILENO) == 0 || environment_variable("TERM") == "dumb") return;
  // The thread inherits this mask, and so leaves signals to those that wait for them.
  sigset_t all, before;
  sigfillset(&all);
  ::pthread_sigmask(SIG_BLOCK, &all, &before);
  painter_ = std::jthread([this](const std::stop_token& stop) { keep_drawing(stop); });
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  progress_view = this;
}

TerminalProgress::~TerminalProgress() {
  progress_view = nullptr;
}

void TerminalProgress::begin(ProgressStage& stage) {
  const std::lock_guard lock(mutex_);
  stages_.push_back(&stage);
  draw();
}

void TerminalProgress::end(const ProgressStage& stage) {
  const std::lock_guard lock(mutex_);
  draw();
  std::erase(stages_, &stage);
  if (stages_.empty()) show("");
}

void TerminalProgress::add_bytes(uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  for (ProgressStage* stage : stages_) {
    if (stage->unit == ProgressStage::bytes) stage->advance(bytes);
  }
}

void TerminalProgress::pause() {
  mutex_.lock();
  show("");
}

void TerminalProgress::resume() {
  mutex_.unlock();
}

void TerminalProgress::keep_drawing(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!timer_.wait_for(lock, stop, between_drawings, [&] { return stop.stop_requested(); })) draw();
}

void TerminalProgress::draw() {
  if (first_drawing_.passed()) show(progress_text(stages_, usable_columns()));
}

void TerminalProgress::show(std::string text) {
  // In the background, the line has become the shell's.
  if (!is_in_foreground()) return shown_.clear();
  if (text != shown_) write_all(STDERR_FILENO, "\r" + text + "\033[K");
  shown_ = std::move(text);
}

}  // namespace gpu_profile
