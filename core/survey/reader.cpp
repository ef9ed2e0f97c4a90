#include "core/survey/reader.hpp"

#include <fcntl.h>
#include <simdjson.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include "core/base/descriptor.hpp"
#include "core/base/text.hpp"
#include "core/model/watch.hpp"
#include "core/model/wording.hpp"

namespace gpu_profile {
namespace {

// Several times what a job of 16,384 ranks, each on a node of its own, writes.
constexpr int64_t most_digest_bytes = 4'000'000, most_summary_bytes = 256'000'000;
// No job is beyond these, and sums of a file that is within them cannot overflow.
constexpr Time longest_job = 24h * 366;
constexpr int64_t most_gpus_of_job = 1 << 20;
constexpr size_t most_findings_read = 256, most_alerts_read = 1024;
constexpr size_t longest_name_read = 256, longest_text_read = 2000;

// A part of a document. A member that is absent or null is empty, and one of another type is an error.
class Part {
 public:
  Part(simdjson::simdjson_result<simdjson::dom::element> found, const char* name) : name_(name) {
    is_there_ = std::move(found).get(element_) == simdjson::SUCCESS && !element_.is_null();
  }

  explicit operator bool() const { return is_there_; }

  Part operator[](const char* name) const {
    if (!is_there_) return {simdjson::NO_SUCH_FIELD, name};
    return {as<simdjson::dom::object>()[name], name};
  }
  [[nodiscard]] const Part& required() const {
    if (!is_there_) throw std::runtime_error(std::string("it has no '") + name_ + "'");
    return *this;
  }
  [[nodiscard]] std::vector<Part> items(size_t most = SIZE_MAX) const {
    std::vector<Part> parts;
    if (!is_there_) return parts;
    for (simdjson::dom::element item : as<simdjson::dom::array>()) {
      if (parts.size() == most) refuse();
      parts.emplace_back(simdjson::dom::element(item), name_);
    }
    return parts;
  }
  [[nodiscard]] std::string text(size_t longest = longest_name_read) const {
    return is_there_ ? abridged(std::string(as<std::string_view>()), longest) : "";
  }
  [[nodiscard]] std::vector<std::string> texts() const {
    std::vector<std::string> all;
    for (const Part& item : items()) all.push_back(item.text());
    return all;
  }
  [[nodiscard]] std::vector<int> ranks() const {
    std::vector<int> all;
    for (const Part& item : items()) all.push_back(static_cast<int>(item.number()));
    return all;
  }
  // Slurm's ids are numbers or names.
  [[nodiscard]] std::string id() const {
    return is_there_ && element_.is_number() ? std::to_string(count()) : text();
  }
  [[nodiscard]] int64_t number() const { return is_there_ ? as<int64_t>() : 0; }
  [[nodiscard]] uint64_t count(int64_t most = INT64_MAX) const {
    if (number() < 0 || number() > most) refuse();
    return static_cast<uint64_t>(number());
  }
  // What lies before the launch counts as at it.
  [[nodiscard]] std::optional<Time> time() const {
    if (Time(number()) > longest_job) refuse();
    return is_there_ ? std::optional(std::max(Time(number()), Time(0))) : std::nullopt;
  }
  [[nodiscard]] Time time_or_zero() const { return time().value_or(Time(0)); }
  [[nodiscard]] bool flag() const { return is_there_ && as<bool>(); }

  [[noreturn]] void refuse() const {
    throw std::runtime_error(std::string("its '") + name_ + "' is not valid");
  }

 private:
  template <class Value>
  [[nodiscard]] Value as() const {
    Value value{};
    if (element_.get(value) != simdjson::SUCCESS) refuse();
    return value;
  }

  simdjson::dom::element element_;
  const char* name_;
  bool is_there_ = false;
};

Digest read_job(const Part& document) {
  if (document["format"].required().number() != 1) throw std::runtime_error("its format is not 1");
  const Part job = document["job"].required();
  Digest digest;
  digest.job = job["id"].id();
  digest.step = job["step"].id();
  digest.name = job["name"].text();
  digest.origin_wall = Time(document["origin_unix_ns"].count((Time::max() - longest_job).count()));
  return digest;
}

DigestFinding read_finding(const Part& finding, const char* cost) {
  return {finding["kind"].required().text(), finding["cause"].text(), finding["reason"].text(),
          finding[cost].time(), finding["estimated"].flag()};
}

Digest read_digest(const Part& document) {
  Digest digest = read_job(document);
  digest.state = document["state"].required().text();
  if (std::find(run_state_names.begin(), run_state_names.end(), digest.state) == run_state_names.end())
    document["state"].refuse();
  digest.length = document["length_ns"].required().time_or_zero();
  digest.traced = std::min(document["traced_ns"].time_or_zero(), digest.length);
  digest.gpus = document["gpus"].required().count(most_gpus_of_job);
  const auto* basis = std::find(basis_names.begin(), basis_names.end(), document["basis"].text());
  if (basis == basis_names.end()) document["basis"].refuse();
  digest.basis = static_cast<Digest::Basis>(basis - basis_names.begin());
  for (const Part& finding : document["findings"].required().items(most_findings_read))
    digest.findings.push_back(read_finding(finding, "lost_ns"));
  if (digest.lost() > digest.length + 1s) throw std::runtime_error("it loses more time than the job took");
  for (const char* kind : alert_kind_names) {
    if (const uint64_t count = document["alerts"][kind].count()) digest.alerts[kind] = count;
  }
  for (const Part& node : document["nodes"].items()) {
    const std::vector<std::string> gpus = node["gpus"].texts();
    digest.nodes[node["host"].text()].insert(gpus.begin(), gpus.end());
  }
  for (const Part& blame : document["blamed"].items(most_findings_read))
    digest.blamed.insert({blame["host"].text(), blame["gpu"].text(), blame["kind"].text()});
  return digest;
}

void read_costs(const Part& findings, size_t program, DigestSource& source) {
  for (const Part& finding : findings.items()) {
    if (source.costs.size() == most_findings_read) return;
    source.costs.push_back({read_finding(finding, "cost_total_ns"), finding["cost_per_step_ns"].time(),
                            static_cast<bool>(finding["period_steps"]), finding["ranks"].ranks(), program});
  }
}

// The top level has the findings of the longest program, which is told by its first finding.
void read_programs(const Part& document, DigestSource& source) {
  const std::vector<Part> programs = document["programs"].items();
  if (programs.size() < 2) return read_costs(document["findings"], 0, source);
  const auto first_text = [](const Part& program) {
    const std::vector<Part> findings = program["findings"].items();
    return findings.empty() ? "" : findings[0]["text"].text(longest_text_read);
  };
  const std::string top = first_text(document);
  const auto longest =
      static_cast<size_t>(std::find_if(programs.begin(), programs.end(),
                                       [&](const Part& one) { return first_text(one) == top; }) -
                          programs.begin());
  read_costs(document["findings"], longest, source);
  for (size_t program = 0; program < programs.size(); ++program) {
    if (program != longest) read_costs(programs[program]["findings"], program, source);
  }
}

void read_watch(const Part& watch, DigestSource& source) {
  source.known.length = std::max(source.known.length, watch["until_ns"].time_or_zero());
  DigestSource::Watched& watched = source.watched.emplace(DigestSource::Watched{});
  watched.steps = watch["steps"].count();
  for (const Part& stalls : watch["stalls"].items(most_findings_read)) {
    if (stalls["kind"].text() == "stall")
      watched.losses.push_back({"slow-steps", "", stalls["reason"].text(), stalls["lost_ns"].time()});
  }
  for (const Part& slowdown : watch["slowdowns"].items(most_findings_read)) {
    watched.losses.push_back({"slowdown", "", "", slowdown["lost_ns"].time()});
    watched.slowdowns.push_back(
        {slowdown["since_ns"].time_or_zero(), slowdown["ended_ns"].time().value_or(never)});
  }
  watched.step = watch["step_ns"].time();
  for (const Part& rank : watch["ranks"].items()) {
    if (const auto late = rank["lateness_ns"].time(); late && rank["rank"])
      watched.lateness[static_cast<int>(rank["rank"].number())] = *late;
  }
  if (watch["state"].text() == "ended") source.known.state = "ended";
}

Interval read_span(const Part& span) {
  return {span["start_ns"].time_or_zero(), span["stop_ns"].time_or_zero()};
}

Digest read_summary(const Part& document) {
  DigestSource source;
  Digest& known = source.known = read_job(document);
  source.window = read_span(document["window"]);
  for (const Part& phase : document["phases"].items()) {
    const std::string kind = phase["kind"].text();
    if (kind == "start-up" || kind == "end")
      source.start_and_end = std::min(source.start_and_end + read_span(phase).length(), longest_job);
  }
  for (const Part& rank : document["ranks"].required().items()) {
    const Part ending = rank["ending"];
    known.length = std::max(known.length, ending["at_ns"].time_or_zero());
    if (ending["how"].text() == "running") known.state = "running";
    source.has_gpu_work |= rank["span_ns"].number() > 0;
    source.processes.push_back(
        {static_cast<int>(rank["rank"].number()), rank["program_index"].count(), rank["host"].text(), {}});
    for (const Part& gpu : rank["gpus"].items())
      source.processes.back().gpus.emplace_back(gpu["uuid"].text(), gpu["device"].count());
  }
  static_cast<void>(document["findings"].required());
  read_programs(document, source);
  for (const Part& alert : document["alerts"].items()) {
    if (source.alerts.size() == most_alerts_read) break;
    source.alerts.push_back({alert["kind"].text(), alert["hosts"].texts(), alert["gpus"].texts(),
                             alert["ranks"].ranks(), alert["since_ns"].time_or_zero(),
                             static_cast<bool>(alert["ended_ns"])});
  }
  if (const Part watch = document["watch"]) read_watch(watch, source);
  return make_digest(std::move(source));
}

// Leaves `bytes` padded as simdjson needs it, and returns their number.
size_t read_whole(const Descriptor& file, size_t size, std::string& bytes) {
  if (bytes.size() < size + simdjson::SIMDJSON_PADDING) bytes.resize(size + simdjson::SIMDJSON_PADDING);
  size_t done = 0;
  for (ssize_t got = 0; done < size && (got = ::read(file.get(), &bytes[done], size - done)) != 0;) {
    if (got < 0) throw std::runtime_error(std::strerror(errno));
    done += static_cast<size_t>(got);
  }
  return done;
}

}  // namespace

Surveyed read_surveyed(const std::string& file) {
  // Most of the time for a file would go into allocating these.
  thread_local simdjson::dom::parser parser;
  thread_local std::string bytes;
  const bool is_digest = !file.ends_with("/summary.json");
  const Descriptor opened(::open(file.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  struct stat status {};
  if (!opened || ::fstat(opened.get(), &status) != 0)
    throw std::runtime_error(errno == ELOOP ? "it is a symbolic link" : std::strerror(errno));
  if (!S_ISREG(status.st_mode)) throw std::runtime_error("it is not a plain file");
  if (status.st_size > (is_digest ? most_digest_bytes : most_summary_bytes))
    throw std::runtime_error("it has " + format_bytes(static_cast<double>(status.st_size)) +
                             ", far more than any job writes");

  const size_t size = read_whole(opened, static_cast<size_t>(status.st_size), bytes);
  auto parsed = parser.parse(bytes.data(), size, false);
  if (parsed.error() != simdjson::SUCCESS)
    throw std::runtime_error(size == 0 ? "it is empty" : "it is cut short, or is not JSON in UTF-8");
  const Part document(std::move(parsed), "top level");
  Surveyed surveyed{is_digest ? file : file.substr(0, file.rfind('/')),
                    is_digest,
                    is_digest,
                    status.st_uid,
                    std::chrono::seconds(status.st_mtim.tv_sec),
                    is_digest ? read_digest(document) : read_summary(document)};
  for (const Part& finding : is_digest ? std::vector<Part>() : document["findings"].items()) {
    if (surveyed.first_finding.empty() && finding["kind"].text() != "profiler-overhead")
      surveyed.first_finding = finding["text"].text(longest_text_read);
  }
  return surveyed;
}

}  // namespace gpu_profile
