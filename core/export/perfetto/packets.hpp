// The packets of one process in a Perfetto trace. Those of several processes may be joined in any order.
#pragma once

#include <array>
#include <span>
#include <unordered_map>
#include <variant>

#include "core/export/output.hpp"

namespace gpu_profile::exporting {

class Packets {
 public:
  enum class Track : uint64_t {};
  // Text that is in the trace once, and is referred to by number. Each kind has numbers of its own.
  enum class Category : uint64_t {};
  enum class Name : uint64_t {};
  enum class Key : uint64_t {};
  enum class Text : uint64_t {};

  struct Argument {
    Key key;
    std::variant<uint64_t, Text> value;
  };
  // What the packet that begins a slice says about it.
  struct SliceLabel {
    Category category{};
    Name name{};
    std::vector<Argument> arguments{};
    // Numbers that are unique in the process. A flow has to leave no later than it arrives.
    std::vector<uint32_t> flows_out{};
    std::optional<uint32_t> flow_in{};
    // Numbers that are unique in the trace. A flow goes through all that have one, in the order of time.
    std::vector<uint64_t> meetings_at_start{}, meetings_at_end{};
  };

  // `pid` is unique in the trace; with 0, the tracks belong to no process. Times are written from `origin`,
  // and none is before it.
  Packets(Output& output, uint32_t pid, const std::string& process_name, Time origin);

  Category category(std::string_view text) { return Category{intern(0, std::string(text))}; }
  Name name(const std::string& text) { return Name{intern(1, text)}; }
  Key key(std::string_view text) { return Key{intern(2, std::string(text))}; }
  Text text(const std::string& text) { return Text{intern(3, text)}; }

  // A track with a unit is one of a counter.
  Track add_track(const std::string& name, const std::string& unit = "");
  // On each track in the order of time.
  void begin(Track track, Time time, const SliceLabel& label);
  void end(Track track, Time time, std::span<const uint64_t> meetings = {});
  void count(Track track, Time time, int64_t value);
  void count(Track track, Time time, double value);

 private:
  uint64_t intern(size_t kind, const std::string& text);
  void add_packet(uint32_t flags, const auto& fill);
  void add_event(Track track, Time time, uint32_t type, const auto& fill);
  [[nodiscard]] uint64_t unique(uint32_t number) const { return (uint64_t{pid_} << 32 | number) + 1; }

  Output& output_;
  uint32_t pid_;
  Time origin_;
  uint32_t tracks_ = 0;
  std::array<std::unordered_map<std::string, uint64_t>, 4> interned_;
  std::string packet_;
};

}  // namespace gpu_profile::exporting
