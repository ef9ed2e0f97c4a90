#include "core/analysis/host/lines/join.hpp"

namespace gpu_profile {
namespace {

using recording::ThreadState;
namespace mark = recording::sample_mark;

// Linux takes the CPU from a thread for longer than this, so a shorter gap has another cause.
constexpr Time shortest_time_slice = 500us;
// Each child process is sampled at least this often.
constexpr Time period_of_children = 400ms;
// A thread that ran for more than this part of the time around a sample only stops for a moment.
constexpr double mostly_running = 0.5;
// Of the GPU time of the thread that launches the most. One with less only launches on the side.
constexpr Percent least_work_of_launcher{5};

// A worker that has no batch to make waits on a queue, as those of a loader that is not in use do.
bool awaits_orders(const HostSample& worker, std::string_view object) {
  return worker.ran + worker.queued == 0 &&
         (worker.state == ThreadState::lock ||
          (worker.state == ThreadState::io && (object.empty() || object == "pipe")));
}

}  // namespace

void SampleJoin::read(const Timeline& piece) {
  piece_ = &piece;
  threads_.read(piece);
  has_samples_ |= !threads_.empty();
  if (threads_.empty()) return;
  gpu_times_.assign(piece.threads.size(), Time(0));
  principal_ = threads_.leading();
  for (const GpuWork& work : piece.work) {
    if (work.launch == no_index || work.kind != WorkKind::compute) continue;
    const Index thread = piece.calls[work.launch].thread;
    gpu_times_[thread] += threads_.has_own_place(thread) ? work.span.length() : Time(0);
    if (gpu_times_[thread] > gpu_times_[principal_]) principal_ = thread;
  }
  is_worker_.resize(piece.threads.size());
  for (const Slice& slice : piece.slices_of(Category::sample)) {
    if (piece.threads[slice.thread].child != 0 && !is_worker_[slice.thread])
      is_worker_[slice.thread] = catalogue_.facts_of(piece, sample_of(piece, slice).stack).is_of_worker;
  }
}

Index SampleJoin::thread_behind(Index launching, Time at) const {
  const auto is_placed = [&](Index thread) {
    const HostSample* sample =
        thread != no_index && threads_.has_own_place(thread) ? threads_.at(thread, at) : nullptr;
    // The last sample of a thread that has ended may stand for a second more.
    return sample != nullptr && (thread == launching || threads_.after(*sample) != nullptr);
  };
  if (!threads_.has_python() || is_placed(launching)) return launching;
  if (launching < waiters_.size() && is_placed(waiters_[launching])) return waiters_[launching];
  return is_placed(last_launcher_) ? last_launcher_ : threads_.leading();
}

bool SampleJoin::is_between_tasks(const HostSample& sample) {
  return (sample.state == ThreadState::lock || sample.state == ThreadState::gil) &&
         threads_.is_python(sample.stack) && !catalogue_.facts_of(*piece_, sample.stack).own &&
         catalogue_.facts_of(*piece_, sample.stack).kind.activity == Activity::code;
}

// A thread that launches only a little on the side, or that waits for its next task, is not what holds the
// GPU up.
const HostSample& SampleJoin::one_to_blame(const HostSample& sample) {
  const bool waits = sample.state == ThreadState::lock;
  const HostSample* other = nullptr;
  if (sample.thread != principal_ &&
      !reaches(gpu_times_[sample.thread], least_work_of_launcher, gpu_times_[principal_])) {
    other = threads_.with(sample, principal_);
    if (other != nullptr && other->state == ThreadState::lock && !waits) return sample;
  }
  const HostSample& chosen = other != nullptr ? *other : sample;
  if (!is_between_tasks(chosen)) return chosen;
  other = threads_.with(sample, threads_.leading());
  return other != nullptr && catalogue_.facts_of(*piece_, other->stack).own ? *other : chosen;
}

const std::vector<Charge>& SampleJoin::charges_in(const HostGap& gap) {
  charges_.clear();
  if (threads_.empty()) return charges_;
  const Index launching = gap.launch.thread, behind = thread_behind(launching, gap.span.start);
  if (gap.ends_with_kernel && threads_.has_own_place(launching)) last_launcher_ = launching;
  for (const HostSample& taken : threads_.within(behind, gap.span)) {
    const bool is_exact = taken.has(mark::exact);
    const Interval span = is_exact ? taken.span.within(gap.span) : taken.span;
    const HostSample& sample = is_exact ? taken : one_to_blame(taken);
    HostSample seen = sample;
    Index doing = sample.stack;
    // A helper runs Python too, as in a hook. Otherwise only its state is of use, and only while it is at
    // work.
    const HostSample* own = behind == launching ? nullptr
                            : is_exact          ? threads_.at(launching, span.start)
                                                : threads_.with(sample, launching);
    if (own != nullptr && !is_between_tasks(*own)) {
      const bool is_in_python = threads_.is_python(own->stack);
      if (is_in_python || (sample.state == ThreadState::lock &&
                           (own->state == ThreadState::running || own->state == ThreadState::gil))) {
        seen = *own;
        if (is_in_python) doing = own->stack;
        if (!is_in_python || !catalogue_.facts_of(*piece_, own->stack).own) seen.stack = sample.stack;
      }
    }
    charge(gap, seen, doing, {0, span.start, span.length(), is_exact ? least_samples : 1});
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

void SampleJoin::charge(const HostGap& gap, HostSample sample, Index doing, Charge whole) {
  const Time without_cpu = scaled(whole.weight, part_without_cpu(sample, gap.span.length()));
  const bool is_mostly_without = 2 * without_cpu >= whole.weight && without_cpu > Time(0);
  if (without_cpu > Time(0))
    charges_.push_back({catalogue_.line_of(*piece_, 0, Activity::awaiting_cpu), whole.at, without_cpu, 1});
  const Activity activity = activity_of(gap, sample, doing, whole.at);
  // A Python stack that could not be read says nothing, and the other samples stand for it.
  if (without_cpu == whole.weight ||
      (activity == Activity::code && sample.stack == 0 && threads_.has_python()))
    return;
  charges_.push_back({catalogue_.line_of(*piece_, sample.stack, activity), whole.at,
                      whole.weight - without_cpu, is_mostly_without ? 0 : whole.samples});
  if (steady_.holds(whole.at)) note_details(sample, charges_.back());
}

// It changes the sample to that of the thread which is to blame.
Activity SampleJoin::activity_of(const HostGap& gap, HostSample& sample, Index doing, Time at) {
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
    if (threads_.is_python(holder->stack)) doing = holder->stack;
  }
  const StackKind& kind = catalogue_.facts_of(*piece_, doing).kind;
  // A compiler makes much garbage, and allocates as it tunes. It is still the compiling that has to go.
  if (reason_of(kind.activity) == "compilation") return kind.activity;
  if (sample.has(mark::collects)) return Activity::collecting;
  if (kind.activity != Activity::code) return kind.activity;
  if (std::any_of(gap.allocating.begin(), gap.allocating.end(),
                  [&](const Interval& call) { return call.holds(at); }))
    return Activity::allocating;
  const HostSample* next = threads_.after(sample);
  const Activity activity = activity_of_state(
      sample.state, kind, next != nullptr && std::min(sample.ran, next->ran) > mostly_running);
  if (activity != Activity::code || threads_.has_python() || catalogue_.facts_of(*piece_, sample.stack).own)
    return activity;
  const Index site = threads_.call_site(gap.launch.thread, gap.launch.span);
  if (site == 0) return Activity::code;
  sample.stack = site;
  return Activity::before_call;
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
    const std::string_view object =
        other.object == no_index ? std::string_view() : piece_->names[other.object];
    if (of_workers &&
        (!is_worker_[other.thread] || !other.span.holds(sample.span.start) || awaits_orders(other, object)))
      continue;
    const bool reads = other.state == ThreadState::io && object.starts_with('/');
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
    add(own != nullptr && threads_.is_python(own->stack) && catalogue_.facts_of(*piece_, own->stack).own
            ? own->stack
            : sample.stack,
        span.length(), is_exact ? least_samples : 1);
  }
  return charges_;
}

}  // namespace gpu_profile
