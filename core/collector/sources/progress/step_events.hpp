// Makes the StepEvents, on the program's threads and whether or not a window is open. It takes no lock and
// allocates nothing.
#pragma once

#include <atomic>
#include <vector>

#include "core/collector/sources/progress/step_event.hpp"
#include "core/options/options.hpp"

namespace gpu_profile {

// Until this has been called there are no events. Only the first call counts.
void prepare_step_events(const Settings& settings);

// What the recording thread still wants to hear of. It is less once the steps are known.
struct StepInterest {
  static constexpr uint8_t most_depths = 8;

  uint8_t depths = most_depths;  // so many levels of a thread's ranges
  bool graphs = true;
  uint64_t step_stem = 0;  // of the range that is a step, unless it is given
};
void set_step_interest(const StepInterest& interest);
// Where launches cannot be caught, any range may hold some.
void take_ranges_without_launches();
// While this is on, the recording thread is woken for the first events of the process, and then ever more
// rarely.
void ring_for_step_events(bool rings);

// Unless this holds, the next two need not be called.
inline std::atomic<bool> steps_need_ranges{false};
// `identity` is not 0, and is the same at both ends. One that does not nest may also end on another thread.
void step_range_begins(uint64_t identity, std::string_view name, bool nests = true);
void step_range_ends(uint64_t identity);
// Whether the range that is a step is open.
bool is_in_step_range();

// Returns false if there are to be no steps. The second has to follow on the same thread if it returns true.
bool update_begins();
void update_ends(std::string_view name);

struct CollectiveCall {
  std::string_view name;
  uint64_t communicator = 0;
  uint64_t sequence = StepEvent::uncounted;
  uint64_t bytes = 0;
  uint32_t size = 0;
  bool is_replayed = false;
};
void note_collective(const CollectiveCall& call);
void note_communicator(uint64_t communicator, uint32_t size);
// Any other call of NCCL or MPI.
void note_communication(bool has_peer);
bool has_used_peers();

void note_graph_launch(uint64_t graph);

// Replaces `events` with those since the last time, in the order of their ends.
void take_step_events(std::vector<StepEvent>& events);

}  // namespace gpu_profile
