#include "core/analysis/layout/tables.hpp"

#include "core/analysis/layout/groups.hpp"
#include "core/base/short_list.hpp"
#include "core/base/text.hpp"
#include "core/model/table.hpp"

namespace gpu_profile {
namespace {

// Enough to show the pattern, and JSON has all.
constexpr size_t most_groups_named = 4;
constexpr size_t longest_list_of_groups = 48;
// A group of more ranks than this is told by its stride.
constexpr size_t most_members_in_full = 16;

// Summed over all ranks.
struct RoleRow {
  GroupRole role = GroupRole::unknown;
  std::vector<const LayoutGroup*> groups;
  uint64_t calls = 0, bytes = 0;
  CommunicationTime time;
};

std::vector<RoleRow> rows_by_role(const Layout& layout, const RankGroup& ranks) {
  std::map<GroupRole, RoleRow> by_role;
  for (const LayoutGroup& group : layout.groups) by_role[group.role].groups.push_back(&group);
  for (const RankSummary* rank : ranks) {
    for (const Flow& flow : rank->get<Traffic>().flows) {
      RoleRow& row = by_role[role_in(layout, flow)];
      row.calls += flow.calls;
      row.bytes += flow.bytes;
      row.time += flow.time;
    }
  }
  std::vector<RoleRow> rows;
  for (auto& [role, row] : by_role) rows.emplace_back(std::move(row)).role = role;
  return rows;
}

// "0-1; 2-3; ...", with a pipeline's ranks as "0>2>4".
std::string members_text(const RoleRow& row) {
  std::vector<std::string> lists;
  for (const LayoutGroup* group :
       std::span(row.groups).first(std::min(row.groups.size(), most_groups_named))) {
    std::vector<int> numbers;
    std::vector<std::string> stages;
    for (const Rank rank : group->ranks) stages.push_back(std::to_string(numbers.emplace_back(number(rank))));
    lists.push_back(row.role == GroupRole::pipeline
                        ? join(stages, ">")
                        : strided_list(numbers, numbers.size() > most_members_in_full ? 0 : SIZE_MAX));
  }
  if (lists.size() < row.groups.size()) lists.emplace_back("...");
  return lists.empty() ? "?" : abridged(join(lists, "; "), longest_list_of_groups);
}

Table communication_table(const Summary& summary, const RankGroup& ranks) {
  const std::vector<RoleRow> rows = rows_by_role(summary.layout, ranks);
  const size_t parts = ranks.size() * std::max<size_t>(summary.grid.steady_steps, 1);
  const auto mean = [&](uint64_t sum) { return static_cast<double>(sum) / static_cast<double>(parts); };
  TableOf table("communication", rows);
  const auto add_time = [&](const char* field, const Heading& heading, auto part) {
    table.column(field, heading, Unit::time,
                 [&](const RoleRow& row) { return divided(std::invoke(part, row.time), parts); });
  };
  table.column("role", "role", Unit::text, [](const RoleRow& row) { return role_name(row.role); });
  table.column("groups", "groups", Unit::count, [](const RoleRow& row) { return row.groups.size(); });
  table.column("", "ranks", Unit::text, members_text);
  table.column("calls", "calls", Unit::real, [&](const RoleRow& row) { return mean(row.calls); });
  table.column("bytes", "bytes", Unit::bytes, [&](const RoleRow& row) {
    return row.bytes > 0 ? Json(std::llround(mean(row.bytes))) : Json();
  });
  add_time("exposed_ns", "exposed", &CommunicationTime::exposed);
  add_time("transfer_ns", "transfer", &CommunicationTime::transfer);
  add_time("wait_ns", "waiting", &CommunicationTime::wait);
  const bool has_unmatched =
      std::any_of(rows.begin(), rows.end(), [](const RoleRow& row) { return row.time.unmatched > Time(0); });
  add_time("unmatched_ns", has_unmatched ? Heading("unmatched") : no_heading, &CommunicationTime::unmatched);
  add_time("hidden_ns", "hidden", &CommunicationTime::hidden);
  table.in_json = true;
  if (rows.empty()) return table;
  const std::string scope = summary.steps ? "for the mean rank and step" : "for the mean rank";
  table.text = {{"Communication by kind of group, " + scope}};
  table.page = {{"Communication by kind of group, " + scope +
                 ". Exposed is the time in which the GPU only communicates, and hidden that in which it also "
                 "computes."},
                "layout",
                "Layout",
                "kinds of group"};
  return table;
}

// The pipelines of one shape.
struct BubbleRow {
  int stages = 0;
  std::optional<int> micro_batches, virtual_stages;
  size_t pipelines = 0;
  Time waited{0}, total{0};

  [[nodiscard]] std::optional<double> least() const {
    if (!micro_batches || !virtual_stages) return std::nullopt;
    return (stages - 1.0) / (*micro_batches * *virtual_stages + stages - 1.0);
  }
};

// A stage that has drained waits in whichever call next joins it with other stages.
std::vector<BubbleRow> bubble_rows(const Layout& layout, const RankGroup& ranks) {
  std::map<std::tuple<int, std::optional<int>, std::optional<int>>, BubbleRow> shapes;
  std::map<Rank, BubbleRow*> of_rank;
  for (const LayoutGroup& group : layout.groups) {
    if (group.role != GroupRole::pipeline || group.size == 0) continue;
    BubbleRow& row = shapes
                         .try_emplace({group.size, group.micro_batches, group.virtual_stages},
                                      BubbleRow{group.size, group.micro_batches, group.virtual_stages})
                         .first->second;
    ++row.pipelines;
    for (const Rank rank : group.ranks) of_rank[rank] = &row;
  }
  for (const RankSummary* rank : ranks) {
    const auto row = of_rank.find(rank->identity.rank);
    if (row == of_rank.end()) continue;
    row->second->total += rank->steady.total();
    for (const Flow& flow : rank->get<Traffic>().flows) {
      if (role_in(layout, flow) == GroupRole::pipeline || layout.between_stages.contains(flow.communicator))
        row->second->waited += flow.time.wait;
    }
  }
  std::vector<BubbleRow> rows;
  for (const auto& [shape, row] : shapes) rows.push_back(row);
  return rows;
}

Table bubble_table(const Summary& summary, const RankGroup& ranks) {
  const std::vector<BubbleRow> rows = bubble_rows(summary.layout, ranks);
  TableOf table("pipelines", rows);
  table.column("count", "pipelines", Unit::count, &BubbleRow::pipelines);
  table.column("stages", "stages", Unit::count, &BubbleRow::stages);
  table.column("virtual_stages", "virtual stages", Unit::count, &BubbleRow::virtual_stages);
  table.column("micro_batches", "micro-batches", Unit::count, &BubbleRow::micro_batches);
  table.column("bubble", "bubble", Unit::share,
               [](const BubbleRow& row) { return ratio(row.waited, row.total); });
  table.column("least_bubble", "least bubble", Unit::share, &BubbleRow::least);
  table.in_json = true;
  if (rows.empty()) return table;
  table.text = {
      {"Pipeline bubble: the time that stages wait for each other, and the least if they were even"}};
  table.page = {{"The bubble is the share of the time that the stages of a pipeline wait for each other. The "
                 "least is what even stages would leave, with as many micro-batches."},
                "layout",
                "Layout"};
  return table;
}

}  // namespace

void add_layout_tables(const Summary& summary, Tables& tables) {
  const RankGroup ranks = summary.main_ranks();
  tables.push_back(communication_table(summary, ranks));
  tables.push_back(bubble_table(summary, ranks));
}

}  // namespace gpu_profile
