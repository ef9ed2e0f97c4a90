// The model's jobs as recordings.
#include "core/base/intervals.hpp"
#include "core/recording/counters.hpp"
#include "core/recording/dictionary.hpp"
#include "core/recording/facts.hpp"
#include "core/recording/folder.hpp"
#include "core/recording/writer.hpp"
#include "core/session/session.hpp"
#include "tests/jobs/model.hpp"

namespace jobs {
namespace {

using namespace gpu_profile;
using namespace gpu_profile::recording;

constexpr int ranks_on_host = 8;
constexpr Time launched = 1'800'000'000s;
constexpr uint32_t main_thread = 1000;

class HostRecording {
 public:
  HostRecording(const Session& session, int host, Descriptor file, const char* role)
      : ahead_(1000s * (host + 1)), writer_(std::move(file)) {
    Fields facts{{fact::role, role}, {fact::host, "n" + std::to_string(host + 1)}};
    add_fields_under(facts, fact::session_prefix, to_fields(session));
    add_facts(facts);
    write(0s);
  }

  [[nodiscard]] Ticks ticks(Time time) const { return static_cast<Ticks>((ahead_ + time).count()); }
  void add_facts(const Fields& facts) {
    for (const auto& [name, value] : facts) batch.add(Fact{ticks(0s), name, value});
  }
  void write(Time now) {
    writer_.write(batch, {ticks(now), (ahead_ + now).count(), (launched + now).count()}, ticks(now));
  }

  Batch batch;
  Dictionary dictionary{batch};

 private:
  Time ahead_;
  Writer writer_;
};

void add_gauges(Interval span, double slowdown, HostRecording& file) {
  constexpr double full_clock = 1.98e9;
  for (const auto& [name, unit, value] : {std::tuple{gauge::sm_clock, "hertz", full_clock / slowdown},
                                          {gauge::throttled_by_heat, "percent", slowdown > 1 ? 100 : 0}}) {
    CounterSample sample{static_cast<int64_t>(file.ticks(span.start)), span.length().count(), 0,
                         file.dictionary.id_of(name), file.dictionary.id_of(unit)};
    sample.set_value(static_cast<float>(value));
    file.batch.add(sample);
  }
}

void add_actions(const Job& job, const std::vector<Action>& actions, HostRecording& file) {
  uint32_t correlation = 0;
  uint64_t depth = 0;
  Time sampled{0};
  for (const Action& action : actions) {
    const Ticks called = file.ticks(action.called);
    const auto work = [&](const char* call, Ticks piece = 0, Ticks pieces = 1) {
      file.batch.add(CudaCall{called + 1000 + 3000 * piece / pieces, 3000 / pieces, ++correlation,
                              main_thread, file.dictionary.id_of(call)});
      const auto edge = [&](Ticks at) {
        return static_cast<Ticks>((action.end - action.start).count()) * at / pieces;
      };
      return GpuEvent{file.ticks(action.start) + edge(piece), edge(piece + 1) - edge(piece), correlation,
                      file.dictionary.id_of(Stream{0, 0, 1, action.beside_compute ? 13U : 7U})};
    };
    for (const Transfer& transfer : action.transfers) {
      file.batch.add(recording::NcclCall{called, main_thread, file.dictionary.id_of(transfer.call),
                                         transfer.communicator, transfer.sequence, transfer.bytes,
                                         transfer.peer});
    }
    switch (action.kind) {
      case Action::push:
        file.batch.add(
            RangeEdge{called, main_thread, Edge::push, 0, file.dictionary.id_of(action.name), depth++});
        break;
      case Action::pop: file.batch.add(RangeEdge{called, main_thread, Edge::pop, 0, 0, --depth}); break;
      case Action::pause: break;
      case Action::copy:
        file.batch.add(Copy{work("cudaMemcpyAsync"), 16'000'000, Memory::pinned, Memory::device});
        break;
      case Action::synchronise:
        file.batch.add(CudaCall{called, file.ticks(action.end) - called, ++correlation, main_thread,
                                file.dictionary.id_of("cudaDeviceSynchronize")});
        if (job.gauges) add_gauges({std::exchange(sampled, action.end), action.end}, action.slowdown, file);
        break;
      default:
        const Id name = file.dictionary.id_of(action.name);
        const Id config = file.dictionary.id_of(job.sizes == Sizes::none
                                                    ? LaunchConfig{0, name}
                                                    : LaunchConfig{0, name, action.grid, 1, 1, 256, 1, 1});
        const auto pieces = static_cast<Ticks>(action.kind == Action::kernel ? job.pieces : 1);
        for (Ticks piece = 0; piece < pieces; ++piece)
          file.batch.add(Kernel{work("cudaLaunchKernel", piece, pieces), config});
    }
    if (file.batch.size() > 8192) file.write(action.called);
  }
}

}  // namespace

void write_recordings(const Job& job, const std::string& folder) {
  write_recordings(
      job, run_job(job), [&](int rank) { return communicators_of(job, rank); }, folder);
}

void write_recordings(const Job& job, const std::vector<std::vector<Action>>& programs,
                      const std::function<std::vector<Membership>(int rank)>& communicators,
                      const std::string& folder) {
  Session session;
  session.token = make_token();
  session.name = "model";
  session.launched_wall = launched;
  session.options.insert(job.options.begin(), job.options.end());
  if (job.window_start > 0s) session.options["start"] = std::to_string(job.window_start / 1ms) + "ms";
  const std::string claimed = claim_folder(folder, session.token);
  for (int rank = 0; rank < job.ranks(); ++rank) {
    const int host = rank / ranks_on_host;
    const std::string name = "n" + std::to_string(host + 1);
    const std::vector<Action>& actions = programs[static_cast<size_t>(rank)];
    const Time end = std::max(actions.back().called, actions.back().end);
    if (rank % ranks_on_host == 0 && job.measured_clocks) {
      HostRecording agent(session, host, create_agent_recording(claimed, name), fact::role_agent);
      agent.add_facts({{fact::node_index, std::to_string(host)}, {fact::origin, to_field(1000s)}});
      const Time miss = host == 0 ? 0s : job.clock_miss;
      const Time error = host == 0 ? 0s : std::chrono::abs(miss) + 5us;
      for (const Time at : {Time(0s), end})
        agent.batch.add(
            ClockSample{static_cast<int64_t>(agent.ticks(at)), (1000s * host - miss).count(), error.count()});
      agent.write(end);
    }
    HostRecording file(session, host, create_process_recording(claimed, name, rank), fact::role_process);
    file.add_facts({{fact::pid, std::to_string(main_thread)},
                    {fact::program, "model"},
                    {fact::tracing_began, ""},
                    {"variable.RANK", std::to_string(rank)},
                    {"variable.WORLD_SIZE", std::to_string(job.ranks())}});
    file.batch.add(
        Device{0, DeviceUse::worked, "GPU-" + std::to_string(rank / job.ranks_on_gpu), "", job.gpu_name, ""});
    const std::vector<Membership> groups = communicators(rank);
    for (const Membership& group : groups) {
      file.batch.add(Communicator{file.ticks(0s),
                                  &group == groups.data() ? "ncclCommInitRank" : "ncclCommSplit", group.id,
                                  groups[0].id, job.ranks(), rank, 0, group.members[0], 0});
    }
    file.write(1us);
    add_actions(job, actions, file);
    file.add_facts({{fact::ended, ""}});
    file.write(end + 1ms);
  }
}

}  // namespace jobs
