#include "core/import/kineto/ranks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "core/base/text.hpp"
#include "core/import/kineto/replicas.hpp"
#include "core/import/kineto/values.hpp"
#include "core/import/wall_clocks.hpp"

namespace gpu_profile::kineto {
namespace {

constexpr const char* import_apart = "Import each job's traces by themselves";

// tensorboard_trace_handler writes HOST_PID.TIME.pt.trace.json, unless it is given a worker's name.
std::string host_in_trace_name(const std::string& name, int pid) {
  const size_t end = name.rfind("_" + std::to_string(pid) + ".");
  return end != std::string::npos && name.find(".pt.trace.json", end) != std::string::npos
             ? name.substr(0, end)
             : "";
}

// SGLang writes ID-TP-N[-DP-N][-PP-N].trace.json.gz. With pipeline stages, that does not give the rank.
std::optional<int> rank_in_sglang_name(const std::string& name) {
  return has_any(name, {"-TP-"}) && !has_any(name, {"-PP-"})
             ? importing::number_in_name(name.substr(name.rfind("-TP-")), "tp")
             : std::nullopt;
}

void complete_from_path(Trace& trace) {
  const std::filesystem::path path(trace.path);
  Header& header = trace.header;
  if (!header.rank) header.rank = importing::rank_in_path(trace.path);
  if (!header.rank) header.rank = rank_in_sglang_name(path.filename());
  if (header.host.empty()) header.host = host_in_trace_name(path.filename(), trace.pid);
  header.host = importing::usable_host_name(header.host);
}

bool traces_overlap(const Trace& a, const Trace& b) {
  return a.start_ns < b.end_ns && b.start_ns < a.end_ns;
}

void check_span_of_job(const std::vector<Trace>& traces) {
  const Trace* first = traces.data();
  const Trace* last = first;
  for (const Trace& trace : traces) {
    if (trace.start_ns < first->start_ns) first = &trace;
    if (trace.end_ns > last->end_ns) last = &trace;
  }
  if (last->end_ns - first->start_ns > max_span_ns) {
    throw std::runtime_error(
        fmt::format("{} and {} are of different jobs: they lie more than 100 days apart. {}", first->path,
                    last->path, import_apart));
  }
}

// How many ranks it has, with or without a trace.
int world_size_of(const Replica& replica) {
  const Trace* sized = nullptr;
  for (const auto& [rank, traces] : replica) {
    for (const Trace& trace : traces) {
      if (!trace.header.world_size) continue;
      if (sized != nullptr && trace.header.world_size != sized->header.world_size) {
        throw std::runtime_error(
            fmt::format("{} and {} are of different jobs: their world sizes are {} and {}. {}", sized->path,
                        trace.path, *sized->header.world_size, *trace.header.world_size, import_apart));
      }
      sized = &trace;
    }
  }
  return std::max(sized == nullptr ? 0 : *sized->header.world_size, replica.rbegin()->first + 1);
}

// Those that know their rank must come first.
std::vector<Trace> without_copies(std::vector<Trace> traces, std::vector<std::string>& notes) {
  std::vector<Trace> distinct;
  for (Trace& trace : traces) {
    const auto same = std::find_if(distinct.begin(), distinct.end(), [&](const Trace& known) {
      const std::string &host = trace.header.host, &known_host = known.header.host;
      return (host == known_host || host.empty() || known_host.empty()) &&
             known.fingerprint == trace.fingerprint && known.start_ns == trace.start_ns &&
             known.pid == trace.pid && (!trace.header.rank || known.header.rank == trace.header.rank);
    });
    if (same == distinct.end()) {
      distinct.push_back(std::move(trace));
    } else {
      notes.push_back(fmt::format("{} is the same trace as {}, and counts once", trace.path, same->path));
    }
  }
  return distinct;
}

// That of an earlier cycle of the same process, else the lowest that is free.
int rank_by_order(const Trace& trace, const Replica& by_rank) {
  const auto is_other_cycle = [&](const Trace& known) {
    return known.pid == trace.pid && known.header.host == trace.header.host &&
           known.devices == trace.devices && !traces_overlap(known, trace);
  };
  int lowest_free = 0;
  for (const auto& [rank, known] : by_rank) {
    if (std::all_of(known.begin(), known.end(), is_other_cycle)) return rank;
    if (rank == lowest_free) ++lowest_free;
  }
  return lowest_free;
}

// Its ranks come after those of the replicas before it.
void add_replica(Replica&& replica, int index, TracedJob& job) {
  const int first_rank = job.world_size;
  job.world_size += world_size_of(replica);
  for (auto& [own_rank, traces] : replica) {
    const int rank = first_rank + own_rank;
    for (size_t later = 1; later < traces.size(); ++later) {
      if (traces[later - 1].pid == traces[later].pid) continue;
      job.notes.push_back(
          fmt::format("{} and {} are joined as rank {}, though different processes wrote them",
                      traces[later - 1].path, traces[later].path, rank));
    }
    const std::string host = traces[0].header.host;
    job.ranks.push_back(
        {rank, index, own_rank, host.empty() ? fmt::format("rank-{}", rank) : host, std::move(traces)});
  }
}

void note_replicas(TracedJob& job) {
  // More would make the note too long to read.
  constexpr size_t most_told = 8;
  std::map<int, std::vector<int>> ranks;
  for (const TracedRank& rank : job.ranks) ranks[rank.replica].push_back(rank.rank);
  if (ranks.size() < 2) return;
  std::vector<std::string> parts;
  for (const TracedRank& rank : job.ranks) {
    const std::vector<int>& own = ranks[rank.replica];
    if (rank.rank == own[0] && parts.size() < most_told)
      parts.push_back(
          fmt::format("{} ({}{})", format_ranges(own), rank.traces[0].path, own.size() > 1 ? ", ..." : ""));
  }
  if (ranks.size() > most_told) parts.emplace_back("...");
  job.notes.push_back(
      fmt::format("several processes have the same rank, so the traces are taken to be of {} replicas, "
                  "whose ranks are numbered {}",
                  ranks.size(), join(parts, "; ")));
}

// The ranks of one host move together.
void align_replicas(std::vector<TracedRank>& ranks) {
  std::map<int, std::vector<importing::TracedHost>> replicas;
  std::map<std::pair<int, std::string>, size_t> places;
  for (const TracedRank& rank : ranks) {
    std::vector<importing::TracedHost>& hosts = replicas[rank.replica];
    const auto [place, is_new] = places.try_emplace({rank.replica, rank.host}, hosts.size());
    if (is_new) hosts.emplace_back();
    for (const Trace& trace : rank.traces) {
      const int64_t steps = std::max<int64_t>(std::ssize(trace.steps), 1);
      hosts[place->second].add(trace.meetings, trace.header.base_ns, (trace.end_ns - trace.start_ns) / steps);
    }
  }
  for (auto& [replica, hosts] : replicas) align_wall_clocks(hosts);
  for (TracedRank& rank : ranks) {
    const int64_t shift = replicas[rank.replica][places[{rank.replica, rank.host}]].shift.value();
    rank.clock_shift = Time(shift);
    for (Trace& trace : rank.traces) {
      for (int64_t* time : {&trace.header.base_ns, &trace.start_ns, &trace.end_ns}) *time += shift;
    }
  }
}

void find_cycles(TracedJob& job) {
  std::vector<Interval> traced;
  for (const TracedRank& rank : job.ranks) {
    for (const Trace& trace : rank.traces)
      traced.push_back({Time(trace.start_ns - job.start_ns), Time(trace.end_ns - job.start_ns)});
  }
  const auto has_one = [](const TracedRank& rank) { return rank.traces.size() == 1; };
  if (std::any_of(job.ranks.begin(), job.ranks.end(), has_one)) return;
  job.cycles = IntervalSet(std::move(traced)).parts();
  if (job.cycles.size() > 1)
    job.notes.push_back("the traces are of " + std::to_string(job.cycles.size()) +
                        " cycles, each of which is a window; this is the last, and all are under windows/");
}

std::optional<int> first_common_step(const TracedJob& job) {
  int first = INT32_MIN;
  for (const TracedRank& rank : job.ranks) {
    if (!rank.traces[0].steps.empty()) first = std::max(first, rank.traces[0].steps.begin()->first);
  }
  const auto has_it = [&](const TracedRank& rank) { return rank.traces[0].steps.contains(first); };
  return std::ranges::all_of(job.ranks, has_it) ? std::optional(first) : std::nullopt;
}

}  // namespace

TracedJob arrange_ranks(std::vector<Trace> traces) {
  TracedJob job;
  check_span_of_job(traces);
  for (Trace& trace : traces) complete_from_path(trace);
  std::stable_partition(traces.begin(), traces.end(),
                        [](const Trace& trace) { return trace.header.rank.has_value(); });

  Replica by_rank;
  bool by_order = false;
  for (Trace& trace : without_copies(std::move(traces), job.notes)) {
    by_order = by_order || !trace.header.rank;
    const int rank = trace.header.rank ? *trace.header.rank : rank_by_order(trace, by_rank);
    by_rank[rank].push_back(std::move(trace));
  }
  if (by_order && by_rank.size() > 1) {
    job.notes.emplace_back(
        "traces that do not say their rank are numbered in the order of their files; "
        "put rank-N in a file's name to choose");
  }
  for (int index = 0; Replica & replica : find_replicas(std::move(by_rank)))
    add_replica(std::move(replica), index++, job);
  note_replicas(job);
  align_replicas(job.ranks);
  job.start_ns = INT64_MAX;
  for (const TracedRank& rank : job.ranks) job.start_ns = std::min(job.start_ns, rank.traces[0].start_ns);
  for (const TracedRank& rank : job.ranks)
    job.largest_shift = std::max(job.largest_shift, std::chrono::abs(rank.clock_shift));
  find_cycles(job);
  job.common_step = first_common_step(job);
  return job;
}

}  // namespace gpu_profile::kineto
