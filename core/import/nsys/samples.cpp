#include "core/import/nsys/samples.hpp"

#include "core/base/statistics.hpp"
#include "core/base/text.hpp"
#include "core/import/nsys/nvtx.hpp"
#include "core/load/function_names.hpp"

namespace gpu_profile::nsys {
namespace {

using recording::ThreadState;

constexpr const char* sample_table = "COMPOSITE_EVENTS";
constexpr const char* chain_table = "SAMPLING_CALLCHAINS";
constexpr const char* select_chain =
    "SELECT [symbol], [module], [unresolved], [originalIP], [kernelMode], [specialEntry] FROM [] "
    "WHERE [id] = ? AND [stackDepth] < 256 ORDER BY [stackDepth] DESC LIMIT 256";
// Most samples have only the running function, and every few have its callers too.
constexpr const char* has_callers = "[id] IN (SELECT id FROM main.SAMPLING_CALLCHAINS WHERE stackDepth = 1)";

// The median time from a thread's sample to its next; 0 if there are too few. `rows` have the thread and the
// time.
int64_t usual_period(Rows rows) {
  constexpr size_t most_looked_at = 10'000;
  constexpr Time longest = 1s;
  std::vector<std::pair<int64_t, double>> samples;
  while (samples.size() < most_looked_at && rows.next()) samples.emplace_back(rows.number(0), rows.number(1));
  std::ranges::sort(samples);
  std::vector<int64_t> gaps;
  for (size_t at = 1; at < samples.size(); ++at) {
    const double gap = samples[at].second - samples[at - 1].second;
    if (samples[at].first == samples[at - 1].first && gap > 0 && gap < static_cast<double>(longest.count()))
      gaps.push_back(static_cast<int64_t>(gap));
  }
  return gaps.empty() ? 0 : median(std::move(gaps));
}

bool samples_python(const Capture& capture) {
  return std::ranges::any_of(capture.processes, [](const auto& process) {
    return std::ranges::any_of(process.second.domains,
                               [](const auto& domain) { return domain.second == python_domain; });
  });
}

// Its native stacks show the interpreter, and not the user's code.
bool runs_python(Database& database) {
  for (Rows row = database.query(chain_table, "SELECT DISTINCT [module] FROM [] LIMIT 10000"); row.next();) {
    const std::string& module = database.string(row.number(0));
    if (has_any(module.substr(module.rfind('/') + 1), {"python", "libtorch"})) return true;
  }
  return false;
}

ThreadState state_in_call(std::string_view name) {
  if (has_any(name, {"sleep"})) return ThreadState::sleep;
  if (name == "ioctl") return ThreadState::device;
  if (name.starts_with("wait")) return ThreadState::child;
  if (has_any(name, {"pthread_cond", "lock", "sem_", "futex", "pthread_join", "barrier"}))
    return ThreadState::lock;
  return has_any(name,
                 {"read", "write", "recv", "send", "poll", "select", "open", "sync", "connect", "accept"}) &&
                 !name.starts_with("pthread")
             ? ThreadState::io
             : ThreadState::unknown;
}

}  // namespace

std::shared_ptr<Samples> Samples::add_to(Feeds& feeds) {
  Database& database = feeds.database;
  auto samples = std::make_shared<Samples>();
  if (samples_python(feeds.capture)) {
    samples->python_period_ =
        usual_period(database.query(nvtx_table,
                                    "SELECT [globalTid], [start] FROM [] WHERE [eventType] = 34 AND [text] "
                                    "IS NULL AND [textId] IS NULL"));
  } else if (database.has(chain_table, "id") && database.has(chain_table, "stackDepth") &&
             !runs_python(database)) {
    samples->native_period_ = usual_period(database.query(
        sample_table, std::string("SELECT [globalTid], [start] FROM [] WHERE ") + has_callers));
  }
  if (samples->python_period_ == 0 && samples->native_period_ == 0) return samples;
  feeds.add_of_threads("OSRT_API", "[nameId], [callchainId]",
                       [samples, &database](const Rows& row, ProcessWriter& writer) {
                         samples->take_system_call(row, database, writer);
                       });
  if (samples->native_period_ == 0) return samples;

  samples->sampled_chains_ = database.query(chain_table, select_chain);
  samples->blocked_chains_ = database.query("OSRT_CALLCHAINS", select_chain);
  const auto take_sample = [samples, &database](const Rows& row, ProcessWriter& writer) {
    const int64_t time = row.number(1);
    const Blocked& call = samples->blocked_[{writer.process.id, thread_in(row)}];
    if (!writer.holds({time, time}) || time < call.span.end) return;
    const Span span{time, std::min(time + samples->native_period_, writer.process.span.end)};
    if (const recording::Id stack = native_stack(samples->sampled_chains_, row.number(4), database, writer)) {
      writer.add(recording::ThreadSample{writer.ticks(time), ProcessWriter::length(span), thread_in(row), 0,
                                         0, stack, ThreadState::running});
    }
  };
  feeds.add_of_threads(sample_table, "[id]", take_sample, std::string("WHERE ") + has_callers);
  return samples;
}

// A blocked thread has no native samples, so a long call of the system stands in for them.
void Samples::take_system_call(const Rows& row, Database& database, ProcessWriter& writer) {
  const Span span{std::max(span_in(row).start, writer.process.span.start),
                  std::min(span_in(row).end, writer.process.span.end)};
  if (!writer.holds(span)) return;
  Blocked& latest = blocked_[{writer.process.id, thread_in(row)}];
  if (span.start < latest.span.end) return;
  const ThreadState state = state_in_call(database.string(row.number(4)));
  if (native_period_ == 0) {
    // Python waits for its interpreter's lock as for any other, and the two must not be confused.
    latest = {span, state == ThreadState::lock ? ThreadState::unknown : state};
  } else if (const recording::Id stack = native_stack(blocked_chains_, row.number(5), database, writer)) {
    latest = {span, state};
    writer.add(recording::ThreadSample{writer.ticks(span.start), ProcessWriter::length(span), thread_in(row),
                                       0, 0, stack, state, recording::sample_mark::exact});
  }
}

// The frames of the kernel and of Nsight Systems itself are left out.
recording::Id Samples::native_stack(Rows& chains, int64_t id, Database& database, ProcessWriter& writer) {
  recording::Id stack = 0;
  for (chains.restart(id); chains.next();) {
    const std::string module = database.string(chains.number(1));
    if (chains.number(4) != 0 || chains.number(5) != 0 || !module.starts_with('/') ||
        has_any(module, {"libToolsInjection"}))
      continue;
    const std::string& symbol = database.string(chains.number(0));
    const bool is_named = chains.number(2) == 0 && !symbol.empty();
    const recording::Id function = writer.id_of(is_named ? short_function_name(symbol) : "?");
    // Any address marks a frame as native. The real one differs within a function, and would split its frame.
    if (function != 0)
      stack = writer.id_of(recording::Frame{0, stack, function, writer.id_of(module), 0, 0, 1});
  }
  return stack;
}

void Samples::add_python(const std::vector<PythonFrame>& frames, uint32_t thread, int64_t time,
                         ProcessWriter& writer) {
  if (python_period_ == 0 || frames.empty()) return;
  recording::Id stack = 0;
  for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame)
    stack = writer.id_of(
        recording::Frame{0, stack, writer.id_of(frame->function), writer.id_of(frame->file), frame->line});
  const Blocked& call = blocked_[{writer.process.id, thread}];
  const Span span{time, std::min(time + python_period_, writer.process.span.end)};
  writer.add(recording::ThreadSample{writer.ticks(time), ProcessWriter::length(span), thread, 0, stack, 0,
                                     call.span.holds({time, time}) ? call.state : ThreadState::unknown});
}

}  // namespace gpu_profile::nsys
