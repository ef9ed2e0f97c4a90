#include "core/export/folded/folded.hpp"

#include "core/base/text.hpp"
#include "core/export/stacks/stack_exporter.hpp"

namespace gpu_profile::exporting {
namespace {

std::string folded_text(std::string_view text) {
  std::string folded;
  for (const char letter : printable(text)) letter == ';' ? folded += "\\x3b" : folded += letter;
  return trim(folded).empty() ? "[no name]" : folded;
}

std::string folded_frame(const Frame& frame) {
  if (frame.file.empty()) return folded_text(frame.function);
  return folded_text(frame.line == 0 ? fmt::format("{} ({})", frame.function, frame.file)
                                     : fmt::format("{} ({}:{})", frame.function, frame.file, frame.line));
}

// flamegraph.pl takes a line that ends in two numbers for the difference between two profiles.
std::string without_last_number(std::string line) {
  const size_t blank = line.find_last_not_of("0123456789.");
  return line[blank] == ' ' ? line.replace(blank, 1, "\\x20") : line;
}

class FoldedSink : public StackSink {
 public:
  FoldedSink(Output& output, Rank rank, std::span<const Measure> measures, StackTally& tally)
      : output_(output), rank_(rank), measures_(measures), tally_(tally) {}

  void add_stack(const StackEvent& stack) override {
    tally_.add(stack);
    for (const Measure measure : measures_) {
      if (stack[measure] == 0) continue;
      std::string line = fmt::format("rank {};{}", number(rank_),
                                     stack.thread ? folded_text(thread_title(*stack.thread)) : "no thread");
      for (const Shared<Frame> frame : stack.frames) line.append(";").append(frames_.of(frame, folded_frame));
      if (measure == Measure::idle && measures_.size() > 1) line += ";[GPU idle]";
      lines_[without_last_number(std::move(line))] += stack[measure];
    }
  }

  void finish() override {
    for (const auto& [line, sum] : lines_) output_.write(line, ' ', sum, '\n');
  }

 private:
  Output& output_;
  Rank rank_;
  std::span<const Measure> measures_;
  StackTally& tally_;
  Memo<std::string> frames_;
  std::map<std::string, int64_t> lines_;
};

class FoldedFile : public Exporter {
 public:
  FoldedFile(const ExportedJob& job, Output output)
      : output_(std::move(output)),
        measures_(job.measure ? std::vector{*job.measure} : std::vector{Measure::gpu, Measure::idle}) {}

  [[nodiscard]] bool is_serial() const override { return true; }
  std::unique_ptr<Sink> sink_for(const ExportedRank& rank, Interval /*span*/) override {
    return std::make_unique<FoldedSink>(output_, rank.identity.rank, measures_, tally_);
  }
  void finish() override {
    tally_.require_any(measures_);
    output_.finish();
  }
  [[nodiscard]] std::string remark() const override { return tally_.remark(measures_); }

 private:
  Output output_;
  std::vector<Measure> measures_;
  StackTally tally_;
};

}  // namespace

std::unique_ptr<Exporter> to_folded(const ExportedJob& job, const Draft& draft) {
  return std::make_unique<FoldedFile>(job, Output(draft, draft.result()));
}

std::unique_ptr<Exporter> to_folded_on_stdout(const ExportedJob& job) {
  return std::make_unique<FoldedFile>(job, Output());
}

}  // namespace gpu_profile::exporting
