// The counter tracks of a rank in a Perfetto trace.
#pragma once

#include "core/export/perfetto/packets.hpp"
#include "core/export/sink.hpp"

namespace gpu_profile::exporting {

class PerfettoCounters {
 public:
  // `span` is what is exported of the window.
  PerfettoCounters(Packets& packets, Interval span) : packets_(packets), span_(span) {}

  // Writes the track of a counter that was sampled.
  void add_samples(const CounterEvent& counter);

  void note_work(const WorkEvent& work);
  // After all the work, writes the shares of a GPU's time in which it computes and waits, and the bytes that
  // it is moving.
  void add_gpu(uint16_t device, const Partition& partition);

 private:
  struct GpuActivity {
    Interval span{never, -never};
    int64_t events = 0;
    std::map<Time, uint64_t> byte_changes;  // modulo 2^64
  };

  Packets& packets_;
  Interval span_;
  std::map<uint16_t, GpuActivity> gpus_;
};

}  // namespace gpu_profile::exporting
