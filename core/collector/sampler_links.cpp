#include "core/collector/sampler_links.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/base/self.hpp"
#include "core/base/text.hpp"
#include "core/recording/facts.hpp"
#include "core/session/sampler_protocol.hpp"
#include "core/session/session.hpp"
#include "core/vendor/vendor_library.hpp"

namespace gpu_profile {
namespace {

constexpr Time set_up_patience = 8s;
constexpr Time samples_patience = 2s;
// A sampler may end just as a new collector is passed to it.
constexpr int most_starts = 3;

// A sampler would become its child, and a program that waits for all its children would wait for ever.
bool adopts_orphans() {
  int is_reaper = 0;
  return ::getpid() == 1 || (::prctl(PR_GET_CHILD_SUBREAPER, &is_reaper) == 0 && is_reaper != 0);
}

}  // namespace

SamplerLinks::SamplerLinks(const std::string& cupti_path, Recorder& recorder) : recorder_(recorder) {
  const auto driver = VendorLibrary::find_mapped("libcuda.so.1");
  command_ = {{installed_file(sampler_file), "", driver ? driver->path() : "libcuda.so.1", cupti_path},
              own_environment()};
  for (const char* name : {cuda_injection_variable, nvtx_injection_variable, "LD_PRELOAD"})
    command_.environment.erase(name);
}

void SamplerLinks::start_likely(bool on, bool waits) {
  const auto number = [&](const char* name) {
    return parse_number<uint32_t>(field(command_.environment, name));
  };
  const size_t visible = split(field(command_.environment, "CUDA_VISIBLE_DEVICES"), ',').size();
  uint32_t ordinal = number("LOCAL_RANK").value_or(number("GPU_PROFILE_DEVICE").value_or(0));
  if (visible > 0 && ordinal >= visible) ordinal = 0;
  Link& link = links_[ordinal];
  start(ordinal, link);
  set_state(link, on);
  for (const Deadline deadline(set_up_patience); waits && link.socket && !link.is_ready;) {
    if (!await(link.socket.get(), POLLIN, deadline)) break;
    hear(ordinal, link, false);
  }
}

void SamplerLinks::follow(const std::vector<recording::Device>& in_use, bool on) {
  std::erase_if(links_, [&](const auto& link) {
    const auto is_it = [&](const recording::Device& device) { return device.ordinal == link.first; };
    return in_use.empty() ? guess_expiry_.passed() : std::none_of(in_use.begin(), in_use.end(), is_it);
  });
  for (const recording::Device& device : in_use) {
    Link& link = links_[device.ordinal];
    if (!link.socket && link.starts < most_starts) start(device.ordinal, link);
    link.is_used = true;
    note_problems(link);
  }
  for (auto& [ordinal, link] : links_) set_state(link, on);
}

void SamplerLinks::start(uint32_t ordinal, Link& link) {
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
    if (Child(command).wait(Deadline(samples_patience)).value_or(0) != 0)
      throw std::runtime_error(command.words[0] + " does not run here");
    link.socket = std::move(ours);
  } catch (const std::exception& error) {
    link.starts = most_starts;
    link.problems["counters-failed"] = std::string("There are no counters: ") + error.what() +
                                       ". A container needs that program bound into it, as "
                                       "--gpu-profile=containers does, and a glibc as new as the host's.";
  }
}

void SamplerLinks::set_state(Link& link, bool on) {
  Fields state{{"type", sampler_message::state}, {"pid", std::to_string(::getpid())}};
  if (on) state["on"] = "1";
  if (link.is_used) state["opened"] = "1";
  if (!link.socket || state == link.state || !send_message(link.socket, state)) return;
  link.state = state;
  if (on && !link.owed_from) link.owed_from = monotonic_now();
}

void SamplerLinks::gather(bool keeps) {
  for (auto& [ordinal, link] : links_) hear(ordinal, link, keeps);
}

void SamplerLinks::hear(uint32_t ordinal, Link& link, bool keeps) {
  while (const std::optional<Message> message = link.socket ? receive_message(link.socket) : std::nullopt) {
    const Fields& fields = message->fields;
    const std::string type = field(fields, "type");
    if (type == sampler_message::counter) link.counters.push_back(fields);
    if (type == sampler_message::ready) link.is_ready = true;
    if (type == sampler_message::problem) link.problems[field(fields, "kind")] = field(fields, "text");
    if (type == sampler_message::samples) {
      if (keeps && message->attached) record(ordinal, link, message->attached);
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

void SamplerLinks::record(uint32_t ordinal, const Link& link, const Descriptor& samples) {
  recording::CounterSample row;
  row.device = ordinal;
  uint32_t counter = UINT32_MAX;
  std::vector<SentSample> sent(1024);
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
void SamplerLinks::note_problems(Link& link) {
  if (!link.is_used) return;
  for (const auto& [kind, text] : std::exchange(link.problems, {}))
    recorder_.add_facts({{recording::fact::counter_problem_prefix + kind, text}});
}

Time SamplerLinks::whole_until() const {
  Time until = never;
  for (const auto& [ordinal, link] : links_) until = std::min(until, link.owed_from.value_or(never));
  // A stalled sampler must not hold up a window's report.
  return std::max(until, monotonic_now() - samples_patience);
}

void SamplerLinks::finish(bool keeps) {
  for (auto& [ordinal, link] : links_) set_state(link, false);
  const Deadline deadline(samples_patience / 2);
  for (auto& [ordinal, link] : links_) {
    while (keeps && link.owed_from && await(link.socket.get(), POLLIN, deadline)) hear(ordinal, link, true);
  }
  links_.clear();
}

std::vector<int> SamplerLinks::descriptors() const {
  std::vector<int> sockets;
  for (const auto& [ordinal, link] : links_) sockets.push_back(link.socket.get());
  return sockets;
}

void SamplerLinks::hang_up() {
  for (auto& [ordinal, link] : links_) link.socket.close();
}

}  // namespace gpu_profile
