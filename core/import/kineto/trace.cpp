#include "core/import/kineto/trace.hpp"

#include <fcntl.h>

#include <algorithm>

#include "core/import/kineto/limits.hpp"
#include "core/import/kineto/loose_json.hpp"
#include "core/import/kineto/memory_events.hpp"
#include "core/import/kineto/operators.hpp"
#include "core/import/kineto/python_stacks.hpp"
#include "core/import/kineto/splitter.hpp"
#include "core/import/kineto/values.hpp"
#include "core/import/recordings.hpp"
#include "core/recording/dictionary.hpp"
#include "core/recording/writer.hpp"
#include "core/vendor/kernel_names.hpp"
#include "core/vendor/traced_calls.hpp"

namespace gpu_profile::kineto {
namespace {

using recording::Edge;
using recording::Memory;
using recording::RangeEdge;
using recording::Ticks;

// The start of a kernel's name shows whether it is NCCL's, and the rest may be thousands of letters.
constexpr size_t telling_name_length = 32;

// Their shapes tell how much work a rank has.
bool tells_size_of_work(std::string_view name) {
  return name.starts_with("aten::") && (name.ends_with("mm") || name == "aten::convolution" ||
                                        name == "aten::scaled_dot_product_attention");
}

struct Annotation {
  int64_t start = 0, end = 0;
  uint32_t thread = 0;
  recording::Id domain = 0, name = 0;
};

// Turns annotations, which are whole spans in no order, into pushes and pops by thread and then by time.
// Where two spans cross, the one that loses less by it is shortened.
std::vector<RangeEdge> range_edges_of(std::vector<Annotation> annotations) {
  std::stable_sort(annotations.begin(), annotations.end(), [](const Annotation& a, const Annotation& b) {
    return std::tie(a.thread, a.domain, a.start, b.end) < std::tie(b.thread, b.domain, b.start, a.end);
  });
  std::vector<RangeEdge> edges;
  std::vector<Annotation> open;
  const auto pop_by = [&](int64_t time) {
    const Annotation last = open.back();
    open.pop_back();
    edges.push_back(
        {static_cast<Ticks>(std::min(last.end, time)), last.thread, Edge::pop, last.domain, 0, open.size()});
  };
  for (Annotation next : annotations) {
    if (!open.empty() && (open.back().thread != next.thread || open.back().domain != next.domain)) {
      while (!open.empty()) pop_by(INT64_MAX);
    }
    // Rounding makes a step end just after the next begins, and a child just after its parent.
    while (!open.empty() && open.back().end - next.start <= std::max<int64_t>(next.end - open.back().end, 0))
      pop_by(next.start);
    if (!open.empty()) next.end = std::min(next.end, open.back().end);
    edges.push_back(
        {static_cast<Ticks>(next.start), next.thread, Edge::push, next.domain, next.name, open.size()});
    open.push_back(next);
  }
  while (!open.empty()) pop_by(INT64_MAX);

  std::stable_sort(edges.begin(), edges.end(), [](const RangeEdge& a, const RangeEdge& b) {
    return a.thread != b.thread ? a.thread < b.thread : static_cast<int64_t>(a.time - b.time) < 0;
  });
  return edges;
}

class Converter {
 public:
  Converter(Trace& trace, Descriptor draft) : trace_(trace), writer_(std::move(draft)) {}

  void add(const Event& event) {
    if (event.phase == "M" && event.name == "thread_name") {
      count_kept();
      thread_names_[{id_number(event.pid), id_number(event.tid)}] =
          plain_thread_name(event.arguments.name).substr(0, importing::longest_short_name);
    }
    if (event.phase == "i") return add_memory_event(event);
    if (event.phase != "X" || event.category == TraceCategory::other) return;
    old_categories_ = old_categories_ || event.old_category;
    switch (event.category) {
      case TraceCategory::call: return add_call(event);
      case TraceCategory::cpu_op: return add_operator(event);
      case TraceCategory::annotation: has_annotations_ = true; return add_annotation(event, annotations_);
      case TraceCategory::python: return add_python_call(event);
      case TraceCategory::sync: return add_stream_wait(event);
      default: return add_work(event);
    }
  }

  void finish() {
    if (!has_work_) {
      throw Refusal(Refusal::Cause::broken,
                    "has no GPU events. Record it with ProfilerActivity.CUDA among the activities, and check "
                    "that the profiler printed no warning about CUPTI");
    }
    const importing::ValidTimes valid = times_.valid_times();
    if (valid.devices.empty()) {
      throw Refusal(Refusal::Cause::broken,
                    "has no GPU event with a valid time. Record it again, and check that the profiler "
                    "printed no warning about CUPTI");
    }
    trace_.devices = valid.devices;
    trace_.untimed += valid.left_out;
    trace_.start_ns = valid.span.start;
    trace_.end_ns = valid.span.end;
    const int64_t base = trace_.header.base_ns;
    if (trace_.end_ns - trace_.start_ns > max_span_ns || std::abs(base) >= never.count() / 2 ||
        std::abs(base + trace_.end_ns) >= never.count() / 2) {
      throw Refusal(Refusal::Cause::broken,
                    "is damaged: its times lie more than 100 days apart, or after 2042. Export it again");
    }
    if (old_categories_ && !has_annotations_)
      annotations_.insert(annotations_.end(), plain_operators_.begin(), plain_operators_.end());
    std::erase_if(annotations_, [&](const Annotation& one) {
      return !valid.span.holds({one.start, one.start});
    });
    for (Annotation& annotation : annotations_) annotation.end = std::min(annotation.end, trace_.end_ns);
    for (const RangeEdge& edge : range_edges_of(std::move(annotations_))) store(edge);
    store_nccl_calls(valid.span);
    trace_.untimed += python_.finish(trace_.end_ns);
    operators_.finish();
    writer_.write(batch_, {}, 0);
    name_threads();
    std::erase_if(trace_.collective_ends, [&](int64_t end) { return !valid.span.holds({end, end}); });
    for (int64_t& end : trace_.collective_ends) end += base;
    trace_.start_ns += base;
    trace_.end_ns += base;
  }

 private:
  void store_nccl_calls(Span valid) {
    trace_.launches_nccl = nccl_calls_.find_launches(static_cast<uint32_t>(trace_.pid));
    MeetingSampler meetings(trace_.steps);
    for (NamedNcclCall& call : nccl_calls_.resolve(trace_.header, valid, trace_.groups, meetings)) {
      call.row.name = dictionary_.id_of(call.name);
      store(call.row);
    }
    trace_.meetings = std::move(meetings).finish();
  }

  void add_work(const Event& event) {
    const Arguments& arguments = event.arguments;
    const auto span = span_of(event);
    const uint32_t correlation = correlation_of(event);
    has_work_ = true;
    const uint32_t device = id_number(arguments.device.empty() ? event.pid : arguments.device) & UINT16_MAX;
    const uint32_t stream = id_number(arguments.stream.empty() ? event.tid : arguments.stream);
    if (event.category == TraceCategory::kernel && correlation != 0 &&
        may_be_nccl(event.name.substr(0, telling_name_length)))
      nccl_calls_.add_kernel(correlation, span, {device, stream}, arguments);
    if (!span) return;
    const recording::GpuEvent work{
        static_cast<Ticks>(span->start), static_cast<Ticks>(span->end - span->start), correlation,
        dictionary_.id_of(recording::Stream{0, device, small_number(arguments.context), stream}),
        small_number(arguments.graph)};
    times_.add_work(*span, device);
    const std::array<uint64_t, 4> identity{work.start, work.duration, work.correlation, device};
    trace_.fingerprint += recording::checksum({reinterpret_cast<const char*>(&identity), sizeof identity});

    if (event.category != TraceCategory::kernel) {
      const auto [from, to] = event.category == TraceCategory::memset
                                  ? std::pair(Memory::fill, Memory::device)
                                  : copy_ends(event.name);
      return store(recording::Copy{work, static_cast<uint64_t>(scaled_decimal(arguments.bytes).value_or(0)),
                                   from, to});
    }
    const recording::Id name = dictionary_.id_of(event.name);
    note_if_collective(name, event.name, span->end);
    const auto &grid = arguments.grid, &block = arguments.block;
    store(recording::Kernel{work,
                            dictionary_.id_of(recording::LaunchConfig{
                                0, name, small_number(grid[0]), small_number(grid[1]), small_number(grid[2]),
                                small_number(block[0]), small_number(block[1]), small_number(block[2]),
                                small_number(arguments.registers), small_number(arguments.shared_bytes)})});
  }

  void note_if_collective(recording::Id id, std::string_view name, int64_t end) {
    // These are enough to tell replicas apart, and comparing two traces takes their square.
    constexpr size_t most_ends = 64;
    if (trace_.collective_ends.size() == most_ends) return;
    // Ids only grow, and searching every kernel's name would be slow.
    if (id > last_kernel_name_ && may_communicate(name)) collective_names_.insert(id);
    last_kernel_name_ = std::max(last_kernel_name_, id);
    if (collective_names_.contains(id)) trace_.collective_ends.push_back(end);
  }

  void add_call(const Event& event) {
    if (!is_kept_call(event.name)) return;
    const auto span = span_of(event);
    const uint32_t correlation = correlation_of(event), thread = id_number(event.tid);
    nccl_calls_.add_launch(correlation, span, thread);
    if (!span) return;
    times_.add_host_event(*span);
    const auto pid = static_cast<int>(id_number(event.pid));
    if (std::exchange(has_calls_, true) && pid != trace_.pid) {
      throw Refusal(Refusal::Cause::broken,
                    "holds the CUDA calls of several processes. Give the traces that it was merged from");
    }
    trace_.pid = pid;
    store(recording::CudaCall{static_cast<Ticks>(span->start), static_cast<Ticks>(span->end - span->start),
                              correlation, thread, dictionary_.id_of(plain_call_name(event.name))});
  }

  void add_memory_event(const Event& event) {
    if (const auto level = memory_level_of(event)) {
      count_kept();
      trace_.memory_devices.insert(level->device);
      store(*level);
    } else if (const auto failure = failed_allocation_of(event)) {
      count_kept();
      times_.add_sign_of_life(static_cast<int64_t>(failure->time));
      trace_.memory_devices.insert(failure->device);
      store(*failure);
    }
  }

  // Kineto writes -1 where it did not see the event being recorded.
  void add_stream_wait(const Event& event) {
    const Arguments& arguments = event.arguments;
    const auto start = nanoseconds_of(event.start_us);
    const uint32_t mark = small_number(arguments.awaited_correlation);
    if (event.name != "Stream Wait Event" || !start || mark == 0 || arguments.awaited_stream.empty() ||
        arguments.awaited_stream.starts_with('-') || arguments.awaited_correlation.starts_with('-'))
      return;
    count_kept();
    store(recording::EventMark{mark, id_number(arguments.awaited_stream), mark});
    store(recording::EventWait{static_cast<Ticks>(*start), id_number(arguments.stream), mark});
  }

  void add_operator(const Event& event) {
    const std::string_view name = event.name;
    if (const auto start = nanoseconds_of(event.start_us)) times_.add_sign_of_life(*start);
    const bool is_aten = name.starts_with("aten::");
    const bool is_annotation =
        !is_aten &&
        (name.starts_with("ProfilerStep#") || is_collective_annotation(name) ||
         (event.old_category && name != collective_operator && !has_any(name, {"::", "Backward"})));
    if (!is_annotation) keep_operator(event);
    if (is_aten) return;
    if (name == collective_operator) {
      const auto span = span_of(event);
      if (span) nccl_calls_.add_operator(*span, id_number(event.tid), event.arguments);
    } else if (name.starts_with("ProfilerStep#") || is_collective_annotation(name)) {
      add_annotation(event, annotations_);
    } else if (name.starts_with("autograd::engine::evaluate_function") ||
               name.find("Backward") != std::string_view::npos) {
      if (backward_threads_.insert(id_number(event.tid)).second) count_kept();
    } else if (name.find("::") == std::string_view::npos && !has_annotations_) {
      add_annotation(event, plain_operators_);
    }
  }

  // One that has no valid time is left out, and its kernels belong to no operator.
  void keep_operator(const Event& event) {
    const TraceOperators::Inputs inputs = operators_.inputs_of(event);
    if (inputs.elements > 0 && tells_size_of_work(event.name)) {
      trace_.input_elements += inputs.elements;
      ++trace_.sized_operators;
    }
    const auto start = nanoseconds_of(event.start_us), duration = nanoseconds_of(event.duration_us);
    if (start && duration && *duration >= 0 && ++trace_.operators <= max_operators)
      operators_.add(event, {*start, *start + *duration}, inputs.text);
    flush_if_full();
  }

  // These do not widen the trace. All threads that ran no operator have the id 0, and cannot be told apart.
  void add_python_call(const Event& event) {
    const auto start = nanoseconds_of(event.start_us);
    const auto duration = nanoseconds_of(event.duration_us);
    const bool is_open = event.duration_us.starts_with('-');
    const uint32_t thread = id_number(event.tid);
    if (!start || (!duration && !is_open) || thread == 0) return;
    python_.add(thread, {*start, is_open ? INT64_MAX : *start + *duration}, event.name);
    flush_if_full();
  }

  static bool is_collective_annotation(std::string_view name) {
    return name.starts_with("nccl:") || name.starts_with("gloo:");
  }

  void note_if_step(const Event& event) {
    constexpr std::string_view prefix = "ProfilerStep#";
    if (!event.name.starts_with(prefix)) return;
    const auto step = parse_number<int>(event.name.substr(prefix.size()));
    if (const auto start = nanoseconds_of(event.start_us); step && start) trace_.steps.emplace(*step, *start);
  }

  void add_annotation(const Event& event, std::vector<Annotation>& list) {
    note_if_step(event);
    const auto span = span_of(event, true);
    if (!span) return;
    times_.add_annotation(*span);
    const uint32_t thread = id_number(event.tid);
    if (!has_calls_) trace_.pid = static_cast<int>(id_number(event.pid));
    if (event.name.starts_with("ProfilerStep#")) step_threads_.insert(thread);
    list.push_back({span->start, span->end, thread,
                    dictionary_.id_of(is_collective_annotation(event.name) ? "NCCL" : ""),
                    dictionary_.id_of(event.name)});
    flush_if_full();
  }

  // Nothing if the event shows by itself that it has no time; `times_` finds the others. An event that was
  // still open when the profiler stopped has a negative duration.
  std::optional<Span> span_of(const Event& event, bool may_be_open = false) {
    count_kept();
    const auto start = nanoseconds_of(event.start_us);
    const auto duration = nanoseconds_of(event.duration_us);
    if (start && may_be_open && event.duration_us.starts_with('-')) return Span{*start, INT64_MAX};
    const bool is_blank = !may_be_open && start == 0 && duration == 0;
    if (start && duration >= 0 && !is_blank) return Span{*start, *start + *duration};
    ++trace_.untimed;
    return std::nullopt;
  }

  uint32_t correlation_of(const Event& event) {
    const uint32_t correlation = small_number(event.arguments.correlation);
    if (correlation != 0) trace_.first_correlation = std::min(trace_.first_correlation, correlation);
    trace_.last_correlation = std::max(trace_.last_correlation, correlation);
    return correlation;
  }

  void name_threads() {
    const auto pid = static_cast<uint32_t>(trace_.pid);
    for (const auto& [owner, name] : thread_names_) {
      if (owner.first == pid && !name.starts_with("stream ")) trace_.thread_names[owner.second] = name;
    }
    // The main thread runs the backward pass of CPU tensors itself, and is no helper for that.
    for (const uint32_t thread : backward_threads_) {
      if (thread != pid && !step_threads_.contains(thread)) trace_.thread_names[thread] = "pt_autograd";
    }
  }

  void count_kept() {
    if (++kept_ <= max_kept_events) return;
    throw Refusal::beyond_limit(too_many_events);
  }

  void store(const auto& row) {
    batch_.add(row);
    flush_if_full();
  }

  void flush_if_full() {
    const bool forget = dictionary_.memory() > importing::dictionary_size;
    if (forget) dictionary_.forget();
    if (forget || batch_.size() >= importing::rows_in_chunk) writer_.write(batch_, {}, 0);
  }

  Trace& trace_;
  recording::Writer writer_;
  recording::Batch batch_;
  recording::Dictionary dictionary_{batch_};
  PythonStacks python_{dictionary_, [this](const recording::ThreadSample& row) { store(row); }};
  TraceOperators operators_{dictionary_, python_, [this](const recording::Operator& row) { store(row); }};
  NcclCallFinder nccl_calls_;
  importing::TimeValidator times_;
  std::vector<Annotation> annotations_;
  // Before annotations had a category, they were the operators with no namespace.
  std::vector<Annotation> plain_operators_;
  std::map<std::pair<uint32_t, uint32_t>, std::string> thread_names_;  // by pid and tid
  std::set<uint32_t> backward_threads_, step_threads_;
  std::set<recording::Id> collective_names_;
  recording::Id last_kernel_name_ = 0;
  uint64_t kept_ = 0;
  bool old_categories_ = false, has_annotations_ = false, has_calls_ = false, has_work_ = false;
};

}  // namespace

Trace convert_trace(const std::string& path, const std::string& draft) {
  Descriptor file(::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file) throw_errno("cannot create " + draft);
  Trace trace;
  trace.path = path;
  trace.draft = draft;
  Converter converter(trace, std::move(file));
  trace.header = read_trace(path, [&](const Event& event) { converter.add(event); });
  converter.finish();
  trace.header.group_ranks.clear();
  return trace;
}

}  // namespace gpu_profile::kineto
