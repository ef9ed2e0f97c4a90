#include "core/survey/digest.hpp"

#include "core/base/text.hpp"
#include "core/report/json.hpp"

namespace gpu_profile {
namespace {

// These keep a digest short. A job with more GPUs has whole nodes, so its nodes tell which GPUs it had.
constexpr size_t most_gpus_listed = 256;
constexpr size_t longest_job_name = 200;

// Ranks that share a GPU have one between them. Returns the number that each program had.
std::map<size_t, size_t> count_gpus(const std::vector<DigestSource::Process>& processes, Digest& digest) {
  using Key = std::pair<std::string, std::string>;
  std::set<Key> all;
  std::map<size_t, std::set<Key>> of_program;
  for (const DigestSource::Process& process : processes) {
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

}  // namespace

std::optional<Time> Digest::lost() const {
  if (basis == Basis::none) return std::nullopt;
  Time sum{0};
  for (const DigestFinding& finding : findings) sum += finding.lost.value_or(Time(0));
  return sum;
}

bool Digest::has_estimate() const {
  return basis == Basis::estimated || std::any_of(findings.begin(), findings.end(),
                                                  [](const DigestFinding& one) { return one.is_estimate; });
}

Digest make_digest(DigestSource source) {
  source.known.traced = source.window.length();
  source.known.length = std::max(source.known.length, source.window.end);
  Digest digest = source.known;
  digest.name = abridged(digest.name, longest_job_name);
  add_losses(source, count_gpus(source.processes, digest), digest);
  add_blame(source, digest);
  for (const DigestSource::Raised& alert : source.alerts) ++digest.alerts[alert.kind];
  for (auto& [host, gpus] : digest.nodes) {
    if (digest.gpus > most_gpus_listed) gpus.clear();
  }
  return digest;
}

Json job_json(const Digest& digest) {
  return {{"id", id_json(digest.job)}, {"step", id_json(digest.step)}, {"name", null_if_empty(digest.name)}};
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
