// An MPI code on the simulated GPU whose ranks send each other messages. It aborts if one arrives changed, or
// with the wrong status. Rank 0 prints "done".
//
//   mpi-messages halo RANK MS STEPS DOUBLES   a chain of ranks that exchange that many numbers with their
//                                             neighbours in each step; RANK pauses for MS before it does
//   mpi-messages forms                        two ranks use every form of sending and completing
#include <mpi.h>

#include <array>
#include <cstdio>
#include <string>
#include <thread>
#include <vector>

#include "tests/sim/gpu.hpp"

namespace {

using namespace std::chrono_literals;

int rank = 0, size = 0;

void require(bool holds, int line = __builtin_LINE()) {
  if (holds) return;
  std::fprintf(stderr, "mpi-messages: rank %d failed in line %d\n", rank, line);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

void run_kernel() {
  sim::launch({"stencil", 2ms});
  sim::synchronize();
}

void halo(int slow_rank, sim::Time pause, int steps, int count) {
  const std::array peers{rank > 0 ? rank - 1 : MPI_PROC_NULL, rank + 1 < size ? rank + 1 : MPI_PROC_NULL};
  std::vector<double> own(static_cast<size_t>(count));
  std::array<std::vector<double>, 2> theirs{own, own};
  // This message is counted by its sender alone, since its receiver has not begun CUDA.
  if (rank == 1) {
    sim::device_count();
    MPI_Send(own.data(), 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
  }
  if (rank == 0) MPI_Recv(own.data(), 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  for (int step = 0; step < steps; ++step) {
    sim_push("step");
    run_kernel();
    if (rank == slow_rank) std::this_thread::sleep_for(pause);
    own.back() = step;
    std::array<MPI_Request, 4> requests{};
    for (size_t side = 0; side < 2; ++side)
      MPI_Irecv(theirs[side].data(), count, MPI_DOUBLE, peers[side], 0, MPI_COMM_WORLD, &requests[side]);
    for (size_t side = 0; side < 2; ++side)
      MPI_Isend(own.data(), count, MPI_DOUBLE, peers[side], 0, MPI_COMM_WORLD, &requests[2 + side]);
    MPI_Waitall(4, requests.data(), MPI_STATUSES_IGNORE);
    require(theirs[rank == 0 ? 1 : 0].back() == step);
    sim_pop();
  }
}

// Each message has its tag as its number of ints, and as their value.
struct Message {
  explicit Message(int its_tag) : tag(its_tag), numbers(static_cast<size_t>(tag), rank == 0 ? tag : 0) {}
  Message(const Message&) = delete;
  ~Message() { require(numbers.back() == tag); }

  int tag;
  std::vector<int> numbers;
};

// In `pair` the two ranks are the other way round.
void send_every_way(MPI_Comm pair) {
  std::vector<char> buffer(4096);
  MPI_Buffer_attach(buffer.data(), static_cast<int>(buffer.size()));
  int tag = 0;
  // The loader fills this table, and not the program's imports.
  static constexpr std::array sends{MPI_Send, MPI_Ssend, MPI_Bsend, MPI_Send};
  for (const auto send : sends) {
    Message message(++tag);
    send(message.numbers.data(), tag, MPI_INT, 0, tag, pair);
  }
  MPI_Request request{};
  for (const auto send : {MPI_Isend, MPI_Issend, MPI_Ibsend, MPI_Isend, MPI_Isend, MPI_Isend, MPI_Isend}) {
    Message message(++tag);
    send(message.numbers.data(), tag, MPI_INT, 0, tag, pair, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  Message message(++tag);
  MPI_Send_init(message.numbers.data(), tag, MPI_INT, 0, tag, pair, &request);
  for (int time = 0; time < 2; ++time) {
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  MPI_Request_free(&request);
  void* detached = nullptr;
  MPI_Buffer_detach(&detached, &tag);
}

void receive_every_way(MPI_Comm pair) {
  MPI_Status status{};
  MPI_Request request{};
  int tag = 0, done = 0, index = 0;
  const auto receive = [&](int source, bool knows_tag, MPI_Status* its_status) {
    Message message(++tag);
    MPI_Recv(message.numbers.data(), tag, MPI_INT, source, knows_tag ? tag : MPI_ANY_TAG, pair, its_status);
  };
  receive(1, true, MPI_STATUS_IGNORE);
  receive(MPI_ANY_SOURCE, false, MPI_STATUS_IGNORE);
  MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, pair, MPI_STATUS_IGNORE);
  receive(MPI_ANY_SOURCE, true, &status);
  require(status.MPI_SOURCE == 1 && status.MPI_TAG == tag);
  {
    Message message(++tag);
    MPI_Message taken{};
    MPI_Mprobe(1, tag, pair, &taken, MPI_STATUS_IGNORE);
    MPI_Mrecv(message.numbers.data(), tag, MPI_INT, &taken, MPI_STATUS_IGNORE);
  }
  // More than fit on our stack, with the only real one last.
  std::vector<MPI_Request> many(100, MPI_REQUEST_NULL);
  std::vector<int> indices(many.size());
  const std::array<std::function<void()>, 7> completions{
      [&] { MPI_Waitall(100, many.data(), MPI_STATUSES_IGNORE); },
      [&] { MPI_Waitany(100, many.data(), &index, MPI_STATUS_IGNORE); },
      [&] { MPI_Waitsome(100, many.data(), &done, indices.data(), MPI_STATUSES_IGNORE); },
      [&] { MPI_Test(&many.back(), &done, MPI_STATUS_IGNORE); },
      [&] { MPI_Testall(100, many.data(), &done, MPI_STATUSES_IGNORE); },
      [&] { MPI_Testany(100, many.data(), &index, &done, &status); },
      [&] { MPI_Testsome(100, many.data(), &done, indices.data(), MPI_STATUSES_IGNORE); }};
  for (const auto& complete : completions) {
    Message message(++tag);
    MPI_Irecv(message.numbers.data(), tag, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, pair, &many.back());
    while (many.back() != MPI_REQUEST_NULL) complete();
  }
  Message message(++tag);
  MPI_Recv_init(message.numbers.data(), tag, MPI_INT, 1, tag, pair, &request);
  for (int time = 0; time < 2; ++time) {
    MPI_Startall(1, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  // It is not active now, and these two receive nothing.
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Request_free(&request);
  MPI_Irecv(&done, 1, MPI_INT, 1, 99, pair, &request);
  MPI_Cancel(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

void forms() {
  run_kernel();
  MPI_Comm pair{};
  MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &pair);
  rank == 0 ? send_every_way(pair) : receive_every_way(pair);
  MPI_Comm_free(&pair);
  const auto exchange = [](int tag) {
    for (int time = 0; time < 50; ++time) {
      int mine = rank, theirs = -1;
      MPI_Sendrecv(&mine, 1, MPI_INT, 1 - rank, tag, &theirs, 1, MPI_INT, 1 - rank, tag, MPI_COMM_WORLD,
                   MPI_STATUS_IGNORE);
      MPI_Sendrecv_replace(&theirs, 1, MPI_INT, 1 - rank, tag, MPI_ANY_SOURCE, tag, MPI_COMM_WORLD,
                           MPI_STATUS_IGNORE);
      require(theirs == rank);
    }
  };
  std::thread other(exchange, 1);
  exchange(2);
  other.join();
  std::array<int, 2> gathered{rank, rank};
  // The type that each side leaves undefined must not be looked at.
  if (rank == 0)
    MPI_Gather(MPI_IN_PLACE, 1, MPI_DATATYPE_NULL, gathered.data(), 1, MPI_INT, 0, MPI_COMM_WORLD);
  if (rank == 1) MPI_Gather(&rank, 1, MPI_INT, nullptr, 1, MPI_DATATYPE_NULL, 0, MPI_COMM_WORLD);
  if (rank == 0) std::this_thread::sleep_for(100ms);
  MPI_Request request{};
  MPI_Iallreduce(MPI_IN_PLACE, gathered.data(), 2, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  require(gathered == std::array{1, 2});
  run_kernel();
}

}  // namespace

int main(int count, char** words) {
  int threads = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &threads);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (count == 6) {
    halo(std::atoi(words[2]), std::atoi(words[3]) * 1ms, std::atoi(words[4]), std::atoi(words[5]));
  } else {
    sim::device_count();
    forms();
  }
  if (rank == 0) std::puts("done");
  MPI_Finalize();
}
