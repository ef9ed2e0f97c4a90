#include "core/watch/alert_book.hpp"

namespace gpu_profile {
namespace {

constexpr size_t most_ended_alerts = 256;

}  // namespace

AlertBook::Number AlertBook::raise(Alert alert, Time now) {
  alert.at = now;
  ++raised_.at(static_cast<size_t>(alert.kind));
  changes_.push_back(alert);
  alerts_[++last_] = std::move(alert);
  const auto ended =
      std::ranges::find_if(alerts_, [](const auto& one) { return one.second.ended.has_value(); });
  if (alerts_.size() > most_ended_alerts && ended != alerts_.end()) alerts_.erase(ended);
  return last_;
}

void AlertBook::end(Number number, std::string text, Time now) {
  Alert& alert = at(number);
  alert.ended = now;
  alert.end_text = std::move(text);
  changes_.push_back(alert);
}

void AlertBook::describe(RunWatch& watch) const {
  for (const auto& [number, alert] : alerts_) watch.alerts.push_back(alert);
  watch.alerts_raised = raised_;
}

void FaultAlerts::follow(const WatchedIds& faulty, const Members& members, Time now, AlertBook& book,
                         const std::function<Alert(const WatchedIds&)>& describe,
                         const std::function<std::string(const WatchedIds&)>& describe_end) {
  WatchedIds fresh = faulty;
  for (auto alert = open_.begin(); alert != open_.end();) {
    WatchedIds& blamed = alert->second;
    std::erase_if(blamed,
                  [&](WatchedId id) { return !members.all().contains(id) || !members.at(id).is_at_work(); });
    const bool lasts = std::ranges::any_of(blamed, [&](WatchedId id) { return faulty.contains(id); });
    // A process that has ended with its fault has not recovered from it.
    if (!lasts && !blamed.empty()) book.end(alert->first, describe_end(blamed), now);
    if (lasts) std::erase_if(fresh, [&](WatchedId id) { return blamed.contains(id); });
    alert = lasts ? std::next(alert) : open_.erase(alert);
  }
  if (!fresh.empty() && is_one_fault_ && !open_.empty()) {
    auto& [number, blamed] = *open_.begin();
    blamed.merge(fresh);
    book.at(number).ranks = members.ranks_of(blamed);
  }
  if (fresh.empty()) return gathering_since_.reset();
  const Time since = gathering_since_.value_or(now);
  gathering_since_ = since;
  if (now - since < members.period()) return;
  gathering_since_.reset();
  const AlertBook::Number number = book.raise(describe(fresh), now);
  open_[number] = std::move(fresh);
}

}  // namespace gpu_profile
