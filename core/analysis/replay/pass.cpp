#include "core/analysis/replay/pass.hpp"

#include "core/analysis/replay/draft.hpp"
#include "core/analysis/replay/savings.hpp"
#include "core/model/table.hpp"

namespace gpu_profile {
namespace {

// Drift is measured from the first fifth of the steps.
constexpr size_t steps_over_early_ones = 5;
constexpr size_t most_path_rows_in_text = 10;

replay::StepSums median_sums(std::span<const replay::StepSums> steps) {
  replay::StepSums middle{};
  for (size_t part = 0; part < middle.size(); ++part) {
    std::vector<Time> times;
    for (const replay::StepSums& sums : steps) times.push_back(sums.at(part));
    middle.at(part) = median(std::move(times));
  }
  return middle;
}

class GraphReader final : public RankReader {
 public:
  explicit GraphReader(const RankInput& rank) : rank_(rank), gatherer_(rank) {}

  void add(const Timeline& piece, LocalResults& shared) override {
    gatherer_.add(piece, shared.get<Speedups>());
    // A graph is far smaller than the events that it is made of.
    make_graphs(gatherer_.complete());
  }

  void finish(const Timeline& /*last_piece*/, RankReport& report) override {
    if (sample_.stretches.empty()) return;
    make_graphs(sample_.stretches.size());
    const replay::StepSums usual = median_sums(ordinary_);
    const replay::StepSums early = median_sums(
        std::span(ordinary_).first((ordinary_.size() + steps_over_early_ones - 1) / steps_over_early_ones));
    replay::GraphSize size;
    for (replay::Graph& graph : graphs_.by_stretch) {
      std::tie(graph.ordinary, graph.early) = std::tie(usual, early);
      size.nodes += graph.nodes.size();
    }
    report.summary.results.put(size);
    report.details.put(std::move(graphs_));
  }

 private:
  void make_graphs(size_t count) {
    if (count > 0 && graphs_.by_stretch.empty()) {
      attendances_ = rank_.collectives.attendances;
      std::sort(attendances_.begin(), attendances_.end(), [](const Attendance& a, const Attendance& b) {
        return std::tie(a.collective, a.key) < std::tie(b.collective, b.key);
      });
    }
    for (size_t index = graphs_.by_stretch.size(); index < count; ++index) {
      const Stretch& stretch = sample_.stretches[index];
      replay::Graph graph = replay::make_graph(rank_, stretch, gatherer_.take(index), attendances_);
      replay::merge_kernels(graph, sample_.kernels_in_run);
      for (size_t step = 0; const replay::StepSums& sums : replay::sums_by_step(graph.nodes, stretch)) {
        if (!stretch[step++].stalls) ordinary_.push_back(sums);
      }
      graph.nodes.shrink_to_fit();
      graph.edges.shrink_to_fit();
      graphs_.by_stretch.push_back(std::move(graph));
    }
  }

  const RankInput& rank_;
  const StepSample& sample_ = rank_.program.replay.sample;
  replay::EventGatherer gatherer_;
  std::vector<Attendance> attendances_;  // by collective
  std::vector<replay::StepSums> ordinary_;
  RankGraphs graphs_;
};

// The innermost ranges that fit into a line. PyTorch's operators nest too deeply for all.
std::string end_of_path(RangePath path) {
  constexpr size_t widest = 64;
  const size_t depth = path.size();
  while (path.size() > 1 && path_text(path).size() > widest) path.erase(path.begin());
  return (path.size() < depth ? "... > " : "") + abridged(path_text(path), widest);
}

void add_critical_path(const Summary& summary, Tables& tables) {
  const std::vector<PathPart>& path = summary.replay.critical_path.parts;
  Time whole{0};
  for (const PathPart& part : path) whole += part.length;
  TableOf table("critical_path", path);
  table.column("rank", "rank", Unit::id, [](const PathPart& part) { return number(part.rank); });
  table.field("range_path", &PathPart::range);
  table.column("", "range", Unit::text, [](const PathPart& part) { return path_text(part.range); })
      .in_text_as([](const PathPart& part) { return end_of_path(part.range); });
  table.field("what", &PathPart::what);
  table.field("reason", [](const PathPart& part) { return null_if_empty(part.reason); });
  table.column("", "what", Unit::text, [](const PathPart& part) {
    return part.reason.empty() ? part.what : part.what + ": " + part.reason;
  });
  table.column("length_ns", "time", Unit::time, &PathPart::length);
  table.column("", "share", Unit::text,
               [whole](const PathPart& part) { return format_share(part.length, whole); });
  table.in_json = true;
  const std::string step = "step " + std::to_string(summary.replay.typical_step.value_or(0));
  table.text = {{"The critical path of " + step + ", a typical one", most_path_rows_in_text,
                 "; the longest {} of {} parts"}};
  table.page = {{"The chain of work that sets the length of " + step +
                     ", which is a typical one. Making anything else faster gains nothing.",
                 most_page_rows},
                "critical-path",
                "Critical path"};
  table.page->if_empty =
      summary.steps ? "The steps could not be replayed." : "The program has no steps to replay.";
  tables.push_back(std::move(table));
}

}  // namespace

const Pass replay_pass{.read_rank = make_reader<GraphReader>, .add_job_tables = add_critical_path};

}  // namespace gpu_profile
