#include "core/export/pprof/pprof.hpp"

#include <zlib.h>

#include <protozero/pbf_writer.hpp>
#include <unordered_map>

#include "core/base/text.hpp"
#include "core/export/stacks/stack_exporter.hpp"

namespace gpu_profile::exporting {
namespace {

// The numbers of the fields, by message, as in pprof's profile.proto.
namespace pprof_profile {
constexpr uint32_t sample_type = 1, sample = 2, mapping = 3, location = 4, function = 5, string_table = 6,
                   time_nanos = 9, duration_nanos = 10, default_sample_type = 14;
}
namespace pprof_value_type {
constexpr uint32_t type = 1, unit = 2;
}
namespace pprof_sample {
constexpr uint32_t location_id = 1, value = 2, label = 3;
}
namespace pprof_label {
constexpr uint32_t key = 1, text = 2, number = 3, unit = 4;
}
namespace pprof_mapping {
constexpr uint32_t id = 1, filename = 5, has_functions = 7, has_filenames = 8, has_line_numbers = 9;
}
namespace pprof_location {
constexpr uint32_t id = 1, mapping_id = 2, line = 4;
constexpr uint32_t line_function_id = 1, line_number = 2;
}  // namespace pprof_location
namespace pprof_function {
constexpr uint32_t id = 1, name = 2, filename = 4;
}

class GzipOutput {
 public:
  explicit GzipOutput(const Draft& draft)
      : failure_("cannot write " + draft.target()),
        file_(::gzopen(draft.result().c_str(), "wbe"), ::gzclose) {
    if (!file_) throw_errno(failure_);
  }

  void write(std::string_view bytes) {
    if (::gzfwrite(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size()) throw_errno(failure_);
  }
  void finish() {
    if (::gzclose(file_.release()) != Z_OK) throw_errno(failure_);
  }

 private:
  std::string failure_;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
};

// The fields of a message may come in any order, so each text and frame is written when it is first needed,
// and no sample is kept.
class PprofFile : public Exporter {
 public:
  PprofFile(const ExportedJob& job, const Draft& draft)
      : job_(job), file_(draft), shown_{job.measure.value_or(Measure::gpu)} {
    text_id("");
    for (const std::string_view name : measure_names) {
      const int64_t type = text_id(name), unit = text_id(name == "kernels" ? "count" : "nanoseconds");
      add_message(pprof_profile::sample_type, [&](protozero::pbf_writer& message) {
        message.add_int64(pprof_value_type::type, type);
        message.add_int64(pprof_value_type::unit, unit);
      });
    }
    // It tells pprof that there is no program in which to look for names.
    const int64_t name = text_id(job.session.name);
    add_message(pprof_profile::mapping, [&](protozero::pbf_writer& message) {
      message.add_uint64(pprof_mapping::id, 1);
      message.add_int64(pprof_mapping::filename, name);
      for (const uint32_t field :
           {pprof_mapping::has_functions, pprof_mapping::has_filenames, pprof_mapping::has_line_numbers})
        message.add_bool(field, true);
    });
  }

  [[nodiscard]] bool is_serial() const override { return true; }
  std::unique_ptr<Sink> sink_for(const ExportedRank& rank, Interval span) override {
    span_ = span_.joined_with(span);
    return std::make_unique<RankSink>(*this, rank);
  }

  void finish() override {
    tally_.require_any(job_.measure ? std::vector{*job_.measure}
                                    : std::vector{Measure::gpu, Measure::idle, Measure::host});
    const int64_t shown = text_id(measure_names.at(static_cast<size_t>(shown_[0])));
    add_fields([&](protozero::pbf_writer& profile) {
      profile.add_int64(pprof_profile::time_nanos, (job_.session.launched_wall + span_.start).count());
      profile.add_int64(pprof_profile::duration_nanos, span_.length().count());
      profile.add_int64(pprof_profile::default_sample_type, shown);
    });
    file_.finish();
  }
  [[nodiscard]] std::string remark() const override { return tally_.remark(shown_); }

 private:
  class RankSink : public StackSink {
   public:
    RankSink(PprofFile& file, const ExportedRank& rank) : file_(file), rank_(rank) {}

    void add_stack(const StackEvent& stack) override {
      std::vector<uint64_t> locations;
      for (const Shared<Frame> frame : stack.frames)
        locations.push_back(locations_.of(frame, [&](const Frame& one) { return file_.location_id(one); }));
      file_.add_sample(rank_, stack, locations);
    }

   private:
    PprofFile& file_;
    ExportedRank rank_;
    Memo<uint64_t> locations_;
  };

  void add_fields(const auto& fill) {
    std::string bytes;
    protozero::pbf_writer profile(bytes);
    fill(profile);
    file_.write(bytes);
  }

  void add_message(uint32_t field, const auto& fill) {
    add_fields([&](protozero::pbf_writer& profile) {
      protozero::pbf_writer message(profile, field);
      fill(message);
    });
  }

  int64_t text_id(std::string_view text) {
    const auto [known, is_new] = texts_.try_emplace(std::string(text), texts_.size());
    if (is_new) {
      add_fields([&](protozero::pbf_writer& profile) {
        profile.add_string(pprof_profile::string_table, printable(text));
      });
    }
    return known->second;
  }

  // With no system name, pprof leaves the name as it is. It would take "<module>" for a template's arguments.
  uint64_t function_id(const Frame& frame) {
    const int64_t name = text_id(frame.function.empty() ? "[no name]" : frame.function),
                  file = text_id(frame.file);
    const auto [known, is_new] = functions_.try_emplace({name, file}, functions_.size() + 1);
    const uint64_t id = known->second;
    if (!is_new) return id;
    add_message(pprof_profile::function, [&](protozero::pbf_writer& message) {
      message.add_uint64(pprof_function::id, id);
      message.add_int64(pprof_function::name, name);
      message.add_int64(pprof_function::filename, file);
    });
    return id;
  }

  uint64_t location_id(const Frame& frame) {
    const uint64_t function = function_id(frame);
    const auto [known, is_new] = locations_.try_emplace({function, frame.line}, locations_.size() + 1);
    const uint64_t id = known->second;
    if (!is_new) return id;
    add_message(pprof_profile::location, [&](protozero::pbf_writer& message) {
      message.add_uint64(pprof_location::id, id);
      message.add_uint64(pprof_location::mapping_id, 1);
      protozero::pbf_writer line(message, pprof_location::line);
      line.add_uint64(pprof_location::line_function_id, function);
      line.add_int64(pprof_location::line_number, frame.line);
    });
    return id;
  }

  // `locations` have the outermost first.
  void add_sample(const ExportedRank& rank, const StackEvent& stack, const std::vector<uint64_t>& locations) {
    tally_.add(stack);
    std::vector<std::pair<int64_t, int64_t>> labels;
    const auto add_label = [&](std::string_view key, std::string_view text) {
      const int64_t key_id = text_id(key);
      if (!text.empty()) labels.emplace_back(key_id, text_id(text));
    };
    add_label("host", rank.process.host);
    add_label("thread", stack.thread ? thread_title(*stack.thread).substr(std::size("thread")) : "");
    add_label(stack[Measure::gpu] + stack[Measure::kernels] > 0 ? "work" : "state", stack.kind);
    const int64_t rank_key = text_id("rank");
    add_message(pprof_profile::sample, [&](protozero::pbf_writer& message) {
      message.add_packed_uint64(pprof_sample::location_id, locations.rbegin(), locations.rend());
      message.add_packed_int64(pprof_sample::value, stack.sums.begin(), stack.sums.end());
      for (const auto& [key, text] : labels) {
        protozero::pbf_writer label(message, pprof_sample::label);
        label.add_int64(pprof_label::key, key);
        label.add_int64(pprof_label::text, text);
      }
      // pprof drops a label whose number is 0 unless it has a unit.
      protozero::pbf_writer label(message, pprof_sample::label);
      label.add_int64(pprof_label::key, rank_key);
      label.add_int64(pprof_label::number, number(rank.identity.rank));
      label.add_int64(pprof_label::unit, rank_key);
    });
  }

  const ExportedJob& job_;
  GzipOutput file_;
  std::array<Measure, 1> shown_;
  Interval span_{never, -never};
  StackTally tally_;
  std::unordered_map<std::string, int64_t> texts_;
  std::map<std::pair<int64_t, int64_t>, uint64_t> functions_;    // by name and file
  std::map<std::pair<uint64_t, uint32_t>, uint64_t> locations_;  // by function and line
};

}  // namespace

std::unique_ptr<Exporter> to_pprof(const ExportedJob& job, const Draft& draft) {
  return std::make_unique<PprofFile>(job, draft);
}

}  // namespace gpu_profile::exporting
