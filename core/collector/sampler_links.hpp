// A collector's links to the samplers of its GPUs. Their samples go into its own recording, so that
// windows, the look-back and the size limits hold for them too.
#pragma once

#include <map>

#include "core/base/child.hpp"
#include "core/collector/recorder.hpp"
#include "core/session/socket.hpp"

namespace gpu_profile {

class SamplerLinks {
 public:
  // On the program's thread, since it reads the environment.
  SamplerLinks(const std::string& cupti_path, Recorder& recorder);

  // Inside cuInit, no GPU has been chosen yet, and a sampler takes a second to set up. So this starts one
  // for the GPU that the process is likely to choose and, if `waits`, waits a few seconds at most for it.
  void start_likely(bool on, bool waits);

  // Has a sampler for just these GPUs, unless there are none yet; the guessed one lasts a minute.
  void follow(const std::vector<recording::Device>& in_use, bool on);

  // Takes in what they have sent. Samples are recorded if `keeps`.
  void gather(bool keeps);

  // Up to when, on the monotonic clock, all samples have been gathered.
  [[nodiscard]] Time whole_until() const;

  // Gathers the last samples, and hangs up.
  void finish(bool keeps);
  void hang_up();

  [[nodiscard]] std::vector<int> descriptors() const;

 private:
  struct Link {
    Descriptor socket{};
    int starts = 0;
    Fields state{};  // as it was last sent
    bool is_ready = false;
    bool is_used = false;  // the process has opened that GPU
    std::optional<Time> owed_from{};
    std::vector<Fields> counters{};
    Fields problems{};  // by kind: those that are not recorded yet
  };

  void start(uint32_t ordinal, Link& link);
  void set_state(Link& link, bool on);
  void hear(uint32_t ordinal, Link& link, bool keeps);
  void record(uint32_t ordinal, const Link& link, const Descriptor& samples);
  void note_problems(Link& link);

  Recorder& recorder_;
  Command command_;
  const Deadline guess_expiry_{1min};
  std::map<uint32_t, Link> links_;  // by the GPU's ordinal
};

}  // namespace gpu_profile
