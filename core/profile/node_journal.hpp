// The recording of an agent or a supervisor: what later reports need to know beyond the processes' own.
#pragma once

#include <optional>

#include "core/control/session.hpp"
#include "core/recording/writer.hpp"

namespace gpu_profile {

// Its ticks are nanoseconds of the monotonic clock. It never throws: clocks and windows have to be
// agreed on also by a node that cannot write, and the node's collectors report that.
class NodeJournal {
 public:
  NodeJournal(const Session& session, const char* role);

  // The profile's folder on this host, or the one that was wanted if it could not be made.
  [[nodiscard]] const std::string& folder() const { return folder_; }

  void write_facts(const Fields& facts);

  template <class Row>
  void write(Row row) {
    batch_.add(std::move(row));
    flush();
  }

 private:
  void flush();

  std::string folder_;
  recording::Batch batch_;
  std::optional<recording::Writer> writer_;
};

}  // namespace gpu_profile
