#include "mpi_sync/heartbeat.hpp"

#include <map>

#include "core/session/line_channel.hpp"
#include "mpi_sync/stoppable_sleep.hpp"
#include "mpi_sync/watchdog.hpp"

namespace gpu_profile {
namespace {

// Most reports are done before the first beat.
constexpr Time beat_period = 500ms;

}  // namespace

Heartbeat::Heartbeat(AgentTree& tree, std::function<void()> on_beat)
    : tree_(tree),
      on_beat_(std::move(on_beat)),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void Heartbeat::run(const std::stop_token& stop) try {
  std::map<int, Time> silences;
  for (const int child : tree_.children()) silences[child] = 0s;
  if (!tree_.is_root()) silences[tree_.parent()] = 0s;
  while (sleep_unless_stopped(stop, beat_period)) {
    // Each call brings in one message at most.
    for (size_t calls = 0; calls < 2 * silences.size(); ++calls) tree_.progress();
    while (const auto beat = tree_.take(Tag::heartbeat)) silences[beat->from] = 0s;
    for (auto& [neighbour, silence] : silences) {
      if (silence >= longest_agent_silence) give_up("lost the agent of node " + std::to_string(neighbour));
      silence += beat_period;
      tree_.send(neighbour, Tag::heartbeat, {});
    }
    on_beat_();
  }
} catch (const std::exception& error) {
  give_up(std::string("gave up: ") + error.what());
}

}  // namespace gpu_profile
