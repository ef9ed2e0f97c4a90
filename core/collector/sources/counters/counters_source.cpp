#include "core/collector/sources/counters/counters_source.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <map>

#include "core/base/child.hpp"
#include "core/base/self.hpp"
#include "core/base/text.hpp"
#include "core/collector/driver_calls.hpp"
#include "core/collector/source_set.hpp"
#include "core/collector/sources/cupti/cupti_source.hpp"
#include "core/recording/facts.hpp"
#include "core/session/sampler_protocol.hpp"
#include "core/session/session.hpp"
#include "core/session/socket.hpp"
#include "core/vendor/vendor_library.hpp"

namespace gpu_profile {
namespace {

// A sampler takes about a second to set up, and longer on a busy node. cuInit is held up for at most this.
constexpr Time set_up_timeout = 8s;
// A sampler reports every tenth of a second, so one that is silent for this long has stalled.
constexpr Time samples_timeout = 2s;
// A process that has opened no GPU by then is probably a launcher, and needs no sampler.
constexpr Time guess_lifetime = 1min;
// Where only the latest stretch with work is kept, a job that hangs must not go on growing it with samples.
constexpr Time longest_kept_pause = 1min;
// Samples are read in blocks of this many, so that a long backlog takes no extra memory.
constexpr size_t samples_in_block = 1024;
// A sampler may end just as a new collector is passed to it.
constexpr int most_starts = 3;

// A sampler would become its child, and a program that waits for all its children would wait for ever.
bool adopts_orphans() {
  int is_reaper = 0;
  return ::getpid() == 1 || (::prctl(PR_GET_CHILD_SUBREAPER, &is_reaper) == 0 && is_reaper != 0);
}

// It has no start or stop of its own. It samples for as long as the GPU has work that is traced.
class CountersSource final : public Source {
 public:
  explicit CountersSource(Hub& hub);

  void before_cuda_runs() override;
  void drain(const Drain& drain) override;
  [[nodiscard]] Ticks whole_until() override;
  void finish() override { receive_last(recorder_.is_open()); }
  [[nodiscard]] std::vector<int> descriptors() const override;
  void hang_up() override;

 private:
  // The connection to the sampler of one GPU.
  struct Link {
    Descriptor socket{};
    int starts = 0;
    Fields state{};  // as it was last sent
    bool is_ready = false;
    bool is_used = false;  // the process has opened that GPU
    std::optional<Time> owed_from{};
    std::vector<Fields> counters{};
    Fields problems{};  // by kind: those that are not recorded yet
  };

  // Has a sampler for just these GPUs. While there are none yet, the guessed one stays for a while.
  void follow(const std::vector<recording::Device>& in_use, bool on);
  void start_sampler(uint32_t ordinal, Link& link);
  void set_state(Link& link, bool on);
  // Both take in what has been sent, and record the samples if `keeps`. The second then hangs up.
  void receive(uint32_t ordinal, Link& link, bool keeps);
  void receive_last(bool keeps);
  void record_samples(uint32_t ordinal, const Link& link, const Descriptor& samples);
  void note_problems(Link& link);

  Hub& hub_;
  Recorder& recorder_;
  Command command_;
  const Deadline guess_expiry_{guess_lifetime};
  std::map<uint32_t, Link> links_;  // by the GPU's ordinal
};

CountersSource::CountersSource(Hub& hub) : hub_(hub), recorder_(hub.recorder) {
  const auto driver = mapped_driver();
  command_ = {
      {installed_file(sampler_file), "", driver ? driver->path() : "libcuda.so.1", attached_cupti_path()},
      own_environment()};
  for (const char* name : {cuda_injection_variable, nvtx_injection_variable, "LD_PRELOAD"})
    command_.environment.erase(name);
}

// Inside cuInit no GPU has been chosen yet, and a sampler takes a second to set up. So this starts one for
// the GPU that the process is likely to choose, and waits for it if a window may open at once.
void CountersSource::before_cuda_runs() {
  if (!hub_.sources.may_trace()) return;
  const bool on = hub_.sources.is_tracing();
  const bool waits = on || hub_.settings.start.by_program();
  const auto number = [&](const char* name) {
    return parse_number<uint32_t>(field(command_.environment, name));
  };
  const size_t visible = split(field(command_.environment, "CUDA_VISIBLE_DEVICES"), ',').size();
  uint32_t ordinal = number("LOCAL_RANK").value_or(number("GPU_PROFILE_DEVICE").value_or(0));
  if (visible > 0 && ordinal >= visible) ordinal = 0;
  Link& link = links_[ordinal];
  start_sampler(ordinal, link);
  set_state(link, on);
  for (const Deadline deadline(set_up_timeout); waits && link.socket && !link.is_ready;) {
    if (!await(link.socket.get(), POLLIN, deadline)) break;
    receive(ordinal, link, false);
  }
}

void CountersSource::drain(const Drain& /*drain*/) {
  const bool keeps =
      recorder_.is_open() && !(hub_.settings.keep && recorder_.time_without_work() > longest_kept_pause);
  if (hub_.gate.is_done() || !hub_.sources.may_trace()) return receive_last(keeps);
  // Work that was launched in a window may run after it.
  follow(hub_.devices.in_use(), hub_.sources.is_tracing() || hub_.sources.awaits_gpu());
  for (auto& [ordinal, link] : links_) receive(ordinal, link, keeps);
}

void CountersSource::follow(const std::vector<recording::Device>& in_use, bool on) {
  std::erase_if(links_, [&](const auto& link) {
    const auto is_it = [&](const recording::Device& device) { return device.ordinal == link.first; };
    return in_use.empty() ? guess_expiry_.passed() : std::none_of(in_use.begin(), in_use.end(), is_it);
  });
  for (const recording::Device& device : in_use) {
    Link& link = links_[device.ordinal];
    if (!link.socket && link.starts < most_starts) start_sampler(device.ordinal, link);
    link.is_used = true;
    note_problems(link);
  }
  for (auto& [ordinal, link] : links_) set_state(link, on);
}

void CountersSource::start_sampler(uint32_t ordinal, Link& link) {
  link = {.starts = link.starts + 1, .problems = std::move(link.problems)};
  if (adopts_orphans()) {
    link.starts = most_starts;
    link.problems["counters-failed"] =
        "There are no counters: the program is its container's first process, or a subreaper, so "
        "gpu-profile-sampler would become its child. Start it from a shell: sh -c 'PROGRAM; exit'.";
    return;
  }
  try {
    auto [ours, theirs] = socket_pair(SOCK_SEQPACKET);
    Command command = command_;
    command.words[1] = std::to_string(ordinal);
    command.input = theirs.get();
    // It forks, and ends at once; or the loader has failed it.
    if (Child(command).wait(Deadline(samples_timeout)).value_or(0) != 0)
      throw std::runtime_error(command.words[0] + " does not run here");
    link.socket = std::move(ours);
  } catch (const std::exception& error) {
    link.starts = most_starts;
    link.problems["counters-failed"] = std::string("There are no counters: ") + error.what() +
                                       ". A container needs that program bound into it, as "
                                       "--gpu-profile=containers does, and a glibc as new as the host's.";
  }
}

void CountersSource::set_state(Link& link, bool on) {
  Fields state{{"type", sampler_message::state}, {"pid", std::to_string(::getpid())}};
  if (on) state["on"] = "1";
  if (link.is_used) state["opened"] = "1";
  if (!link.socket || state == link.state || !send_message(link.socket, state)) return;
  link.state = state;
  if (on && !link.owed_from) link.owed_from = monotonic_now();
}

void CountersSource::receive(uint32_t ordinal, Link& link, bool keeps) {
  while (const std::optional<Message> message = link.socket ? receive_message(link.socket) : std::nullopt) {
    const Fields& fields = message->fields;
    const std::string type = field(fields, "type");
    if (type == sampler_message::counter) link.counters.push_back(fields);
    if (type == sampler_message::ready) link.is_ready = true;
    if (type == sampler_message::problem) link.problems[field(fields, "kind")] = field(fields, "text");
    if (type == sampler_message::samples) {
      if (keeps && message->attached) record_samples(ordinal, link, message->attached);
      link.owed_from = time_field(fields, "until");
      if (fields.contains("last") && !link.state.contains("on")) link.owed_from.reset();
    }
    if (!type.empty()) continue;
    link.socket.close();
    link.owed_from.reset();
    if (link.is_ready || link.starts >= most_starts)
      link.problems["counters-failed"] =
          "Counters are missing from some or all of the time: gpu-profile-sampler crashed or was killed.";
  }
  note_problems(link);
}

void CountersSource::record_samples(uint32_t ordinal, const Link& link, const Descriptor& samples) {
  recording::CounterSample row;
  row.device = ordinal;
  uint32_t counter = UINT32_MAX;
  std::vector<SentSample> sent(samples_in_block);
  // Other collectors read the same open file, so its position is not ours to move.
  off_t offset = 0;
  for (ssize_t size = 0;
       (size = ::pread(samples.get(), sent.data(), sent.size() * sizeof sent[0], offset)) > 0;
       offset += size) {
    for (const SentSample& sample : std::span(sent).first(static_cast<size_t>(size) / sizeof sent[0])) {
      if (sample.counter >= link.counters.size()) continue;
      if (std::exchange(counter, sample.counter) != counter) {
        const Fields& about = link.counters[counter];
        row.name = recorder_.dictionary().id_of(field(about, "name"));
        row.unit = recorder_.dictionary().id_of(field(about, "unit"));
        row.counter_kind = static_cast<recording::CounterKind>(number_field(about, "kind").value_or(0));
      }
      row.start_ns = sample.start_ns;
      row.duration_ns = sample.duration_ns;
      row.set_value(sample.value);
      recorder_.batch().add(row);
    }
  }
}

// What is wrong with a GPU that was only guessed is nothing to this process.
void CountersSource::note_problems(Link& link) {
  if (!link.is_used) return;
  for (const auto& [kind, text] : std::exchange(link.problems, {}))
    recorder_.add_facts({{recording::fact::counter_problem_prefix + kind, text}});
}

Ticks CountersSource::whole_until() {
  Time until = monotonic_now();
  for (const auto& [ordinal, link] : links_) until = std::min(until, link.owed_from.value_or(never));
  // A stalled sampler must not hold up a window's report.
  return hub_.gate.ticks_at(std::max(until, monotonic_now() - samples_timeout));
}

void CountersSource::receive_last(bool keeps) {
  for (auto& [ordinal, link] : links_) set_state(link, false);
  const Deadline deadline(samples_timeout / 2);
  for (auto& [ordinal, link] : links_) {
    while (keeps && link.owed_from && await(link.socket.get(), POLLIN, deadline))
      receive(ordinal, link, true);
  }
  links_.clear();
}

std::vector<int> CountersSource::descriptors() const {
  std::vector<int> sockets;
  for (const auto& [ordinal, link] : links_) sockets.push_back(link.socket.get());
  return sockets;
}

void CountersSource::hang_up() {
  for (auto& [ordinal, link] : links_) link.socket.close();
}

}  // namespace

std::unique_ptr<Source> attach_counters_source(Hub& hub) {
  if (!hub.settings.counters || !hub.sources.may_trace()) return nullptr;
  return std::make_unique<CountersSource>(hub);
}

}  // namespace gpu_profile
