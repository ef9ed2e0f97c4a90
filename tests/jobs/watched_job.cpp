#include "tests/jobs/watched_job.hpp"

#include "core/model/wire.hpp"

namespace jobs {

using namespace gpu_profile;
using recording::ThreadState;

namespace {

constexpr uint64_t communicator = 77;

Stack below_main(Stack frames) {
  frames.insert(frames.begin(), {"<module>", "/home/u/train.py", 200});
  return frames;
}

gpu_profile::Frame of_torch(const std::string& function, const std::string& file) {
  return {function, "/env/lib/python3.12/site-packages/torch/" + file, 10};
}

std::vector<std::string> hosts_of(int nodes) {
  std::vector<std::string> hosts;
  for (int node = 1; node <= nodes; ++node) hosts.push_back("n" + std::to_string(node));
  return hosts;
}

}  // namespace

Doing launching() {
  return {
      .stack = below_main({{"step", "/home/u/train.py", 60}, of_torch("forward", "nn/modules/linear.py")}),
      .launches = true};
}

Doing waiting_for_gpu() {
  return {.stack = below_main({{"step", "/home/u/train.py", 64}}),
          .motion = Motion::spinning,
          .waits_for_gpu = true};
}

Doing running_at(const std::string& function, uint32_t line) {
  return {below_main({{function, "/home/u/train.py", line}})};
}

Doing locked_at(const std::string& function, uint32_t line) {
  return {running_at(function, line).stack, Motion::blocked, ThreadState::lock};
}

Doing saving() {
  return {below_main({{"keep", "/home/u/train.py", 141}, of_torch("save", "serialization.py")}),
          Motion::blocked,
          ThreadState::io,
          false,
          false,
          true,
          "/scratch/model.pt"};
}

WatchedJob::WatchedJob(int count, const Settings& settings, int ranks_on_node)
    : ranks_on_node_(ranks_on_node), job_(settings, hosts_of(count / ranks_on_node)) {
  for (int node = 0; node < count / ranks_on_node; ++node)
    nodes_.emplace_back(node, count / ranks_on_node, UserCode());
  for (int rank = 0; rank < count; ++rank) {
    Vitals vitals{.sign = StepSign::optimizer, .step_name = "Optimizer.step#SGD.step", .sees_launches = true};
    vitals.gpus.push_back({.uuid = "GPU-" + std::to_string(rank), .name = "H100"});
    ranks.push_back({{.vitals = std::move(vitals)}});
  }
}

void WatchedJob::enter(ModelledRank& rank) {
  if (ranks.size() == 1) return;
  std::vector<Entered>& entered = rank.pulse.vitals.entered;
  if (entered.empty())
    entered.push_back({communicator, 0, now_, static_cast<uint32_t>(ranks.size()), "ncclAllReduce"});
  rank.step.first = rank.step.last = {communicator, entered[0].calls++, now_};
  rank.pulse.vitals.progressed = entered[0].last = now_;
}

void WatchedJob::enter_without(int rank) {
  for (ModelledRank& one : ranks) {
    if (&one - ranks.data() != rank) enter(one);
  }
}

void WatchedJob::step(const Step& step) {
  static const Doing launches = launching(), waits = waiting_for_gpu(),
                     loads{below_main({{"tokenize", "/home/u/data.py", 88}})};
  if (step.slow_rank < 0) run(step.delay, loads);
  run(step.host, launches);
  // Whoever is behind in the count has not entered yet.
  const auto catch_up = [&](int except) {
    uint64_t least = UINT64_MAX;
    for (const ModelledRank& rank : ranks)
      least = std::min(least, rank.pulse.vitals.entered.empty() ? 0 : rank.pulse.vitals.entered[0].calls);
    for (ModelledRank& rank : ranks) {
      const std::vector<Entered>& entered = rank.pulse.vitals.entered;
      if (&rank - ranks.data() != except && (entered.empty() || entered[0].calls == least)) enter(rank);
    }
  };
  catch_up(step.slow_rank);
  if (step.slow_rank >= 0) {
    run(step.delay, step.slow_rank, loads, waits);
    catch_up(-1);
  }
  run(step.gpu, waits);
  for (ModelledRank& rank : ranks) {
    PulsedStep& own = rank.step;
    own.number = ++rank.pulse.vitals.steps;
    own.length = now_ - std::exchange(own.end, now_);
    own.launches += step.launches;
    own.is_traced = step.is_traced;
    rank.pulse.steps.push_back(own);
    own = {.end = now_};
    rank.pulse.vitals.progressed = now_;
    rank.pulse.vitals.waits_since.reset();
  }
}

void WatchedJob::steps(int count, const Step& each) {
  while (count-- > 0) step(each);
}

void WatchedJob::run(Time length, const Doing& all) {
  run(length, 0, all, all);
}

void WatchedJob::run(Time length, int one, const Doing& its, const Doing& others) {
  if (length <= Time(0)) return;
  for (ModelledRank& rank : ranks) {
    rank.doing = &rank - ranks.data() == one ? &its : &others;
    std::optional<Time>& waits_since = rank.pulse.vitals.waits_since;
    waits_since = rank.doing->waits_for_gpu ? std::optional(waits_since.value_or(now_)) : std::nullopt;
    if (rank.doing->waits_for_gpu) rank.step.waited += length;
  }
  for (const Time end = now_ + length; now_ < end;) {
    now_ = std::min(end, next_tick_);
    for (; next_sample_ <= now_; next_sample_ += 25ms + 50us * (jitter_() % 1000)) {
      for (ModelledRank& rank : ranks) sample(rank, next_sample_);
    }
    for (ModelledRank& rank : ranks) {
      if (rank.doing->launches) rank.pulse.vitals.progressed = now_;
      if (rank.doing->writes) rank.pulse.vitals.moved_data = now_;
    }
    if (now_ == next_tick_) tick();
  }
}

void WatchedJob::sample(ModelledRank& rank, Time at) {
  const auto [known, is_new] = rank.stacks.try_emplace(rank.doing->stack, rank.stacks.size());
  if (is_new) {
    PulsedStack& stack = rank.pulse.new_stacks.emplace_back();
    for (const auto& frame : rank.doing->stack)
      stack.python.push_back({frame.function, frame.file, frame.line});
  }
  rank.pulse.samples.push_back({at, known->second, rank.doing->state, false, rank.doing->waits_for_gpu});
}

void WatchedJob::end_rank(int rank) {
  ranks[static_cast<size_t>(rank)].has_ended = true;
  nodes_[static_cast<size_t>(rank / ranks_on_node_)].end(100 + rank);
}

JobStacks WatchedJob::stacks() const {
  JobStacks all;
  for (int place = 0; const ModelledRank& rank : ranks) {
    const int number = place++, node = number / ranks_on_node_;
    all.nodes[node] = "";
    if (rank.has_ended) continue;
    const Doing& doing = *rank.doing;
    all.add({.motion = doing.motion,
             .standing = {doing.stack, doing.state, doing.motion == Motion::moving},
             .members = {{node, 100 + number, {}, doing.object}}});
  }
  return all;
}

void WatchedJob::tick() {
  next_tick_ += news_period(static_cast<int>(nodes_.size()));
  for (int place = 0; ModelledRank & rank : ranks) {
    const int number = place++;
    rank.pulse.at = now_;
    Pulse pulse = std::exchange(rank.pulse, {.vitals = rank.pulse.vitals});
    const Fields identity{{"RANK", std::to_string(number)}, {"worked", "1"}};
    if (!rank.has_ended && rank.doing->motion != Motion::stopped)
      nodes_[static_cast<size_t>(number / ranks_on_node_)].add(100 + number, identity, std::move(pulse),
                                                               Time(0));
  }
  for (NodeMonitor& node : nodes_) {
    WatchNews news = node.take_news(now_);
    // The last node's go the way that they do between agents.
    job_.add(&node == &nodes_.back() ? from_wire<WatchNews>(to_wire(news)) : std::move(news), now_);
  }
  job_.follow(now_);
  job_.take_steps();
  if (job_.take_stacks_wanted()) job_.add_stacks(stacks(), now_);
  if (const auto length = job_.take_window_wanted()) windows_wanted.push_back(*length);
  for (Alert& alert : job_.take_alerts()) told.push_back({std::move(alert), steps_done()});
}

}  // namespace jobs
