#include "core/watch/job_monitor.hpp"

#include "core/model/wording.hpp"
#include "core/watch/fault_text.hpp"

namespace gpu_profile {

void JobMonitor::add(WatchNews news, Time now) {
  members_.add_stacks(news.stacks, now);
  for (ProcessNews& process : news.processes) {
    add_steps(process);
    for (const SeenStall& stall : process.stalls) stalls_.add(process.id, stall, now);
    for (const SeenArrival& arrival : process.arrivals) lateness_.add(process.id, arrival, now);
    members_.update(process.id, std::move(process.identity), std::move(process.state));
  }
}

void JobMonitor::add_steps(const ProcessNews& news) {
  if (news.steps.empty()) return;
  const Vitals& vitals = news.state.vitals;
  const bool lead_has_gone =
      !lead_ || !members_.all().contains(*lead_) || members_.at(*lead_).state.has_ended;
  if (lead_ != news.id && !lead_has_gone && vitals.sign <= sign_) return;
  if (lead_ != news.id && lead_has_gone) {
    // Another rank's last steps are those that the lead has told of. Only a later program adds to them.
    const auto member = members_.all().find(news.id);
    const bool ran_beside = member != members_.all().end() && member->second.first_heard < last_step_end_;
    if (ran_beside &&
        news.steps.back().end < last_step_end_ + members_.period() + news.steps.back().length / 2)
      return;
    if (!ran_beside) steps_before_lead_ = steps_;
  } else if (vitals.sign != sign_ || vitals.numbering != numbering_) {
    // What was taken for steps were parts of the start-up, or of these steps.
    history_.drop_after(steps_before_lead_);
    last_step_end_ = Time(0);
  }
  lead_ = news.id;
  sign_ = vitals.sign;
  numbering_ = vitals.numbering;
  step_name_ = vitals.step_name;
  for (PulsedStep step : news.steps) {
    if (step.end <= last_step_end_) continue;
    step.number += steps_before_lead_;
    steps_ = step.number + step.count - 1;
    last_step_end_ = step.end;
    history_.add(step);
    new_steps_.push_back(step);
  }
}

void JobMonitor::follow(Time now) {
  members_.tidy(now);
  lateness_.settle(members_, now);
  stalls_.settle(members_, now);
  hangs_.follow(members_, now, alerts_);
  slowdowns_.follow(members_, now, alerts_);
  follow_faults(now);
}

void JobMonitor::follow_faults(Time now) {
  WatchedIds late = slowdowns_.slow_alone(members_), leaking, slowed, damaged;
  for (const auto& [id, member] : members_.all()) {
    if (!member.is_at_work()) continue;
    if (lateness_.stragglers().contains(id)) late.insert(id);
    if (member.state.memory) leaking.insert(id);
    if (member.state.slowing) slowed.insert(id);
    if (member.state.damage) damaged.insert(id);
  }
  stragglers_.follow(
      late, members_, now, alerts_,
      [&](const WatchedIds& ids) { return straggler_alert(ids, members_, lateness_); },
      [&](const WatchedIds& ids) {
        return capitalised(members_.name(ids)) + (ids.size() == 1 ? " keeps" : " keep") +
               " pace with the others again.";
      });
  leaks_.follow(
      leaking, members_, now, alerts_, [&](const WatchedIds& ids) { return memory_alert(ids, members_); },
      [&](const WatchedIds& ids) {
        return "The GPU memory of " + members_.name(ids) + " has stopped growing.";
      });
  const auto describe_recovery = [&](const WatchedIds& ids) {
    return capitalised(members_.name(ids)) + (ids.size() == 1 ? " is" : " are") + " no longer slowed down.";
  };
  slowed_gpus_.follow(
      slowed, members_, now, alerts_,
      [&](const WatchedIds& ids) { return hardware_alert(ids, members_, &MemberState::slowing); },
      describe_recovery);
  damaged_gpus_.follow(
      damaged, members_, now, alerts_,
      [&](const WatchedIds& ids) { return hardware_alert(ids, members_, &MemberState::damage); },
      describe_recovery);
}

void JobMonitor::end(Time now) {
  has_ended_ = true;
  members_.tidy(now + members_.period());
  stalls_.settle(members_, never);
  // A GPU that fails takes its process with it, before an alert could be raised in the usual way.
  RunWatch told;
  alerts_.describe(told);
  for (const KindOfGpuFault kind : {&MemberState::damage, &MemberState::slowing}) {
    WatchedIds untold;
    for (const auto& [id, member] : members_.all()) {
      const std::optional<GpuFault>& fault = member.state.*kind;
      if (!fault) continue;
      const auto is_about_it = [seen = *fault, rank = member.rank](const Alert& alert) {
        return alert.kind == AlertKind::hardware && alert.at >= seen.since &&
               (rank ? std::ranges::binary_search(alert.ranks, *rank)
                     : std::ranges::find(alert.gpus, seen.uuid) != alert.gpus.end());
      };
      if (std::ranges::none_of(told.alerts, is_about_it)) untold.insert(id);
    }
    if (!untold.empty()) alerts_.raise(hardware_alert(untold, members_, kind), now);
  }
}

RunState JobMonitor::state(const RunWatch& watch) const {
  if (has_ended_) return RunState::ended;
  if (const auto judged = hangs_.state()) return *judged;
  if (!watch.progressed) return RunState::starting;
  const bool has_signs = std::ranges::any_of(members_.all(), [](const auto& one) {
    const Vitals& vitals = one.second.state.vitals;
    return vitals.sees_launches || vitals.steps > 0;
  });
  return has_signs ? RunState::running : RunState::unknown;
}

RunWatch JobMonitor::describe(Time now) const {
  RunWatch watch{.until = now, .sign = sign_, .step_name = step_name_, .steps = steps_};
  watch.history = history_.stretches();
  watch.stalls = stalls_.stalls();
  watch.slowdowns.assign(slowdowns_.slowdowns().begin(), slowdowns_.slowdowns().end());
  alerts_.describe(watch);
  for (const auto& [id, member] : members_.all()) {
    const MemberState& state = member.state;
    watch.progressed = std::max(watch.progressed, state.vitals.progressed);
    if (id == lead_) {
      if (state.pace) watch.step_length = state.pace->length;
      if (state.usual) watch.usual_length = state.usual->length;
      watch.left_by_tracing = state.left_by_tracing;
    }
    if (member.is_helper) continue;
    watch.ranks.push_back({member.rank, members_.host_of(id), id.second, state.has_ended, state.vitals.steps,
                           state.pace, lateness_.of(id), state.vitals.allocator, state.vitals.gpus,
                           state.mean_use_percent});
  }
  std::ranges::stable_sort(watch.ranks, {}, &WatchedRank::rank);
  watch.state = state(watch);
  return watch;
}

}  // namespace gpu_profile
