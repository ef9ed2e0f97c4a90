#include "core/import/nsys/process_writer.hpp"

#include <filesystem>

#include "core/import/recordings.hpp"
#include "core/recording/facts.hpp"

namespace gpu_profile::nsys {
namespace {

namespace fact = recording::fact;
using recording::Edge;

Fields process_facts(const Session& session, const CapturedJob& job, const Capture& capture,
                     const CapturedProcess& process) {
  Fields facts = importing::common_facts(session, fact::role_process, process.host);
  facts.insert(process.facts.begin(), process.facts.end());
  importing::set_rank_facts(facts, process.pid, process.rank, job.world_size);
  const std::string name = std::filesystem::path(capture.path).filename();
  // What we recorded ourselves is judged as it was before it was exported.
  if (!capture.is_ours || facts.contains(fact::imported)) facts[fact::imported] = name;
  if (process.shift_ns != 0) importing::set_shifted_clock_fact(facts, job.largest_shift);
  if (process.untimed > 0)
    importing::set_untimed_fact(facts, {std::to_string(process.untimed) + " in " + name});
  if (process.has_whole_graphs && (process.calls_nccl || job.world_size > 1)) {
    facts[std::string(fact::problem_prefix) + "unmatched-communication"] =
        "Nsight Systems timed each CUDA graph as a whole, so any communication inside one counts as compute, "
        "and so does "
        "its waiting. Record with --cuda-graph-trace=node to tell them apart.";
  }
  return facts;
}

}  // namespace

ProcessWriter::ProcessWriter(const Session& session, const CapturedJob& job, const Capture& capture,
                             const CapturedProcess& written)
    : process(written),
      base_ns_(capture.base_ns + process.shift_ns),
      job_start_ns_(job.span.start),
      now_(process.span.start),
      writer_(importing::create_rank_file(session, process.host, process.pid)) {
  importing::add_facts(batch_, ticks(now_), process_facts(session, job, capture, process));
  for (const auto& [id, gpu] : process.gpus) add(gpu.device);
  for (recording::Communicator made : process.communicators) {
    made.time = ticks(now_);
    add(std::move(made));
  }
  write_chunk();
}

recording::Anchor ProcessWriter::anchor(int64_t time) const {
  return importing::anchor_at(base_ns_ + time, job_start_ns_);
}

// Ranges of any kind may overlap, so each gets a start and an end. The report knows MPI's only as pushes.
void ProcessWriter::add_range(std::string_view domain, std::string_view name, uint32_t thread, Span span) {
  const bool is_mpi = domain == recording::mpi_domain_name;
  if (is_mpi) {
    int64_t& busy_until = in_mpi_until_.try_emplace(thread, INT64_MIN).first->second;
    if (span.start < busy_until) return;
    busy_until = span.end;
  }
  end_ranges(span.start);
  const uint64_t pairing = is_mpi ? 0 : ++ranges_;
  add(recording::RangeEdge{ticks(span.start), thread, is_mpi ? Edge::push : Edge::start, id_of(domain),
                           id_of(name), pairing});
  // Only these domains matter to the pairing of an end.
  const std::string_view kept = is_mpi ? recording::mpi_domain_name
                                : domain == recording::torch_domain || domain == recording::async_torch_domain
                                    ? recording::torch_domain
                                    : "";
  if (holds(span)) ends_.push({span.end, thread, kept, pairing});
}

void ProcessWriter::end_ranges(int64_t until) {
  // No real program has so many open at once. An end that is stored early means the same.
  constexpr size_t most_open = 1 << 16;
  for (; !ends_.empty() && (ends_.top().time <= until || ends_.size() > most_open); ends_.pop()) {
    const RangeEnd& end = ends_.top();
    add(recording::RangeEdge{ticks(end.time), end.thread, end.pairing == 0 ? Edge::pop : Edge::end,
                             id_of(end.domain), 0, end.pairing});
  }
}

void ProcessWriter::advance(int64_t time) {
  now_ = std::clamp(time, now_, process.span.end);
  const bool forgets = dictionary_.memory() > importing::dictionary_size;
  if (!forgets && batch_.size() < importing::rows_in_chunk) return;
  end_ranges(now_);
  write_chunk();
  if (forgets) dictionary_.forget();
  stands_alone_ = forgets;
}

void ProcessWriter::write_chunk() {
  const int64_t whole_until = std::min(now_, process.shortfall.whole_until.value_or(now_));
  writer_.write(batch_, anchor(now_), ticks(whole_until), stands_alone_ ? recording::chunk_stands_alone : 0);
}

void ProcessWriter::finish() {
  now_ = process.span.end;
  end_ranges(now_);
  const Shortfall& lacks = process.shortfall;
  if (!lacks.untimed.empty())
    importing::add_facts(batch_, ticks(lacks.untimed_since), {{fact::untimed, lacks.untimed}});
  if (lacks.dropped > 0)
    add(recording::Loss{ticks(lacks.dropped_at), recording::LossCause::cupti, lacks.dropped});
  if (!lacks.whole_until) importing::add_facts(batch_, ticks(now_), {{fact::ended, ""}});
  write_chunk();
}

}  // namespace gpu_profile::nsys
