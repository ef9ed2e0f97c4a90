#include "core/report/rank_remarks.hpp"

#include <fmt/core.h>

#include "core/analysis/watch/whole_run.hpp"
#include "core/base/statistics.hpp"
#include "core/report/watch_text.hpp"

namespace gpu_profile {
namespace {

// Which ranks such a finding or problem just misses is often chance, and so must not divide a table.
constexpr Percent most_ranks_with_odd_remark{25};

class RankRemarks : public RemarkedRanks {
 public:
  explicit RankRemarks(const RankGroup& ranks) {
    for (const RankSummary* rank : ranks) {
      by_number_[rank->identity.rank].push_back(rows.size());
      by_host_[rank->process.host].push_back(rows.size());
      rows.push_back({rank});
    }
  }

  // Of those numbers; only in one program, if that is given.
  [[nodiscard]] std::set<size_t> rows_of(const std::vector<Rank>& ranks, std::optional<size_t> program = {}) {
    std::set<size_t> found;
    for (const Rank rank : ranks) {
      for (const size_t row : by_number_[rank]) {
        if (!program || rows[row].rank->identity.program == *program) found.insert(row);
      }
    }
    return found;
  }

  [[nodiscard]] std::set<size_t> rows_of(const Problem& problem) {
    std::set<size_t> found = rows_of(problem.ranks);
    if (!problem.ranks.empty()) return found;
    for (const std::string& host : problem.hosts) found.insert(by_host_[host].begin(), by_host_[host].end());
    return found;
  }

  // What holds for all `among` sets no rank apart.
  void add(const std::set<size_t>& of, size_t among, const std::string& remark, bool blames) {
    if (of.size() >= among) return;
    if (exceeds(of.size(), most_ranks_with_odd_remark, among)) {
      widespread.emplace_back(remark, std::vector(of.begin(), of.end()));
      return;
    }
    for (const size_t row : of) {
      rows[row].remarks.push_back(remark);
      rows[row].is_blamed |= blames;
    }
  }

  // A remark for each of the sets, in words that have its name.
  void add_each(const std::map<std::string, std::set<size_t>>& sets, const char* words, bool blames) {
    for (const auto& [name, of] : sets) add(of, rows.size(), fmt::format(fmt::runtime(words), name), blames);
  }

 private:
  std::map<Rank, std::vector<size_t>> by_number_;
  std::map<std::string, std::vector<size_t>> by_host_;
};

// The summary's own part has the hang too.
const Program& program_at(const Summary& summary, size_t index) {
  return index == summary.longest_program ? summary : summary.programs.at(index);
}

void add_roles_of_ranks(const Summary& summary, RankRemarks& remarks) {
  std::set<std::string> models;
  std::set<size_t> programs;
  std::set<int> attempts;
  for (const RemarkedRank& row : remarks.rows) {
    if (!row.rank->gpus.empty()) models.insert(row.rank->gpus[0].gpu.name);
    programs.insert(row.rank->identity.program);
    attempts.insert(row.rank->identity.attempt);
  }
  models.erase("");
  for (RemarkedRank& row : remarks.rows) {
    const RankSummary& rank = *row.rank;
    if (programs.size() > 1) row.role.push_back(fmt::format("program {}", rank.identity.program + 1));
    if (attempts.size() > 1) row.role.push_back(fmt::format("attempt {}", rank.identity.attempt));
    if (models.size() > 1 && !rank.gpus.empty() && !rank.gpus[0].gpu.name.empty())
      row.role.push_back(rank.gpus[0].gpu.name);
  }
  for (const size_t program : programs) {
    for (int stage = 0; const std::vector<Rank>& ranks : program_at(summary, program).layout.stages) {
      for (const size_t row : remarks.rows_of(ranks, program)) remarks.rows[row].stage = stage;
      ++stage;
    }
  }
}

void add_remarks_of_findings(const Summary& summary, bool only_on_memory, RankRemarks& remarks) {
  std::map<size_t, size_t> rows_in_program;
  for (const RemarkedRank& row : remarks.rows) ++rows_in_program[row.rank->identity.program];
  for (const auto& [program, count] : rows_in_program) {
    for (size_t place = 1; const Finding& finding : program_at(summary, program).findings) {
      if (!only_on_memory || has_any(finding.kind, {"memory"}))
        remarks.add(remarks.rows_of(finding.ranks, program), count,
                    fmt::format("named by finding {} ({})", place, finding.kind), true);
      ++place;
    }
  }
}

void add_remarks_of_alerts(const Summary& summary, RankRemarks& remarks) {
  std::map<std::string, std::set<size_t>> by_kind;
  for (const Alert& alert : whole_run_of(summary).alerts) {
    by_kind[std::string(name_of(alert.kind))].merge(remarks.rows_of(alert.ranks));
  }
  remarks.add_each(by_kind, "named by a {} alert", true);
}

void add_remarks_of_problems(const Summary& summary, RankRemarks& remarks) {
  std::map<std::string, std::set<size_t>> problems, endings;
  for (const Problem& problem : summary.problems) {
    // One that all ranks have must not cover up another of its kind.
    if (std::set<size_t> of = remarks.rows_of(problem); of.size() < remarks.rows.size())
      problems[problem.kind].merge(of);
  }
  remarks.add_each(problems, "named by a problem ({})", false);
  for (size_t row = 0; row < remarks.rows.size(); ++row) {
    const RankSummary& rank = *remarks.rows[row].rank;
    const Ending& ending = rank.process.ending;
    // These have no figures to share with others, however many they are.
    if (!rank.gpu_time || !rank.gpu_time->span)
      remarks.rows[row].remarks.emplace_back(rank.gpu_time ? "no GPU work inside the window" : "not traced");
    if (ending.how == Ending::How::exited && ending.number.value_or(0) != 0)
      endings[fmt::format("failed with exit code {}", ending.number.value_or(0))].insert(row);
  }
  remarks.add_each(endings, "{}", false);
}

void add_remarks_of_throttling(const RunWatch& watch, RankRemarks& remarks) {
  std::map<std::string, std::set<size_t>> by_cause;
  for (const WatchedRank& rank : watch.ranks) {
    if (rank.rank && !rank.gpus.empty() && rank.gpus[0].throttling != 0)
      by_cause[throttling_text(rank.gpus[0].throttling)].merge(remarks.rows_of({*rank.rank}));
  }
  remarks.add_each(by_cause, "throttled by {}", false);
}

}  // namespace

RemarkedRanks remarked_ranks(const Summary& summary, const RankGroup& ranks, RemarksOn subject) {
  RankRemarks remarks(ranks);
  add_roles_of_ranks(summary, remarks);
  add_remarks_of_findings(summary, subject == RemarksOn::memory, remarks);
  if (subject != RemarksOn::memory) add_remarks_of_alerts(summary, remarks);
  if (subject == RemarksOn::gpu_time) add_remarks_of_problems(summary, remarks);
  if (const auto& watch = whole_run_of(summary).watch; watch && subject == RemarksOn::watch)
    add_remarks_of_throttling(*watch, remarks);
  return {std::move(remarks.rows), std::move(remarks.widespread)};
}

}  // namespace gpu_profile
