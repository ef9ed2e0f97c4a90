// The lines of one rank, and sums of time over them.
#pragma once

#include <unordered_map>

#include "core/analysis/host/lines/lines.hpp"
#include "core/model/imports.hpp"
#include "core/model/inventory.hpp"
#include "core/model/timeline.hpp"

namespace gpu_profile {

// The time that one sample stands for, or a part of it.
struct Charge {
  Index line = 0;  // in the catalogue
  Time at{0}, weight{0};
  uint64_t samples = 1;
};

class LineCatalogue {
 public:
  struct StackFacts {
    StackKind kind;
    std::optional<size_t> own;
    // Of the stack down to the user's own line; and of all of it, without the lines of libraries.
    uint64_t own_key = LineTime::no_stack, key = LineTime::no_stack;
    bool is_of_worker = false;
    uint64_t key_as_other = 0;  // see LineDescription::other
    size_t frames_in_key = 0;
  };

  struct Entry {
    LineTime line;  // with no time
    Index stack = 0;
    Index general = 0;  // the entry for all that is done under the same line of the user's
    Time time{0}, blocked{0};
    std::map<Index, Time> objects{};                      // by name
    std::map<uint64_t, std::pair<Index, Time>> others{};  // by `key_as_other`: a stack, and the time
    WorkerUse workers{};
  };

  explicit LineCatalogue(const ProcessInfo& process)
      : user_code_(process.user_code), has_entry_lines_(is_from_kineto(process)) {}

  const StackFacts& facts_of(const Timeline& piece, Index stack);
  Index line_of(const Timeline& piece, Index stack, Activity activity);
  Entry& operator[](Index line) { return entries_[line]; }
  const Entry& operator[](Index line) const { return entries_[line]; }

  // The user's own frame of that line, or else its innermost.
  [[nodiscard]] Frame frame_of(const Timeline& last_piece, Index line) const;
  // Those frames of that line's stack that all of its samples have.
  [[nodiscard]] Stack shared_frames(const Timeline& last_piece, Index line) const;
  [[nodiscard]] bool lacks_user_code(const Timeline& last_piece) const;
  // Adds those of `lines` that it lacks.
  void describe(const Timeline& last_piece, const Lines& lines, LineBook& book) const;

 private:
  [[nodiscard]] Stack frames_of(const Timeline& piece, Index stack) const;
  Index entry_of(uint64_t key, Activity activity, Index stack);

  const UserCode& user_code_;
  bool has_entry_lines_;
  std::unordered_map<Index, StackFacts> facts_;
  std::map<std::pair<uint64_t, Activity>, Index> places_;
  std::vector<Entry> entries_;
};

// The samples that fell into some gaps.
class LinePool {
 public:
  void add(const Charge& charge, Interval gap);

  [[nodiscard]] bool empty() const { return sums_.empty(); }

  // By entry. The gaps' length is known exactly, so the samples only divide that `total`.
  [[nodiscard]] std::map<Index, LineTime> divide(Time total) const;
  // The same for the root: up to `most` lines in full, as many by the user's line alone, and the others as
  // one for each activity.
  [[nodiscard]] Lines lines(Time total, const LineCatalogue& catalogue, size_t most) const;

 private:
  std::map<Index, LineTime> sums_;
  std::map<Index, Interval> latest_gaps_;
};

}  // namespace gpu_profile
