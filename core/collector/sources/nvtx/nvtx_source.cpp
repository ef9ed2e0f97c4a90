#include "core/collector/sources/nvtx/nvtx_source.hpp"

#include <map>

#include "core/base/text.hpp"
#include "core/collector/entry_points.hpp"
#include "core/collector/source_set.hpp"
#include "core/collector/sources/nvtx/library_calls.hpp"
#include "core/collector/sources/nvtx/nvtx_events.hpp"
#include "core/collector/sources/nvtx/nvtx_handlers.hpp"
#include "core/collector/sources/progress/step_events.hpp"
#include "core/recording/facts.hpp"

namespace gpu_profile {
namespace {

namespace fact = recording::fact;

// More names, or longer ones, would not fit into a message.
constexpr size_t most_seen_names = 20;
constexpr size_t longest_seen_name = 80;
// The names are noted ever more rarely, so that a week of waiting takes no room: after this share of the time
// since the launch, but no more often than this.
constexpr int names_period_divisor = 4;
constexpr Time shortest_names_period = 1s;

// Once this is set, nothing turns nvtx_recording on again.
std::atomic<bool> nvtx_was_silenced{false};

// A sample of the range names that a waiting process has had, for the message if it waits in vain.
class SeenNames {
 public:
  // Names that differ only in their digits count as one.
  void add(std::string_view name);
  // "forward, iteration0 ... iteration41"
  [[nodiscard]] std::string text() const;

 private:
  std::map<std::string, std::pair<std::string, std::string>> first_and_last_;
};

void SeenNames::add(std::string_view name) {
  name = name.substr(0, longest_seen_name);
  std::string stem(name);
  std::erase_if(stem, [](char letter) { return letter >= '0' && letter <= '9'; });
  if (const auto known = first_and_last_.find(stem); known != first_and_last_.end()) {
    known->second.second = name;
  } else if (first_and_last_.size() < most_seen_names && !name.empty()) {
    first_and_last_[stem] = {std::string(name), std::string(name)};
  }
}

std::string SeenNames::text() const {
  std::vector<std::string> names;
  for (const auto& [stem, ends] : first_and_last_) {
    names.push_back(ends.first == ends.second ? ends.first : ends.first + " ... " + ends.second);
  }
  return join(names, ", ");
}

// This happens at the first call of NVTX or of CUDA, so that ranges from before cuInit are recorded too.
void open_nvtx_pool(const Session& session) {
  [[maybe_unused]] static const bool is_open = [&] {
    // It is never freed, since threads of the program call NVTX until the very end.
    nvtx_pool.use(*new EventPool::Storage);
    const Settings settings = parse_settings(session.options);
    prepare_step_events(settings);
    records_library_calls = settings.libraries;
    nvtx_recording = !nvtx_was_silenced && (settings.start.is_launch() || settings.start.by_program());
    return true;
  }();
}

bool takes_nvtx_calls() {
  const Session* session = profiled_session();
  if (session != nullptr) open_nvtx_pool(*session);
  return session != nullptr;
}

class NvtxSource final : public Source {
 public:
  explicit NvtxSource(Hub& hub)
      : hub_(hub),
        recorder_(hub.recorder),
        starts_at_range_(hub.settings.start.kind == Trigger::Kind::range) {}

  void start() override { set_started(true); }
  void stop() override { set_started(false); }

  void drain(const Drain& drain) override {
    // The last window may have passed since it was stopped.
    set_started(started_);
    if (!recorder_.is_open()) return;
    if (!std::exchange(has_drained_, true))
      recorder_.add_loss(recording::LossCause::before_cuda, nvtx_pool.take_dropped());

    // A reduced rank has no launches to which a library's calls could be tied.
    const bool keeps_library_calls = hub_.settings.libraries && !is_reduced(hub_.settings);
    const auto wanted = [&](const NvtxEvent& event, std::string_view name) {
      if (awaits_first_window() && event.edge != recording::Edge::mark) seen_names_.add(name);
      return keeps_events() && (keeps_library_calls || !event.is_library_call);
    };
    drain_nvtx_events(recorder_.batch(), recorder_.dictionary(), wanted, [&] { recorder_.write_if_large(); });
    if (const uint64_t dropped = nvtx_pool.take_dropped(); keeps_events())
      recorder_.add_loss(recording::LossCause::range_backlog, dropped);
    if (awaits_first_window() && (drain.occasion == Drain::Occasion::last || next_names_.passed()))
      note_seen_names();
  }

 private:
  // A trigger has to see the ranges between the windows too.
  void set_started(bool started) {
    started_ = started;
    nvtx_recording = !nvtx_was_silenced && (started || (starts_at_range_ && hub_.gate.expects_more()));
  }

  [[nodiscard]] bool awaits_first_window() const { return starts_at_range_ && hub_.gate.is_waiting(); }

  // Those that were taken only for the trigger to see are not kept.
  [[nodiscard]] bool keeps_events() const {
    return !starts_at_range_ || hub_.sources.wants_tracing() || range_triggers->own_window() != 0 ||
           range_triggers->has_news();
  }

  void note_seen_names() {
    const Time waited = wall_now() - hub_.session.launched_wall;
    next_names_ = Deadline(std::max(shortest_names_period, waited / names_period_divisor));
    recorder_.add_facts({{fact::trigger_names, seen_names_.text()},
                         {fact::trigger_matches, std::to_string(range_triggers->start_matches())}});
  }

  Hub& hub_;
  Recorder& recorder_;
  const bool starts_at_range_;
  bool started_ = false;
  bool has_drained_ = false;
  SeenNames seen_names_;
  Deadline next_names_{0s};
};

}  // namespace

std::unique_ptr<Source> attach_nvtx_source(Hub& hub) {
  open_nvtx_pool(hub.session);
  return std::make_unique<NvtxSource>(hub);
}

void silence_nvtx() {
  nvtx_was_silenced = true;
  nvtx_recording = false;
}

}  // namespace gpu_profile

// NVTX looks these up by name, once for each shared object that uses it.
#pragma GCC visibility push(default)
extern "C" {

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_export_table) {
  using namespace gpu_profile;
  return run_entry_point([&] { return takes_nvtx_calls() && install_nvtx_handlers(get_export_table); });
}

int InitializeInjectionNvtxExtension(nvtxExtModuleInfo_t* extension) {
  using namespace gpu_profile;
  return run_entry_point([&] { return takes_nvtx_calls() && install_nvtx_extension_handlers(*extension); });
}
}
#pragma GCC visibility pop
