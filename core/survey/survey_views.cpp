// A survey as text and as JSON.
#include <fmt/core.h>
#include <pwd.h>

#include <cmath>

#include "core/base/statistics.hpp"
#include "core/model/wording.hpp"
#include "core/report/json.hpp"
#include "core/report/text_grid.hpp"
#include "core/survey/survey.hpp"

namespace gpu_profile {
namespace {

// A running job rewrites its digest every few seconds. This allows for a slow disk and for clocks that
// differ.
constexpr Time longest_silence_of_job = 10min;
constexpr size_t longest_name_in_row = 24;

// A directory server may take milliseconds for each.
class UserNames {
 public:
  const std::string& of(uid_t user) {
    const auto [entry, is_new] = names_.try_emplace(user);
    if (!is_new) return entry->second;
    const passwd* account = ::getpwuid(user);
    return entry->second = account != nullptr ? account->pw_name : std::to_string(user);
  }

 private:
  std::map<uid_t, std::string> names_;
};

std::string state_now(const Surveyed& one, Time now) {
  if (one.digest.state == "ended" || one.written >= now - longest_silence_of_job) return one.digest.state;
  return one.is_kept_current ? "cut-off" : "unknown";
}

// "1,234", "12.3", "0.0123".
std::string hours_text(double hours) {
  constexpr int most_decimals = 4;
  if (hours >= 99.95 || hours <= 0) return format_count(static_cast<uint64_t>(std::llround(hours)));
  if (hours < 0.0001) return "<0.0001";
  return fmt::format("{:.{}f}", hours,
                     std::min(2 - static_cast<int>(std::floor(std::log10(hours))), most_decimals));
}

// "straggler (data-loader)".
std::string cause_text(const DigestFinding& finding) {
  const std::string& why = finding.reason.empty() ? finding.cause : finding.reason;
  return finding.kind + (why.empty() ? "" : " (" + why + ")");
}

// "2 hang, 1 straggler".
std::string tally_text(const auto& counts) {
  std::vector<std::string> parts;
  for (const auto& [kind, count] : counts) parts.push_back(format_count(count) + " " + kind);
  return join(parts, ", ");
}

std::string profiles_text(const SiteSurvey& survey, Time now) {
  using Basis = Digest::Basis;
  TextGrid grid({"<job", "<user", "<name", "<state", "GPUs", "GPU hours", "lost", "share", "<seen",
                 "<first finding", "<alerts", "<path"});
  UserNames users;
  std::set<Basis> bases;
  bool has_late_rank = false;
  for (const Surveyed& one : survey.profiles) {
    const Digest& digest = one.digest;
    bases.insert(digest.basis);
    const std::optional<Time> lost = digest.lost();
    const std::string mark = digest.has_estimate() ? "~" : "";
    has_late_rank |= digest.basis == Basis::watched && digest.has_estimate();
    const std::string seen = digest.basis == Basis::traced ? "traced"
                             : digest.basis == Basis::estimated
                                 ? format_share(digest.traced, digest.length) + " traced"
                             : digest.basis == Basis::watched ? "watched"
                                                              : "-";
    grid.add({digest.job.empty() ? "-" : abridged(digest.job + "." + digest.step, longest_name_in_row),
              users.of(one.owner), abridged(digest.name, longest_name_in_row), state_now(one, now),
              format_count(digest.gpus), hours_text(gpu_hours(digest, digest.length)),
              lost ? mark + hours_text(gpu_hours(digest, *lost)) : "?",
              lost ? mark + format_share(*lost, digest.length) : "?", seen,
              digest.findings.empty() ? "-" : cause_text(digest.findings[0]),
              digest.alerts.empty() ? "-" : tally_text(digest.alerts), one.path});
  }
  std::string text = grid.text();
  if (bases.contains(Basis::estimated))
    text += "  ~ Only a part of the job was traced, and is taken to be typical of the rest.\n";
  if (has_late_rank)
    text += "  ~ The watch saw a rank come late, which is taken to hold up the others that long.\n";
  if (bases.contains(Basis::watched))
    text +=
        "  A job that was only watched shows its stalls, slowdowns, stragglers and hangs, and may lose "
        "more.\n";
  if (bases.contains(Basis::none)) text += "  ? No GPU work was traced, and no steps were watched.\n";
  return text;
}

std::string causes_text(const SiteSurvey& survey) {
  if (survey.causes.empty()) return "";
  TextGrid grid({"<cause", "profiles", "GPU hours lost", "of which estimated"});
  for (const CauseSum& sum : survey.causes) {
    grid.add({cause_text(sum.what), format_count(sum.profiles), hours_text(sum.gpu_hours),
              hours_text(sum.estimated_gpu_hours)});
  }
  return "\nWhat the hours are lost to\n" + grid.text();
}

std::string suspects_text(const SiteSurvey& survey) {
  if (survey.nodes.empty()) return "\nNo node or GPU is blamed by more than one job.\n";
  TextGrid grid({"<node", "<GPU", "blamed by", "jobs there", "users", "<as"});
  for (const std::vector<Suspect>* suspects : {&survey.nodes, &survey.gpus}) {
    for (const Suspect& one : *suspects) {
      grid.add({one.host, one.gpu.empty() ? "any" : one.gpu, counted(one.jobs, "job"),
                format_count(one.jobs_there), format_count(one.users), tally_text(one.jobs_by_kind)});
    }
  }
  return "\nNodes and GPUs that several jobs blame\n" + grid.text() +
         "  If the jobs are all one user's, the cause may be in their program.\n";
}

Json profile_json(const Surveyed& one, UserNames& users, Time now) {
  const Digest& digest = one.digest;
  const std::optional<Time> lost = digest.lost();
  Json first = digest.findings.empty() ? Json() : finding_json(digest.findings[0]);
  if (!digest.findings.empty()) first["text"] = null_if_empty(one.first_finding);
  return {{"path", one.path},
          {"source", one.is_digest ? "digest" : "profile"},
          {"user", users.of(one.owner)},
          {"job", job_json(digest)},
          {"origin_unix_ns", digest.origin_wall.count()},
          {"state", state_now(one, now)},
          {"gpus", digest.gpus},
          {"length_ns", digest.length.count()},
          {"traced_ns", digest.traced.count()},
          {"gpu_hours", gpu_hours(digest, digest.length)},
          {"lost_gpu_hours", lost ? Json(gpu_hours(digest, *lost)) : Json()},
          {"lost_share", lost ? Json(ratio(*lost, digest.length)) : Json()},
          {"basis", null_if_empty(basis_names.at(static_cast<size_t>(digest.basis)))},
          {"first_finding", std::move(first)},
          {"alerts", digest.alerts}};
}

Json suspects_json(const std::vector<Suspect>& suspects) {
  Json rows = Json::array();
  for (const Suspect& one : suspects) {
    rows.push_back({{"host", one.host},
                    {"uuid", null_if_empty(one.gpu)},
                    {"jobs", one.jobs},
                    {"users", one.users},
                    {"jobs_there", one.jobs_there},
                    {"kinds", one.jobs_by_kind}});
  }
  return rows;
}

}  // namespace

std::string survey_text(const SiteSurvey& survey, Time now) {
  const std::string share =
      format_percent(survey.gpu_hours > 0 ? 100 * survey.lost_gpu_hours / survey.gpu_hours : 0);
  return fmt::format(
             "{}{}: {} GPU hours, of which {} ({}) are lost to what was found\n\n",
             counted(survey.profiles.size(), "profile"),
             survey.skipped.empty() ? "" : ", and " + format_count(survey.skipped.size()) + " skipped",
             hours_text(survey.gpu_hours), hours_text(survey.lost_gpu_hours), share) +
         profiles_text(survey, now) + causes_text(survey) + suspects_text(survey);
}

std::string survey_json(const SiteSurvey& survey, Time now) {
  UserNames users;
  Json profiles = Json::array(), causes = Json::array(), skipped = Json::array();
  for (const Surveyed& one : survey.profiles) profiles.push_back(profile_json(one, users, now));
  for (const CauseSum& sum : survey.causes) {
    causes.push_back({{"kind", sum.what.kind},
                      {"cause", null_if_empty(sum.what.cause)},
                      {"reason", null_if_empty(sum.what.reason)},
                      {"profiles", sum.profiles},
                      {"lost_gpu_hours", sum.gpu_hours},
                      {"estimated_gpu_hours", sum.estimated_gpu_hours}});
  }
  for (const auto& [path, reason] : survey.skipped) skipped.push_back({{"path", path}, {"reason", reason}});
  return json_text({{"gpu_hours", survey.gpu_hours},
                    {"lost_gpu_hours", survey.lost_gpu_hours},
                    {"profiles", std::move(profiles)},
                    {"causes", std::move(causes)},
                    {"nodes", suspects_json(survey.nodes)},
                    {"gpus", suspects_json(survey.gpus)},
                    {"skipped", std::move(skipped)}});
}

}  // namespace gpu_profile
