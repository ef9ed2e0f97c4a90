// The windows side by side. Each window's folder keeps its row, so that the list needs no window read again.
#pragma once

#include "core/analysis/watch/whole_run.hpp"
#include "core/model/table.hpp"

namespace gpu_profile {

inline constexpr std::string_view window_row_file = "/row.json";

// Of a summary that has a window. The caller fills in `folder` and `opened_by`.
WindowRow window_row(const Summary& summary);

std::string window_row_text(const WindowRow& row);
// Without its `folder`. Nothing if the text is not such a row.
std::optional<WindowRow> parse_window_row(const std::string& text);

Table windows_table(const WholeRun& run);

}  // namespace gpu_profile
