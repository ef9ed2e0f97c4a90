// Samples one GPU for all the collectors of a profile that use it, for as long as there are any.
#pragma once

#include <list>

#include "core/sampler/gauges.hpp"
#include "core/sampler/pm_sampling.hpp"
#include "core/session/session.hpp"
#include "core/session/socket.hpp"

namespace gpu_profile {

struct SampledGpu {
  int ordinal = 0;
  std::string pci, uuid;
  std::string driver_path;
  std::vector<std::string> cupti_candidates;
};

class Sampler {
 public:
  // Further collectors' sockets arrive at `endpoint`.
  Sampler(Session session, const SampledGpu& gpu, Descriptor endpoint, Descriptor first_collector);

  void run();

 private:
  struct Client {
    Descriptor socket;
    int pid = 0;  // 0 until it has spoken
    bool on = false;
    bool opened = false;
    bool is_owed = false;  // it has been on since it last got samples
    bool is_ready = false;
    size_t problems_told = 0;
  };

  void listen(Deadline deadline);
  // Returns false when it has hung up.
  static bool hear(Client& client);
  void sample();
  [[nodiscard]] std::vector<int> users() const;
  void look_for_other_jobs();
  void refuse_shared_gpu();
  void tell(Client& client, Time until, const Descriptor& samples);
  // Runs `work` on the hardware counters; if that fails, notes why and goes on without them.
  void with_hardware(const std::function<void()>& work);
  void add_problem(const std::string& kind, const std::string& text);

  const Session session_;
  const Settings settings_;
  const Descriptor endpoint_;
  std::list<Descriptor> callers_;  // they have yet to pass on their collector's socket
  std::list<Client> clients_;
  SampleSink sink_;
  const std::optional<Nvml> nvml_;
  Gauges gauges_{sink_};
  std::optional<PmSampling> hardware_;
  std::vector<Fields> problems_;

  Deadline next_look_{0s};
  size_t processes_ = 0;
  int sightings_ = 0;      // of a stranger, in a row
  bool was_ours_ = false;  // the GPU has been seen without one
};

}  // namespace gpu_profile
