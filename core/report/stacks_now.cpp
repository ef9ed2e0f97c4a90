#include "core/report/stacks_now.hpp"

#include <fmt/core.h>

#include <set>

#include "core/report/json.hpp"
#include "core/report/large_job_text.hpp"
#include "core/report/stack_views.hpp"
#include "core/report/text_grid.hpp"

namespace gpu_profile {
namespace {

// These fill about two screens. The next groups get a line each, and the rest are only in JSON.
constexpr size_t most_whole_stacks = 5, most_groups_in_text = 20;
constexpr size_t indent_of_live_stack = 2;

std::vector<Rank> ranks_in(const std::vector<AskedProcess>& members) {
  std::vector<Rank> ranks;
  for (const AskedProcess& member : members) {
    if (member.rank) ranks.push_back(*member.rank);
  }
  return ranks;
}

std::vector<Rank> missing_ranks_of(const JobStacks& job) {
  std::set<Rank> present;
  for (const StackGroup& group : job.groups) {
    for (const Rank rank : ranks_in(group.members)) present.insert(rank);
  }
  std::vector<Rank> missing;
  for (int rank = 0; rank < job.expected_ranks; ++rank) {
    if (!present.contains(Rank{rank})) missing.push_back(Rank{rank});
  }
  return missing;
}

// "rank 1 (n2, pid 4711)", "ranks 0,2-7 (n1, n2)".
std::string who_is_in(const std::vector<AskedProcess>& members, const JobStacks& job) {
  std::set<std::string, decltype(&natural_less)> hosts(natural_less);
  for (const AskedProcess& member : members) hosts.insert(job.nodes.at(member.node));
  const std::vector<Rank> ranks = ranks_in(members);
  const std::string count = members.size() == 1 ? "a rank" : counted(members.size(), "rank");
  return fmt::format("{} ({}{})", ranks.empty() ? count : ranks_in_brief(ranks),
                     name_hosts({hosts.begin(), hosts.end()}),
                     members.size() == 1 ? fmt::format(", pid {}", members[0].pid) : "");
}

std::string what_they_do(const StackGroup& group) {
  const std::string& object = group.members[0].object;
  const bool objects_differ = std::any_of(group.members.begin(), group.members.end(),
                                          [&](const AskedProcess& one) { return one.object != object; });
  const std::string state = group.is_assorted ? ""
                                              : ", " + standing_state(group.standing, object) +
                                                    (objects_differ ? " and others" : "");
  switch (group.motion) {
    case Motion::stopped: return "not answering, since a signal such as SIGSTOP or a debugger has stopped it";
    case Motion::unanswered: return "not answering; the process may be frozen, or its disk may have stalled";
    case Motion::blocked: return "standing still" + state;
    case Motion::still: return "staying at one line" + state;
    case Motion::moving: return "moving";
    case Motion::spinning: return "busy in native code, as when it waits for the GPU or for other ranks";
    case Motion::waiting: return standing_state({.waits = true}, "");
    case Motion::unsampled: break;
  }
  return "its threads cannot be looked at; the report's problems will say why";
}

bool was_seen(const StackGroup& group) {
  return group.motion > Motion::unanswered && group.motion != Motion::unsampled;
}

std::string other_threads_text(const StackGroup& group, const JobStacks& job) {
  if (group.other_threads.empty()) return "";
  std::string text = "  other threads";
  if (group.members.size() > 1) text += " of " + who_is_in({group.example}, job);
  text = printable(text) + ":\n";
  for (const OtherThreads& threads : group.other_threads) {
    const std::string place = standing_place(threads.standing.stack, job.user_code);
    text +=
        paragraph("    ", fmt::format("{}{}: {}{}", threads.name,
                                      threads.count > 1 ? fmt::format(" ({} threads)", threads.count) : "",
                                      place.empty() ? "" : place + ", ",
                                      standing_state(threads.standing, threads.object)));
  }
  return text + (group.unlisted_threads > 0
                     ? "    and " + counted(group.unlisted_threads, "more thread") + "\n"
                     : "");
}

std::string group_text(const StackGroup& group, const JobStacks& job, bool is_whole) {
  std::string heading = capitalised(who_is_in(group.members, job)) + ": " + what_they_do(group);
  if (!was_seen(group)) return paragraph("", heading);
  const std::optional<Where> where = where_in(group.standing.stack, job.user_code);
  if (group.is_assorted) return paragraph("", heading + ", at various places");
  if (!group.thread.empty()) heading += ", in the thread " + group.thread;
  if (!is_whole)
    return paragraph("", heading + (where ? ", " + standing_place(where->stack, job.user_code) : ""));
  return paragraph("", heading) +
         (where ? stack_lines(where->stack, where->frame, indent_of_live_stack)
                : std::string(group.standing.moves ? "    no frame was the same in all looks\n"
                                                   : "    its stack could not be read\n")) +
         (group.standing.moves ? "" : other_threads_text(group, job));
}

std::string absences_text(const JobStacks& job) {
  std::string text;
  if (!job.silent_hosts.empty())
    text += paragraph("  ! ", "Not answering: " + name_hosts(job.silent_hosts) +
                                  ". Such a node may be down, cut off or frozen.");
  if (const std::vector<Rank> missing = missing_ranks_of(job); !missing.empty()) {
    text += paragraph(
        "  ! ",
        fmt::format("Nothing is known of {}. Such a rank {}has not opened a GPU yet, or has ended.",
                    ranks_in_brief(missing), job.silent_hosts.empty() ? "" : "is on one of those nodes, "));
  }
  for (const std::string& note : job.notes) text += paragraph("  ! ", note);
  return text;
}

Json group_json(const StackGroup& group, const JobStacks& job) {
  constexpr std::array motions{"stopped", "not-answering", "blocked", "still",
                               "moving",  "spinning",      "waiting", "unsampled"};
  Json processes = Json::array();
  for (const AskedProcess& member : group.members) {
    processes.push_back({{"rank", to_value(member.rank)},
                         {"host", job.nodes.at(member.node)},
                         {"pid", member.pid},
                         {"object", null_if_empty(member.object)}});
  }
  Json others = Json::array();
  for (const OtherThreads& threads : group.other_threads) {
    others.push_back({{"name", threads.name},
                      {"count", threads.count},
                      {"state", state_json(threads.standing.state)},
                      {"object", null_if_empty(threads.object)},
                      {"where", where_json(where_in(threads.standing.stack, job.user_code))}});
  }
  const bool has_example = was_seen(group) && !group.is_assorted;
  return {{"ranks", ranks_in(group.members)},
          {"motion", motions.at(static_cast<size_t>(group.motion))},
          {"state", state_json(group.standing.state)},
          {"thread", null_if_empty(group.thread)},
          {"where", where_json(where_in(group.standing.stack, job.user_code))},
          {"processes", std::move(processes)},
          {"other_threads", !has_example ? Json()
                                         : Json{{"host", job.nodes.at(group.example.node)},
                                                {"pid", group.example.pid},
                                                {"threads", std::move(others)},
                                                {"unlisted", group.unlisted_threads}}}};
}

}  // namespace

std::string job_stacks_text(const std::string& profile, const JobStacks& job) {
  size_t ranks = 0;
  std::set<int> nodes;
  for (const StackGroup& group : job.groups) {
    ranks += group.members.size();
    for (const AskedProcess& member : group.members) nodes.insert(member.node);
  }
  std::string text = printable(fmt::format(
      "{}: {} on {}{}", profile, counted(ranks, "rank"), counted(nodes.size(), "node"),
      job.helpers == 0 ? "" : fmt::format("; {} with a GPU left out", counted(job.helpers, "helper"))));
  text += "\n" + absences_text(job);
  // Of a job that is at work, one stack says enough.
  bool has_moving = false;
  size_t whole = 0;
  for (size_t place = 0; place < std::min(job.groups.size(), most_groups_in_text); ++place) {
    const StackGroup& group = job.groups[place];
    const bool is_repeat = group.standing.moves && std::exchange(has_moving, true);
    const bool is_whole = was_seen(group) && !is_repeat && whole++ < most_whole_stacks;
    text += "\n" + group_text(group, job, is_whole);
  }
  if (job.groups.size() > most_groups_in_text)
    text += "\n--json also has " + counted(job.groups.size() - most_groups_in_text, "further group") + ".\n";
  return text;
}

std::string job_stacks_json(const std::string& profile, const JobStacks& job) {
  Json groups = Json::array();
  for (const StackGroup& group : job.groups) groups.push_back(group_json(group, job));
  return json_text({{"profile", profile},
                    {"rank_source", null_if_empty(job.rank_source)},
                    {"silent_hosts", job.silent_hosts},
                    {"missing_ranks", missing_ranks_of(job)},
                    {"helpers", job.helpers},
                    {"notes", job.notes},
                    {"groups", std::move(groups)}},
                   {});
}

}  // namespace gpu_profile
