#include "core/export/csv/csv.hpp"

#include "core/export/csv/csv_field.hpp"
#include "core/export/json_text.hpp"

namespace gpu_profile::exporting {
namespace {

constexpr std::string_view csv_columns =
    "rank,host,kind,name,start_ns,duration_ns,finished,thread,correlation,range,device,stream,"
    "kernels,grid_x,grid_y,grid_z,block_x,block_y,block_z,registers,shared_bytes,bytes,collective,wait_ns,"
    "value,unit";

// There is a last column for the arguments of slices only if some category has any to put there.
bool has_arguments_column(const ExportedJob& job) {
  return std::any_of(job.categories.begin(), job.categories.end(), [&](const CategoryDescription& category) {
    if (category.category == Category::torch_operator && !job.may_have_operators) return false;
    return std::any_of(category.arguments.begin(), category.arguments.end(),
                       [](const SliceArgument& argument) {
                         return argument.is_exported && argument.type != ArgumentType::correlation;
                       });
  });
}

std::string csv_header(bool has_arguments) {
  return std::string(csv_columns) + (has_arguments ? ",arguments\n" : "\n");
}

// Returns the columns from `kernels` to `shared_bytes`.
std::string csv_launch(const WorkConfig& config) {
  if (config.kind == WorkKind::copy) return ",,,,,,,,";
  if (config.merged > 0) return fmt::format("{},,,,,,,,", config.merged);
  const recording::LaunchConfig& launch = config.launch;
  return fmt::format("1,{},{},{},{},{},{},{},{}", launch.grid_x, launch.grid_y, launch.grid_z, launch.block_x,
                     launch.block_y, launch.block_z, launch.registers, launch.shared_bytes);
}

class CsvSink : public Sink {
 public:
  CsvSink(Output output, const ExportedRank& rank, bool has_arguments)
      : output_(std::move(output)),
        rank_(fmt::format("{},{}", number(rank.identity.rank), csv_field(rank.process.host))),
        has_arguments_(has_arguments) {}

  void add_slice(const SliceEvent& slice) override {
    begin_row(slice.category.name, slice.name, slice.span, slice.ended);
    add_origin(slice.origin);
    output_.write(",,,,,,,,,,,");
    add_collective(slice.collective);
    end_row(slice.arguments);
  }

  void add_work(const WorkEvent& work) override {
    begin_row(category_name(*work.config), work.name, work.span, work.finished);
    add_origin(work.launch);
    output_.print("{},{},{},", work.stream.device, work.stream.number, launches_.of(work.config, csv_launch));
    if (work.config->kind == WorkKind::copy) output_.print("{}", work.config->bytes);
    add_collective(work.collective);
    end_row({});
  }

  void add_counter(const CounterEvent& counter) override {
    const std::string name = csv_field(counter.name), unit = csv_field(counter.unit);
    for (size_t sample = 0; sample < counter.spans.size(); ++sample) {
      const Interval span = counter.spans[sample];
      output_.print("{},counter,{},{},{},1,,,,{},,,,,,,,,,,,,,{},{}", rank_, name, span.start.count(),
                    span.length().count(), counter.device, counter.text_at(sample), unit);
      end_row({});
    }
  }

  void finish() override { output_.finish(); }

 private:
  void begin_row(std::string_view kind, Name name, Interval span, bool finished) {
    output_.write(rank_, ',', kind, ',', names_.of(name, csv_field), ',', span.start.count(), ',',
                  span.length().count(), ',', finished ? '1' : '0', ',');
  }

  // Writes `thread`, `correlation` and `range`.
  void add_origin(const Origin& origin) {
    if (!origin.thread) return output_.write(",,,");
    output_.write(origin.thread->id, ',');
    if (origin.correlation != 0) output_.write(origin.correlation);
    output_.write(',', origin.range ? names_.of(origin.range, csv_field) : std::string_view(), ',');
  }

  // Writes the columns from `bytes` to `unit`.
  void add_collective(const CollectivePart* collective) {
    if (collective == nullptr) return output_.write(",,,,");
    output_.print("{},{},{},,", collective->bytes > 0 ? std::to_string(collective->bytes) : "",
                  csv_field(collective->name),
                  collective->matched ? std::to_string(collective->wait().count()) : "");
  }

  void end_row(std::span<const Argument> arguments) {
    if (!has_arguments_) return output_.write('\n');
    output_.print(",{}\n", arguments.empty() ? "" : csv_field('{' + json_members(arguments) + '}'));
  }

  Output output_;
  std::string rank_;
  bool has_arguments_;
  Memo<std::string> names_, launches_;
};

class CsvFile : public Exporter {
 public:
  CsvFile(const ExportedJob& job, const Draft& draft)
      : parts_(draft), has_arguments_(has_arguments_column(job)) {}

  std::unique_ptr<Sink> sink_for(const ExportedRank& rank, Interval /*span*/) override {
    return std::make_unique<CsvSink>(parts_.open(rank.identity.rank), rank, has_arguments_);
  }
  void finish() override { parts_.join(csv_header(has_arguments_)); }

 private:
  RankParts parts_;
  bool has_arguments_;
};

class CsvOnStdout : public Exporter {
 public:
  explicit CsvOnStdout(const ExportedJob& job) : has_arguments_(has_arguments_column(job)) {}

  [[nodiscard]] bool is_serial() const override { return true; }
  std::unique_ptr<Sink> sink_for(const ExportedRank& rank, Interval /*span*/) override {
    Output output;
    if (!std::exchange(has_header_, true)) output.write(csv_header(has_arguments_));
    return std::make_unique<CsvSink>(std::move(output), rank, has_arguments_);
  }

 private:
  bool has_arguments_;
  bool has_header_ = false;
};

}  // namespace

std::unique_ptr<Exporter> to_csv(const ExportedJob& job, const Draft& draft) {
  return std::make_unique<CsvFile>(job, draft);
}

std::unique_ptr<Exporter> to_csv_on_stdout(const ExportedJob& job) {
  return std::make_unique<CsvOnStdout>(job);
}

}  // namespace gpu_profile::exporting
