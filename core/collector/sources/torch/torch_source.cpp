#include "core/collector/sources/torch/torch_source.hpp"

#include <exception>

#include "core/collector/own_threads.hpp"
#include "core/collector/program_triggers.hpp"
#include "core/collector/source_set.hpp"
#include "core/collector/sources/torch/torch_ranges.hpp"

namespace gpu_profile {
namespace {

// Reading the list of mappings takes milliseconds, so it is read when the size of the libraries has changed.
// Where a sandbox does not tell that size, it is read this often.
constexpr Time blind_look_period = 5s;

// Sees libtorch being loaded after cuInit, without asking the dynamic loader.
class LibtorchWatch {
 public:
  // Its path, or nothing.
  std::string look() {
    const std::string status = read_small_file("/proc/self/status");
    const size_t line = std::min(status.find("VmLib:"), status.size());
    const std::string size = status.substr(line, status.find('\n', line) - line);
    if (size.empty() ? !next_look_.passed() : std::exchange(size_, size) == size) return "";
    next_look_ = Deadline(blind_look_period);
    const std::string maps = read_small_file("/proc/self/maps");
    const size_t name = maps.find(std::string("/") + torch::library_name + "\n");
    if (name == std::string::npos) return "";
    const size_t path = maps.find('/', maps.rfind('\n', name) + 1);
    return maps.substr(path, maps.find('\n', name) - path);
  }

 private:
  std::string size_;
  Deadline next_look_{0s};
};

// PyTorch's list of callbacks is destroyed soon after Python has shut down.
bool python_has_ended() {
  int (*is_initialised)() = nullptr;
  const auto program = VendorLibrary::program();
  return program && program->bind("Py_IsInitialized", is_initialised) && is_initialised() == 0;
}

struct LateHook {
  std::exception_ptr failure;
  std::atomic<bool> has_failed{false};
};

// On a thread of its own, since the loader makes it wait until the library has been set up.
void hook_when_loaded(const std::string& path, const std::shared_ptr<LateHook>& outcome) {
  start_own_thread("gpu-profile-dl", [path, outcome] {
    try {
      const auto mapped = VendorLibrary::find_mapped(path);
      if (!mapped) throw std::runtime_error(path + " is mapped, but the dynamic loader does not know it");
      const torch::Library library(*mapped);
      if (python_has_ended()) throw std::runtime_error("PyTorch was loaded while Python was not running");
      torch::hook_ranges(library);
    } catch (const std::exception&) {
      outcome->failure = std::current_exception();
      outcome->has_failed = true;
    }
  });
}

class TorchSource final : public Source {
 public:
  explicit TorchSource(Hub& hub)
      : hub_(hub), starts_at_range_(hub.settings.start.kind == Trigger::Kind::range) {
    if (const auto mapped = VendorLibrary::find_mapped(torch::library_name)) {
      torch::hook_ranges(torch::Library(*mapped));
    } else {
      watch_.emplace();
    }
  }

  void start() override { set_started(true); }
  void stop() override { set_started(false); }

  void drain(const Drain& drain) override {
    set_started(started_);
    if (watch_ && drain.occasion == Drain::Occasion::write) {
      if (const std::string path = watch_->look(); !path.empty()) {
        watch_.reset();
        hook_when_loaded(path, late_hook_);
      }
    }
    if (late_hook_->has_failed) std::rethrow_exception(late_hook_->failure);
    if (!watch_ && hub_.recorder.is_open())
      reader_.drain(hub_.recorder, keeps_ranges(), drain.occasion == Drain::Occasion::last);
  }

 private:
  // We hear of a window that an NVTX range opens only after it has opened.
  void set_started(bool started) {
    started_ = started;
    torch::record_ranges(started || (starts_at_range_ && hub_.gate.expects_more()));
  }

  [[nodiscard]] bool keeps_ranges() const {
    return !starts_at_range_ || hub_.sources.wants_tracing() || range_triggers->own_window() != 0 ||
           range_triggers->has_news();
  }

  Hub& hub_;
  const bool starts_at_range_;
  bool started_ = false;
  std::optional<LibtorchWatch> watch_;
  std::shared_ptr<LateHook> late_hook_ = std::make_shared<LateHook>();
  torch::RangeReader reader_;
};

}  // namespace

std::unique_ptr<Source> attach_torch_source(Hub& hub) {
  if (hub.settings.no_framework || !hub.sources.may_trace()) return nullptr;
  return std::make_unique<TorchSource>(hub);
}

void silence_torch() {
  torch::silence_ranges();
}

}  // namespace gpu_profile
