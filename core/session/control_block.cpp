#include "core/session/control_block.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

namespace gpu_profile {

Schedule schedule_of(const WindowPlan& plan, Time ahead) {
  const auto local = [&](size_t from_end) {
    Window window = plan.windows()[plan.count() - from_end];
    window.span = {window.span.start + ahead, window.span.end + ahead};
    return window;
  };
  Schedule schedule;
  if (plan.count() >= 1) schedule.latest = local(1);
  if (plan.count() >= 2) schedule.before = local(2);
  schedule.is_final = !plan.may_open_more();
  return schedule;
}

void ControlBlock::publish(const Schedule& schedule) {
  Words words{};
  std::memcpy(words.data(), &schedule, sizeof words);
  ++version_;
  std::copy(words.begin(), words.end(), words_.begin());
  ++version_;
}

std::optional<Schedule> ControlBlock::schedule() const {
  const uint64_t version = version_;
  Words words{};
  std::copy(words_.begin(), words_.end(), words.begin());
  if (version == 0 || version % 2 == 1 || version != version_) return std::nullopt;
  return std::bit_cast<Schedule>(words);
}

Fields window_message(const char* type, uint32_t window, Time time, recording::StopCause cause) {
  return {{"type", type},
          {"window", std::to_string(window)},
          {"time", to_field(time)},
          {"cause", std::to_string(static_cast<int>(cause))}};
}

uint32_t window_in(const Fields& message) {
  return static_cast<uint32_t>(number_field(message, "window").value_or(0));
}

void apply_window_message(const Fields& message, Time ahead, WindowPlan& plan) {
  const auto time = time_field(message, "time");
  if (time && field(message, "type") == collector_message::open) plan.open(window_in(message), *time - ahead);
  if (time && field(message, "type") == collector_message::close)
    plan.close(window_in(message), *time - ahead,
               static_cast<recording::StopCause>(number_field(message, "cause").value_or(0)));
}

SharedControlBlock::SharedControlBlock() : memory_(::memfd_create("gpu-profile", MFD_CLOEXEC)) {
  if (!memory_ || ::ftruncate(memory_.get(), sizeof(ControlBlock)) != 0)
    throw_errno("cannot make a control block");
  map(PROT_READ | PROT_WRITE);
}

SharedControlBlock::SharedControlBlock(Descriptor memory) : memory_(std::move(memory)) {
  map(PROT_READ);
}

void SharedControlBlock::map(int protection) {
  void* address = ::mmap(nullptr, sizeof(ControlBlock), protection, MAP_SHARED, memory_.get(), 0);
  if (address == MAP_FAILED) throw_errno("cannot map the control block");
  block_.reset(static_cast<ControlBlock*>(address));
}

void SharedControlBlock::Unmap::operator()(ControlBlock* block) const {
  ::munmap(block, sizeof *block);
}

}  // namespace gpu_profile
