#include "core/collector/sources/torch/torch_source.hpp"

#include <exception>

#include "core/collector/own_threads.hpp"
#include "core/collector/process_facts.hpp"
#include "core/collector/program_triggers.hpp"
#include "core/collector/source_set.hpp"
#include "core/collector/sources/torch/operator_reader.hpp"
#include "core/collector/sources/torch/torch_operators.hpp"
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

struct HookOutcome {
  std::exception_ptr failure;
  std::optional<CollectorProblem> of_operators;  // the ranges go on
  std::atomic<bool> is_known{false};
};

std::optional<CollectorProblem> try_operators(const VendorLibrary& mapped, const torch::Library& library) {
  try {
    const std::string refusal = cpython::prepare_own_stacks();
    torch::hook_operators(mapped, library);
    if (refusal.empty()) return std::nullopt;
    return CollectorProblem("operators-without-lines", "Operators have no lines, since " + refusal + ".");
  } catch (const CollectorProblem& problem) {
    return problem;
  } catch (const std::exception& error) {
    return torch::no_operators(std::string("they could not be hooked: ") + error.what());
  }
}

void hook_torch(const std::function<VendorLibrary()>& find, bool with_operators, HookOutcome& outcome) {
  try {
    const VendorLibrary mapped = find();
    const torch::Library library(mapped);
    torch::hook_ranges(mapped, library);
    if (with_operators) outcome.of_operators = try_operators(mapped, library);
  } catch (const std::exception&) {
    outcome.failure = std::current_exception();
    if (with_operators) outcome.of_operators = torch::no_operators("this PyTorch could not be hooked");
  }
  outcome.is_known = true;
}

// On a thread of its own, since the loader makes it wait until the library has been set up.
void hook_when_loaded(const std::string& path, bool with_operators,
                      const std::shared_ptr<HookOutcome>& outcome) {
  const auto find = [path] {
    const auto mapped = VendorLibrary::find_mapped(path);
    if (!mapped) throw std::runtime_error(path + " is mapped, but the dynamic loader does not know it");
    if (python_has_ended()) throw std::runtime_error("PyTorch was loaded while Python was not running");
    return *mapped;
  };
  start_own_thread("gpu-profile-dl", [=] { hook_torch(find, with_operators, *outcome); });
}

class TorchSource final : public Source {
 public:
  explicit TorchSource(Hub& hub)
      : hub_(hub), starts_at_range_(hub.settings.start.kind == Trigger::Kind::range) {
    if (const auto mapped = VendorLibrary::find_mapped(torch::library_name)) {
      hook_torch([&] { return *mapped; }, hub.settings.operators, *hooked_);
      tell_outcome();
    } else {
      watch_.emplace();
    }
  }

  void start_at_once() override { switch_operators(); }
  void start() override { set_started(true); }
  void stop() override { set_started(false); }

  void drain(const Drain& drain) override {
    set_started(started_);
    if (watch_ && drain.occasion == Drain::Occasion::write) {
      if (const std::string path = watch_->look(); !path.empty()) {
        watch_.reset();
        hook_when_loaded(path, hub_.settings.operators, hooked_);
      }
    }
    tell_outcome();
    if (hub_.settings.operators) drain_operators(drain.occasion == Drain::Occasion::last);
    if (!watch_ && hub_.recorder.is_open())
      reader_.drain(hub_.recorder, keeps_ranges(), drain.occasion == Drain::Occasion::last);
  }

 private:
  void tell_outcome() {
    if (!hooked_->is_known) return;
    if (const auto problem = std::exchange(hooked_->of_operators, std::nullopt))
      hub_.recorder.add_problem(*problem);
    if (hooked_->failure) std::rethrow_exception(hooked_->failure);
  }

  // Until there is a recording they wait in the pool. Those that would fill it ran before any GPU was in use.
  void drain_operators(bool is_last) {
    Recorder& recorder = hub_.recorder;
    if (watch_ && is_last && recorder.is_open())
      recorder.add_problem(torch::no_operators("this program does not use PyTorch"));
    EventPool* const pool = torch::operator_pool();
    if (pool != nullptr && (recorder.is_open() || pool->is_half_full()))
      operator_reader_.drain(*pool, recorder, recorder.is_open() && !is_reduced_);
  }

  // A rank whose kernels are merged could not tell which operator launched them.
  void switch_operators() {
    if (!hub_.settings.operators) return;
    torch::record_operators([&] { return !is_reduced_ && (started_ || hub_.sources.wants_tracing()); });
  }

  // We hear of a window that an NVTX range opens only after it has opened.
  void set_started(bool started) {
    started_ = started;
    torch::record_ranges(started || (starts_at_range_ && hub_.gate.expects_more()));
    is_reduced_ = is_reduced(hub_.settings);
    switch_operators();
  }

  [[nodiscard]] bool keeps_ranges() const {
    return !starts_at_range_ || hub_.sources.wants_tracing() || range_triggers->own_window() != 0 ||
           range_triggers->has_news();
  }

  Hub& hub_;
  const bool starts_at_range_;
  std::atomic<bool> started_{false}, is_reduced_{false};
  std::optional<LibtorchWatch> watch_;
  std::shared_ptr<HookOutcome> hooked_ = std::make_shared<HookOutcome>();
  torch::RangeReader reader_;
  torch::OperatorReader operator_reader_;
};

}  // namespace

std::unique_ptr<Source> attach_torch_source(Hub& hub) {
  if (hub.settings.no_framework || !hub.sources.may_trace()) return nullptr;
  return std::make_unique<TorchSource>(hub);
}

void silence_torch() {
  torch::silence_ranges();
  torch::silence_operators();
}

}  // namespace gpu_profile
