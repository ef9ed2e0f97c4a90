#include "core/collector/sources/clocks/clocks_source.hpp"

#include <pthread.h>

#include <map>
#include <thread>

#include "core/collector/doorbell.hpp"
#include "core/collector/own_threads.hpp"
#include "core/collector/source_set.hpp"
#include "core/collector/sources/clocks/gpu_reader.hpp"
#include "core/recording/facts.hpp"

namespace gpu_profile {
namespace {

// Throttling that matters lasts for seconds.
constexpr Time clock_period = 250ms;
// Some GPUs take milliseconds to tell their state. They are asked less often, so that this takes at most one
// part in so many of a CPU's time.
constexpr Time state_period = 1s, longest_state_period = 10s;
constexpr int time_over_state_readings = 1000;
// A link that is below its best is looked at again in every so many readings.
constexpr uint64_t readings_per_link_look = 8;
// A job that has hung or gone idle must not go on growing its recording.
constexpr Time longest_read_pause = 5s;
// A call of NVML that has lasted this long has stalled, and nobody waits for it.
constexpr Time nvml_stalled_after = 200ms;
// Its initialisation visits every GPU of the node, which can take seconds.
constexpr Time nvml_start_stalled_after = 3s;
constexpr Time nvml_check_period = 100us;

// The program may use NVML too. The child of a fork would inherit a lock of NVML's that we hold, and an exit
// would destroy what we use. So both let our call finish, and keep us from making another.
class NvmlGuard {
 public:
  static void hold() {
    ++holds;
    while (monotonic_now() < awaited_until.load()) std::this_thread::sleep_for(nvml_check_period);
  }
  static void release() { --holds; }

  static void unless_held(Time stalled_after, const auto& calls) {
    awaited_until = monotonic_now() + stalled_after;
    if (holds == 0) calls();
    awaited_until = -never;
  }

 private:
  static inline std::atomic<int> holds{0};
  static inline std::atomic<Time> awaited_until{-never};
};

// Makes every call of NVML. It shares the program's descriptors, since the program's own calls of NVML use
// those that ours have opened. Never destroyed, since it may never return.
class ClockThread {
 public:
  struct News {
    std::vector<recording::ClockReading> readings;
    std::vector<recording::DeviceMemory> memory;
    Fields facts;
  };

  explicit ClockThread(const GpuReader& reader) : reader_(reader) {}

  // Each request leads to one reading of each of these GPUs.
  void request(std::vector<recording::Device> devices) {
    const std::lock_guard lock(mutex_);
    wanted_ = std::move(devices);
    bell_.ring();
  }

  // From now on it reads the state of these by itself. Returns the latest of each, which may be only its
  // name.
  std::vector<GpuState> watch(const std::vector<recording::Device>& devices) {
    const std::lock_guard lock(mutex_);
    if (watched_.empty()) bell_.ring();
    watched_ = devices;
    std::vector<GpuState> states;
    for (const recording::Device& device : devices) {
      GpuState& state = states.emplace_back(states_[device.ordinal]);
      std::tie(state.uuid, state.name, state.index) = std::tie(device.uuid, device.name, device.ordinal);
    }
    return states;
  }

  News take_news() {
    const std::lock_guard lock(mutex_);
    return std::exchange(news_, {});
  }

  void run() {
    for (Time pause = 1h; is_initialised_.value_or(true);) {
      bell_.wait(pause);
      std::unique_lock lock(mutex_);
      const std::vector<recording::Device> wanted = std::exchange(wanted_, {}), watched = watched_;
      lock.unlock();
      for_each_gpu(wanted, [this](const recording::Device& device, Gpu& gpu) { read(device, gpu); });
      if (!watched.empty() && next_states_.passed()) read_states(watched);
      pause = watched.empty() ? 1h : next_states_.left();
    }
  }

 private:
  struct Gpu {
    std::optional<GpuReader::Handle> handle;
    Fields limits;
    bool has_limits = false;
    uint64_t readings = 0;
    std::optional<GpuState> state;
  };

  // The address of a MIG instance is that of its whole GPU, whose memory it cannot use.
  static bool is_part(const recording::Device& device) {
    return device.name.find("MIG") != std::string::npos;
  }

  void for_each_gpu(const std::vector<recording::Device>& devices, const auto& visit) {
    for (const recording::Device& device : devices) {
      if (!is_initialised_)
        NvmlGuard::unless_held(nvml_start_stalled_after, [&] { is_initialised_ = reader_.initialise(); });
      if (!is_initialised_.value_or(false) || device.pci.empty()) continue;
      NvmlGuard::unless_held(nvml_stalled_after, [&] {
        const auto [known, is_new] = gpus_.try_emplace(device.ordinal);
        if (is_new) known->second.handle = reader_.find(device.pci);
        if (known->second.handle) visit(device, known->second);
      });
    }
  }

  void read_states(const std::vector<recording::Device>& devices) {
    Time taken{0};
    for_each_gpu(devices, [&](const recording::Device& device, Gpu& gpu) {
      const bool is_first = !gpu.state;
      if (is_first) reader_.listen_for_xids(*gpu.handle);
      const Time before = read_clock(CLOCK_THREAD_CPUTIME_ID);
      reader_.read_state(*gpu.handle, is_part(device), is_first ? gpu.state.emplace() : *gpu.state);
      for (const GpuReader::Xid& xid : reader_.take_xids()) {
        for (auto& [ordinal, other] : gpus_) {
          if (other.handle != xid.gpu || !other.state) continue;
          other.state->last_xid = xid.number;
          ++other.state->xids;
        }
      }
      if (!is_first) taken += read_clock(CLOCK_THREAD_CPUTIME_ID) - before;
      const std::lock_guard lock(mutex_);
      states_[device.ordinal] = *gpu.state;
    });
    next_states_ = Deadline(std::clamp(time_over_state_readings * taken, state_period, longest_state_period));
  }

  void read(const recording::Device& device, Gpu& gpu) {
    const Fields before = gpu.limits;
    if (!std::exchange(gpu.has_limits, true)) reader_.read_limits(*gpu.handle, gpu.limits);
    const auto reading = reader_.read_clock(*gpu.handle, device.ordinal);
    if (reading && gpu.readings++ % readings_per_link_look == 0)
      reader_.read_pcie_link(*gpu.handle, gpu.limits);
    const auto memory = is_part(device) ? std::nullopt : reader_.read_memory(*gpu.handle, device.ordinal);
    const std::lock_guard lock(mutex_);
    if (memory) news_.memory.push_back(*memory);
    if (reading) news_.readings.push_back(*reading);
    if (gpu.limits != before)
      news_.facts[recording::fact::gpu_limits_prefix + std::to_string(device.ordinal)] =
          encode_fields(gpu.limits);
  }

  GpuReader reader_;
  std::optional<bool> is_initialised_;
  Deadline next_states_{0s};
  std::map<uint32_t, Gpu> gpus_;  // by ordinal
  Doorbell bell_;
  std::mutex mutex_;  // over the rest, and never over a call of NVML
  std::vector<recording::Device> wanted_, watched_;
  std::map<uint32_t, GpuState> states_;  // by ordinal
  News news_;
};

class ClocksSource final : public Source {
 public:
  ClocksSource(Hub& hub, ClockThread& thread) : hub_(hub), recorder_(hub.recorder), thread_(thread) {}

  void start() override { has_just_started_ = true; }

  void drain(const Drain& drain) override {
    if (!recorder_.is_open()) return;
    const ClockThread::News news = thread_.take_news();
    recorder_.add_facts(news.facts);
    for (const recording::ClockReading& reading : news.readings) recorder_.batch().add(reading);
    for (const recording::DeviceMemory& reading : news.memory) recorder_.batch().add(reading);
    if (drain.occasion == Drain::Occasion::last || !next_reading_.passed() || !hub_.sources.is_tracing())
      return;
    if (!std::exchange(has_just_started_, false) && recorder_.time_without_work() > longest_read_pause)
      return;
    next_reading_ = Deadline(clock_period);
    thread_.request(hub_.devices.in_use());
  }

  void add_to_pulse(PulseParts& parts) override { parts.vitals.gpus = thread_.watch(hub_.devices.in_use()); }

  void finish() override { NvmlGuard::hold(); }

 private:
  Hub& hub_;
  Recorder& recorder_;
  ClockThread& thread_;
  Deadline next_reading_{0s};
  bool has_just_started_ = false;
};

}  // namespace

std::unique_ptr<Source> attach_clocks_source(Hub& hub) {
  const auto reader = hub.sources.may_trace() ? GpuReader::load() : std::nullopt;
  if (!reader || ::pthread_atfork(NvmlGuard::hold, NvmlGuard::release, NvmlGuard::release) != 0)
    return nullptr;
  auto& thread = *new ClockThread(*reader);
  start_own_thread("gpu-profile-clk", [&thread] {
    try {
      thread.run();
    } catch (const std::bad_alloc&) {
      // The readings end here.
    }
  });
  return std::make_unique<ClocksSource>(hub, thread);
}

}  // namespace gpu_profile
