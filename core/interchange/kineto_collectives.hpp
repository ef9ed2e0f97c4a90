// Finds the NCCL call behind each of a trace's NCCL kernels, where the trace tells its process group.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "core/interchange/kineto_events.hpp"
#include "core/recording/records.hpp"

namespace gpu_profile::kineto {

struct ProcessGroup {
  int size = 0;
  std::vector<int> ranks;     // if this is empty, they are `first`, `first` + `stride`, ...
  int first = 0, stride = 0;  // and if `stride` is 0, unknown
  bool numbered = true;       // all its collectives have the trace's own sequence numbers

  // -1 if it is unknown.
  [[nodiscard]] int index_of(int rank) const;
};

struct NamedNcclCall {
  std::string_view name;  // static
  recording::NcclCall row;
};

class Collectives {
 public:
  void add_launch(const recording::Call& call) {
    launches_.push_back({call.start, call.correlation, call.thread});
  }
  void add_kernel(uint32_t correlation, const Arguments& arguments);
  void add_operation(int64_t start, int64_t end, uint32_t thread, const Arguments& arguments);

  // In the order of their launches, and adds their groups by id. The caller has to count out the
  // `sequence` of sends, receives, and groups that are not `numbered`.
  std::vector<NamedNcclCall> resolve(const Header& header, std::map<uint64_t, ProcessGroup>& groups);

 private:
  struct GroupHint {
    std::string name, ranks;
    std::optional<int> size, first, stride;

    [[nodiscard]] auto key() const { return std::tie(name, ranks, size, first, stride); }
    bool operator<(const GroupHint& other) const { return key() < other.key(); }
  };
  struct Message {
    std::string_view call;  // static; empty if the trace names no known collective
    const GroupHint* group = nullptr;
    uint64_t bytes = 0;
    std::optional<int64_t> sequence;
    std::optional<int> peer;
  };
  struct Launch {
    recording::Ticks start;
    uint32_t correlation, thread;
  };
  struct Operation {
    int64_t start, end;
    uint32_t thread;
    Message message;
  };

  Message message_of(const Arguments& arguments);
  [[nodiscard]] const Message* operation_around(const Launch& launch) const;
  static ProcessGroup group_of(const GroupHint& hint, const Header& header);

  std::map<GroupHint, uint64_t> hints_;  // to the group's id, once that is known
  std::vector<Launch> launches_;
  std::map<uint32_t, Message> kernels_;  // by correlation
  std::vector<Operation> operations_;
};

}  // namespace gpu_profile::kineto
