// Finds the NCCL call behind each of a trace's NCCL kernels, where the trace tells its process group.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "core/import/kineto/events.hpp"
#include "core/import/kineto/meetings.hpp"
#include "core/import/times.hpp"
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

class NcclCallFinder {
 public:
  using DeviceAndStream = std::pair<uint32_t, uint32_t>;

  // A launch or a kernel with no time still counts, or all later ones would be numbered wrongly.
  void add_launch(uint32_t correlation, std::optional<Span> span, uint32_t thread) {
    launches_.push_back({span.value_or(no_time), correlation, thread});
  }
  void add_kernel(uint32_t correlation, std::optional<Span> span, DeviceAndStream stream,
                  const Arguments& arguments);
  void add_operator(Span span, uint32_t thread, const Arguments& arguments);

  // Has to follow those. Returns false if no kernel has a launch. Each call is then `main_thread`'s, at the
  // start of its kernel, and those with one time are in the order of their devices and streams.
  bool find_launches(uint32_t main_thread);

  // In the order of their launches, and adds their groups by id. The caller has to count out the
  // `sequence` of sends, receives, and groups that are not `numbered`. A call whose launch or kernel is
  // outside `valid` gets a time that is outside too.
  std::vector<NamedNcclCall> resolve(const Header& header, Span valid,
                                     std::map<uint64_t, ProcessGroup>& groups, MeetingSampler& meetings);

 private:
  static constexpr Span no_time{INT64_MIN, INT64_MIN};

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
    Span span;
    uint32_t correlation, thread;
    DeviceAndStream stream{};  // only if it stands in for a launch that the trace lacks
  };
  struct Kernel {
    Span span;
    DeviceAndStream stream;
    Message message;
  };
  struct CollectiveOperator {
    Span span;
    uint32_t thread;
    Message message;
  };

  void sort_launches(Span valid);
  Message message_of(const Arguments& arguments);
  [[nodiscard]] const Message* operator_around(const Launch& launch) const;
  static ProcessGroup group_of(const GroupHint& hint, const Header& header);

  std::map<GroupHint, uint64_t> hints_;  // to the group's id, once that is known
  std::vector<Launch> launches_;
  std::map<uint32_t, Kernel> kernels_;  // by correlation
  std::vector<CollectiveOperator> operators_;
  bool has_launches_ = true;
};

}  // namespace gpu_profile::kineto
