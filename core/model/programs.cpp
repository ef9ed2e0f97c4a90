#include "core/model/programs.hpp"

#include <map>
#include <set>

namespace gpu_profile {
namespace {

struct RankLife {
  RankIdentity* identity;
  Interval alive;
};

struct RanksTogether {
  Interval alive;
  std::set<Rank> numbers{};
  std::vector<RankIdentity*> members{};
};

}  // namespace

// The longest processes come first, so that a short one before or after them cannot take their rank's place.
// Ranks that a launcher has numbered belong together even if they were too short to meet.
size_t assign_programs(Ranking& ranking, const std::vector<ProcessInfo>& processes) {
  std::map<std::string_view, const ProcessInfo*> by_file;
  for (const ProcessInfo& process : processes) by_file[process.file] = &process;
  std::vector<RankLife> lives;
  for (RankIdentity& identity : ranking.ranks) lives.push_back({&identity, by_file.at(identity.file)->alive});
  std::stable_sort(lives.begin(), lives.end(),
                   [](const RankLife& a, const RankLife& b) { return a.alive.length() > b.alive.length(); });
  const bool are_numbered = ranking.source != "order" || (!processes.empty() && processes[0].imported);

  std::vector<RanksTogether> programs;
  for (const auto& [identity, alive] : lives) {
    RanksTogether* nearest = nullptr;
    Time most = are_numbered ? -never : Time(0);
    for (RanksTogether& program : programs) {
      // It is negative for the time between the two.
      const Time overlap =
          std::min(alive.end, program.alive.end) - std::max(alive.start, program.alive.start);
      if (overlap > most && !program.numbers.contains(identity->rank))
        std::tie(most, nearest) = std::pair(overlap, &program);
    }
    if (nearest == nullptr) nearest = &programs.emplace_back(RanksTogether{alive});
    nearest->numbers.insert(identity->rank);
    nearest->members.push_back(identity);
  }
  std::stable_sort(programs.begin(), programs.end(), [](const RanksTogether& a, const RanksTogether& b) {
    return a.alive.start < b.alive.start;
  });
  for (size_t program = 0; program < programs.size(); ++program) {
    for (RankIdentity* identity : programs[program].members) identity->program = program;
  }
  return std::max<size_t>(programs.size(), 1);
}

}  // namespace gpu_profile
