#include "core/analysis/hangs/last_stacks.hpp"
#include "core/model/samples.hpp"
#include "tests/unit/unit.hpp"

using namespace gpu_profile;

namespace {

// A rank whose last progress was at 1 s, and which lived until 21 s.
class HungRank {
 public:
  HungRank() {
    piece_.threads = {{1, "main", true}, {2, "pt_autograd_0"}, {3, "uploader"}};
    piece_.names = {"", "train.py"};
    process.alive = {0s, 21s};
    last.progressed = 1s;
  }

  // Each frame is "function:line". A sample lasts 100 ms, and the stacks take turns.
  void samples(Index thread, Interval span, recording::ThreadState state,
               const std::vector<std::vector<std::string>>& stacks) {
    for (size_t turn = 0; span.start < span.end; span.start += 100ms) {
      Slice slice{.span = {span.start, span.start + 100ms}, .thread = thread, .category = Category::sample};
      arguments_.set(
          slice, {node_of(stacks[turn++ % stacks.size()]), static_cast<uint64_t>(state), 0, 0, 0, 0}, piece_);
      piece_.list_of(Category::sample).push_back(slice);
    }
  }

  void launch(Index thread, Time at) {
    piece_.calls.push_back({{at, at}, 0, thread});
    piece_.work.push_back({{at, at + 1ms}, 0, size_of(piece_.calls) - 1});
  }

  void end_piece(Time at) {
    finder_.add(piece_);
    piece_.work.clear();
    piece_.own_lists.clear();
    piece_.share.start = at;
  }

  // A line for each stretch.
  std::string places(std::optional<Time> cancelled_at = {}) {
    finder_.add(piece_);
    StandingBook book;
    std::string text;
    for (const auto& stretch : finder_.find(piece_, process, last, cancelled_at, book).stretches) {
      const Standing& standing = book.entries.at(stretch.standing).standing;
      text += standing_place(standing.stack, {}) + ", " + standing_state(standing, "") +
              (standing.moves ? ", moves\n" : "\n");
    }
    return text;
  }

  ProcessInfo process;
  LastMoments last;

 private:
  static Index place_in(auto& list, const auto& item) {
    if (std::find(list.begin(), list.end(), item) == list.end()) list.push_back(item);
    return static_cast<Index>(std::find(list.begin(), list.end(), item) - list.begin());
  }

  Index node_of(const std::vector<std::string>& frames) {
    Index node = 0;
    for (const std::string& frame : frames) {
      const size_t colon = frame.find(':');
      node = place_in(piece_.stacks, StackNode{node, place_in(piece_.names, frame.substr(0, colon)), 1,
                                               static_cast<uint32_t>(std::stoi(frame.substr(colon + 1)))});
    }
    return node;
  }

  Timeline piece_;
  ArgumentStore arguments_;
  LastStacksFinder finder_;
};

constexpr auto on_lock = recording::ThreadState::lock;
constexpr auto on_cpu = recording::ThreadState::running;

}  // namespace

TEST(a_hang_has_the_stack_of_most_of_its_time_and_not_the_last) {
  HungRank rank;
  rank.samples(0, {1s, 16s}, on_lock, {{"main:3", "upload:9"}});
  rank.samples(0, {16s, 21s}, on_cpu, {{"main:5", "clean_up:30"}});
  EXPECT_EQ(rank.places(), "at train.py:9 in upload, waiting for a lock\n");
}

TEST(what_follows_sigterm_is_no_part_of_a_hang) {
  HungRank rank;
  rank.samples(0, {1s, 7s}, on_lock, {{"main:3", "upload:9"}});
  rank.samples(0, {7s, 21s}, recording::ThreadState::io, {{"main:3", "upload:9", "on_term:40"}});
  EXPECT_EQ(rank.places(7s), "at train.py:9 in upload, waiting for a lock\n");
}

TEST(a_hang_is_found_in_an_earlier_piece_if_the_handler_launches_again) {
  HungRank rank;
  rank.launch(0, 1s);
  rank.samples(0, {1s, 19s}, on_lock, {{"main:3", "upload:9"}});
  rank.launch(0, 19s);
  rank.end_piece(19s);
  rank.samples(0, {19s, 21s}, on_cpu, {{"main:3", "upload:9", "on_term:40"}});
  rank.last.pauses = {{1s, 19s}};
  rank.last.progressed = 20s;
  EXPECT_EQ(rank.places(19s), "at train.py:9 in upload, waiting for a lock\n");
}

TEST(a_rank_that_spins_has_the_frames_that_its_samples_share) {
  HungRank rank;
  rank.samples(0, {1s, 21s}, on_cpu,
               {{"main:3", "poll:7"}, {"main:3", "poll:8", "is_set:20"}, {"main:3", "poll:8", "is_set:21"}});
  EXPECT_EQ(rank.places(), "at train.py:8 in poll, running, moves\n");
}

TEST(autograd_gives_way_to_the_thread_that_waits_for_it_unless_it_runs_a_hook) {
  for (const bool in_hook : {false, true}) {
    HungRank rank;
    for (const Index thread : {0U, 1U, 1U}) rank.launch(thread, 1s);
    rank.samples(0, {1s, 21s}, on_lock, {{"main:3"}});
    rank.samples(1, {1s, 21s}, on_lock,
                 {in_hook ? std::vector<std::string>{"hook:50"} : std::vector<std::string>()});
    rank.samples(2, {1s, 21s}, on_lock, {{"upload:9"}});
    EXPECT_HAS(rank.places(), in_hook ? "train.py:50 in hook" : "train.py:3 in main");
  }
}

TEST(spinning_at_one_line_behind_unfinished_work_is_waiting) {
  HungRank rank;
  rank.last.unfinished.count = 1;
  rank.samples(0, {1s, 21s}, on_cpu, {{"main:3"}});
  EXPECT_EQ(rank.places(), "at train.py:3 in main, waiting for the GPU or for other ranks\n");
}

TEST(a_rank_has_no_stack_if_it_was_stopped_or_hardly_sampled) {
  HungRank rank;
  EXPECT_EQ(rank.places(), "");
  rank.samples(0, {1s, 1300ms}, on_lock, {{"main:3"}});
  EXPECT_EQ(rank.places(), "");
  rank.samples(0, {1300ms, 3s}, on_lock, {{"main:3"}});
  rank.process.ending.stopped_at = 3s;
  EXPECT_EQ(rank.places(), "");
}

TEST(the_stacks_of_16384_ranks_stay_small_and_keep_the_odd_one) {
  StandingBook all;
  uint64_t odd = 0;
  for (uint32_t rank = 0; rank < 16384; ++rank) {
    StandingBook own;
    const uint64_t key = own.add({{{"step", "train.py", rank}}, on_lock, false, rank != 9000});
    if (rank == 9000) odd = key;
    all += own;
  }
  EXPECT(all.entries.contains(odd));
  EXPECT(to_wire(all).size() < 2000);
}
