#include "core/sampler/metric_set.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <span>
#include <utility>

#include "core/base/text.hpp"
#include "core/recording/counters.hpp"

namespace gpu_profile {
namespace {

using recording::CounterKind;

constexpr std::array metric_types{CUPTI_METRIC_TYPE_COUNTER, CUPTI_METRIC_TYPE_RATIO,
                                  CUPTI_METRIC_TYPE_THROUGHPUT};

bool measures_time(const std::string& name) {
  return has_any(name.substr(0, name.find('.')), {"cycles_elapsed", "cycles_in_", "__time_"});
}

std::string with_usual_suffix(const std::string& name, CUpti_MetricType type) {
  if (type == CUPTI_METRIC_TYPE_RATIO) return name + ".pct";
  if (type == CUPTI_METRIC_TYPE_THROUGHPUT) return name + ".avg.pct_of_peak_sustained_elapsed";
  return name + (has_any(name, {"cycles", "__time_"}) ? ".avg" : ".sum");
}

CounterKind kind_of_metric(const std::string& name) {
  const std::string last = name.substr(name.rfind('.') + 1);
  if (last == "sum" || last == "avg" || last == "min" || last == "max")
    return measures_time(name) ? CounterKind::elapsed : CounterKind::amount;
  const bool is_over_all_time =
      !has_any(name, {".peak_sustained"}) && (last == "per_second" || last.ends_with("_elapsed"));
  return is_over_all_time && !measures_time(name) ? CounterKind::activity : CounterKind::level;
}

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t at = 1; at < row.size(); ++at) {
      const size_t replaced = diagonal + (letter == to[at - 1] ? 0 : 1);
      diagonal = std::exchange(row[at], std::min({replaced, row[at] + 1, row[at - 1] + 1}));
    }
  }
  return row.back();
}

std::vector<const char*> names_of(const std::vector<Counter>& counters) {
  std::vector<const char*> names;
  for (const Counter& counter : counters) names.push_back(counter.name.c_str());
  return names;
}

}  // namespace

MetricSet::MetricSet(const ProfilerApi& api, std::string chip, std::vector<uint8_t> availability,
                     const std::vector<std::string>& wanted)
    : api_(api), chip_(std::move(chip)), availability_(std::move(availability)), host_(new_host()) {
  std::vector<std::string> names = wanted, sentences, too_many, taken;
  for (const auto& [name, heading] : recording::default_metrics) {
    if (wanted.empty()) names.emplace_back(name);
  }
  for (const std::string& name : names) {
    const std::optional<Counter> counter = look_up(name);
    if (!counter) {
      sentences.push_back(chip_ + " cannot sample '" + name + "'. Near names are " + near_names(name) + ".");
    } else if (std::find(taken.begin(), taken.end(), counter->name) == taken.end()) {
      counters_.push_back(*counter);
      const bool fits = fit(counters_);
      (fits ? taken : too_many).push_back(counter->name);
      if (!fits) counters_.pop_back();
    }
  }
  if (!too_many.empty()) {
    sentences.push_back("Sampling has one pass, which has no room for " + join(too_many, ", ") + "." +
                        (taken.empty() ? "" : " This set fits, and was sampled: " + join(taken, ",") + "."));
  }
  if (!wanted.empty() || taken.empty()) complaint_ = join(sentences, " ");
  names_ = names_of(counters_);
  if (!names_.empty()) configuration_ = configure(host_, names_);
}

MetricSet::Host MetricSet::new_host() const {
  auto opening = CUPTI_PARAMETERS(CUpti_Profiler_Host_Initialize_Params, pHostObject);
  opening.profilerType = CUPTI_PROFILER_TYPE_PM_SAMPLING;
  opening.pChipName = chip_.c_str();
  opening.pCounterAvailabilityImage = availability_.empty() ? nullptr : availability_.data();
  return {api_.call("cuptiProfilerHostInitialize", opening).pHostObject,
          [&api = api_](CUpti_Profiler_Host_Object* host) {
            auto closing = CUPTI_PARAMETERS(CUpti_Profiler_Host_Deinitialize_Params, pHostObject);
            closing.pHostObject = host;
            api.try_call("cuptiProfilerHostDeinitialize", closing);
          }};
}

std::optional<Counter> MetricSet::look_up(const std::string& name) const {
  auto query = CUPTI_PARAMETERS(CUpti_Profiler_Host_GetMetricProperties_Params, metricType);
  query.pHostObject = host_.get();
  const auto is_known = [&](const std::string& asked) {
    query.pMetricName = asked.c_str();
    return api_.try_call("cuptiProfilerHostGetMetricProperties", query) == CUPTI_SUCCESS;
  };
  // Some names have dots in front, as "PCI.TriageCompute.pcie__read_bytes" has.
  const bool is_bare = name.find('.', name.find("__")) == std::string::npos;
  // Before 13.0, CUPTI does not tell the type of a name that has no suffix.
  std::string full = name;
  const auto is_of_type = [&](CUpti_MetricType type) {
    full = with_usual_suffix(name, type);
    return is_known(full) && query.metricType == type;
  };
  if (is_bare ? std::ranges::none_of(metric_types, is_of_type) : !is_known(full)) return std::nullopt;
  std::string unit = query.pDimUnit != nullptr ? query.pDimUnit : "";
  if (has_any(full, {".pct"})) unit = "percent";
  if (full.ends_with(".per_second") && !has_any(unit, {"/"})) unit += "/second";
  return Counter{full, unit, kind_of_metric(full)};
}

std::string MetricSet::near_names(const std::string& name) const {
  // A part of a name, such as "tensor", is nearer than any misspelling, so one edit outweighs any length.
  constexpr size_t cost_of_edit = 100;
  // More would not fit into a message.
  constexpr size_t most_suggestions = 3;
  const std::string base = name.substr(0, name.find('.'));
  std::vector<std::pair<size_t, std::string>> known;
  for (const auto type : metric_types) {
    auto list = CUPTI_PARAMETERS(CUpti_Profiler_Host_GetBaseMetrics_Params, numMetrics);
    list.pHostObject = host_.get();
    list.metricType = type;
    list = api_.call("cuptiProfilerHostGetBaseMetrics", list);
    for (const std::string_view other : std::span(list.ppMetricNames, list.numMetrics)) {
      const bool holds_it = other.find(base) != std::string_view::npos;
      known.emplace_back(holds_it ? other.size() : cost_of_edit * edit_distance(base, other), other);
    }
  }
  std::sort(known.begin(), known.end());
  std::vector<std::string> nearest;
  for (size_t index = 0; index < std::min<size_t>(known.size(), most_suggestions); ++index)
    nearest.push_back(known[index].second);
  return join(nearest, ", ");
}

std::vector<uint8_t> MetricSet::configure(const Host& host, std::vector<const char*>& names) const {
  // In one call: each further call would get a pass of its own.
  auto adding = CUPTI_PARAMETERS(CUpti_Profiler_Host_ConfigAddMetrics_Params, numMetrics);
  adding.pHostObject = host.get();
  adding.ppMetricNames = names.data();
  adding.numMetrics = names.size();
  if (api_.try_call("cuptiProfilerHostConfigAddMetrics", adding) != CUPTI_SUCCESS) return {};

  auto sizing = CUPTI_PARAMETERS(CUpti_Profiler_Host_GetConfigImageSize_Params, configImageSize);
  sizing.pHostObject = host.get();
  std::vector<uint8_t> image(api_.call("cuptiProfilerHostGetConfigImageSize", sizing).configImageSize);
  auto getting = CUPTI_PARAMETERS(CUpti_Profiler_Host_GetConfigImage_Params, pConfigImage);
  getting.pHostObject = host.get();
  getting.configImageSize = image.size();
  getting.pConfigImage = image.data();
  api_.call("cuptiProfilerHostGetConfigImage", getting);

  auto counting = CUPTI_PARAMETERS(CUpti_Profiler_Host_GetNumOfPasses_Params, numOfPasses);
  counting.configImageSize = image.size();
  counting.pConfigImage = image.data();
  if (api_.call("cuptiProfilerHostGetNumOfPasses", counting).numOfPasses > 1) image.clear();
  return image;
}

bool MetricSet::fit(const std::vector<Counter>& counters) const {
  std::vector<const char*> names = names_of(counters);
  return !configure(new_host(), names).empty();
}

}  // namespace gpu_profile
