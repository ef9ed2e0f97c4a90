// The buffers of the simulated CUPTI. They behave as the real ones were seen to:
//  - a buffer is asked for on the launching thread, and a record gets its place at the launch;
//  - until work has been seen to finish, its record has no times, and the top bit of its kind is set;
//  - a flush, and a buffer that fills, give times in place, up to the first work of a buffer that is
//  unfinished;
//  - a full buffer comes back once all its work has finished;
//  - a flush closes the current buffer; unforced, it withholds those that have unfinished work, and
//    forced, it returns them with no times for that work, even if it has started;
//  - a flush blocks while another thread is stuck in a launch, or in a copy to the host;
//  - with no buffer to be had, records are dropped and counted;
//  - enabling a single call has an effect only before CUDA has started, or while its kind is enabled,
//    or from release 13.3 on;
//  - in 11.8, kernels have their own correlation ids only while calls have records, and a graph that was
//    instantiated before CUPTI was attached has no records;
//  - of a loop in a graph that was instantiated before any kernel was traced, one turn has records;
//  - a graph that the GPU launches has a record only if that was asked for, and whole graphs are traced.
// By the manual, tracing in hardware gives the kernels of such a graph instead, with no correlation id.
#pragma once

#include <deque>
#include <list>
#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "tests/sim/gpu.hpp"

#pragma GCC visibility push(default)
#include <cupti.h>
#pragma GCC visibility pop

namespace sim {

// The release that it acts as, numbered as CUPTI_API_VERSION.
uint32_t cupti_version();

// False while a subscriber uses the _v2 calls.
bool take_up_older_calls();

class Activity final : public Tracer {
 public:
  static Activity& instance();

  void set_buffer_callbacks(CUpti_BuffersCallbackRequestFunc request,
                            CUpti_BuffersCallbackCompleteFunc complete);
  void set_clock(CUpti_TimestampCallbackFunc clock);
  void set_kind(CUpti_ActivityKind kind, bool on);
  bool has_kinds();
  void set_call(bool driver, uint32_t id, bool on);
  void flush(bool forced);
  size_t take_dropped();
  size_t count_enabled();
  bool has_kind(CUpti_ActivityKind kind);
  // Disables everything, and forgets the clock.
  void reset();

  static CUptiResult next_record(uint8_t* buffer, size_t used, CUpti_Activity** record);

  std::atomic<bool> traces_device_graphs{false}, traces_in_hardware{false};

  uint64_t timestamp() override;
  void launched(const std::shared_ptr<const Work>& work) override;
  void called(const Call& call) override;
  void call_back(const Call& call, bool enters) override;
  void faulted(const PageFault& fault) override;

 private:
  struct Untimed {
    uint8_t* record;
    size_t start_offset;                      // its end follows its start
    std::shared_ptr<const Work> first, last;  // they differ for a whole graph
  };
  struct Buffer {
    uint8_t* bytes = nullptr;
    size_t size = 0;
    size_t used = 0;
    bool closed = false;
    std::deque<Untimed> untimed;
  };

  // 0 for a kind that is never written.
  static size_t record_size(CUpti_ActivityKind kind);
  template <class Record>
  void append(const Record& record, const std::shared_ptr<const Work>& work);
  void deliver(bool forced);
  void stamp(Buffer& buffer, bool forced) const;

  std::recursive_mutex mutex_;
  CUpti_BuffersCallbackRequestFunc request_ = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete_ = nullptr;
  std::atomic<CUpti_TimestampCallbackFunc> clock_{nullptr};
  std::pair<Time, uint64_t> clock_origin_;
  std::set<CUpti_ActivityKind> kinds_;
  std::map<std::pair<bool, uint32_t>, bool> calls_;  // beats the setting of the kind
  // Those that were enabled before CUDA started. Only they can be enabled again without their kind.
  std::set<std::pair<bool, uint32_t>> hooked_calls_;
  std::list<Buffer> buffers_;
  size_t dropped_ = 0;
};

}  // namespace sim
