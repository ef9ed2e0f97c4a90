// Numbers a process's messages of MPI, and remembers what each request is for. Any thread may call it. Its
// lock is never held over a call of MPI, and its memory is bounded.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <unordered_map>

#include "core/collector/sources/mpi/mpi_library.hpp"
#include "core/recording/records.hpp"
#include "core/recording/ticks.hpp"

namespace gpu_profile {

struct MpiRequest {
  recording::MpiMessage row{};  // that of a receive has no channel yet
  Ticks posted = 0;
  int rank = 0;            // ours in the communicator
  bool is_void = false;    // its peer is MPI_PROC_NULL
  bool persists = false;   // MPI_Start posts it, any number of times
  bool is_active = false;  // it has been posted, and not completed
};

class MpiLedger {
 public:
  // Each takes about 4 MB and 10 MB. Only a program that puts its step into its tags has that many channels.
  static constexpr size_t most_channels = 1 << 16, most_requests = 1 << 16;

  // Sets its `sequence` and `counted_since`. A probe gets the number that the next receive will.
  void number(recording::MpiMessage& row);

  void add(MpiWord handle, const MpiRequest& request);
  void forget(MpiWord handle);
  // Posts a persistent one. Nothing if it is not known.
  std::optional<MpiRequest> start(MpiWord handle, Ticks time);

  // To be read before the call that may complete a request, and given to `complete`. MPI may give the handle
  // to another thread's request before that call has returned.
  [[nodiscard]] uint64_t serial() const { return serial_; }
  // The request as it was before it completed. Nothing if it is not known.
  std::optional<MpiRequest> complete(MpiWord handle, uint64_t serial);

 private:
  struct Channel {
    uint64_t count = 0;
    Ticks first = 0;
  };
  // By handle and serial number. Requests that were complete at once may all have the same handle.
  using Requests = std::map<std::pair<MpiWord, uint64_t>, MpiRequest>;

  void number_while_locked(recording::MpiMessage& row);
  Requests::iterator latest(MpiWord handle, uint64_t serial);

  const Ticks began_ = ticks_now();
  std::atomic<uint64_t> serial_{0};
  std::mutex mutex_;
  std::unordered_map<uint64_t, Channel> channels_;
  Requests requests_;
};

}  // namespace gpu_profile
