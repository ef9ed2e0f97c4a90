// The Python frames of imported traces.
#include "core/import/kineto/python_stacks.hpp"

#include "core/import/kineto/python_names.hpp"
#include "core/model/stack.hpp"
#include "tests/unit/unit.hpp"

namespace python_stacks_test {

using namespace gpu_profile;
using namespace gpu_profile::kineto;

struct Imported {
  explicit Imported(size_t calls_in_hand = PythonStacks::usual_calls_in_hand)
      : stacks(
            dictionary, [this](const recording::ThreadSample& row) { rows.push_back(row); }, calls_in_hand) {}

  void call(const std::string& name, int64_t start_us, int64_t end_us, uint32_t thread = 1) {
    stacks.add(thread, {start_us * 1000, end_us * 1000}, name);
  }

  std::string text_of(recording::Id id) {
    if (id == 0) return "";
    const recording::Frame& frame = batch.rows<recording::Frame>().at(id - 1);
    return text_of(frame.caller) +
           fmt::format("/{}:{}", batch.rows<recording::String>().at(frame.function - 1).text, frame.line);
  }

  std::vector<std::string> texts() {
    std::vector<std::string> all;
    for (const recording::ThreadSample& row : rows)
      all.push_back(
          fmt::format("{} {}+{} {}", row.thread, row.start / 1000, row.duration / 1000, text_of(row.python)));
    return all;
  }

  recording::Batch batch;
  recording::Dictionary dictionary{batch};
  std::vector<recording::ThreadSample> rows;
  PythonStacks stacks;
};

TEST(names_of_python_events_become_frames) {
  const auto read = [](const char* name) {
    const PythonName parts = python_name(name);
    return fmt::format("{}|{}|{}", parts.function, parts.file, parts.line);
  };
  EXPECT_EQ(read("my (old) code/train.py(12): main"), "main|my (old) code/train.py|12");
  EXPECT_EQ(read("<built-in method item of Tensor object at 0x7f00>"), "Tensor.item|<built-in>|0");
  EXPECT_EQ(read("<built-in method cat of type object at 0x7f00>"), "cat|<built-in>|0");
  EXPECT_EQ(read("<built-in method  of PyCapsule object at 0x7f00>"), "|<built-in>|0");
  EXPECT_EQ(read("<built-in function len>"), "len|<built-in>|0");
  EXPECT_EQ(read("<built-in >"), "|<built-in>|0");
  EXPECT_EQ(read("something else"), "something else||0");
}

TEST(an_imported_stack_tells_the_users_files_from_libraries) {
  Stack stack;
  for (const char* name : {"train.py(1): <module>", "datasets/mine.py(7): load", "nn.Module: Linear_0",
                           "datasets/arrow_dataset.py(9): get", "torch/serialization.py(3): save",
                           "json/__init__.py(5): dumps", "<built-in function len>"}) {
    const PythonName parts = python_name(name);
    stack.push_back({parts.function, parts.file, parts.line});
  }
  EXPECT_EQ(own_frame(stack, {}), 1U);
  EXPECT_EQ(library_module(stack[4]), "torch.serialization");
  EXPECT_EQ(library_module(stack[5]), "json");
}

TEST(python_calls_in_any_order_become_successive_stretches) {
  Imported trace;
  trace.call("<built-in function sleep>", 3000, 4000);
  trace.call("a.py(9): hook", 6000, 7001);  // rounded past its caller's end
  trace.call("<built-in function run>", 5000, 7000);
  trace.call("a.py(5): load", 2000, 4000);
  trace.call("a.py(7): work", 2500, 3500, 2);
  trace.stacks.add(1, {1'000'000, INT64_MAX}, "a.py(1): main");
  EXPECT_EQ(trace.stacks.finish(8'000'000), 0);
  EXPECT_EQ(trace.texts(),
            std::vector<std::string>{"1 1000+1000 /main:1", "1 2000+1000 /main:1/load:5",
                                     "1 3000+1000 /main:1/load:5/sleep:0", "1 4000+1000 /main:1",
                                     "1 5000+1000 /main:1/run:0", "1 6000+1000 /main:1/hook:9",
                                     "1 7000+1000 /main:1", "2 2500+1000 /work:7"});
}

TEST(frames_from_before_the_trace_have_no_line) {
  Imported trace;
  trace.call("a.py(17): main", 0, 3000);
  trace.call("torch/profiler/profiler.py(900): step", 0, 1000);
  trace.call("a.py(5): load", 1000, 3000);
  trace.stacks.finish(3'000'000);
  EXPECT_EQ(trace.texts(), std::vector<std::string>{"1 0+1000 /main:0/step:0", "1 1000+2000 /main:0/load:5"});
}

TEST(short_python_calls_are_thinned_and_keep_their_shares) {
  Imported trace(1000);
  constexpr int64_t turns = 50'000;
  trace.call("a.py(1): main", 0, turns * 10);
  for (int64_t turn = 0; turn < turns; ++turn) {
    trace.call("a.py(5): small", turn * 10, turn * 10 + 2);
    trace.call("a.py(9): large", turn * 10 + 2, turn * 10 + 9);
  }
  trace.call("a.py(20): late", 5, 6);
  EXPECT_EQ(trace.stacks.finish(turns * 10'000), 1);
  EXPECT(trace.rows.size() <= turns / 10);
  std::map<std::string, double> shares;
  recording::Ticks end = 0;
  for (const recording::ThreadSample& row : trace.rows) {
    EXPECT_EQ(std::exchange(end, row.start + row.duration), row.start);
    shares[trace.text_of(row.python)] += static_cast<double>(row.duration) / (turns * 10'000);
  }
  EXPECT_EQ(end, turns * 10'000);
  EXPECT(std::abs(shares["/main:1/small:5"] - 0.2) < 0.02);
  EXPECT(std::abs(shares["/main:1/large:9"] - 0.7) < 0.02);
}

}  // namespace python_stacks_test
