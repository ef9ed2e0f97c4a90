// Counters in the text reports and in JSON.
#pragma once

#include "core/report/json_parts.hpp"

namespace gpu_profile {

// "tensor" for a metric of the default set; else its name.
std::string counter_heading(const std::string& name);

// Adds "counters" to the object, unless none has a value.
void add_counters_json(Json& object, const CounterValues& counters);

// The names, units and kinds of those that have a value.
Json counter_list_json(const CounterValues& counters);

struct CounterRow {
  std::string label;
  const CounterValues& counters;
};

// A column for each hardware counter, with amounts for one call, and notes on what to distrust.
// Empty if no row has such a counter.
std::string counter_table(const std::string& title, const std::string& label_heading,
                          const std::vector<CounterRow>& rows);

std::string range_counter_table(const std::string& title, const std::vector<RangeRow>& ranges, size_t most);

// "On average while the GPU worked: sm clock 1980 MHz, ..."; empty if there are no gauges.
std::string gauges_paragraph(const CounterValues& counters);

// All that a rank's report says of counters.
std::string counters_section(const RankReport& report);

}  // namespace gpu_profile
