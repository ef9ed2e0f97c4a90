#include "core/report/timeline/timeline_json.hpp"

#include <fmt/compile.h>
#include <zlib.h>

#include <cereal/external/base64.hpp>

#include "core/base/text.hpp"

namespace gpu_profile {
namespace {

// Of a longer run, only the steps in the detail are marked.
constexpr size_t most_marked_steps = 20'000;

// One string with commas takes a fraction of the memory of an array.
class NumberList {
 public:
  void add(auto number) { fmt::format_to(std::back_inserter(text_), FMT_COMPILE("{},"), number); }
  void add(Time time) { add(time.count()); }
  // As the time since the end of the one before it, and its length.
  void add(Interval span) {
    add(span.start - end_);
    add(span.length());
    end_ = span.start + span.length();
  }
  Json take() {
    if (!text_.empty()) text_.pop_back();
    return std::move(text_);
  }

 private:
  std::string text_;
  Time end_{0};
};

// Gives equal rows one number, whichever rank they are of.
class SharedRows {
 public:
  size_t number_of(const Json& row) {
    const auto [known, is_new] = numbers_.try_emplace(row.dump(), rows_.size());
    if (is_new) rows_.push_back(row);
    return known->second;
  }
  Json take() { return std::move(rows_); }

 private:
  std::map<std::string, size_t> numbers_;
  Json rows_ = Json::array();
};

class EventPacker {
 public:
  EventPacker() { frames_.number_of({0, "", "", 0}); }

  void add(const Excerpt& excerpt, size_t row) {
    const std::vector<size_t> labels = shared_labels(excerpt);
    Json& rank = ranks_.emplace_back(Json{{"row", row},
                                          {"merged_in_detail", excerpt.merged_in_detail.count()},
                                          {"merged_elsewhere", to_value(excerpt.merged_elsewhere)},
                                          {"threads_left_out", excerpt.threads_left_out},
                                          {"sample_period", excerpt.sample_period.count()},
                                          {"meetings", Json::array()},
                                          {"curves", Json::array()},
                                          {"groups", Json::array()}});
    for (const std::vector<uint64_t>& keys : excerpt.meetings) {
      Json& numbers = rank["meetings"].emplace_back(Json::array());
      for (const uint64_t key : keys)
        numbers.push_back(meetings_.try_emplace(key, meetings_.size()).first->second);
    }
    for (const Curve& curve : excerpt.curves) rank["curves"].push_back(curve_json(curve));
    for (const LaneGroup& group : excerpt.groups) {
      Json& lanes = rank["groups"].emplace_back(
          Json{{"title", printable(group.title)}, {"is_gpu", group.is_gpu}})["lanes"];
      for (const Lane& lane : group.lanes) lanes.push_back(lane_json(lane, labels));
    }
  }

  // The text of a JSON array, deflated, in base64.
  std::string finish(Json steps, Json path) && {
    Json all = Json::array({labels_.take(), frames_.take(), std::move(steps), std::move(path)});
    all.push_back(std::move(ranks_));
    const std::string text = std::exchange(all, {}).dump();
    std::vector<unsigned char> packed(compressBound(text.size()));
    uLongf size = packed.size();
    constexpr int quick_level = 2;
    if (compress2(packed.data(), &size, reinterpret_cast<const Bytef*>(text.data()), text.size(),
                  quick_level) != Z_OK)
      throw std::bad_alloc();
    return cereal::base64::encode(packed.data(), size);
  }

 private:
  std::vector<size_t> shared_labels(const Excerpt& excerpt) {
    std::vector<size_t> frames, labels;
    for (const auto& [caller, frame] : excerpt.frames) {
      frames.push_back(frames.empty() ? 0
                                      : frames_.number_of({frames[caller], printable(frame.function),
                                                           printable(frame.file), frame.line}));
    }
    for (const EventLabel& label : excerpt.labels) {
      Json facts = Json::array();
      for (const auto& [name, value] : label.facts) facts.push_back(Json::array({name, printable(value)}));
      labels.push_back(labels_.number_of(Json::array(
          {printable(label.name), label.paint, facts, frames[label.stack], frames[label.own_frame]})));
    }
    return labels;
  }

  static Json curve_json(const Curve& curve) {
    NumberList spans, values;
    for (const Interval& span : curve.spans) spans.add(span);
    for (const double value : curve.values) values.add(fmt::format("{:.4g}", value));
    return {{"title", printable(curve.title)},
            {"unit", printable(curve.unit)},
            {"spans", spans.take()},
            {"values", values.take()}};
  }

  // Launches are differences too. Few bars are merged or are collectives, so those have a list of their own.
  static Json lane_json(const Lane& lane, const std::vector<size_t>& shared) {
    NumberList spans, labels, launches, extras;
    int64_t launch = 0;
    for (size_t place = 0, last_extra = 0; place < lane.bars.size(); ++place) {
      const Bar& bar = lane.bars[place];
      spans.add(bar.span);
      labels.add(shared[bar.label]);
      launches.add(bar.launch - std::exchange(launch, bar.launch));
      if (bar.count == 1 && bar.wait == Time(0) && bar.meeting == 0) continue;
      extras.add(place - std::exchange(last_extra, place));
      extras.add(bar.count);
      extras.add(bar.span.length() - bar.busy);
      extras.add(bar.wait);
      extras.add(bar.meeting);
    }
    return {{"kind", lane.kind},       {"title", lane.title},         {"spans", spans.take()},
            {"labels", labels.take()}, {"launches", launches.take()}, {"extras", extras.take()}};
  }

  SharedRows labels_, frames_;
  std::map<uint64_t, size_t> meetings_;
  Json ranks_ = Json::array();
};

Json span_json(Interval span) {
  return {{"start", span.start.count()}, {"end", span.end.count()}};
}

Json marked_steps_json(const Summary& summary, const IntervalSet& detail) {
  Stretch steps = known_steps(summary);
  if (steps.size() > most_marked_steps)
    std::erase_if(steps,
                  [&](const ReplayedStep& step) { return detail.length_within(step.span) == Time(0); });
  steps.resize(std::min(steps.size(), most_marked_steps));
  NumberList spans, numbers;
  for (const ReplayedStep& step : steps) {
    spans.add(step.span);
    numbers.add(step.number);
  }
  return {{"spans", spans.take()}, {"numbers", numbers.take()}};
}

Json path_json(const CriticalPath& path) {
  Json stretches = Json::array();
  for (const auto& [rank, what, span] : path.stretches)
    stretches.push_back({span.start.count(), span.end.count(), rank, what});
  return stretches;
}

size_t row_of(const Summary& summary, const std::string& file) {
  const auto is_it = [&](const RankSummary& rank) { return rank.process.file == file; };
  return static_cast<size_t>(std::ranges::find_if(summary.ranks, is_it) - summary.ranks.begin());
}

// Null for a finding that the timeline does not show.
Json evidence_json(const Summary& summary, const Finding& finding, const ExcerptPlan& plan,
                   const std::vector<Excerpt>& excerpts) {
  const auto probe = std::ranges::find(plan.probes, finding.text, &Probe::finding);
  if (probe == plan.probes.end()) return {};
  const auto excerpt = std::ranges::find(excerpts, probe->file, &Excerpt::file);
  if (excerpt == excerpts.end()) return {};
  const Mark& mark = *std::ranges::find(excerpt->marks, finding.text, &Mark::finding);
  NumberList instances;
  for (const Interval& span : mark.instances) instances.add(span);
  return {{"row", row_of(summary, probe->file)},
          {"peer", probe->peer.empty() ? Json() : Json(row_of(summary, probe->peer))},
          {"sign", probe->sign},
          {"within", span_json(probe->within)},
          {"typical", mark.count > 0 ? span_json(mark.typical) : Json()},
          {"count", mark.count},
          {"total", mark.total.count()},
          {"instances", instances.take()}};
}

}  // namespace

Json timeline_json(const Summary& summary, const ExcerptPlan& plan, const std::vector<Excerpt>& excerpts) {
  if (excerpts.empty()) return {};
  const IntervalSet detail = plan.in_detail();
  Json stretches = Json::array(), parts = Json::array(), evidence = Json::array();
  for (const auto& [name, span] : plan.stretches) stretches.emplace_back(span_json(span))["name"] = name;
  for (const Interval& part : detail.parts()) parts.push_back(span_json(part));
  for (const Finding& finding : summary.findings)
    evidence.push_back(evidence_json(summary, finding, plan, excerpts));
  EventPacker packer;
  for (const auto& [file, events] : plan.ranks) {
    if (const auto excerpt = std::ranges::find(excerpts, file, &Excerpt::file); excerpt != excerpts.end())
      packer.add(*excerpt, row_of(summary, file));
  }
  Json timeline{{"stretches", stretches}, {"detail", parts}, {"evidence", evidence}};
  timeline["events"] =
      std::move(packer).finish(marked_steps_json(summary, detail), path_json(summary.replay.critical_path));
  return timeline;
}

}  // namespace gpu_profile
