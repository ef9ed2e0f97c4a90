#include "core/pipeline/rank_events.hpp"

namespace gpu_profile {

RankEvents::RankEvents(const ProcessRecording& source, const ProcessInfo& process,
                       const std::optional<Window>& window, const Settings& settings, OutlinePlan plan)
    : source_(source), process_(process), piece_events_(plan.piece_events()) {
  if (window) {
    wanted_ = window->span;
    plan.inner = inside_of_window(process, *window, settings);
    timeline_ = load_timeline(source, process, wanted_, plan);
    cut_ = cut_to_window(timeline_, process, *window, settings);
  }
  tree_ = build_range_tree(timeline_);
}

PieceReader RankEvents::pieces() {
  return [this](const PieceVisitor& visit) {
    if (!timeline_.outlined) return visit(timeline_);
    load_pieces(source_, process_, wanted_, timeline_, piece_events_, [&](Timeline& piece) {
      cut_.trim_work(piece);
      cut_.trim_slices(piece);
      piece.window = timeline_.window;
      place_calls(piece, tree_);
      visit(piece);
    });
    place_calls(timeline_, tree_);
  };
}

}  // namespace gpu_profile
