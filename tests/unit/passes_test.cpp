// The table of passes, and how their results travel.
#include "core/analysis/passes.hpp"

#include <filesystem>
#include <set>

#include "core/analysis/kernels/pass.hpp"
#include "core/base/descriptor.hpp"
#include "tests/unit/unit.hpp"

using namespace gpu_profile;

namespace {

struct LongestGap {
  Time length{0};
  std::string range;

  void serialize(auto& archive) { archive(length, range); }
};

}  // namespace

TEST(a_pass_needs_only_earlier_passes) {
  std::set<std::string_view> earlier;
  for (const ListedPass& listed : passes()) {
    for (const std::string_view need : listed.needs) EXPECT_EQ(earlier.contains(need) ? "" : need, "");
    earlier.insert(listed.folder);
  }
}

TEST(a_pass_includes_only_the_passes_that_it_needs) {
  std::map<std::string, std::set<std::string_view>> needs;
  for (const ListedPass& listed : passes()) {
    needs[std::string(listed.folder)].insert(listed.folder);
    needs[std::string(listed.folder)].insert(listed.needs.begin(), listed.needs.end());
  }
  const std::string analysis = std::string(std::getenv("GPU_PROFILE_SOURCE")) + "/core/analysis/";
  size_t checked = 0;
  for (const auto& [folder, allowed] : needs) {
    for (const auto& file : std::filesystem::directory_iterator(analysis + folder)) {
      if (!file.path().string().ends_with("pp")) continue;
      for (const std::string& line : split(read_small_file(file.path()), '\n')) {
        const std::vector<std::string> parts = split(line, '/');
        if (!line.starts_with("#include \"core/analysis/") || parts.size() < 4) continue;
        EXPECT_EQ(allowed.contains(parts[2]) ? "" : file.path().string() + ": " + line, "");
        ++checked;
      }
    }
  }
  EXPECT(checked > needs.size());
}

TEST(a_result_of_any_type_reaches_the_root) {
  RankSummary rank;
  EXPECT(from_wire<RankSummary>(to_wire(rank)).results.find<LongestGap>() == nullptr);
  EXPECT_EQ(rank.get<LongestGap>().length, 0ns);
  rank.results.put(LongestGap{7ms, "load"});
  const auto received = from_wire<RankSummary>(to_wire(rank));
  EXPECT_EQ(received.get<LongestGap>().length, 7ms);
  EXPECT_EQ(received.get<LongestGap>().range, "load");
}

TEST(totals_are_summed_also_where_a_member_has_none) {
  Totals one, other, sum;
  one.put(KernelTotals{{{"gemm", {2, 10ms}}, {"add", {1, 1ms}}}});
  other.put(KernelTotals{{{"add", {30, 20ms}}}});
  for (const Totals& part : {Totals(), one, Totals(), other}) sum.add(from_wire<Totals>(to_wire(part)));
  const auto rows = sum.get<KernelTotals>().costliest_first();
  EXPECT_EQ(rows.size(), 2);
  EXPECT_EQ(std::tuple(rows[0].first, rows[0].second.calls, rows[0].second.total),
            std::tuple("add", 31U, 21ms));
  EXPECT_EQ(std::tuple(rows[1].first, rows[1].second.calls, rows[1].second.total),
            std::tuple("gemm", 2U, 10ms));
}
