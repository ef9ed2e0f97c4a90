// The recording of an agent or a supervisor: what later reports need to know beyond the processes' own.
#pragma once

#include <optional>

#include "core/recording/series.hpp"
#include "core/session/session.hpp"

namespace gpu_profile {

// Its ticks are nanoseconds of the monotonic clock. It never throws: clocks and windows have to be
// agreed on also by a node that cannot write, and the node's collectors report that.
class NodeJournal {
 public:
  NodeJournal(const Session& session, const char* role);

  // The profile's folder on this host, or the one that was wanted if it could not be made.
  [[nodiscard]] const std::string& folder() const { return folder_; }

  // Whether it had a file, and that is no longer in the folder.
  [[nodiscard]] bool was_removed() const;

  void write_facts(const Fields& facts);

  // With --gpu-profile-keep, drops the oldest measurements if it is time to.
  void turn_over() { flush(true); }

  template <class Row>
  void write(Row row) {
    batch_.add(std::move(row));
    flush();
  }

 private:
  void flush(bool turns_over = false);

  std::string folder_;
  recording::Batch batch_;
  recording::ChunkEncoder encoder_;
  int files_ = 0;
  recording::Series series_;
};

}  // namespace gpu_profile
