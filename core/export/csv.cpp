// One row for each event.
#include "core/base/text.hpp"
#include "core/export/formats.hpp"

namespace gpu_profile::exporting {
namespace {

constexpr std::string_view csv_header =
    "rank,host,kind,name,start_ns,duration_ns,finished,thread,correlation,range,device,stream,"
    "kernels,grid_x,grid_y,grid_z,block_x,block_y,block_z,registers,shared_bytes,bytes,collective,wait_ns,"
    "value,unit\n";

std::string csv_field(std::string_view text) {
  std::string field = printable(text);
  // Spreadsheets take these for the start of a formula, in quotes too.
  if (trim(field).find_first_of("=+-@") == 0) field.insert(field.begin(), '\'');
  if (field.find_first_of(",;\"") == std::string::npos) return field;
  std::string quoted = "\"";
  for (const char letter : field) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

// From `kernels` to `shared_bytes`.
std::string csv_launch(const WorkConfig& config) {
  if (config.kind == WorkKind::copy) return ",,,,,,,,";
  if (config.merged > 0) return fmt::format("{},,,,,,,,", config.merged);
  const recording::LaunchConfig& launch = config.launch;
  return fmt::format("1,{},{},{},{},{},{},{},{}", launch.grid_x, launch.grid_y, launch.grid_z, launch.block_x,
                     launch.block_y, launch.block_z, launch.registers, launch.shared_bytes);
}

class CsvRows {
 public:
  CsvRows(const Selection& selection, Output& output)
      : selection_(selection),
        timeline_(selection.timeline),
        output_(output),
        rank_(fmt::format("{},{}", number(selection.rank.identity.rank),
                          csv_field(selection.rank.process.host))) {
    for (const std::string& name : timeline_.names) names_.push_back(csv_field(name));
    for (const WorkConfig& config : timeline_.configs) launches_.push_back(csv_launch(config));
  }

  void write() {
    for (const Index index : selection_.ranges) add_range(index);
    for (const Index index : selection_.calls) add_call(index);
    for (const Index index : selection_.work) add_work(index);
    for (const CounterTrack& track : timeline_.counters) add_samples(track);
    output_.finish();
  }

 private:
  void add_range(Index index) {
    constexpr std::array kinds{"range", "nccl", "mpi"};
    const Slice& range = timeline_.ranges[index];
    begin_row(kinds.at(static_cast<size_t>(range.category) - 1), range.name, range.span, range.ended);
    output_.print("{},,{},,,,,,,,,,,,", timeline_.threads[range.thread].id,
                  range_name(selection_.rank.tree.parent_of[index]));
    end_row(selection_.collective_of(range));
  }

  void add_call(Index index) {
    const Slice& call = timeline_.calls[index];
    begin_row("call", call.name, call.span, true);
    add_origin(index);
    output_.write(",,,,,,,,,,,");
    end_row(nullptr);
  }

  void add_work(Index index) {
    const GpuWork& work = timeline_.work[index];
    const WorkConfig& config = timeline_.configs[work.config];
    const bool is_copy = work.kind == WorkKind::copy;
    begin_row(is_memset(config) ? "memset"
              : is_copy         ? "copy"
                                : "kernel",
              config.name, work.span, work.finished);
    add_origin(work.launch);
    output_.print("{},{},{},", work.device, work.stream, launches_[work.config]);
    if (is_copy) output_.print("{}", config.bytes);
    end_row(selection_.collective_of(index));
  }

  void add_samples(const CounterTrack& track) {
    const std::string name = csv_field(track.name), unit = csv_field(track.unit);
    selection_.for_each_sample(track, [&](Interval span, float value) {
      output_.print("{},counter,{},{},{},1,,,,{},,,,,,,,,,,,,,{},{}\n", rank_, name, span.start.count(),
                    span.length().count(), track.device, value, unit);
    });
  }

  void begin_row(std::string_view kind, Index name, Interval span, bool finished) {
    output_.print("{},{},{},{},{},{:d},", rank_, kind, names_[name], span.start.count(),
                  span.length().count(), finished);
  }

  // `thread`, `correlation` and `range`.
  void add_origin(Index call) {
    if (call == no_index) return output_.write(",,,");
    output_.print("{},{},{},", timeline_.threads[timeline_.calls[call].thread].id, correlation_id(call),
                  range_name(selection_.rank.tree.range_of_call[call]));
  }

  // From `bytes` on.
  void end_row(const Collective* collective) {
    if (collective == nullptr) return output_.write(",,,,\n");
    output_.print("{},{},{},,\n",
                  collective->bytes > 0 && collective->is_first_part ? std::to_string(collective->bytes) : "",
                  csv_field(selection_.rank.collectives.names[collective->name]),
                  collective->matched ? std::to_string(collective->waiting().length().count()) : "");
  }

  [[nodiscard]] std::string_view range_name(Index range) const {
    return range == no_index ? std::string_view() : names_[timeline_.ranges[range].name];
  }

  const Selection& selection_;
  const Timeline& timeline_;
  Output& output_;
  std::string rank_;
  std::vector<std::string> names_, launches_;
};

class CsvFile : public Exporter {
 public:
  explicit CsvFile(const Draft& draft) : parts_(draft) {}

  void add(const Selection& selection) override {
    Output output = parts_.open(selection.rank.identity.rank);
    CsvRows(selection, output).write();
  }
  void finish() override { parts_.join(csv_header); }

 private:
  RankParts parts_;
};

class CsvStream : public Exporter {
 public:
  void add(const Selection& selection) override {
    const std::lock_guard lock(mutex_);
    if (!std::exchange(has_header_, true)) output_.write(csv_header);
    CsvRows(selection, output_).write();
  }
  void finish() override {}

 private:
  std::mutex mutex_;
  Output output_;
  bool has_header_ = false;
};

}  // namespace

std::unique_ptr<Exporter> to_csv(const ExportedJob& /*job*/, const Draft& draft) {
  return std::make_unique<CsvFile>(draft);
}

std::unique_ptr<Exporter> to_csv_on_stdout() {
  return std::make_unique<CsvStream>();
}

}  // namespace gpu_profile::exporting
