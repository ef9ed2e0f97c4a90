#include "core/analysis/host/lines/join.hpp"

namespace gpu_profile {
namespace {

using recording::ThreadState;
namespace mark = recording::sample_mark;

// Linux takes the CPU from a thread for longer than this, so a shorter gap has another cause.
constexpr Time shortest_time_slice = 500us;
// Each child process is sampled at least this often.
constexpr Time period_of_children = 400ms;
// A thread that ran for more than this part of the time before a sample only stops for a moment.
constexpr double mostly_running = 0.5;

Activity activity_of_state(const HostSample& sample, const StackKind& kind) {
  // A frame without an activity is that of a collective on the CPU.
  const bool in_collective = kind.shown_by.has_value();
  switch (sample.state) {
    case ThreadState::io: return in_collective ? Activity::other_ranks : Activity::io;
    case ThreadState::lock:
      if (in_collective) return Activity::other_ranks;
      return kind.may_await_helpers || sample.ran > mostly_running ? Activity::code : Activity::lock;
    case ThreadState::sleep: return Activity::sleep;
    case ThreadState::child: return Activity::subprocess;
    default: return Activity::code;
  }
}

}  // namespace

void SampleJoin::read(const Timeline& piece) {
  piece_ = &piece;
  threads_.read(piece);
  has_samples_ |= !threads_.empty();
  is_worker_.resize(piece.threads.size());
  for (const Slice& slice : sample_slices(piece)) {
    if (piece.threads[slice.thread].child != 0 && !is_worker_[slice.thread])
      is_worker_[slice.thread] = catalogue_.facts_of(piece, sample_of(piece, slice).stack).is_of_worker;
  }
}

Index SampleJoin::thread_behind(Index launching, Time at) const {
  const auto is_placed = [&](Index thread) {
    return thread != no_index && threads_.has_own_place(thread) && threads_.at(thread, at) != nullptr;
  };
  if (!threads_.has_python() || is_placed(launching)) return launching;
  if (launching < waiters_.size() && is_placed(waiters_[launching])) return waiters_[launching];
  return is_placed(last_launcher_) ? last_launcher_ : threads_.leading();
}

const std::vector<Charge>& SampleJoin::charges_in(const HostGap& gap) {
  charges_.clear();
  if (threads_.empty()) return charges_;
  const Index launching = gap.launch.thread, behind = thread_behind(launching, gap.span.start);
  if (gap.ends_with_kernel && threads_.has_own_place(launching)) last_launcher_ = launching;
  for (const HostSample& sample : threads_.within(behind, gap.span)) {
    const bool is_exact = sample.has(mark::exact);
    const Interval span = is_exact ? sample.span.within(gap.span) : sample.span;
    HostSample seen = sample;
    // A helper runs Python too, as in a hook. Otherwise only its state is of use, and only while it is at
    // work.
    if (const HostSample* own = behind == launching ? nullptr : threads_.at(launching, span.start)) {
      if (threads_.is_python(own->stack)) {
        seen = *own;
      } else if (sample.state == ThreadState::lock && own->span.start == sample.span.start &&
                 (own->state == ThreadState::running || own->state == ThreadState::gil)) {
        seen = *own;
        seen.stack = sample.stack;
      }
    }
    charge(gap, seen, {0, span.start, span.length(), is_exact ? least_samples : 1});
  }
  return charges_;
}

// The kernel counts a thread's wait when it ends, so that may show only in the next sample.
double SampleJoin::part_without_cpu(const HostSample& sample, Time gap) const {
  if (sample.state != ThreadState::running || gap < shortest_time_slice) return 0;
  const HostSample* next = threads_.after(sample);
  const Time period = sample.span.length();
  if (gap >= 2 * period || next == nullptr) return std::min((next != nullptr ? *next : sample).queued, 1.0);
  return std::min(ratio(scaled(period, std::max(sample.queued, next->queued)), std::min(gap, period)), 1.0);
}

void SampleJoin::charge(const HostGap& gap, HostSample sample, Charge whole) {
  const Time without_cpu = scaled(whole.weight, part_without_cpu(sample, gap.span.length()));
  const bool is_mostly_without = 2 * without_cpu >= whole.weight && without_cpu > Time(0);
  if (without_cpu > Time(0))
    charges_.push_back({catalogue_.line_of(*piece_, 0, Activity::awaiting_cpu), whole.at, without_cpu, 1});
  const Activity activity = activity_of(gap, sample, whole.at);
  if (without_cpu == whole.weight) return;
  charges_.push_back({catalogue_.line_of(*piece_, sample.stack, activity), whole.at,
                      whole.weight - without_cpu, is_mostly_without ? 0 : whole.samples});
  if (steady_.holds(whole.at)) note_details(sample, charges_.back());
}

// It changes the sample to that of the thread which is to blame.
Activity SampleJoin::activity_of(const HostGap& gap, HostSample& sample, Time at) {
  if (sample.state == ThreadState::gil) {
    const std::vector<HostSample> others = threads_.beside(sample, Time(0));
    const auto holder = std::find_if(others.begin(), others.end(), [&](const HostSample& other) {
      return other.has(mark::holds_gil) && piece_->threads[other.thread].child == 0;
    });
    const bool is_own_helper =
        holder != others.end() && (holder->thread == gap.launch.thread ||
                                   holder->thread == thread_behind(gap.launch.thread, gap.span.start));
    if (!is_own_helper) {
      sample = holder != others.end() ? *holder : HostSample();
      return sample.has(mark::collects) ? Activity::collecting : Activity::awaiting_gil;
    }
    if (threads_.is_python(holder->stack)) sample = *holder;
  }
  const StackKind& kind = catalogue_.facts_of(*piece_, sample.stack).kind;
  // A compiler makes much garbage, and allocates as it tunes. It is still the compiling that has to go.
  if (reason_of(kind.activity) == "compilation") return kind.activity;
  if (sample.has(mark::collects)) return Activity::collecting;
  if (kind.activity != Activity::code) return kind.activity;
  if (std::any_of(gap.allocating.begin(), gap.allocating.end(),
                  [&](const Interval& call) { return call.holds(at); }))
    return Activity::allocating;
  const Activity activity = activity_of_state(sample, kind);
  if (activity != Activity::code || sample.stack != 0) return activity;
  sample.stack = threads_.call_site(gap.launch.thread, gap.launch.span);
  return sample.stack != 0 ? Activity::before_call : Activity::code;
}

void SampleJoin::note_details(const HostSample& sample, const Charge& charge) {
  LineCatalogue::Entry& entry = catalogue_[charge.line];
  entry.time += charge.weight;
  if (entry.line.activity == Activity::awaiting_workers || entry.line.activity == Activity::lock)
    return note_others(sample, charge.weight, entry);
  if (sample.state != ThreadState::io) return;
  entry.blocked += charge.weight;
  if (sample.object != no_index) entry.objects[sample.object] += charge.weight;
}

// What the loader's workers do or, for a lock, the threads and processes that are at work.
void SampleJoin::note_others(const HostSample& sample, Time weight, LineCatalogue::Entry& entry) {
  const bool of_workers = entry.line.activity == Activity::awaiting_workers;
  WorkerUse& use = entry.workers;
  const Time workers_before = use.workers;
  for (const HostSample& other : threads_.beside(sample, of_workers ? period_of_children : Time(0))) {
    if (of_workers && (!is_worker_[other.thread] || !other.span.holds(sample.span.start))) continue;
    const bool reads = other.state == ThreadState::io && other.object != no_index &&
                       piece_->names[other.object].starts_with('/');
    if (of_workers) {
      use = {use.seen, use.workers + weight, use.running + scaled(weight, other.ran),
             use.queued + scaled(weight, other.queued), use.reading + (reads ? weight : Time(0))};
      if (reads) entry.objects[other.object] += weight;
    }
    const bool is_at_work =
        of_workers || reads || other.state == ThreadState::running || other.state == ThreadState::sleep;
    if (other.stack == 0 || other.span.start != sample.span.start || !is_at_work) continue;
    auto& [stack, time] = entry.others[catalogue_.facts_of(*piece_, other.stack).key_as_other];
    stack = other.stack;
    time += weight;
  }
  if (use.workers > workers_before) use.seen += weight;
}

const std::vector<Charge>& SampleJoin::charges_of_wait(Interval call, Index thread, Activity activity) {
  charges_.clear();
  if (threads_.empty()) return charges_;
  const auto add = [&](Index stack, Time weight, uint64_t samples) {
    if (stack == 0) return;
    const bool empties = catalogue_.facts_of(*piece_, stack).kind.activity == Activity::emptying_cache;
    charges_.push_back({catalogue_.line_of(*piece_, stack, empties ? Activity::emptying_cache : activity),
                        call.start, weight, samples});
  };
  if (threads_.has_call_sites() && !threads_.has_python()) {
    add(threads_.call_site(thread, call), call.length(), 1);
    return charges_;
  }
  for (const HostSample& sample : threads_.within(thread_behind(thread, call.start), call)) {
    const bool is_exact = sample.has(mark::exact);
    const Interval span = is_exact ? sample.span.within(call) : sample.span;
    const HostSample* own = threads_.at(thread, span.start);
    add(own != nullptr && threads_.is_python(own->stack) ? own->stack : sample.stack, span.length(),
        is_exact ? least_samples : 1);
  }
  return charges_;
}

}  // namespace gpu_profile
