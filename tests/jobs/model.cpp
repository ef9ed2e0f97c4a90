#include "tests/jobs/model.hpp"

#include <array>
#include <map>
#include <random>
#include <stdexcept>

#include "core/base/statistics.hpp"

namespace jobs {
namespace {

using gpu_profile::ratio;
using gpu_profile::scaled;

constexpr Time launch_time = 5us;
constexpr Time forward_time = 2ms;
constexpr Time backward_time = 4ms;
constexpr Time optimizer_time = 2ms;

class Programmer {
 public:
  Programmer(const Job& job, int rank)
      : job_(job),
        rank_(rank),
        groups_(communicators_of(job, rank)),
        random_(job.seed * 100003 + static_cast<uint64_t>(rank)),
        routing_(job.seed + 3) {
    passes_.fill(std::mt19937_64(job.seed + 4 + static_cast<uint64_t>(job.replica_of(rank))));
  }

  std::vector<Action> write() && {
    std::mt19937_64 turns(job_.seed);
    std::mt19937_64 batches(job_.seed + 1);
    std::mt19937_64 parts(job_.seed + 2);
    add_start_up();
    for (int step = 0; step < job_.steps; ++step) {
      const int slow = job_.slow_rank >= 0 ? job_.slow_rank
                                           : static_cast<int>(turns() % static_cast<uint64_t>(job_.ranks()));
      is_due_ = step % job_.every == 0;
      is_slow_ = (rank_ >= slow && rank_ < slow + job_.slow_ranks) != job_.all_but && is_due_;
      batch_ = size_around_one(job_.batch_spread, batches) * part_of_batch(parts) * more_work(slow);
      in_range("iteration" + std::to_string(step), [&] { add_step(step); });
      const auto is_due = [&](int every) { return every > 0 && (step + 1) % every == 0; };
      if (is_due(job_.evaluate_every)) add_evaluation();
      if (is_due(job_.stall_every))
        in_range("checkpoint", [&] { actions_.push_back({Action::pause, "", noisy(job_.stall)}); });
    }
    return std::move(actions_);
  }

 private:
  [[nodiscard]] int micro_batches() const {
    return job_.accumulation * (job_.stages == 1 ? 1 : 2 * job_.stages);
  }
  [[nodiscard]] Time model_time() const {
    return micro_batches() * job_.layers * (forward_time + backward_time);
  }
  [[nodiscard]] Time planted(const char* cause) const {
    return is_slow_ && job_.cause == cause && !job_.cured ? job_.delay : 0s;
  }
  [[nodiscard]] double slowdown() const { return 1 + ratio(planted("gpu"), model_time() + optimizer_time); }

  // How much of a delay falls to the `own` one of `count` replicas or stages.
  [[nodiscard]] double share_of(int own, int slow, int count) const {
    if (!is_due_) return 0;
    if (job_.cured) return static_cast<double>(job_.all_but ? count - 1 : 1) / count;
    return (own == slow) != job_.all_but ? 1 : 0;
  }

  [[nodiscard]] double more_work(int slow) const {
    const double share =
        job_.cause == "imbalance" ? share_of(job_.replica_of(rank_), job_.replica_of(slow), job_.data)
        : job_.cause == "stage"   ? share_of(job_.stage_of(rank_), job_.stage_of(slow), job_.stages)
                                  : 0;
    return 1 + share * ratio(job_.delay, model_time());
  }

  // Every rank draws the parts of all replicas.
  double part_of_batch(std::mt19937_64& random) const {
    const bool is_cause = job_.cause == "batches";
    const double spread = is_cause ? ratio(job_.delay, 2 * model_time()) : job_.uneven;
    if (spread == 0) return 1;
    double own = 1, sum = 0;
    for (int replica = 0; replica < job_.data; ++replica) {
      const double part = size_around_one(spread, random);
      sum += part;
      if (replica == job_.replica_of(rank_)) own = part;
    }
    return is_cause && job_.cured ? sum / job_.data : own;
  }

  Time noisy(Time time) { return scaled(time, std::normal_distribution<>(1, job_.noise)(random_)); }

  static double size_around_one(double spread, std::mt19937_64& random) {
    return spread == 0 ? 1 : std::lognormal_distribution<>(0, spread)(random);
  }
  // By Pareto's law: half are under 0.8 ms, and one in a hundred is over 10 ms.
  Time hiccup() {
    if (job_.long_tail == 0 || !std::bernoulli_distribution(job_.long_tail)(random_)) return 0s;
    return scaled(500us, std::pow(1 - std::uniform_real_distribution<>()(random_), -1 / 1.5));
  }

  void add_start_up() {
    if (job_.start_up == 0s) return;
    in_range("build_model", [&] {
      for (int layer = 0; layer < 4 * job_.layers; ++layer) {
        actions_.push_back({Action::pause, "", noisy(job_.start_up / (4 * job_.layers))});
        actions_.push_back({Action::copy, "", noisy(1ms)});
        actions_.push_back({Action::kernel, "fill_weights", noisy(200us), 500});
      }
    });
  }

  void add_evaluation() {
    is_slow_ = is_due_ = false;
    in_range("evaluate", [&] {
      for (int batch = 0; batch < job_.evaluation; ++batch) {
        add_exchange(-1, false, true);
        add_pass(false, false);
        add_exchange(1, true, false);
      }
      actions_.push_back({Action::kernel, "sum_losses", noisy(20us)});
      actions_.push_back({Action::synchronise});
    });
  }

  void in_range(const std::string& name, const auto& body) {
    if (job_.nvtx) actions_.push_back({Action::push, name});
    body();
    if (job_.nvtx) actions_.push_back({Action::pop});
  }

  // `work` is beside the usual.
  void add_kernel(const char* name, Time duration, double work) {
    actions_.push_back({Action::kernel, name, noisy(scaled(duration, work * slowdown())),
                        static_cast<uint32_t>(1000 * (job_.sizes == Sizes::follow_work ? work : 1))});
  }

  void add_all_to_all() {
    const Membership& group = groups_[4];
    if (group.members.size() == 1) return;
    Action action{Action::communicate, "ncclDevKernel_SendRecv", noisy(200us)};
    action.transfers = {{"ncclAlltoAll",
                         group.id,
                         counts_[{group.id, -1}]++,
                         8'000'000,
                         -1,
                         {group.members[0], group.members[1]},
                         group.members.size()}};
    actions_.push_back(action);
  }

  // They take half of a layer's time. A token goes to any rank's, whichever batch it is of.
  void add_experts(bool backward, Time time) {
    const auto drawn = static_cast<int>(routing_() % static_cast<uint64_t>(job_.data));
    const int hot = job_.slow_rank >= 0 ? job_.replica_of(job_.slow_rank) : drawn;
    const bool is_uneven = job_.cause == "experts" &&
                           (job_.slow_rank < 0 || job_.stage_of(job_.slow_rank) == job_.stage_of(rank_));
    const double share = is_uneven ? share_of(job_.replica_of(rank_), hot, job_.data) : 0;
    add_all_to_all();
    add_kernel(backward ? "grouped_gemm_nt" : "grouped_gemm_tn", time,
               1 + share * ratio(job_.delay, model_time() / 2));
    add_all_to_all();
  }

  // With two communicators, a slow link slows all members of each, by half of the delay; with one,
  // nothing would tell its rank from the others, so there it slows that rank's own end alone.
  void add_all_reduce(const Membership& group, Time transfer, double share_of_delay, bool beside) {
    if (group.members.size() == 1) return;
    Action action{Action::communicate, "ncclDevKernel_AllReduce_Sum_bf16_RING_LL", noisy(transfer), 1,
                  beside};
    action.transfers = {{"ncclAllReduce",
                         group.id,
                         counts_[{group.id, -1}]++,
                         static_cast<uint64_t>(transfer.count()) * 100,
                         -1,
                         {group.members[0], group.members[1]},
                         group.members.size()}};
    const bool has_two = job_.data > 1 && job_.tensor > 1;
    (has_two ? action.slows_all : action.duration) +=
        scaled(planted("network"), share_of_delay / (has_two ? 2 : 1));
    actions_.push_back(action);
  }

  void add_pass(bool backward, bool reduces_gradients) {
    const double work = batch_ * size_around_one(job_.uneven_passes, passes_.at(backward ? 1 : 0));
    in_range(backward ? "backward" : "forward", [&] {
      for (int layer = 0; layer < job_.layers; ++layer) {
        const Time time = (backward ? backward_time : forward_time) / (job_.has_experts() ? 2 : 1);
        add_kernel(backward ? "gemm_nt" : "gemm_tn", time * 3 / 4, work);
        add_kernel(backward ? "gelu_backward" : "gelu", time / 4, work);
        if (job_.has_experts()) add_experts(backward, time);
        add_all_reduce(groups_[1], 300us, 1.0 / (2 * micro_batches() * job_.layers), false);
        if (reduces_gradients) add_all_reduce(groups_[2], 1500us, layer + 1 == job_.layers ? 1 : 0, true);
      }
    });
  }

  // To and from the stage that many further on.
  void add_exchange(int direction, bool sends, bool receives) {
    const int peer = job_.stage_of(rank_) + direction;
    if (peer < 0 || peer >= job_.stages) return;
    const Membership& group = groups_[3];
    Action action{Action::communicate, "ncclDevKernel_SendRecv", noisy(100us)};
    for (const bool receiving : {false, true}) {
      if (!(receiving ? receives : sends)) continue;
      const int other = group.members[static_cast<size_t>(peer)];
      action.transfers.push_back({receiving ? "ncclRecv" : "ncclSend", group.id,
                                  counts_[{group.id, peer * 2 + (receiving ? 1 : 0)}]++, 4'000'000, peer,
                                  receiving ? std::pair(other, rank_) : std::pair(rank_, other), 2});
    }
    actions_.push_back(action);
  }

  void add_step(int step) {
    in_range("load_batch", [&] {
      actions_.push_back({Action::pause, "",
                          noisy(1ms + planted("host")) + (step == 0 ? 300ms : 0ms) + hiccup() +
                              job_.drift * step / job_.steps});
      actions_.push_back({Action::copy, "", noisy(400us + planted("copies"))});
    });
    const int ahead = job_.stages - 1 - job_.stage_of(rank_);
    const int steady = micro_batches() - ahead;
    for (int batch = 0; batch < ahead; ++batch) {
      add_exchange(-1, false, true);
      add_pass(false, false);
      add_exchange(1, true, false);
    }
    add_exchange(-1, false, true);
    for (int batch = 0; batch < steady; ++batch) {
      add_pass(false, false);
      add_exchange(1, true, true);
      add_pass(true, ahead == 0 && batch + 1 == steady);
      add_exchange(-1, true, batch + 1 < steady);
    }
    for (int batch = 0; batch < ahead; ++batch) {
      add_exchange(1, false, true);
      add_pass(true, batch + 1 == ahead);
      add_exchange(-1, true, false);
    }
    in_range("optimizer", [&] {
      add_kernel("adam_step", optimizer_time, 1);
      actions_.back().joins_streams = true;
    });
    actions_.push_back({.kind = Action::synchronise, .slowdown = slowdown()});
  }

  const Job& job_;
  int rank_;
  std::vector<Membership> groups_;
  std::mt19937_64 random_;
  std::mt19937_64 routing_;                // the same on all ranks
  std::array<std::mt19937_64, 2> passes_;  // forward and backward, the same in all stages
  bool is_due_ = false, is_slow_ = false;
  double batch_ = 1;  // of this step, beside the usual
  std::map<std::pair<uint64_t, int>, uint64_t> counts_;
  std::vector<Action> actions_;
};

struct Meeting {
  size_t arrived = 0;
  Time last{0}, slowed{0};
};
using Meetings = std::map<std::tuple<uint64_t, uint64_t, int, int>, Meeting>;

struct Runner {
  size_t next = 0;
  Time host{1ms}, compute{0}, beside{0};
  bool has_arrived = false;

  // Returns false if it has to wait for another rank.
  bool communicate(Action& action, Meetings& meetings) {
    Time last = action.start;
    Time slowed{0};
    bool all_came = true;
    for (const Transfer& transfer : action.transfers) {
      Meeting& meeting = meetings[{transfer.communicator, transfer.sequence, transfer.first_members.first,
                                   transfer.first_members.second}];
      if (!has_arrived)
        meeting = {meeting.arrived + 1, std::max(meeting.last, action.start),
                   meeting.slowed + action.slows_all};
      all_came &= meeting.arrived == transfer.size;
      last = std::max(last, meeting.last);
      slowed = std::max(slowed, meeting.slowed);
    }
    has_arrived = !all_came;
    action.end = last + action.duration + slowed;
    return all_came;
  }

  bool perform(Action& action, Meetings& meetings) {
    action.called = host;
    if (action.kind == Action::pause) host += action.duration;
    if (action.kind == Action::synchronise)
      action.end = host = std::max({host, compute, beside}) + launch_time;
    if (action.kind == Action::copy || action.kind == Action::kernel || action.kind == Action::communicate) {
      action.start = std::max({host + launch_time, compute,
                               action.beside_compute || action.joins_streams ? beside : 0s}) +
                     1us;
      action.end = action.start + action.duration;
      if (action.kind == Action::communicate && !communicate(action, meetings)) return false;
      (action.beside_compute ? beside : compute) = action.end;
    }
    host += launch_time;
    return true;
  }
};

}  // namespace

std::vector<Membership> communicators_of(const Job& job, int rank) {
  const auto group = [&](uint64_t kind, int stride, int size) {
    const int first = rank - rank / stride % size * stride;
    Membership made{kind << 32 | static_cast<uint64_t>(first), {}};
    for (int member = 0; member < size; ++member) made.members.push_back(first + member * stride);
    return made;
  };
  std::vector groups{group(1, 1, job.ranks()), group(2, 1, job.tensor), group(3, job.tensor, job.data),
                     group(4, job.tensor * job.data, job.stages)};
  if (job.has_experts()) groups.push_back(group(5, job.tensor, job.data));
  return groups;
}

std::vector<std::vector<Action>> run_job(const Job& job) {
  std::vector<std::vector<Action>> programs;
  for (int rank = 0; rank < job.ranks(); ++rank) programs.push_back(Programmer(job, rank).write());
  return run_programs(std::move(programs));
}

std::vector<std::vector<Action>> run_programs(std::vector<std::vector<Action>> programs) {
  std::vector<Runner> runners(programs.size());
  Meetings meetings;
  for (size_t ended = 0, stalls = 0; ended < runners.size();) {
    if (++stalls > 3) throw std::logic_error("the model's ranks wait for each other");
    ended = 0;
    for (size_t rank = 0; rank < runners.size(); ++rank) {
      Runner& runner = runners[rank];
      for (; runner.next < programs[rank].size() && runner.perform(programs[rank][runner.next], meetings);
           ++runner.next)
        stalls = 0;
      ended += runner.next == programs[rank].size() ? 1 : 0;
    }
  }
  return programs;
}

}  // namespace jobs
