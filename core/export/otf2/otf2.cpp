#include "core/export/otf2/otf2.hpp"

#include "core/export/otf2/operations.hpp"
#include "core/export/otf2/visits.hpp"
#include "core/model/wording.hpp"
#include "core/vendor/kernel_names.hpp"

namespace gpu_profile::exporting {
namespace otf2 {
namespace {

std::pair<OTF2_Paradigm, OTF2_RegionRole> paradigm_and_role(Category category, std::string_view name) {
  switch (category) {
    case Category::mpi_call: return {OTF2_PARADIGM_MPI, role_of_operation(name)};
    case Category::cuda_call:
      return {OTF2_PARADIGM_CUDA, has_any(name, {"Free"})              ? OTF2_REGION_ROLE_DEALLOCATE
                                  : has_any(name, {"Malloc", "Alloc"}) ? OTF2_REGION_ROLE_ALLOCATE
                                                                       : OTF2_REGION_ROLE_WRAPPER};
    case Category::nccl_call:
    case Category::library_call: return {OTF2_PARADIGM_CUDA, OTF2_REGION_ROLE_WRAPPER};
    case Category::torch_operator: return {OTF2_PARADIGM_USER, OTF2_REGION_ROLE_FUNCTION};
    default: return {OTF2_PARADIGM_USER, OTF2_REGION_ROLE_CODE};
  }
}

// It gathers the rank's events, and then writes one location after the other. So only one file is open at a
// time, however many streams there are.
class RankSink : public Sink {
 public:
  RankSink(const ExportedJob& job, Rank rank, Archive& archive, Definitions& definitions)
      : job_(job), rank_(rank), archive_(archive), definitions_(definitions) {}

  [[nodiscard]] Needs needs() const override { return {.clocks = true}; }

  void add_thread(Shared<Thread> thread) override { threads_.emplace_back(*thread, std::vector<Visit>()); }

  void add_slice(const SliceEvent& slice) override {
    const Category category = slice.category.category;
    const OTF2_RegionRef region = slice_regions_[category].of(slice.name, [&](const std::string& name) {
      const auto [paradigm, role] = paradigm_and_role(category, name);
      return definitions_.region(name, name, slice.category.name, paradigm, role);
    });
    Visit& visit = add_visit(threads_[slice.origin.thread.id].second, slice.span, region, slice.collective);
    visit.is_call |= category == Category::cuda_call;
    for (const Argument& argument : slice.arguments) add_attribute(visit, argument);
    if (!slice.ended) add_attribute(visit, {"unfinished", 1});
  }

  void add_work(const WorkEvent& work) override {
    const bool is_copy = work.config->kind == WorkKind::copy;
    const OTF2_RegionRole role = is_copy ? OTF2_RegionRole{OTF2_REGION_ROLE_DATA_TRANSFER}
                                 : work.collective != nullptr ? role_of_operation(work.collective->name)
                                                              : OTF2_RegionRole{OTF2_REGION_ROLE_FUNCTION};
    const OTF2_RegionRef region = work_regions_[role].of(work.config, [&](const WorkConfig& config) {
      return definitions_.region(is_copy ? *work.name : shorten_kernel_name(*work.name), *work.name,
                                 category_name(config), OTF2_PARADIGM_CUDA, role);
    });
    Visit& visit = add_visit(streams_[work.stream], work.span, region, work.collective);
    if (is_copy) add_attribute(visit, {"bytes", work.config->bytes});
    if (work.config->merged > 0) add_attribute(visit, {"kernels", work.config->merged});
    if (!work.finished) add_attribute(visit, {"unfinished", 1});
  }

  void add_counter(const CounterEvent& counter) override {
    const OTF2_MetricRef metric = definitions_.metric(counter);
    for (size_t sample = 0; sample < counter.spans.size(); ++sample) {
      Reading& reading = readings_[counter.device].emplace_back(Reading{counter.spans[sample].start, metric});
      reading.type = counter.counts.empty() ? OTF2_TYPE_DOUBLE : OTF2_TYPE_UINT64;
      if (counter.counts.empty()) reading.value.floating_point = counter.value_at(sample);
      if (!counter.counts.empty()) reading.value.unsigned_int = counter.counts[sample];
    }
  }

  void finish() override {
    std::stable_partition(threads_.begin(), threads_.end(),
                          [](const auto& thread) { return thread.first.is_main; });
    for (bool is_first = true; auto& [thread, visits] : threads_) {
      if (visits.empty()) continue;
      write({rank_, {}, OTF2_LOCATION_TYPE_CPU_THREAD, thread_title(thread), std::exchange(is_first, false)},
            visits);
    }
    for (auto& [stream, visits] : streams_) {
      write({rank_, stream.device, OTF2_LOCATION_TYPE_ACCELERATOR_STREAM,
             fmt::format("stream {}", stream.number), true, stream},
            visits);
    }
    for (auto& [device, readings] : readings_) write_readings(device, readings);
  }

 private:
  struct Reading {
    Time time;
    OTF2_MetricRef metric;
    OTF2_Type type{};
    OTF2_MetricValue value{};
  };

  Visit& add_visit(std::vector<Visit>& visits, Interval span, OTF2_RegionRef region,
                   const CollectivePart* collective) {
    Visit& visit = visits.emplace_back(
        Visit{span, region, collective != nullptr, size_of(shared_.attributes), size_of(shared_.parts)});
    if (collective == nullptr) return visit;
    std::ranges::copy_if(collective->meetings, std::back_inserter(shared_.parts), can_be_written);
    visit.parts = size_of(shared_.parts) - visit.first_part;
    if (collective->matched)
      add_attribute(visit, {"wait_ns", static_cast<uint64_t>(collective->wait().count())});
    return visit;
  }

  // It has to be the latest visit.
  void add_attribute(Visit& visit, const Argument& argument) {
    const OTF2_Type type = argument.text ? OTF2_TYPE_STRING : OTF2_TYPE_UINT64;
    shared_.attributes.push_back({definitions_.attribute(argument.name, type), type,
                                  argument.text ? definitions_.text(*argument.text) : argument.number});
    ++visit.attributes;
  }

  void write(const Location& location, std::vector<Visit>& visits) {
    write_visits(location, std::move(visits), shared_, job_, archive_, definitions_);
  }

  void write_readings(uint16_t device, std::vector<Reading>& readings) {
    std::ranges::stable_sort(readings, {}, &Reading::time);
    std::set<OTF2_MetricRef> metrics;
    for (const Reading& reading : readings) metrics.insert(reading.metric);
    const auto write_all = [&](OTF2_EvtWriter* writer) {
      for (const auto& [time, metric, type, value] : readings)
        archive_.check(
            OTF2_EvtWriter_Metric(writer, nullptr, definitions_.timestamp(time), metric, 1, &type, &value));
    };
    definitions_.add_location({rank_, device, OTF2_LOCATION_TYPE_METRIC, "counters"}, write_all, metrics);
  }

  const ExportedJob& job_;
  Rank rank_;
  Archive& archive_;
  Definitions& definitions_;
  std::map<Category, Memo<OTF2_RegionRef>> slice_regions_;
  std::map<OTF2_RegionRole, Memo<OTF2_RegionRef>> work_regions_;
  std::vector<std::pair<Thread, std::vector<Visit>>> threads_;
  std::map<Stream, std::vector<Visit>> streams_;
  std::map<uint16_t, std::vector<Reading>> readings_;
  RankVisits shared_;
};

class Trace : public Exporter {
 public:
  Trace(const ExportedJob& job, const Draft& draft)
      : job_(job),
        archive_(draft, job.wanted.size() + communicating_parties(job).size()),
        definitions_(job, archive_) {}

  [[nodiscard]] bool is_serial() const override { return true; }
  std::unique_ptr<Sink> sink_for(const ExportedRank& rank, Interval /*span*/) override {
    return std::make_unique<RankSink>(job_, rank.identity.rank, archive_, definitions_);
  }
  void finish() override { definitions_.finish(); }

  [[nodiscard]] std::string remark() const override {
    if (job_.parts_left_out == 0) return {};
    return "sends, receives and collectives whose other ranks are not known, or not exported, are only "
           "regions; "
           "there are " +
           format_count(job_.parts_left_out);
  }

 private:
  const ExportedJob& job_;
  Archive archive_;
  Definitions definitions_;
};

}  // namespace
}  // namespace otf2

std::unique_ptr<Exporter> to_otf2(const ExportedJob& job, const Draft& draft) {
  return std::make_unique<otf2::Trace>(job, draft);
}

}  // namespace gpu_profile::exporting
