// libsim-guest.so: a second client of CUPTI, which uses it the way that torch.profiler does.
//
//   load                nothing
//   counter             registers the processor's counter as its clock; else it has the wall clock
//   start               subscribes, and traces kernels and all runtime calls
//   start-serial        likewise, but asks for a kind of record that excludes ours
//   stop                prints "guest: KERNELS kernels, MILLISECONDS ms, CALLS calls, N outside"
//   finalize            detaches CUPTI
#include <cupti.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <stdexcept>
#include <string_view>

namespace {

struct Reading {
  uint64_t cupti;
  std::chrono::steady_clock::time_point real;
};

bool uses_counter = false;
CUpti_SubscriberHandle subscription = nullptr;
Reading began;
std::atomic<int> buffers_out{0};
std::atomic<uint64_t> kernels{0}, calls{0}, kernel_time{0}, outside{0};

void check(CUptiResult result) {
  if (result != CUPTI_SUCCESS) throw std::runtime_error("CUPTI refused the guest");
}

// As PyTorch reads it.
uint64_t processor_counter() {
#ifdef __aarch64__
  uint64_t count = 0;
  asm volatile("mrs %0, cntvct_el0" : "=r"(count));
  return count;
#else
  return __builtin_ia32_rdtsc();
#endif
}

Reading read_clock() {
  uint64_t time = processor_counter();
  if (!uses_counter) check(cuptiGetTimestamp(&time));
  return {time, std::chrono::steady_clock::now()};
}

void lend(uint8_t** buffer, size_t* size, size_t* max_records) {
  *size = 64 << 10;
  *buffer = new uint8_t[*size];
  *max_records = 0;
  ++buffers_out;
}

void take_back(CUcontext /*context*/, uint32_t /*stream*/, uint8_t* buffer, size_t /*size*/, size_t used) {
  for (CUpti_Activity* record = nullptr;
       cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS;) {
    if (record->kind == CUPTI_ACTIVITY_KIND_RUNTIME) {
      ++calls;
    } else if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
      const auto* kernel = reinterpret_cast<CUpti_ActivityKernel9*>(record);
      ++kernels;
      kernel_time += kernel->end - kernel->start;
      outside += kernel->start < began.cupti || kernel->end > read_clock().cupti ? 1 : 0;
    } else {
      ++outside;
    }
  }
  delete[] buffer;
  --buffers_out;
}

void start(bool serial) {
  if (subscription == nullptr) check(cuptiSubscribe(&subscription, nullptr, nullptr));
  kernels = calls = kernel_time = outside = 0;
  check(cuptiActivityRegisterCallbacks(lend, take_back));
  began = read_clock();
  if (serial) check(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_KERNEL));
  check(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
  check(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_RUNTIME));
}

void stop() {
  check(cuptiActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
  check(cuptiActivityDisable(CUPTI_ACTIVITY_KIND_RUNTIME));
  if (buffers_out == 0)
    throw std::runtime_error("the guest has no buffer out, and takes that for no records");
  check(cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
  const Reading ended = read_clock();
  const double milliseconds = std::chrono::duration<double, std::milli>(ended.real - began.real).count() *
                              static_cast<double>(kernel_time) /
                              static_cast<double>(ended.cupti - began.cupti);
  std::printf("guest: %lu kernels, %.0f ms, %lu calls, %lu outside\n", kernels.load(), milliseconds,
              calls.load(), outside.load());
}

}  // namespace

extern "C" __attribute__((visibility("default"))) void guest(const char* word) {
  const std::string_view what = word;
  if (what == "counter") {
    uses_counter = true;
    check(cuptiActivityRegisterTimestampCallback(processor_counter));
  }
  if (what.starts_with("start")) start(what == "start-serial");
  if (what == "stop") stop();
  if (what == "finalize") {
    check(cuptiFinalize());
    subscription = nullptr;
  }
}
