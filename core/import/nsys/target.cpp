#include "core/import/nsys/target.hpp"

#include "core/base/secrets.hpp"
#include "core/base/text.hpp"
#include "core/import/names.hpp"
#include "core/import/recordings.hpp"
#include "core/recording/facts.hpp"

namespace gpu_profile::nsys {
namespace {

namespace fact = recording::fact;

// No real export has more of any.
constexpr size_t most_settings = 1024, most_command_words = 4096, most_named_threads = 4096;
constexpr size_t longest_command = 8192;

std::string short_text(const Rows& row, int column) {
  return std::string(row.text(column).substr(0, importing::longest_short_name));
}

void add_variable(std::string_view assignment, Capture& capture) {
  const size_t equals = assignment.find('=');
  const std::string name(assignment.substr(0, equals));
  const auto is_it = [&](const auto& pair) { return name == pair.first || name == pair.second; };
  if (equals == std::string_view::npos ||
      (std::ranges::none_of(rank_variables, is_it) && std::ranges::count(node_variables, name) == 0))
    return;
  std::string value(assignment.substr(equals + 1, importing::longest_short_name));
  std::erase(value, '"');
  capture.variables[name] = value;
}

// Returns the facts that all its processes share.
Fields read_host(Database& database, Capture& capture) {
  Fields facts;
  for (Rows row =
           database.query("TARGET_INFO_SYSTEM_ENV",
                          "SELECT [name], [value] FROM [] WHERE [name] IN ('Hostname', 'NvDriverVersion', "
                          "'DeviceEnvironment') LIMIT 16");
       row.next();) {
    if (row.text(0) == "Hostname") {
      const std::string host = importing::usable_host_name(short_text(row, 1));
      for (auto& [id, process] : capture.processes) process.host = host;
    } else if (row.text(0) == "NvDriverVersion") {
      facts[std::string(fact::version_prefix) + "driver"] = short_text(row, 1);
    } else {
      for (const std::string& assignment : split(row.text(1), ';')) add_variable(assignment, capture);
    }
  }
  std::map<int, std::string> words;
  for (Rows row = database.query("META_DATA_CAPTURE", "SELECT [name], [value] FROM []"); row.next();) {
    constexpr std::string_view argument = "PROCESS_0:ARGUMENT_";
    const std::string_view name = row.text(0);
    if (name == "PROCESS_0:ENVIRONMENT_VARIABLE") add_variable(row.text(1), capture);
    const std::optional<int> place = name == "PROCESS_0:COMMAND" ? -1
                                     : name.starts_with(argument)
                                         ? parse_number<int>(name.substr(argument.size()))
                                         : std::nullopt;
    // A secret that is cut in two might not be known for one, so more is read than is kept.
    if (place && words.size() < most_command_words)
      words[*place] = row.text(1).substr(0, 2 * longest_command);
  }
  std::vector<std::string> command;
  for (auto& [place, word] : words) command.push_back(std::move(word));
  command = command_without_secrets(command, longest_command);
  for (std::string& word : command) std::ranges::replace(word, fact::command_separator, ' ');
  if (!command.empty()) facts[fact::command] = join(command, {&fact::command_separator, 1});
  return facts;
}

// A kernel's device is CUDA's index in its process, which CUDA_VISIBLE_DEVICES may have changed. Where
// nothing ties that to one of the host's GPUs, only what all those have in common is known.
void read_gpus(Database& database, Capture& capture) {
  constexpr size_t most_gpus_of_file = 1 << 20;
  std::map<int64_t, CapturedGpu> gpus;
  for (Rows row =
           database.query("TARGET_INFO_GPU",
                          "SELECT [id], [name], [busLocation], [uuid], [totalMemory], [cuDevice] FROM []");
       row.next() && gpus.size() < most_gpus_of_file;) {
    std::string uuid = short_text(row, 3);
    if (!uuid.empty() && !uuid.starts_with("GPU-") && !uuid.starts_with("MIG-")) uuid = "GPU-" + uuid;
    gpus[row.number(0)] = {{row.small(5) & UINT16_MAX, recording::DeviceUse::worked, uuid,
                            lower_case(short_text(row, 2)), short_text(row, 1), ""},
                           row.number(0),
                           row.wide(4)};
  }
  if (gpus.empty()) return;
  const CapturedGpu& first = gpus.begin()->second;
  const bool are_alike = std::ranges::all_of(
      gpus, [&](const auto& other) { return other.second.device.name == first.device.name; });
  for (auto& [id, process] : capture.processes) {
    for (auto& [device, gpu] : process.gpus) {
      if (are_alike) std::tie(gpu.device.name, gpu.bytes) = std::tie(first.device.name, first.bytes);
    }
  }
  for (const char* table : {"TARGET_INFO_CUDA_GPU", "TARGET_INFO_CUDA_DEVICE"}) {
    for (Rows row = database.query(table, "SELECT [pid], [cudaId], [gpuId] FROM []"); row.next();) {
      const auto process = capture.processes.find(row.small(0));
      const auto known = gpus.find(row.number(2));
      if (process == capture.processes.end() || known == gpus.end() || !row.has(2)) continue;
      const auto gpu = process->second.gpus.find(row.small(1));
      if (gpu == process->second.gpus.end()) continue;
      gpu->second = known->second;
      // Our export numbers the GPUs of all ranks together.
      if (!capture.is_ours) gpu->second.device.ordinal = gpu->first & UINT16_MAX;
    }
  }
}

// Calls `visit` with each row whose first column is the global id of one of the capture's processes.
void for_each_own_row(Database& database, Capture& capture, const std::string& table, const std::string& id,
                      const std::string& columns, const auto& visit) {
  for (Rows row = database.query(table, "SELECT " + capture.process_in(id) + ", " + columns + " FROM []");
       row.next();) {
    if (const auto process = capture.processes.find(row.small(0)); process != capture.processes.end())
      visit(row, process->second);
  }
}

void read_mpi_ranks(Database& database, Capture& capture) {
  Rows world = database.query("MPI_COMMUNICATORS", "SELECT max([size]) FROM []");
  const int64_t size = world.next() ? world.number(0) : 0;
  for_each_own_row(database, capture, "MPI_RANKS", "globalTid", "[rank]",
                   [&](const Rows& row, auto& process) {
                     process.launcher_rank = told_rank(row.number(1), size);
                     process.facts[fact::mpi] = "traced";
                   });
}

}  // namespace

void read_session(Database& database, Capture& capture) {
  for (const char* table : {"EXPORT_META_DATA", "META_DATA_EXPORT"}) {
    for (Rows row = database.query(table, "SELECT [name], [value] FROM []");
         row.next() && capture.about.size() < most_settings;)
      capture.about[short_text(row, 0)] = row.text(1).substr(0, recording::max_name_size);
  }
  capture.is_ours =
      field(capture.about, "EXPORT_PRODUCT_NAME").starts_with("gpu-profile") && database.has("RANKS");
  const auto bounded = [](int64_t time) { return std::clamp(time, -never.count() / 2, never.count() / 2); };
  if (Rows row =
          database.query("TARGET_INFO_SESSION_START_TIME", "SELECT [utcEpochNs], [systemClockNs] FROM []");
      row.next()) {
    capture.base_ns = bounded(row.number(0));
    capture.system_clock_ns = bounded(row.number(1));
  }
  if (Rows row = database.query("ANALYSIS_DETAILS", "SELECT [duration] FROM []"); row.next())
    capture.duration_ns = bounded(row.number(0));
  // A --ts-shift is the user's alignment, and stays.
  capture.origin_ns = bounded(number_field(capture.about, "EXPORT_CONFIG_TIME_SHIFT").value_or(0));
}

void read_target(Database& database, Capture& capture) {
  Fields shared = read_host(database, capture);
  if (!capture.is_ours) {
    // The reports know these imports by it.
    const std::string version = field(capture.about, "EXPORT_PRODUCT_VERSION");
    shared[std::string(fact::version_prefix) + "nsys"] =
        version.empty() ? "unknown" : version.substr(0, importing::longest_short_name);
  }
  for (auto& [id, process] : capture.processes) process.facts.insert(shared.begin(), shared.end());
  read_gpus(database, capture);
  read_mpi_ranks(database, capture);
  for_each_own_row(database, capture, "PROCESSES", "globalPid", "[name]",
                   [&](const Rows& row, auto& process) {
                     if (!capture.is_ours) process.facts[fact::program] = short_text(row, 1);
                   });
  // A thread has a row for each name that it had. The system's name is the one that marks autograd's threads.
  for_each_own_row(database, capture, "ThreadNames", "globalTid", "[globalTid], [nameId]",
                   [&](const Rows& row, auto& process) {
                     set_thread_name(process, row.small(1) & id_mask, database.string(row.number(2)));
                   });
}

void set_thread_name(CapturedProcess& process, uint32_t thread, std::string_view name) {
  if (!name.empty() && process.facts.size() < most_named_threads)
    process.facts[fact::thread_prefix + std::to_string(thread)] =
        name.substr(0, importing::longest_short_name);
}

std::optional<ToldRank> told_rank(int64_t rank, int64_t world_size) {
  if (rank < 0 || rank >= importing::most_ranks) return std::nullopt;
  const bool has_size = world_size > rank && world_size < importing::most_ranks;
  return ToldRank{static_cast<int>(rank), has_size ? static_cast<int>(world_size) : 0};
}

}  // namespace gpu_profile::nsys
