// PyTorch's own ranges: their budget, PyTorch's version, and their table. tests/large has the real PyTorch.
#include <filesystem>

#include "core/base/descriptor.hpp"
#include "core/collector/sources/torch/libtorch.hpp"
#include "core/collector/sources/torch/range_budget.hpp"
#include "tests/unit/timelines.hpp"
#include "tests/unit/unit.hpp"

namespace torch_test {

using namespace gpu_profile;
using torch::RangeBudget;

TEST(a_flood_of_one_range_leaves_room_for_the_others) {
  RangeBudget budget;
  constexpr int64_t burst = RangeBudget::ranges_of_name * RangeBudget::seconds_saved;
  const auto flood = [&] {
    int64_t taken = 0;
    for (int call = 0; call < 100'000; ++call) taken += budget.take("item " + std::to_string(call)) ? 1 : 0;
    return taken;
  };
  EXPECT_EQ(flood(), burst);
  EXPECT_EQ(budget.take_refused(), 100'000 - burst);
  EXPECT(budget.take("forward"));
  budget.refill(100ms);
  EXPECT_EQ(flood(), RangeBudget::ranges_of_name / 10);
  budget.refill(1h);
  EXPECT_EQ(flood(), burst);
}

TEST(a_flood_of_different_ranges_leaves_room_for_those_that_give_steps) {
  RangeBudget budget;
  int64_t taken = 0;
  for (int call = 0; call < 100'000; ++call)
    taken += budget.take(std::string{static_cast<char>('a' + call % 26), static_cast<char>('a' + call % 23)})
                 ? 1
                 : 0;
  EXPECT_EQ(taken, RangeBudget::ranges_of_all * RangeBudget::seconds_saved);
  EXPECT(budget.take("Optimizer.step#SGD.step"));
  EXPECT(budget.take("enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__"));
}

TEST(pytorchs_version_comes_from_the_files_beside_its_library) {
  const auto version_with = [](const std::string& file, const std::string& text) {
    const std::filesystem::path folder = unit::scratch_folder();
    std::filesystem::create_directories((folder / file).parent_path());
    std::filesystem::create_directories(folder / "lib");
    replace_file(folder / file, text);
    return torch::version_beside(folder / "lib/libtorch_cpu.so");
  };
  EXPECT_EQ(version_with("version.py", "__all__ = ['__version__']\n__version__ = '2.10.0a0+gitabc'\n"),
            torch::Version{2, 10});
  EXPECT_EQ(version_with("include/torch/headeronly/version.h",
                         "#define TORCH_VERSION_MAJOR 3\n\n#define TORCH_VERSION_MINOR 1\n"),
            torch::Version{3, 1});
  EXPECT(!version_with("version.py", "__version__ = 'unknown'\ncuda = '12.1'\n"));
  EXPECT(!version_with("other.txt", ""));
}

TEST(pytorchs_ranges_have_a_table_apart_from_that_of_nvtx) {
  unit::TimelineMaker maker;
  maker.range("outer", 0, 1000);
  for (int step = 0; step < 3; ++step) {
    const int start = step * 200;
    maker.framework_range("batch " + std::to_string(step), start, start + 100);
    maker.framework_range("gloo:recv", start + 5, start + 90, 0, true);
    maker.kernel("gemm", start + 10);
    maker.framework_range("nccl:all_reduce", start + 20, start + 30, 0, true);
    maker.kernel("ncclDevKernel", start + 25);
    maker.kernel("other", start + 150);
  }
  const auto rows = [&](Category category) {
    std::vector<std::string> texts;
    for (const RangeRow& row : unit::range_table(maker.make(), category))
      texts.push_back(fmt::format("{} {} {}", fmt::join(row.path, "/"), row.times.calls, row.times.kernels));
    return texts;
  };
  EXPECT_EQ(rows(Category::nvtx_range), std::vector<std::string>{"outer 1 9"});
  EXPECT_EQ(rows(Category::framework_range), std::vector<std::string>{"batch 3 6", "batch/gloo:recv 3 0",
                                                                      "batch/nccl:all_reduce 3 3", " 0 3"});
}

}  // namespace torch_test
