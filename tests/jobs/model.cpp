#include "tests/jobs/model.hpp"

#include <map>
#include <random>
#include <stdexcept>

#include "core/base/statistics.hpp"

namespace jobs {
namespace {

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
        random_(job.seed * 100003 + static_cast<uint64_t>(rank)) {}

  std::vector<Action> write() && {
    std::mt19937_64 turns(job_.seed);
    std::mt19937_64 batches(job_.seed + 1);
    add_start_up();
    for (int step = 0; step < job_.steps; ++step) {
      batch_ = size_around_one(job_.batch_spread, batches) * size_around_one(job_.uneven, random_);
      const int slow = job_.slow_rank >= 0 ? job_.slow_rank
                                           : static_cast<int>(turns() % static_cast<uint64_t>(job_.ranks()));
      is_slow_ = (slow == rank_) != job_.all_but && step % job_.every == 0;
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
  [[nodiscard]] Time planted(const char* cause) const {
    return is_slow_ && job_.cause == cause ? job_.delay : 0s;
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
    is_slow_ = false;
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

  void add_kernel(const char* name, Time duration) {
    const Time all = micro_batches() * job_.layers * (forward_time + backward_time) + optimizer_time;
    const double factor = 1 + gpu_profile::ratio(planted("gpu") + planted("imbalance"), all);
    actions_.push_back({Action::kernel, name, noisy(scaled(duration, factor * batch_)),
                        static_cast<uint32_t>(batch_ * (planted("imbalance") > 0s ? 1100 : 1000))});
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
    in_range(backward ? "backward" : "forward", [&] {
      for (int layer = 0; layer < job_.layers; ++layer) {
        const Time time = backward ? backward_time : forward_time;
        add_kernel(backward ? "gemm_nt" : "gemm_tn", time * 3 / 4);
        add_kernel(backward ? "gelu_backward" : "gelu", time / 4);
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
      add_kernel("adam_step", optimizer_time);
      actions_.back().joins_streams = true;
    });
    actions_.push_back({Action::synchronise});
  }

  const Job& job_;
  int rank_;
  std::vector<Membership> groups_;
  std::mt19937_64 random_;
  bool is_slow_ = false;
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
    Time last{0};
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
  return {group(1, 1, job.ranks()), group(2, 1, job.tensor), group(3, job.tensor, job.data),
          group(4, job.tensor * job.data, job.stages)};
}

std::vector<std::vector<Action>> run_job(const Job& job) {
  std::vector<std::vector<Action>> programs;
  for (int rank = 0; rank < job.ranks(); ++rank) programs.push_back(Programmer(job, rank).write());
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
