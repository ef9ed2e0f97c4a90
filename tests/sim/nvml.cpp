// The simulated NVML, which is built as libnvidia-ml.so.1.
// SIM_HOT_HOST=NAME has that host's GPUs throttled by heat; SIM_GPU_PROCESS=PID lists that process on them.
// SIM_NVML=refuses makes its initialisation fail, and SIM_NVML=stalls makes that never return.
// SIM_NVML=slow makes it create the file nvml-starts and last 600 ms; a child that is forked meanwhile fails.
// A file named sim-gpu-fault, or sim-gpu-fault.HOST, in the working folder gives the GPUs a fault while it is
// there. It holds "hot", "lost", "ecc N" for that many uncorrected errors, or "xid N" for one such event.
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <string>
#include <utility>

namespace {

std::string host_name() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return host.data();
}

// Its number, or 1 if it has none; 0 unless the GPU has that fault.
uint64_t fault_of_kind(const char* kind) {
  for (const std::string& path : {"sim-gpu-fault." + host_name(), std::string("sim-gpu-fault")}) {
    std::ifstream file(path);
    std::string word;
    uint64_t number = 0;
    if (file >> word && word == kind) return file >> number ? number : 1;
  }
  return 0;
}

bool is_hot() {
  const char* hot = std::getenv("SIM_HOT_HOST");
  return (hot != nullptr && hot == host_name()) || fault_of_kind("hot") != 0;
}

int start_slowly() {
  static std::atomic<bool> is_starting{true};
  pthread_atfork(nullptr, nullptr, [] {
    if (is_starting) _exit(1);
  });
  close(creat("nvml-starts", 0666));
  usleep(600'000);
  is_starting = false;
  return 0;
}

template <class Value>
int answer(Value* place, Value value) {
  *place = value;
  return 0;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int nvmlInit_v2() {
  const char* fault = std::getenv("SIM_NVML");
  while (fault != nullptr && std::string(fault) == "stalls") pause();
  if (fault != nullptr && std::string(fault) == "slow") return start_slowly();
  return fault != nullptr ? 9 : 0;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char* /*address*/, void** device) {
  return answer<void*>(device, nullptr);
}

int nvmlDeviceGetClockInfo(void* /*device*/, int which, unsigned* megahertz) {
  if (fault_of_kind("lost") != 0) return 15;
  return answer(megahertz, which == 2 ? 3201U : is_hot() ? 1200U : 1980U);
}

int nvmlDeviceGetMaxClockInfo(void* /*device*/, int /*which*/, unsigned* megahertz) {
  return answer(megahertz, 1980U);
}

// The link speeds up after the first look, as that of a GPU does that was idle.
int nvmlDeviceGetCurrPcieLinkGeneration(void* /*device*/, unsigned* generation) {
  static unsigned looks = 0;
  return answer(generation, looks++ == 0 ? 1U : 5U);
}

int nvmlDeviceGetMaxPcieLinkGeneration(void* /*device*/, unsigned* generation) {
  return answer(generation, 5U);
}

int nvmlDeviceGetCurrPcieLinkWidth(void* /*device*/, unsigned* lanes) {
  return answer(lanes, 16U);
}

int nvmlDeviceGetMaxPcieLinkWidth(void* /*device*/, unsigned* lanes) {
  return answer(lanes, 16U);
}

// The simulated GPU has no NVLink.
int nvmlDeviceGetNvLinkState(void* /*device*/, unsigned /*link*/, unsigned* /*is_active*/) {
  return 3;
}

int nvmlDeviceGetPowerUsage(void* /*device*/, unsigned* milliwatts) {
  return answer(milliwatts, 400'000U);
}

int nvmlDeviceGetTemperature(void* /*device*/, int /*sensor*/, unsigned* celsius) {
  return answer(celsius, is_hot() ? 91U : 55U);
}

int nvmlDeviceGetCurrentClocksThrottleReasons(void* /*device*/, uint64_t* reasons) {
  return answer<uint64_t>(reasons, is_hot() ? 0x20 : 0);
}

int nvmlDeviceGetUtilizationRates(void* /*device*/, std::array<unsigned, 2>* of_gpu_and_memory) {
  return answer(of_gpu_and_memory, {90, 40});
}

int nvmlDeviceGetTotalEccErrors(void* /*device*/, int is_uncorrected, int /*since*/, uint64_t* count) {
  return answer<uint64_t>(count, is_uncorrected == 1 ? fault_of_kind("ecc") : 0);
}

int nvmlEventSetCreate(void** events) {
  return answer<void*>(events, events);
}

int nvmlDeviceRegisterEvents(void* /*device*/, uint64_t /*types*/, void* /*events*/) {
  return 0;
}

int nvmlEventSetWait_v2(void* /*events*/, std::array<uint64_t, 4>* device_type_data, unsigned /*timeout*/) {
  static uint64_t told = 0;
  const uint64_t xid = fault_of_kind("xid");
  return std::exchange(told, xid) != xid && xid != 0 ? answer(device_type_data, {0, 8, xid, 0}) : 10;
}

int nvmlDeviceGetMemoryInfo(void* /*device*/, std::array<uint64_t, 3>* total_free_used) {
  return answer(total_free_used, {80ULL << 30, 72ULL << 30, 8ULL << 30});
}

// It knows only what the calling process uses, and of its first GPU.
int nvmlDeviceGetMemoryInfo_v2(void* /*device*/, std::array<uint64_t, 5>* version_total_reserved_free_used) {
  constexpr uint64_t reserved = 500 << 20;
  void* driver = dlopen("libcuda.so.1", RTLD_NOLOAD | RTLD_LAZY);
  const auto ask = reinterpret_cast<void (*)(int, uint64_t*, uint64_t*)>(dlsym(driver, "sim_memory_use"));
  const auto version = static_cast<uint32_t>((*version_total_reserved_free_used)[0]);
  if (ask == nullptr || version != (40U | 2U << 24)) return 25;
  uint64_t used = 0, total = 0;
  ask(0, &used, &total);
  return answer(version_total_reserved_free_used, {version, total + reserved, reserved, total - used, used});
}

// The first entry starts with its pid.
int nvmlDeviceGetComputeRunningProcesses_v2(void* /*device*/, unsigned* count, unsigned* entries) {
  const char* pid = std::getenv("SIM_GPU_PROCESS");
  *count = pid != nullptr ? 1 : 0;
  return pid != nullptr ? answer(entries, static_cast<unsigned>(std::stoi(pid))) : 0;
}

// PyTorch asks this for its message when it has run out of memory.
int nvmlDeviceGetComputeRunningProcesses(void* /*device*/, unsigned* count, void* /*entries*/) {
  return answer(count, 0U);
}

// It also insists on these, which the simulated GPU does not support.
int nvmlDeviceGetNvLinkRemoteDeviceType() {
  return 3;
}
int nvmlDeviceGetNvLinkRemotePciInfo_v2() {
  return 3;
}
int nvmlDeviceGetGpuFabricInfoV() {
  return 3;
}
int nvmlSystemGetCudaDriverVersion_v2(int* version) {
  return answer(version, 13000);
}
}
#pragma GCC visibility pop
