#include "core/watch/node_monitor.hpp"

#include <bit>

#include "core/base/statistics.hpp"

namespace gpu_profile {
namespace {

// A step is a stall if it is longer than those before it and those after it, which a slowdown's first is not.
constexpr size_t steps_before_stall = 32, least_steps_before_stall = 4, steps_after_stall = 5;
// It has to be longer by half, by enough for two samples, and by more than such steps vary.
constexpr double least_stall_of_step = 0.5;
constexpr Time shortest_stall = 100ms;
constexpr int deviations_of_stall = 6;
// A stall with this many times a step's launches has done other work on the GPU.
constexpr double launches_of_other_work = 1.5;
// The first steps belong to the start-up.
constexpr uint64_t start_up_steps = 2;
// A process names its communicators once it has made no progress for this long, which is less than any hang.
constexpr Time pause_to_name_communicators = 500ms;
// A straggler is judged over seconds, and the first agent gets at most about 10,000 arrivals in one.
constexpr Time shortest_arrival_period = 100ms, arrival_period_per_node = 1600us;
// While the first agent cannot be reached, no more than this many of each kind wait for it.
constexpr size_t most_rows_in_news = 4096;

// All members of a communicator make the same choice, and one that keeps fewer calls keeps some of the
// others'.
bool is_sampled_call(const Arrival& call, Time step, Time period) {
  constexpr uint64_t golden_ratio = 0x9e3779b97f4a7c15;
  const auto one_in = static_cast<uint64_t>(period / std::max<Time>(step, 1us));
  return call.communicator != 0 && std::countl_zero((call.communicator + call.sequence) * golden_ratio) + 1 >=
                                       static_cast<int>(std::bit_width(one_in));
}

void move_to_common_clock(Pulse& pulse, Time ahead) {
  pulse.at -= ahead;
  for (std::optional<Time>* instant :
       {&pulse.vitals.progressed, &pulse.vitals.waits_since, &pulse.vitals.moved_data}) {
    if (*instant) **instant -= ahead;
  }
  for (Entered& entered : pulse.vitals.entered) entered.last -= ahead;
  for (PulsedSample& sample : pulse.samples) sample.at -= ahead;
  for (PulsedStep& step : pulse.steps) {
    for (Time* instant : {&step.end, &step.first.at, &step.last.at}) *instant -= ahead;
  }
}

}  // namespace

void ProcessMonitor::set_identity(std::string identity) {
  if (identity != identity_) news_.identity = identity_ = std::move(identity);
}

void ProcessMonitor::add(Pulse pulse, Time arrival_period) {
  MemberState& state = news_.state;
  if (pulse.vitals.sign != state.vitals.sign || pulse.vitals.numbering != state.vitals.numbering) {
    filter_ = StepFilter(pulse.vitals.sign);
    settled_ = unsettled_ = {};
    news_.steps.clear();
  }
  has_news_ = true;
  state.at = pulse.at;
  state.vitals = std::move(pulse.vitals);
  state.uses_collectives |= !state.vitals.entered.empty() || state.vitals.has_peers;
  state.uses_mpi |=
      std::ranges::any_of(state.vitals.entered, [](const Entered& one) { return is_of_mpi(one.call); });
  lines_.add(pulse);
  for (const PulsedStep& step : pulse.steps) {
    if (step.count > 0) add_step(step, arrival_period);
  }
  memory_.add(state.at, state.vitals);
  hardware_.add(state.at, state.vitals.gpus);
  if (auto& totals = state.vitals.allocator) totals->highest = peak_ = std::max(peak_, totals->highest);
  for (const GpuState& gpu : state.vitals.gpus) {
    if (!gpu.use_percent) continue;
    sum_of_uses_ += *gpu.use_percent;
    state.mean_use_percent = sum_of_uses_ / static_cast<double>(++uses_);
  }
}

void ProcessMonitor::add_step(const PulsedStep& step, Time arrival_period) {
  filter_.add(step, news_.state.vitals);
  if (step.number <= start_up_steps) std::tie(uses_, sum_of_uses_) = std::pair(0U, 0.0);
  if (news_.steps.size() < most_rows_in_news) news_.steps.push_back(step);
  for (const bool is_last : {false, true}) {
    const Arrival& call = is_last ? step.last : step.first;
    const bool is_same =
        is_last && call.communicator == step.first.communicator && call.sequence == step.first.sequence;
    if (!is_same && step.number > start_up_steps && is_sampled_call(call, step.length, arrival_period) &&
        news_.arrivals.size() < most_rows_in_news)
      news_.arrivals.push_back({call, is_last, step.waited / step.count});
  }
  unsettled_.push_back(step);
  if (unsettled_.size() > steps_after_stall) settle_oldest_step();
  const std::vector<SlowSpell>& spells = filter_.judge().spells();
  if (!spells.empty() && std::exchange(compared_since_, spells.back().since) != spells.back().since)
    lines_.compare_since(compared_since_);
}

void ProcessMonitor::settle_oldest_step() {
  const PulsedStep step = unsettled_.front();
  unsettled_.pop_front();
  if (step.number <= start_up_steps) return lines_.skip_step(step.end);
  std::optional<SeenStall> stall;
  if (step.length >= shortest_stall && settled_.size() >= least_steps_before_stall) {
    std::vector<Time> before, after, waits;
    std::vector<uint64_t> launches;
    for (const PulsedStep& other : settled_) {
      before.push_back(other.length / other.count);
      waits.push_back(other.waited / other.count);
      launches.push_back(other.launches / other.count);
    }
    for (const PulsedStep& other : unsettled_) after.push_back(other.length / other.count);
    const Time usual = std::max(median(before), median(after)) * step.count;
    // Steps may take turns in being long and short, as those of a GAN's two optimizers do.
    const Time long_step = std::max(usual, quantile(before, 0.75) * step.count);
    const Time least = std::max({shortest_stall, scaled(long_step, least_stall_of_step),
                                 deviations_of_stall * robust_deviation(before)});
    const Time waited = step.waited - median(waits) * step.count;
    // A host that has run ahead for some steps waits for all of them at once, which is no loss.
    const bool catches_up = settled_.back().waited == Time(0) && 2 * waited > step.length - usual;
    if (step.length - long_step >= least && !catches_up) {
      stall = {step.number,
               {step.end - step.length, step.end},
               step.length - usual,
               waited,
               static_cast<double>(step.launches) >
                   static_cast<double>(median(launches) * step.count) * launches_of_other_work};
    }
  }
  settled_.push_back(step);
  if (settled_.size() > steps_before_stall) settled_.pop_front();
  if (!stall) return lines_.end_step(step.end);
  stall->line = lines_.end_stall(*stall);
  if (news_.stalls.size() < most_rows_in_news) news_.stalls.push_back(*stall);
}

void ProcessMonitor::end() {
  while (!unsettled_.empty()) settle_oldest_step();
  has_news_ = news_.state.has_ended = true;
}

std::optional<ProcessNews> ProcessMonitor::take_news() {
  if (!std::exchange(has_news_, false)) return std::nullopt;
  MemberState& state = news_.state;
  state.pace = filter_.latest();
  state.usual = filter_.judge().usual();
  state.backlog = filter_.backlog();
  state.left_by_tracing = filter_.left_by_tracing();
  state.spells = filter_.judge().spells();
  state.grown_line = state.spells.empty() ? TimeAtLine() : lines_.grown_line(state.spells.back());
  if (state.pace && state.uses_collectives) state.busy_lines = lines_.busy_lines(state.pace->length);
  state.memory = memory_.forecast();
  state.slowing = hardware_.slowing();
  state.damage = hardware_.damage();
  ProcessNews news = std::exchange(news_, {.id = news_.id, .state = state});
  Vitals& vitals = news.state.vitals;
  if (!news.state.has_ended &&
      news.state.at - vitals.progressed.value_or(Time(0)) < pause_to_name_communicators)
    vitals.entered = {};
  return news;
}

void NodeMonitor::add(int pid, const Fields& identity, Pulse pulse, Time ahead) {
  ProcessMonitor& process = processes_.try_emplace(pid, WatchedId{node_, pid}, user_code_).first->second;
  process.set_identity(encode_fields(identity));
  move_to_common_clock(pulse, ahead);
  process.add(std::move(pulse), std::max(shortest_arrival_period, nodes_ * arrival_period_per_node));
}

void NodeMonitor::end(int pid) {
  if (const auto process = processes_.find(pid); process != processes_.end()) process->second.end();
}

WatchNews NodeMonitor::take_news(Time now) {
  WatchNews news;
  std::erase_if(stacks_sent_, [&](const auto& sent) { return now - sent.second >= stack_resend_period; });
  std::map<int, StepSign> signs;
  for (auto& [pid, process] : processes_) {
    std::optional<ProcessNews> own = process.take_news();
    if (!own) continue;
    std::vector<TimeAtLine> lines = own->state.busy_lines;
    lines.push_back(own->state.grown_line);
    for (const SeenStall& stall : own->stalls) lines.push_back(stall.line);
    for (const TimeAtLine& line : lines) {
      const PulsedStack* stack = process.lines().stack_of(line.key);
      if (stack != nullptr && stacks_sent_.emplace(line.key, now).second) news.stacks[line.key] = *stack;
    }
    signs[pid] = own->state.vitals.sign;
    news.processes.push_back(std::move(*own));
  }
  for (const auto& [pid, sign] : signs) {
    if (!processes_.contains(lead_) || (signs.contains(lead_) && sign > signs.at(lead_))) lead_ = pid;
  }
  for (ProcessNews& process : news.processes) {
    if (process.id.second != lead_) process.steps = {};
    if (process.state.has_ended) processes_.erase(process.id.second);
  }
  return news;
}

}  // namespace gpu_profile
