#include "core/collector/sources/python/python_layout.hpp"

#include <algorithm>
#include <array>
#include <string_view>

namespace gpu_profile::cpython {
namespace {

// tests/large/python_offsets.c prints these from a version's own headers.
// clang-format off
constexpr std::array layouts{
    Layout{.minor = 9, .main_interpreter = 40, .first_thread = 8, .collecting = 816, .gil = 352,
           .gil_is_in_runtime = true, .pthread = 176, .top_frame = 24,
           .caller = 24, .code = 32, .instruction = 104, .executing = 116, .executing_value = 1,
           .first_line = 40, .file = 104, .name = 112, .lines = 120, .line_format = LineFormat::increments,
           .ascii_text = 48, .other_text = 72},
    Layout{.minor = 10, .main_interpreter = 40, .first_thread = 8, .collecting = 816, .gil = 352,
           .gil_is_in_runtime = true, .pthread = 176, .top_frame = 24,
           .caller = 24, .code = 32, .instruction = 96, .executing = 108, .executing_value = 0,
           .first_line = 40, .file = 104, .name = 112, .lines = 120, .line_format = LineFormat::ranges,
           .ascii_text = 48, .other_text = 72},
    Layout{.minor = 11, .main_interpreter = 48, .first_thread = 16, .collecting = 848, .gil = 360,
           .gil_is_in_runtime = true, .pthread = 152, .top_frame = 56, .frame_in_call = 8,
           .caller = 48, .code = 32, .instruction = 56, .owner = 69, .executing = 67, .executing_value = 0xff,
           .first_line = 72, .file = 112, .name = 120, .lines = 136,
           .instructions = 184, .first_traceable = 168,
           .ascii_text = 48, .other_text = 72},
    Layout{.minor = 12, .main_interpreter = 48, .first_thread = 72, .collecting = 312, .gil = 1040,
           .pthread = 136, .top_frame = 56, .frame_in_call = 0,
           .caller = 8, .code = 0, .instruction = 56, .owner = 70, .executing = 67, .executing_value = 0xff,
           .first_line = 68, .file = 112, .name = 120, .lines = 136,
           .instructions = 192, .first_traceable = 176, .serial = 92,
           .ascii_text = 40, .other_text = 56},
    Layout{.minor = 13, .main_interpreter = 640, .first_thread = 7344, .collecting = 7600, .gil = 7752,
           .pthread = 152, .top_frame = 72,
           .caller = 8, .code = 0, .instruction = 56, .owner = 70, .executing = 67, .executing_value = 0xff,
           .first_line = 68, .file = 112, .name = 120, .lines = 136,
           .instructions = 200, .first_traceable = 184, .serial = 92,
           .ascii_text = 40, .other_text = 56},
    // A frame that has returned loses its code, so it needs no other sign.
    Layout{.minor = 14, .main_interpreter = 816, .first_thread = 7344, .collecting = 7600, .gil = 7784,
           .pthread = 152, .top_frame = 72,
           .caller = 8, .code = 0, .instruction = 56, .owner = 74,
           .first_line = 68, .file = 112, .name = 120, .lines = 136,
           .instructions = 208, .first_traceable = 192, .serial = 92,
           .ascii_text = 40, .other_text = 56},
};
// clang-format on

// Which words of _Py_DebugOffsets hold what. The frame's and the code's are the first of several.
struct DescriptionWords {
  size_t first_thread, collector, gil, top_frame, frame, code, collecting;
};
constexpr int first_described_minor = 13;
constexpr std::array description_words{DescriptionWords{9, 10, 15, 23, 28, 34, 72},
                                       DescriptionWords{9, 11, 16, 26, 31, 39, 82}};
constexpr size_t free_threaded_word = 2, first_interpreter_word = 5, most_description_words = 83;

}  // namespace

std::optional<Layout> layout_of(int minor) {
  if (minor < oldest_minor || minor > newest_minor) return std::nullopt;
  return layouts.at(static_cast<size_t>(minor - oldest_minor));
}

bool adopt_own_description(Layout& layout, const RemoteMemory& memory, uint64_t runtime) {
  if (layout.minor < first_described_minor) return true;
  const auto words = memory.get<std::array<uint64_t, most_description_words>>(runtime);
  if (!words ||
      std::string_view(reinterpret_cast<const char*>(words->data()), sizeof(uint64_t)) != "xdebugpy")
    return false;
  const auto word = [&](size_t index) { return static_cast<uint32_t>(words->at(index)); };
  const DescriptionWords& at =
      description_words.at(static_cast<size_t>(layout.minor - first_described_minor));
  layout.main_interpreter = word(first_interpreter_word) + sizeof(uint64_t);
  layout.first_thread = word(at.first_thread);
  layout.collecting = word(at.collector) + word(at.collecting);
  layout.gil = word(at.gil);
  layout.top_frame = word(at.top_frame);
  layout.pthread = word(at.top_frame + 1);
  const auto compared = std::to_array<std::pair<size_t, uint32_t>>({{free_threaded_word, 0},
                                                                    {at.frame + 1, layout.caller},
                                                                    {at.frame + 2, layout.code},
                                                                    {at.frame + 3, layout.instruction},
                                                                    {at.frame + 5, layout.owner},
                                                                    {at.code + 1, layout.file},
                                                                    {at.code + 2, layout.name},
                                                                    {at.code + 4, layout.lines},
                                                                    {at.code + 5, layout.first_line},
                                                                    {at.code + 9, layout.instructions}});
  return std::all_of(compared.begin(), compared.end(),
                     [&](const auto& pair) { return word(pair.first) == pair.second; });
}

}  // namespace gpu_profile::cpython
