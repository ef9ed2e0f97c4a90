#include "core/collector/frame_news.hpp"

#include <array>
#include <charconv>

#include "core/base/text.hpp"

namespace gpu_profile {
namespace {

// This bounds the memory of a process whose agent never comes, at some megabytes.
constexpr size_t most_told_frames = 30'000;
// With one more line, each of whose bytes may take three, a message still has room for it.
constexpr size_t full_frames_text = 16 << 10;
constexpr size_t longest_told_text = 2048;

}  // namespace

void FrameNews::add(const recording::Batch& batch, uint64_t generation) {
  if (std::exchange(generation_, generation) != generation) strings_.clear();
  if (agent_.declines_frames()) return;
  for (const recording::String& row : batch.rows<recording::String>()) {
    if (row.text.size() <= longest_told_text) strings_[row.id] = row.text;
  }
  for (const recording::Frame& frame : batch.rows<recording::Frame>()) {
    std::array<char, 2 * sizeof frame.address> digits{};
    char* end = std::to_chars(digits.begin(), digits.end(), frame.address, 16).ptr;
    add_line(std::string(digits.data(), end) + '\t' + strings_[frame.build_id] + '\t' + strings_[frame.file]);
  }
  for (const recording::FailedAllocation& row : batch.rows<recording::FailedAllocation>()) {
    for (const std::string& line : split(row.native, '\n')) add_line(line);
    for (const std::string& line : split(row.stack, '\n'))
      add_line("0\t\t" + line.substr(line.rfind('\t') + 1));
  }
  tell();
}

void FrameNews::add_line(const std::string& line) {
  if (seen_.size() == most_told_frames || !seen_.insert(std::hash<std::string>()(line)).second) return;
  if (untold_.empty() || untold_.back().size() >= full_frames_text) untold_.emplace_back();
  untold_.back().append(line).push_back('\n');
}

void FrameNews::tell() {
  if (agent_.declines_frames()) untold_.clear();
  while (!untold_.empty() && agent_.has_room() &&
         agent_.tell({{"type", collector_message::frames}, {collector_message::frames, untold_.front()}}))
    untold_.pop_front();
}

}  // namespace gpu_profile
