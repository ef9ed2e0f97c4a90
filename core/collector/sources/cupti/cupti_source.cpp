#include "core/collector/sources/cupti/cupti_source.hpp"

#include "core/base/self.hpp"
#include "core/collector/own_threads.hpp"
#include "core/collector/process_facts.hpp"
#include "core/collector/source_set.hpp"
#include "core/collector/sources/cupti/activity_decoder.hpp"
#include "core/collector/sources/cupti/device_graphs.hpp"
#include "core/collector/sources/cupti/peer_copies.hpp"
#include "core/collector/sources/cupti/profiler_calls.hpp"
#include "core/recording/facts.hpp"

namespace gpu_profile {
namespace {

namespace fact = recording::fact;

// A kernel that never ends keeps its buffer for ever, and no later window could be called whole.
constexpr Time force_flush_after = 10s;
// This much of a mangled name identifies a kernel, and keeps the fact small.
constexpr size_t longest_untimed_name = 1024;

constexpr const char* hardware_variable = "GPU_PROFILE_HARDWARE_TRACE";

// It is never freed, since CUPTI calls back until the very end.
std::atomic<CuptiBroker*> attached_broker{nullptr};
std::atomic<bool> pages_are_wanted{false}, peers_are_possible{false};
auto& page_reader = *new RecordReader;

// For a thread of the program. CUPTI is called on a thread that is not itself inside a call of CUDA, and that
// a hung program may block.
void tell_broker(void (CuptiBroker::*news)()) noexcept try {
  constexpr Time timeout = 1s;
  if (attached_broker == nullptr) return;
  const auto done = std::make_shared<Doorbell>();
  start_own_thread("gpu-profile-ask", [done, news] {
    PendingFailure().catch_from([news] { (attached_broker.load()->*news)(); });
    done->ring();
  });
  for (const Deadline deadline(timeout); !deadline.passed() && !done->wait(deadline.left());) {
  }
} catch (const std::exception&) {
  // Those records are missing, and the program goes on.
}

void expect_peer_copies() {
  peers_are_possible = true;
  tell_broker(&CuptiBroker::may_have_peer);
}

class CuptiSource final : public GpuSource {
 public:
  // Under `watch` CUPTI is left alone until tracing starts. A copy that the program has mapped gets its
  // broker at once, since a second client's calls have to be taken from the first on. The counters need its
  // path.
  explicit CuptiSource(Hub& hub) : hub_(hub), recorder_(hub.recorder), search_(hub.devices.driver_version()) {
    const bool in_hardware = environment_variable(hardware_variable) == "1";
    if (!hub.settings.watch || hub.settings.counters || in_hardware) {
      attached_broker = new CuptiBroker(load_cupti(hub.devices.driver_version()), hub.settings);
    } else if (search_.is_mapped()) {
      load();
    }
    if (in_hardware) broker().trace_in_hardware();
    look_out_for_device_graphs();
    if (!look_out_for_peers(expect_peer_copies)) peers_are_possible = true;
    hook_profiler_calls(hub.settings, is_loaded() && broker().version() >= first_cupti_to_attach_well);
    note_library();
    recorder_.before_encoding = [this] { decoder_.end_batch(); };
  }

  void before_cuda_runs() override {
    cuda_runs_ = true;
    if (is_loaded()) broker().cuda_has_started();
  }
  void start() override {
    load();
    choose_copies();
    if (!has_started_.exchange(true)) {
      has_older_graphs_ = has_graphs();
      has_older_loops_ = has_looping_graphs();
    }
    broker().set_tracing(true);
  }
  void stop() override {
    if (is_loaded()) broker().set_tracing(false);
  }
  [[nodiscard]] bool is_started() const override { return is_cupti_tracing(); }
  bool awaits_gpu() override { return holding_since().has_value(); }
  [[nodiscard]] Ticks whole_until() override { return holding_since().value_or(UINT64_MAX); }
  void check() const override {
    if (is_loaded()) broker().check_still_ours();
  }

  void flush(Flush flush) override {
    if (!is_loaded()) return;
    choose_copies();
    broker().flush(flush == Flush::forced);
    dropped_by_cupti_ += broker().take_dropped_by_cupti();
  }

  Flush flush_wanted() override {
    const std::optional<Ticks> held_since = holding_since();
    buffer_is_overdue_ = held_since && held_since == held_since_;
    held_since_ = held_since;
    // A flush that was blocked has not had its chance yet.
    if (!buffer_is_overdue_ || hub_.sources.cuda_thread().is_blocked())
      force_flush_ = Deadline(force_flush_after);
    if (!is_started() && !held_since) return Flush::none;
    return force_flush_.passed() ? Flush::forced : Flush::plain;
  }

  void drain(const Drain& drain) override {
    choose_detail();
    if (!is_loaded()) return;
    note_library();
    read_returned_buffers(drain.timeout);
    const bool is_last = drain.occasion == Drain::Occasion::last;
    if (is_last || (drain.occasion == Drain::Occasion::write && (untimed_.count > 0 || buffer_is_overdue_))) {
      const UntimedWork before = std::exchange(untimed_, broker().read_held_buffers(decode_));
      read_returned_buffers(drain.timeout);
      // Work that is merely waiting its turn changes from look to look, and is not worth a note.
      note_untimed_work(untimed_.count > 0 && (is_last || untimed_.since == before.since));
    }
    if (!recorder_.is_open()) return;
    for (const auto& [time, starts] : decoder_.take_profiler_calls()) note_traced_profiler_call(starts, time);
    note_missing_graphs();
    note_older_graphs();
    if (broker().take_guest_traced()) recorder_.add_facts({{fact::cupti_shared, ""}});
    recorder_.add_loss(recording::LossCause::cupti, dropped_by_cupti_.exchange(0));
    recorder_.add_loss(recording::LossCause::gpu_backlog, broker().take_dropped_as_backlog());
  }

 private:
  static bool is_loaded() { return attached_broker != nullptr; }
  static CuptiBroker& broker() { return *attached_broker; }
  static std::optional<Ticks> holding_since() {
    return is_loaded() ? broker().holding_since() : std::nullopt;
  }

  void load() {
    const std::lock_guard lock(loading_);
    if (is_loaded()) return;
    const bool came_later = cuda_runs_ && search_.is_mapped();
    CuptiLibrary cupti = search_.load();
    // CUPTI refuses this while it traces. We would take the buffers of a client whose calls we have not seen.
    if (came_later && cupti.set_thread_id_type(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM) != CUPTI_SUCCESS) {
      throw CollectorProblem(
          "cupti-busy",
          "Nothing is traced: another profiler, which was loaded after CUDA had started, was using CUPTI "
          "when the window opened. To have both, profile without the watch extra.");
    }
    auto* loaded = new CuptiBroker(std::move(cupti), hub_.settings);
    if (cuda_runs_) loaded->cuda_has_started();
    attached_broker = loaded;
    if (pages_are_wanted) loaded->trace_pages();
  }

  void choose_copies() const {
    if (hub_.devices.count() == 1 && !peers_are_possible) broker().sees_one_gpu();
  }

  void note_library() {
    if (!is_loaded() || broker().version() == 0 || std::exchange(has_noted_library_, true)) return;
    recorder_.add_facts({{fact::cupti_path, broker().library().path},
                         {fact::cupti_version, std::to_string(broker().version())}});
  }

  void note_missing_graphs() {
    if (!has_device_graphs() || broker().traces_device_graphs() || decoder_.worked_devices().empty() ||
        std::exchange(has_noted_graphs_, true))
      return;
    recorder_.add_problem(
        {"device-graphs-not-traced",
         std::string(
             "The program has CUDA graphs that the GPU launches itself. Their work is missing, and shows as "
             "idle time. "
             "With the whole-graphs extra and CUDA 12.6 or later, each launch is one event. On Blackwell, ") +
             hardware_variable + "=1 records their kernels."});
  }

  // A graph that is made between two windows is recorded in full.
  void note_older_graphs() {
    if (!broker().is_tracing() || !has_older_graphs_.exchange(false)) return;
    if (broker().version() < first_cupti_to_attach_well) {
      recorder_.add_problem({"older-graphs-not-traced",
                             "The program had made CUDA graphs before tracing began. With a CUPTI older than "
                             "12.6, their work may be missing, and then shows as idle time. "
                             "Start the window at the launch, or use a later CUDA."});
    } else if (has_older_loops_) {
      recorder_.add_problem(
          {"older-graphs-not-traced",
           "The program had made a CUDA graph with a loop before tracing began. CUPTI then "
           "records one turn of the loop in each launch, and the others show as idle time. "
           "Start the window at the launch or with profiler-api, or use the whole-graphs extra."});
    }
  }

  // A rank that --gpu-profile-ranks leaves out has its computing kernels merged.
  void choose_detail() {
    const bool reduced = is_reduced(hub_.settings);
    if (std::exchange(reduced_, reduced) != reduced)
      recorder_.add_facts({{fact::reduced, reduced ? "1" : ""}});
    decoder_.set_reduced(reduced);
  }

  void read_returned_buffers(Time timeout) {
    const Deadline deadline(timeout);
    while (!deadline.passed() && broker().read_buffer(decode_)) {
      if (!recorder_.is_open()) hub_.watch_devices(decoder_.worked_devices());
      recorder_.write_if_large();
    }
    if (deadline.passed()) recorder_bell.ring();
    broker().read_calls(decode_);
    hub_.watch_devices(decoder_.worked_devices());
  }

  void note_untimed_work(bool is_stuck) {
    Fields about;
    if (is_stuck) {
      about = {{"count", std::to_string(untimed_.count)},
               {"first", untimed_.first.substr(0, longest_untimed_name)}};
      if (untimed_.communicates) about["communicates"] = "1";
      if (hub_.sources.cuda_thread().is_blocked()) about["blocked"] = "1";
    }
    const std::pair note(is_stuck ? untimed_.since : 0, encode_fields(about));
    if (std::exchange(noted_as_untimed_, note) != note)
      recorder_.add_facts({{fact::untimed, note.second}}, is_stuck ? note.first : ticks_now());
  }

  Hub& hub_;
  Recorder& recorder_;
  const CuptiSearch search_;
  std::mutex loading_;
  std::atomic<bool> cuda_runs_{false}, has_started_{false}, has_older_graphs_{false}, has_older_loops_{false};
  bool has_noted_library_ = false, has_noted_graphs_ = false;
  ActivityDecoder decoder_{recorder_.batch(), recorder_.dictionary()};
  const RecordReader decode_ = [this](const CUpti_Activity& record) {
    if (record.kind == CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER && page_reader) return page_reader(record);
    decoder_.decode(record, broker());
  };
  std::atomic<uint64_t> dropped_by_cupti_{0};
  bool reduced_ = false;

  std::optional<Ticks> held_since_;  // what the broker said before the last flush
  bool buffer_is_overdue_ = false;   // it has outlasted a flush, and may never come
  Deadline force_flush_{0s};
  UntimedWork untimed_;  // at the last look
  std::pair<Ticks, std::string> noted_as_untimed_;
};

}  // namespace

std::unique_ptr<Source> attach_cupti_source(Hub& hub) {
  if (!hub.sources.may_trace()) return nullptr;
  return std::make_unique<CuptiSource>(hub);
}

bool is_cupti_tracing() {
  return attached_broker != nullptr && attached_broker.load()->is_tracing();
}

std::optional<uint32_t> cupti_stream_number(CUcontext context, CUstream stream, bool is_per_thread) {
  uint32_t number = 0;
  const CUptiResult result =
      attached_broker.load()->library().stream_number(context, stream, is_per_thread ? 1 : 0, &number);
  return result == CUPTI_SUCCESS ? std::optional(number) : std::nullopt;
}

void begin_tracing_pages() noexcept {
  pages_are_wanted = true;
  tell_broker(&CuptiBroker::trace_pages);
}

void read_page_records(RecordReader read) {
  page_reader = std::move(read);
}

std::string why_pages_are_not_traced() {
  return attached_broker != nullptr ? attached_broker.load()->page_refusal() : "";
}

std::string attached_cupti_path() {
  return attached_broker != nullptr ? attached_broker.load()->library().path : "";
}

}  // namespace gpu_profile
