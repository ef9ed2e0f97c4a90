// Turns a trace's Python calls into the stack that each thread had over time, in bounded memory.
#pragma once

#include <functional>
#include <map>
#include <queue>
#include <random>
#include <unordered_map>

#include "core/import/times.hpp"
#include "core/recording/dictionary.hpp"

namespace gpu_profile::kineto {

using importing::Span;

class PythonStacks {
 public:
  // So many calls take 64 MB. PyTorch writes them in the order of time, and others may differ by this many.
  static constexpr size_t usual_calls_in_hand = 1U << 21;

  using Store = std::function<void(const recording::ThreadSample&)>;
  PythonStacks(recording::Dictionary& dictionary, Store store, size_t calls_in_hand = usual_calls_in_hand)
      : dictionary_(dictionary), store_(std::move(store)), calls_in_hand_(calls_in_hand) {}

  // The span ends at INT64_MAX if the call never did.
  void add(uint32_t thread, Span span, std::string_view name);

  // Asks for a thread's exact stack at an instant. The answer has the question's number, the innermost frame,
  // and when that was called. There is none if the thread had no stack then.
  using Answer = std::function<void(uint32_t number, recording::Id frame, int64_t since)>;
  void answer_to(Answer answer) { answer_ = std::move(answer); }
  void ask(uint32_t thread, int64_t time, uint32_t number);

  // Returns how many calls came too far out of order to be used.
  uint64_t finish(int64_t end_of_trace);

 private:
  struct Function {
    recording::Id name = 0, file = 0;
    uint32_t line = 0;
    bool is_built_in = false;
    bool starts_tracing = false;  // a stack that has it was there before the trace began

    bool operator==(const Function&) const = default;
  };

  struct Call {
    Span span;
    Function function;
  };

  using StoredFrames = std::vector<std::pair<Function, recording::Id>>;
  using Question = std::pair<int64_t, uint32_t>;

  struct ThreadCalls {
    std::vector<Call> in_hand, open;
    int64_t now = INT64_MIN;  // the time before it has been accounted for
    Span pool{0, 0};          // successive short stretches, which become one row
    std::vector<Function> stack_of_pool;
    StoredFrames stored, answered;  // the frames of the latest row, and of the latest answer
    std::priority_queue<Question, std::vector<Question>, std::greater<>> asked;
  };

  Function function_of(std::string_view name);
  static void forget_first_lines(std::vector<Call>& calls);
  void replay(uint32_t id, ThreadCalls& thread, size_t count);
  void end_call(uint32_t id, ThreadCalls& thread, int64_t latest);
  void advance(uint32_t id, ThreadCalls& thread, int64_t until);
  void answer_between(ThreadCalls& thread, int64_t from, int64_t until);
  recording::Id frame_at(size_t depth, const Function& function, StoredFrames& stored);
  void store_pool(uint32_t id, ThreadCalls& thread);
  [[nodiscard]] int64_t grain() const;

  recording::Dictionary& dictionary_;
  Store store_;
  Answer answer_;
  size_t calls_in_hand_, held_ = 0;
  std::unordered_map<std::string, Function> functions_;
  size_t bytes_of_functions_ = 0;
  std::map<uint32_t, ThreadCalls> threads_;
  std::mt19937_64 random_;  // NOLINT(cert-msc32-c,cert-msc51-cpp): an import gives the same each time
  uint64_t rows_ = 0, late_ = 0;
};

}  // namespace gpu_profile::kineto
