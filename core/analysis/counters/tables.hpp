// The columns that every table of counters has, whatever its rows are.
#pragma once

#include "core/analysis/counters/counters.hpp"
#include "core/model/summary.hpp"
#include "core/model/table.hpp"

namespace gpu_profile {

// "tensor" for a metric of the default set, and "sm clock" for a gauge.
std::string counter_heading(std::string name);

// The member `counters` of an object in JSON; null if no counter has a value.
Json counters_json(const CounterValues& counters);

Unit unit_of(const CounterValue& counter);

// The sum of all ranks' counters.
CounterValues counters_of_job(const Summary& summary);

// NOLINTNEXTLINE(bugprone-exception-escape): clang-tidy 14 takes a Json's move for one that throws
struct CounterRow {
  Json label;
  const CounterValues* counters;
};

// For a text report: each hardware counter's amount for one call, and notes on what to distrust. It has no
// rows if none has such a counter.
Table counters_in_text(std::string name, std::string title, std::string label_heading,
                       std::vector<CounterRow> rows);

// The same for the page, whose tables all have the job's hardware counters as their columns, or else its
// gauges. Of too many rows, it keeps those with the most GPU time.
Table counters_on_page(std::string name, std::string rows_are, std::string note, Column label,
                       const std::vector<CounterRow>& rows, const CounterValues& of_job,
                       bool of_gauges = false);

}  // namespace gpu_profile
