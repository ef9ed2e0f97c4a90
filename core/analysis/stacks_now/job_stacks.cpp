#include "core/analysis/stacks_now/job_stacks.hpp"

#include "core/base/text.hpp"
#include "core/model/ranks.hpp"

namespace gpu_profile {
namespace {

// Of each kind of motion. Nobody reads more, and with it a message stays small in a job of any size.
constexpr size_t most_groups_of_motion = 32;
// Equal notes are merged, but one may name its process.
constexpr size_t most_notes_on_stacks = 4;

// The rarest stacks are the odd ones, and the commonest say what the job does. Those between are given up.
void bound_groups(JobStacks& job) {
  std::map<Motion, std::vector<StackGroup>> by_motion;
  std::vector<StackGroup> kept;
  for (StackGroup& group : job.groups)
    (group.is_assorted ? kept : by_motion[group.motion]).push_back(std::move(group));
  job.groups = std::move(kept);
  for (auto& [motion, groups] : by_motion) {
    std::stable_sort(groups.begin(), groups.end(),
                     [](const auto& a, const auto& b) { return a.members.size() < b.members.size(); });
    for (size_t place = 0; place < groups.size(); ++place) {
      if (std::min(place, groups.size() - 1 - place) < most_groups_of_motion / 2) {
        job.groups.push_back(std::move(groups[place]));
      } else {
        job.add(
            StackGroup{.motion = motion, .is_assorted = true, .members = std::move(groups[place].members)});
      }
    }
  }
}

std::string key_of_process(const AskedProcess& process) {
  return std::to_string(process.node) + "." + std::to_string(process.pid);
}

void number_ranks(JobStacks& job) {
  std::vector<ProcessInfo> processes;
  for (const StackGroup& group : job.groups) {
    for (const AskedProcess& member : group.members)
      processes.push_back(info_for_ranking(member, job.nodes[member.node]));
  }
  const Ranking ranking = assign_ranks(processes);
  // Ranks that only have their order cannot be counted across a node that is missing, and it takes in a
  // process only once that has done work.
  const bool is_known =
      ranking.source != "order" || (job.silent_hosts.empty() && ranking.ranks.size() == processes.size());
  std::map<std::string, Rank> ranks;
  if (is_known) {
    job.rank_source = ranking.source;
    job.expected_ranks = ranking.expected;
    for (const RankIdentity& rank : ranking.ranks) ranks[rank.file] = rank.rank;
  }
  const auto name = [&](AskedProcess& process) {
    if (const auto found = ranks.find(key_of_process(process)); found != ranks.end())
      process.rank = found->second;
    process.identity.clear();
  };
  for (StackGroup& group : job.groups) {
    name(group.example);
    std::for_each(group.members.begin(), group.members.end(), name);
    job.helpers +=
        std::erase_if(group.members, [&](const AskedProcess& one) { return is_known && !one.rank; });
    std::sort(group.members.begin(), group.members.end(), [](const AskedProcess& a, const AskedProcess& b) {
      return std::tie(a.rank, a.node, a.pid) < std::tie(b.rank, b.node, b.pid);
    });
  }
  std::erase_if(job.groups, [](const StackGroup& group) { return group.members.empty(); });
}

// A few ranks that move while the rest wait are what those wait for. If most move, the job is at work.
void put_odd_first(std::vector<StackGroup>& groups) {
  std::map<Motion, size_t> ranks;
  for (const StackGroup& group : groups) ranks[group.motion] += group.members.size();
  const bool most_move = ranks[Motion::moving] > ranks[Motion::spinning] + ranks[Motion::waiting];
  const auto oddness = [&](const StackGroup& group) {
    // One that polls may be as stuck as one that is blocked, so there the number of ranks decides.
    const Motion kind = group.motion == Motion::still ? Motion::blocked : group.motion;
    const bool is_healthy = most_move && kind == Motion::moving;
    const AskedProcess& first = group.members[0];
    return std::tuple(is_healthy, kind, group.is_assorted,
                      is_healthy ? SIZE_MAX - group.members.size() : group.members.size(), group.motion,
                      first.rank, first.node, first.pid);
  };
  std::sort(groups.begin(), groups.end(),
            [&](const StackGroup& a, const StackGroup& b) { return oddness(a) < oddness(b); });
}

}  // namespace

ProcessInfo info_for_ranking(const AskedProcess& asked, const std::string& host) {
  const auto number = [&](const char* name) { return parse_number<int>(field(asked.identity, name)); };
  ProcessInfo process;
  process.file = key_of_process(asked);
  process.host = host;
  process.pid = number("pid").value_or(asked.pid);
  process.parent_pid = number("parent").value_or(0);
  process.variables = asked.identity;
  process.alive = {Time(0), Time(1)};
  GpuInfo& gpu = process.gpus.emplace_back();
  gpu.use = asked.identity.contains("worked") ? recording::DeviceUse::worked : recording::DeviceUse::opened;
  gpu.pci = field(asked.identity, "pci");
  if (const auto rank = number("nccl")) process.largest_communicator = Membership{0, 0, *rank};
  return process;
}

void JobStacks::add(StackGroup group) {
  const auto same = std::find_if(groups.begin(), groups.end(), [&](const StackGroup& known) {
    return std::tie(known.motion, known.is_assorted, known.standing) ==
           std::tie(group.motion, group.is_assorted, group.standing);
  });
  if (same == groups.end()) return groups.push_back(std::move(group));
  if (std::tie(group.example.node, group.example.pid) < std::tie(same->example.node, same->example.pid))
    std::swap(*same, group);
  std::move(group.members.begin(), group.members.end(), std::back_inserter(same->members));
}

void JobStacks::add_note(const std::string& note) {
  if (notes.size() < most_notes_on_stacks && std::find(notes.begin(), notes.end(), note) == notes.end())
    notes.push_back(note);
}

void JobStacks::add(JobStacks other) {
  for (StackGroup& group : other.groups) {
    std::erase_if(group.members, [&](const AskedProcess& member) { return nodes.contains(member.node); });
    if (!group.members.empty()) add(std::move(group));
  }
  nodes.merge(other.nodes);
  for (const std::string& note : other.notes) add_note(note);
  bound_groups(*this);
}

void JobStacks::conclude(const std::vector<std::string>& hosts) {
  for (size_t index = 0; index < hosts.size(); ++index) {
    if (!nodes.contains(static_cast<int>(index))) silent_hosts.push_back(hosts[index]);
  }
  number_ranks(*this);
  put_odd_first(groups);
}

}  // namespace gpu_profile
