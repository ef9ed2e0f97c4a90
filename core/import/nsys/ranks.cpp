#include "core/import/nsys/ranks.hpp"

#include <fmt/core.h>

#include <functional>

#include "core/base/text.hpp"
#include "core/import/names.hpp"
#include "core/import/nsys/target.hpp"
#include "core/model/wording.hpp"

namespace gpu_profile::nsys {
namespace {

// A process with less than one part in this many of the work of the busiest in its file is a helper, such as
// a launcher that touches the GPU.
constexpr uint64_t helper_parts = 100;

struct Member {
  Capture* capture;
  CapturedProcess* process;
  bool is_helper = false;
  bool is_alone = false;  // all others in its file are helpers

  [[nodiscard]] Span span() const {
    const int64_t base = capture->base_ns + process->shift_ns;
    return {base + process->span.start, base + process->span.end};
  }
};
using Members = std::vector<Member>;
using RankSource = std::function<std::optional<ToldRank>(const Member&)>;

Members members_of(std::vector<Capture>& captures) {
  Members members;
  for (Capture& capture : captures) {
    uint64_t busiest = 0;
    for (const auto& [id, process] : capture.processes) busiest = std::max(busiest, process.work);
    const auto is_helper = [&](const auto& entry) { return entry.second.work * helper_parts < busiest; };
    const bool has_one =
        std::ranges::count_if(capture.processes, is_helper) + 1 == std::ssize(capture.processes);
    for (auto& entry : capture.processes)
      members.push_back({&capture, &entry.second, is_helper(entry), has_one && !is_helper(entry)});
  }
  return members;
}

// In the largest communicator that it made from scratch, unless it drives several GPUs.
std::optional<ToldRank> rank_in_nccl(const Member& member) {
  std::optional<ToldRank> largest;
  for (const recording::Communicator& made : member.process->communicators) {
    if (made.call.starts_with("ncclCommInitRank") && made.size > (largest ? largest->world_size : 1))
      largest = told_rank(made.rank, made.size);
  }
  return member.process->gpus.size() == 1 ? largest : std::nullopt;
}

// The environment and the name are those of nsys, so they tell a process's rank only if it is alone there.
std::vector<RankSource> rank_sources() {
  const auto by_variables = [](const std::pair<const char*, const char*>& names) {
    return [names](const Member& member) {
      const auto value = [&](const char* name) {
        return number_field(member.capture->variables, name).value_or(-1);
      };
      return member.is_alone && member.capture->variables.contains(names.second)
                 ? told_rank(value(names.first), value(names.second))
                 : std::nullopt;
    };
  };
  std::vector<RankSource> sources{[](const Member& member) { return member.process->launcher_rank; }};
  for (const auto& names : rank_variables) sources.emplace_back(by_variables(names));
  sources.emplace_back(rank_in_nccl);
  for (const auto& names : rank_variables) sources.emplace_back(by_variables({names.first, names.first}));
  sources.emplace_back([](const Member& member) {
    return member.is_alone ? told_rank(importing::rank_in_path(member.capture->path).value_or(-1), 0)
                           : std::nullopt;
  });
  return sources;
}

// It has to give each process but the helpers a rank of its own. Helpers that it gives none get -1.
bool number_by(const RankSource& source, const Members& members, CapturedJob& job) {
  std::set<int> taken;
  job.world_size = 0;
  for (const Member& member : members) {
    const std::optional<ToldRank> told = source(member);
    if (told ? !taken.insert(told->rank).second : !member.is_helper) return false;
    member.process->rank = told ? told->rank : -1;
    if (told) job.world_size = std::max({job.world_size, told->world_size, told->rank + 1});
  }
  return true;
}

void number_in_order(Members members, CapturedJob& job) {
  const auto order = [](const Member& member) {
    std::optional<int64_t> node;
    for (const char* name : node_variables)
      node = node ? node : number_field(member.capture->variables, name);
    return std::tuple(member.is_helper, node, member.capture, member.process->gpus.begin()->second.place,
                      member.process->pid);
  };
  std::ranges::sort(members, {}, order);
  job.world_size = 0;
  for (const Member& member : members) member.process->rank = job.world_size++;
  if (members.size() > 1) {
    job.notes.emplace_back(
        job.captures.size() == 1
            ? "the file does not tell its processes' ranks, so they are numbered by their GPUs"
            : "the files do not tell each process a rank of its own, so they are numbered in "
              "the order of their files and GPUs; put rank-N in a file's name to choose");
  }
}

void leave_out_helpers(CapturedJob& job) {
  for (Capture& capture : job.captures) {
    const auto has_no_rank = [](const auto& entry) { return entry.second.rank < 0; };
    if (const size_t count = std::erase_if(capture.processes, has_no_rank); count > 0) {
      job.notes.push_back(fmt::format("{}: left out {} with no rank and hardly any GPU work", capture.path,
                                      counted(count, "helper")));
    }
  }
}

void drop_copies(CapturedJob& job) {
  using Identity = std::tuple<std::string, uint32_t, uint64_t, int64_t, int64_t, Fields>;
  std::map<Identity, std::string> known;
  std::erase_if(job.captures, [&](const Capture& capture) {
    const auto& [id, process] = *capture.processes.begin();
    const auto [first, is_new] =
        known.try_emplace({process.host, id, process.work, capture.base_ns + process.span.start,
                           capture.base_ns + process.span.end, capture.variables},
                          capture.path);
    const auto own = importing::rank_in_path(capture.path), other = importing::rank_in_path(first->second);
    if (is_new || (own && other && own != other)) return false;
    job.notes.push_back(
        fmt::format("{} is the same export as {}, and counts once", capture.path, first->second));
    return true;
  });
}

// Containers on different machines may have one name. They then differ in when their machines were started.
void name_hosts_apart(const Members& members) {
  constexpr Time same_boot = 1min;
  std::map<std::string, std::vector<int64_t>> boots;
  std::map<const Capture*, int> first_ranks;
  for (const auto& [capture, process, is_helper, is_alone] : members) {
    if (process->host.empty())
      process->host = fmt::format("rank-{}", first_ranks.try_emplace(capture, process->rank).first->second);
    if (capture->system_clock_ns <= 0 || capture->base_ns <= 0) continue;
    const int64_t boot = capture->base_ns - capture->system_clock_ns;
    std::vector<int64_t>& known = boots[process->host];
    const auto place =
        std::ranges::find_if(known, [&](int64_t other) { return Time(std::abs(other - boot)) < same_boot; }) -
        known.begin();
    if (place == std::ssize(known)) known.push_back(boot);
    if (place > 0) process->host += fmt::format("-{}", place + 1);
  }
}

void align_hosts(Members members, CapturedJob& job) {
  std::ranges::sort(members, {}, [](const Member& member) { return member.process->rank; });
  std::vector<importing::TracedHost> hosts;
  std::map<std::string, size_t> places;
  for (const Member& member : members) {
    const auto [place, is_new] = places.try_emplace(member.process->host, hosts.size());
    if (is_new) hosts.emplace_back();
    const Span span = member.process->span;
    hosts[place->second].add(member.process->meetings, member.capture->base_ns, span.end - span.start);
  }
  align_wall_clocks(hosts);
  for (const Member& member : members) {
    member.process->shift_ns = hosts[places[member.process->host]].shift.value();
    job.largest_shift = std::max(job.largest_shift, Time(std::abs(member.process->shift_ns)));
  }
}

// Files that were not recorded at the same time are of several jobs, or several captures of one.
void check_overlap(const Members& members) {
  std::map<const Capture*, Span> spans;
  for (const Member& member : members) spans[member.capture].widen(member.span());
  std::vector<std::pair<const Capture*, Span>> by_start(spans.begin(), spans.end());
  std::ranges::sort(by_start, {}, [](const auto& one) { return one.second.start; });
  for (auto latest = by_start[0]; const auto& next : by_start) {
    if (next.second.start > latest.second.end) {
      throw std::runtime_error(
          fmt::format("{} and {} are not ranks of one job: the second starts {} after the first ends. Import "
                      "each by itself",
                      latest.first->path, next.first->path,
                      format_long_time(Time(next.second.start - latest.second.end))));
    }
    if (next.second.end > latest.second.end) latest = next;
  }
}

Span span_of_all(const Members& members) {
  Span span;
  for (const Member& member : members) span.widen(member.span());
  if (span.end - span.start > importing::max_span_ns)
    throw std::runtime_error(
        "the processes lie more than 100 days apart. Import each job's files by themselves");
  return span;
}

}  // namespace

CapturedJob arrange_captures(std::vector<Capture> captures) {
  CapturedJob job;
  job.captures = std::move(captures);
  drop_copies(job);
  Members members = members_of(job.captures);
  const bool are_told = std::ranges::any_of(
      rank_sources(), [&](const RankSource& source) { return number_by(source, members, job); });
  if (!are_told) {
    check_overlap(members);
    number_in_order(members, job);
  }
  leave_out_helpers(job);
  members = members_of(job.captures);
  name_hosts_apart(members);
  span_of_all(members);
  if (!job.captures[0].is_ours) align_hosts(members, job);
  job.span = span_of_all(members);
  return job;
}

}  // namespace gpu_profile::nsys
