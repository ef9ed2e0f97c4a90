#include "core/survey/digest.hpp"

#include "core/base/statistics.hpp"
#include "core/base/text.hpp"

namespace gpu_profile {
namespace {

// These keep a digest short. A job with more GPUs has whole nodes, so its nodes tell which GPUs it had.
constexpr size_t most_gpus_listed = 256;
constexpr size_t most_blamed = 128;
constexpr size_t longest_job_name = 200;
// A window of this much of the job lacks only about its first and last moments.
constexpr double whole_job = 0.9;

using Process = DigestSource::Process;

Time times(Time time, double factor) {
  return Time(static_cast<int64_t>(std::clamp(ratio(time, 1ns) * factor, 0.0, ratio(never, 1ns))));
}

// Ranks that share a GPU have one between them. Returns the number that each program had.
std::map<size_t, size_t> count_gpus(const std::vector<Process>& processes, Digest& digest) {
  using Key = std::pair<std::string, std::string>;
  std::set<Key> all;
  std::map<size_t, std::set<Key>> of_program;
  for (const Process& process : processes) {
    std::set<std::string>& listed = digest.nodes[process.host];
    std::vector<std::string> names;
    for (const auto& [uuid, ordinal] : process.gpus) {
      names.push_back(uuid.empty() ? std::to_string(ordinal) : uuid);
      if (!uuid.empty()) listed.insert(uuid);
    }
    if (names.empty()) names.push_back("of rank " + std::to_string(process.rank.value_or(0)));
    for (const std::string& name : names) {
      all.emplace(process.host, name);
      of_program[process.program].emplace(process.host, name);
    }
  }
  digest.gpus = all.size();
  std::map<size_t, size_t> counts;
  for (const auto& [program, gpus] : of_program) counts[program] = gpus.size();
  return counts;
}

void add_blame(const DigestSource& source, Digest& digest) {
  const auto blame = [&](const std::string& host, const std::string& gpu, const std::string& kind) {
    // A lone process that hangs has no peers to show that the place is at fault.
    const bool is_telling = source.processes.size() > 1 || kind == "hardware";
    if (is_telling && digest.blamed.size() < most_blamed) digest.blamed.insert({host, gpu, kind});
  };
  for (const auto& [what, per_step, has_period, ranks, program] : source.costs) {
    // A rank that has more to compute is not its node's fault, nor is a slow host its GPU's.
    if ((what.kind != "straggler" && what.kind != "hang") || what.cause == "imbalance") continue;
    const std::set<int> named(ranks.begin(), ranks.end());
    for (const Process& process : source.processes) {
      if (process.program != program || !process.rank || !named.contains(*process.rank)) continue;
      blame(process.host, "", what.kind);
      for (const auto& [uuid, ordinal] : process.gpus) {
        if (!uuid.empty() && what.cause != "host") blame(process.host, uuid, what.kind);
      }
    }
  }
  std::map<std::string, std::string> host_of_gpu;
  for (const auto& [host, gpus] : digest.nodes) {
    for (const std::string& gpu : gpus) host_of_gpu[gpu] = host;
  }
  for (const auto& [kind, hosts, gpus] : source.alerts) {
    ++digest.alerts[kind];
    if (kind != "straggler" && kind != "hang" && kind != "hardware") continue;
    for (const std::string& host : hosts) blame(host, "", kind);
    for (const std::string& gpu : gpus) {
      if (const auto host = host_of_gpu.find(gpu); host != host_of_gpu.end()) blame(host->second, gpu, kind);
    }
  }
}

// What a finding of a window that covers only a part of the job costs in all of it.
DigestFinding beyond_window(const DigestSource& source, const DigestSource::Cost& cost) {
  DigestFinding finding = cost.what;
  if (!finding.lost || finding.kind == "hang" || finding.kind == "stall") return finding;
  if (!source.watched) {
    finding.lost = times(*finding.lost, ratio(source.known.length, source.known.traced));
    finding.is_estimate = true;
  } else if (cost.has_period || finding.kind == "slow-steps" || finding.kind == "drift" ||
             source.watched->slowed_in_window) {
    // The watch has counted stalls and slowdowns over the whole run, and a slow window is not typical.
    finding.lost.reset();
  } else if (cost.per_step) {
    finding.lost = times(*cost.per_step, static_cast<double>(source.watched->steps));
    finding.is_estimate = true;
  }
  return finding;
}

void add_finding(Digest& digest, const DigestFinding& finding) {
  const auto same =
      std::find_if(digest.findings.begin(), digest.findings.end(), [&](const DigestFinding& one) {
        return one.kind == finding.kind && one.cause == finding.cause && one.reason == finding.reason;
      });
  // A report has far fewer kinds, so only a forged one is cut.
  constexpr size_t most_findings = 64;
  if (same == digest.findings.end()) {
    if (digest.findings.size() < most_findings) digest.findings.push_back(finding);
  } else if (finding.lost) {
    same->lost = same->lost.value_or(Time(0)) + std::min(*finding.lost, digest.length);
    same->is_estimate |= finding.is_estimate;
  }
}

void add_losses(const DigestSource& source, const std::map<size_t, size_t>& gpus_of_program, Digest& digest) {
  const bool is_traced = digest.traced > Time(0) && source.has_gpu_work;
  const bool is_partial = is_traced && ratio(digest.traced, digest.length) < whole_job;
  for (const DigestSource::Cost& cost : source.costs) {
    if (cost.what.kind == "profiler-overhead") continue;
    DigestFinding finding = is_partial ? beyond_window(source, cost) : cost.what;
    if (const auto own = gpus_of_program.find(cost.program); finding.lost && own != gpus_of_program.end()) {
      finding.lost = times(std::min(*finding.lost, digest.length),
                           static_cast<double>(own->second) / static_cast<double>(digest.gpus));
    }
    add_finding(digest, finding);
  }
  // With no window, they are among the report's findings already.
  if (source.watched && digest.traced > Time(0) && (is_partial || !is_traced)) {
    for (const DigestFinding& loss : source.watched->losses) add_finding(digest, loss);
  }

  using Basis = Digest::Basis;
  const bool watch_tells = (source.watched && source.watched->steps > 0) ||
                           std::any_of(digest.findings.begin(), digest.findings.end(),
                                       [](const DigestFinding& one) { return one.lost.has_value(); });
  const bool is_typical = is_traced && !(source.watched && source.watched->slowed_in_window);
  digest.basis = is_traced && !is_partial ? Basis::traced
                 : is_typical             ? Basis::estimated
                 : watch_tells            ? Basis::watched
                                          : Basis::none;

  // Estimates may overlap, and so may the costs in the reports of the first release.
  double sum = 0;
  for (const DigestFinding& finding : digest.findings)
    sum += ratio(finding.lost.value_or(Time(0)), digest.length);
  for (DigestFinding& finding : digest.findings) {
    if (finding.lost && sum > 1) finding.lost = times(*finding.lost, 1 / sum);
  }
}

Json id_or_name(const std::string& id) {
  const auto number = parse_number<uint64_t>(id);
  return number ? Json(*number) : null_if_empty(id);
}

}  // namespace

std::optional<Time> Digest::lost() const {
  if (basis == Basis::none) return std::nullopt;
  Time sum{0};
  for (const DigestFinding& finding : findings) sum += finding.lost.value_or(Time(0));
  return sum;
}

Digest make_digest(DigestSource source) {
  source.known.length = std::max(source.known.length, source.known.traced);
  Digest digest = source.known;
  digest.name = abridged(digest.name, longest_job_name);
  add_losses(source, count_gpus(source.processes, digest), digest);
  add_blame(source, digest);
  for (auto& [host, gpus] : digest.nodes) {
    if (digest.gpus > most_gpus_listed) gpus.clear();
  }
  return digest;
}

Json job_json(const Digest& digest) {
  return {{"id", id_or_name(digest.job)},
          {"step", id_or_name(digest.step)},
          {"name", null_if_empty(digest.name)}};
}

Json finding_json(const DigestFinding& finding) {
  return {{"kind", finding.kind},
          {"cause", null_if_empty(finding.cause)},
          {"reason", null_if_empty(finding.reason)},
          {"lost_ns", to_value(finding.lost)},
          {"estimated", finding.is_estimate}};
}

Json digest_json(const Digest& digest) {
  Json findings = Json::array(), nodes = Json::array(), blamed = Json::array();
  for (const DigestFinding& finding : digest.findings) findings.push_back(finding_json(finding));
  for (const auto& [host, gpus] : digest.nodes) nodes.push_back({{"host", host}, {"gpus", gpus}});
  for (const auto& [host, gpu, kind] : digest.blamed)
    blamed.push_back({{"host", host}, {"gpu", null_if_empty(gpu)}, {"kind", kind}});
  return {{"job", job_json(digest)},
          {"origin_unix_ns", digest.origin_wall.count()},
          {"state", digest.state},
          {"length_ns", digest.length.count()},
          {"traced_ns", digest.traced.count()},
          {"gpus", digest.gpus},
          {"basis", null_if_empty(basis_names.at(static_cast<size_t>(digest.basis)))},
          {"findings", std::move(findings)},
          {"alerts", digest.alerts},
          {"blamed", std::move(blamed)},
          {"nodes", std::move(nodes)}};
}

}  // namespace gpu_profile
