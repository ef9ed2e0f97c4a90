// MPI's messages, from the collector's ledger to the split of the calls that wait for them.
#include "core/collector/sources/mpi/mpi_ledger.hpp"
#include "core/pipeline/match_across.hpp"
#include "tests/unit/timelines.hpp"
#include "tests/unit/unit.hpp"

namespace messages_test {

using namespace gpu_profile;
using recording::MessageRole;
using Numbers = std::vector<int64_t>;

struct Handled {
  MessageRole role;
  uint64_t sequence;
  int posted = -1;  // if by an earlier call
  uint64_t channel = 1;
};

// Times are in microseconds. All messages have 100 bytes.
class Process {
 public:
  int began = 0;

  Process& call(const std::string& name, int start, int end, std::initializer_list<Handled> handled = {}) {
    maker_.mpi_call(name, start, end, 0);
    for (const Handled& one : handled) {
      const bool sends = one.role == MessageRole::send;
      if (sends) first_send_ = std::min(first_send_, start);
      rows_.push_back({start * 1us, (one.posted < 0 ? start : one.posted) * 1us,
                       (sends ? first_send_ : began) * 1us, 77, one.channel, one.sequence,
                       one.role == MessageRole::receive ? 0U : 100U, 3, one.role,
                       !name.starts_with("MPI_I")});
    }
    return *this;
  }
  Process& send(int start, uint64_t sequence) {
    return call("MPI_Send", start, start + 1, {{MessageRole::send, sequence}});
  }
  Process& receive(int start, int end, uint64_t sequence) {
    return call("MPI_Recv", start, end, {{MessageRole::receive, sequence}});
  }

  Timeline make() {
    Timeline timeline = maker_.make();
    timeline.mpi_messages = rows_;
    return timeline;
  }

 private:
  unit::TimelineMaker maker_;
  std::vector<MpiMessage> rows_;
  int first_send_ = INT32_MAX;
};

std::vector<Collectives> matched(std::vector<Process> processes) {
  std::vector<Collectives> ranks;
  for (Process& process : processes)
    ranks.push_back(find_collectives(process.make(), {}, size_of(ranks), true));
  std::vector<Collectives*> own;
  for (Collectives& rank : ranks) own.push_back(&rank);
  LocalExchange local;
  match_across(local, own, 1, Time(0));
  match_messages_across(local, own, 3, Time(0));
  return ranks;
}

Numbers waits_of(const Collectives& rank) {
  Numbers waits;
  for (const Collective& call : rank.all) waits.push_back(call.waiting().length() / 1us);
  return waits;
}

// For each meeting, "CALL waits awaited" of those who attend.
std::multiset<std::string> meetings_of(const std::vector<Collectives>& ranks) {
  std::map<uint64_t, std::string> meetings;
  for (const Collectives& rank : ranks) {
    for (const Attendance& one : rank.attendances)
      meetings[one.key] += rank.names[rank.all[one.collective].name].substr(4) + (one.waits ? " waits" : "") +
                           (one.is_awaited ? " awaited" : "") + ";";
  }
  std::multiset<std::string> texts;
  for (const auto& [key, text] : meetings) texts.insert(text);
  return texts;
}

TEST(a_wait_is_split_where_the_last_peer_posted) {
  Process middle, early, late;
  middle.call("MPI_Irecv", 10, 11).call("MPI_Irecv", 12, 13);
  middle.call("MPI_Waitall", 20, 100, {{MessageRole::receive, 5, 10, 1}, {MessageRole::receive, 5, 12, 2}});
  early.send(1, 5);
  late.call("MPI_Isend", 90, 91, {{MessageRole::send, 5, -1, 2}});
  late.call("MPI_Wait", 92, 99, {{MessageRole::send, 5, 90, 2}});
  const std::vector<Collectives> ranks = matched({middle, early, late});
  EXPECT_EQ(waits_of(ranks[0]), Numbers{0, 0, 70});
  EXPECT_EQ(waits_of(ranks[1]), Numbers{0});
  EXPECT_EQ(waits_of(ranks[2]), Numbers{0, 0});
  EXPECT_EQ(ranks[0].all[1].bytes, 100);
  EXPECT_EQ(ranks[2].all[0].lateness, 78us);
  const Collective& wait = ranks[0].all[2];
  EXPECT(wait.point_to_point && wait.communicator == 77 && wait.size == 3 && wait.range == 2 &&
         wait.bytes == 0);
  EXPECT(meetings_of(ranks) ==
         std::multiset<std::string>{"Irecv awaited;Waitall waits;Send awaited;",
                                    "Irecv awaited;Waitall waits;Isend awaited;Wait waits;"});
}

TEST(a_message_that_moves_only_once_its_peer_is_inside_mpi_waits_until_then) {
  Process sender, receiver;
  sender.call("MPI_Send", 10, 100, {{MessageRole::send, 1}});
  receiver.call("MPI_Irecv", 5, 6).call("MPI_Wait", 90, 100, {{MessageRole::receive, 1, 5}});
  const std::vector<Collectives> ranks = matched({sender, receiver});
  EXPECT_EQ(waits_of(ranks[0]), Numbers{80});
  EXPECT(meetings_of(ranks).contains("Send waits;Wait awaited;"));
}

TEST(receives_take_messages_in_the_order_of_their_posting) {
  Process sender, receiver;
  sender.send(10, 1).send(50, 2);
  receiver.call("MPI_Irecv", 1, 2).call("MPI_Irecv", 3, 4);
  receiver.call("MPI_Wait", 5, 55, {{MessageRole::receive, 1, 3}});
  receiver.call("MPI_Wait", 60, 65, {{MessageRole::receive, 2, 1}});
  EXPECT_EQ(waits_of(matched({sender, receiver})[1]), Numbers{0, 0, 45, 0});
}

TEST(counts_that_began_at_different_messages_are_lined_up) {
  // A sequence of 0 stands for a channel that was not counted.
  for (const auto& [first_send, first_receive] : {std::pair(2U, 1U), {1U, 3U}, {9U, 0U}}) {
    Process sender, receiver;
    receiver.began = 50;
    if (first_send == 2) sender.send(1, 1);
    for (unsigned step = 0; step < 3; ++step) {
      const int start = 100 * static_cast<int>(step + 1);
      sender.send(start + 40, first_send + step);
      receiver.receive(start, start + 45, first_receive == 0 ? 0 : first_receive + step);
    }
    EXPECT_EQ(waits_of(matched({sender, receiver})[1]), Numbers{40, 40, 40});
  }
}

TEST(a_sender_that_is_ahead_is_not_waited_for) {
  Process sender, receiver;
  for (unsigned step = 1; step <= 4; ++step) {
    const int start = 100 * static_cast<int>(step);
    sender.send(start - 60, step);
    if (step < 4) receiver.receive(start, start + 45, step);
  }
  EXPECT_EQ(waits_of(matched({sender, receiver})[1]), Numbers{0, 0, 0});
}

TEST(a_call_with_a_request_that_has_no_match_counts_as_waiting) {
  for (const Handled other :
       {Handled{MessageRole::unknown, 0, -1, 0}, Handled{MessageRole::receive, 1, 1, 2}}) {
    Process sender, receiver;
    sender.send(10, 1);
    receiver.call("MPI_Irecv", 1, 2).call("MPI_Waitall", 5, 55, {{MessageRole::receive, 1, 1}, other});
    EXPECT_EQ(waits_of(matched({sender, receiver})[1]), Numbers{0, 50});
  }
}

TEST(a_message_to_a_rank_with_no_recording_says_nothing_of_lateness) {
  const Collective send = matched({Process().send(10, 1)})[0].all.at(0);
  EXPECT(send.point_to_point && send.lacks_peers && send.bytes == 100);
}

TEST(a_probe_waits_for_the_send_and_not_for_its_own_receive) {
  Process sender, receiver;
  sender.send(30, 1);
  receiver.call("MPI_Probe", 0, 35, {{MessageRole::probe, 1}}).receive(40, 45, 1);
  const std::vector<Collectives> ranks = matched({sender, receiver});
  EXPECT_EQ(waits_of(ranks[1]), Numbers{30, 0});
  EXPECT(meetings_of(ranks) ==
         std::multiset<std::string>{"Send awaited;Probe waits awaited;", "Send awaited;Recv waits awaited;"});
}

TEST(programs_that_ran_one_after_another_keep_their_own_messages) {
  std::vector<Process> processes(4);
  processes[0].send(30, 1);
  processes[1].receive(10, 35, 1);
  processes[2].send(1050, 1);
  processes[3].began = 1000;
  processes[3].receive(1010, 1055, 1);
  const std::vector<Collectives> ranks = matched(processes);
  EXPECT_EQ(waits_of(ranks[1]), Numbers{20});
  EXPECT_EQ(waits_of(ranks[3]), Numbers{40});
}

TEST(a_non_blocking_collective_waits_for_the_last_to_post) {
  std::vector<Process> processes;
  for (const int start : {10, 20, 70}) {
    processes.emplace_back()
        .call("MPI_Iallreduce", start, start + 1, {{MessageRole::collective, 4}})
        .call("MPI_Wait", start + 2, 80, {{MessageRole::collective, 4, start}});
  }
  const std::vector<Collectives> ranks = matched(processes);
  EXPECT_EQ(waits_of(ranks[0]), Numbers{0, 58});
  EXPECT_EQ(waits_of(ranks[2]), Numbers{0, 0});
  EXPECT(!ranks[0].all[1].point_to_point && ranks[0].all[0].bytes == 100);
}

TEST(a_recording_with_no_messages_compares_the_durations_of_exchanges) {
  Process first, second;
  first.call("MPI_Waitall", 0, 50).call("MPI_Recv", 60, 70);
  second.call("MPI_Waitall", 45, 50).call("MPI_Send", 60, 62);
  const std::vector<Collectives> ranks = matched({first, second});
  EXPECT_EQ(waits_of(ranks[0]), Numbers{45, 10});
  EXPECT_EQ(waits_of(ranks[1]), Numbers{0, 2});
}

TEST(a_handle_that_another_thread_got_meanwhile_is_not_taken_for_ours) {
  MpiLedger ledger;
  ledger.add(8, {.posted = 1});
  const uint64_t before_waiting = ledger.serial();
  ledger.add(8, {.posted = 2});
  EXPECT_EQ(ledger.complete(8, before_waiting).value().posted, 1);
  EXPECT_EQ(ledger.complete(8, ledger.serial()).value().posted, 2);
  EXPECT(!ledger.complete(8, ledger.serial()));
}

TEST(the_ledger_is_bounded) {
  MpiLedger ledger;
  const auto number = [&](uint64_t channel) {
    recording::MpiMessage row{.channel = channel, .role = MessageRole::send};
    ledger.number(row);
    return row.sequence;
  };
  for (uint64_t channel = 0; channel < MpiLedger::most_channels; ++channel) number(channel);
  EXPECT_EQ(number(MpiLedger::most_channels), 0);
  EXPECT_EQ(number(5), 2);
  for (MpiWord handle = 0; handle <= MpiLedger::most_requests; ++handle) ledger.add(handle, {});
  EXPECT(!ledger.complete(0, ledger.serial()));
}

}  // namespace messages_test
