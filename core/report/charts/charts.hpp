// The data of the pages' charts. page/charts/data.ts and page/flame/tree.ts have their types.
#pragma once

#include "core/model/summary.hpp"
#include "core/model/table.hpp"

namespace gpu_profile {

// All that follows. Its texts are printable already.
Json charts_data(const Summary& summary);

// Each is of the longest program, and is null if there is nothing to draw.
Json steps_chart(const Summary& summary);  // or a server's iterations
Json heat_chart(const Summary& summary);
Json idle_chart(const Summary& summary);
Json memory_chart(const Summary& summary);
Json roofline_chart(const Summary& summary);

// The idle time of the average rank of two profiles, in one tree. An edit moves lines, so it has none.
Json idle_comparison(const Summary& before, const Summary& after, bool per_step);

}  // namespace gpu_profile
