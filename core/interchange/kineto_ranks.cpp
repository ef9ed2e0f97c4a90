#include "core/interchange/kineto_ranks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "core/interchange/kineto_values.hpp"
#include "core/os/text.hpp"

namespace gpu_profile::kineto {
namespace {

constexpr std::string_view decimal_digits = "0123456789";
constexpr const char* import_apart = "Import each job's traces by themselves";

// Of "rank3", "rank-3" or "trace_Rank_3.json".
std::optional<int> rank_in_name(const std::string& written) {
  const std::string name = lower_case(written);
  for (size_t at = 0; (at = name.find("rank", at)) != std::string::npos;) {
    const bool starts_word = at == 0 || name[at - 1] < 'a' || name[at - 1] > 'z';
    at += 4;
    if (at < name.size() && std::string_view("-_= ").find(name[at]) != std::string_view::npos) ++at;
    const auto rank = rank_number(name.substr(at, name.find_first_not_of(decimal_digits, at) - at));
    if (rank && starts_word) return rank;
  }
  return std::nullopt;
}

// tensorboard_trace_handler writes HOST_PID.TIME.pt.trace.json, unless it is given a worker's name.
std::string host_in_trace_name(const std::string& name, int pid) {
  const size_t end = name.rfind("_" + std::to_string(pid) + ".");
  return end != std::string::npos && name.find(".pt.trace.json", end) != std::string::npos
             ? name.substr(0, end)
             : "";
}

void complete_from_path(Trace& trace) {
  const std::filesystem::path path(trace.path);
  Header& header = trace.header;
  if (!header.rank) header.rank = rank_in_name(path.filename());
  if (!header.rank) header.rank = rank_in_name(path.parent_path().filename());
  if (header.host.empty()) header.host = host_in_trace_name(path.filename(), trace.pid);
  // It becomes part of a file's name, which a leading dot would hide.
  header.host = printable(header.host.substr(0, 200)).substr(0, 200);
  header.host.erase(0, header.host.find_first_not_of('.'));
}

bool traces_overlap(const Trace& a, const Trace& b) {
  return a.start_ns < b.end_ns && b.start_ns < a.end_ns;
}

void check_one_job(const std::vector<Trace>& traces, TracedJob& job) {
  const Trace* sized = nullptr;
  const Trace* first = traces.data();
  const Trace* last = first;
  for (const Trace& trace : traces) {
    if (trace.start_ns < first->start_ns) first = &trace;
    if (trace.end_ns > last->end_ns) last = &trace;
    if (!trace.header.world_size) continue;
    if (sized != nullptr && trace.header.world_size != job.world_size) {
      throw std::runtime_error(
          fmt::format("{} and {} are of different jobs: their world sizes are {} and {}. {}", sized->path,
                      trace.path, *job.world_size, *trace.header.world_size, import_apart));
    }
    sized = &trace;
    job.world_size = trace.header.world_size;
  }
  if (last->end_ns - first->start_ns > max_span_ns) {
    throw std::runtime_error(
        fmt::format("{} and {} are of different jobs: they lie more than 100 days apart. {}", first->path,
                    last->path, import_apart));
  }
  job.start_ns = first->start_ns;
}

// Those that know their rank must come first.
std::vector<Trace> without_copies(std::vector<Trace> traces, std::vector<std::string>& notes) {
  std::vector<Trace> distinct;
  for (Trace& trace : traces) {
    const auto same = std::find_if(distinct.begin(), distinct.end(), [&](const Trace& known) {
      return known.fingerprint == trace.fingerprint && known.start_ns == trace.start_ns &&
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
int rank_by_order(const Trace& trace, const std::map<int, std::vector<Trace>>& by_rank) {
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

TracedRank join_cycles(int rank, std::vector<Trace> traces, std::vector<std::string>& notes) {
  std::stable_sort(traces.begin(), traces.end(),
                   [](const Trace& a, const Trace& b) { return a.start_ns < b.start_ns; });
  for (size_t index = 1; index < traces.size(); ++index) {
    const Trace &earlier = traces[index - 1], &later = traces[index];
    if (traces_overlap(earlier, later)) {
      throw std::runtime_error(fmt::format("{} and {} are both of rank {}, and overlap in time. {}",
                                           earlier.path, later.path, rank, import_apart));
    }
    if (earlier.pid != later.pid) {
      notes.push_back(fmt::format("{} and {} are joined as rank {}, though different processes wrote them",
                                  earlier.path, later.path, rank));
    }
  }
  std::string host = traces[0].header.host;
  return {rank, host.empty() ? fmt::format("rank-{}", rank) : host, std::move(traces)};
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

}  // namespace

TracedJob arrange_ranks(std::vector<Trace> traces) {
  TracedJob job;
  check_one_job(traces, job);
  for (Trace& trace : traces) complete_from_path(trace);
  std::stable_partition(traces.begin(), traces.end(),
                        [](const Trace& trace) { return trace.header.rank.has_value(); });

  std::map<int, std::vector<Trace>> by_rank;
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
  for (auto& [rank, own] : by_rank) job.ranks.push_back(join_cycles(rank, std::move(own), job.notes));
  find_cycles(job);
  return job;
}

}  // namespace gpu_profile::kineto
