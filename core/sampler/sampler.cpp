#include "core/sampler/sampler.hpp"

#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <thread>

#include "core/recording/counters.hpp"
#include "core/sampler/other_jobs.hpp"

namespace gpu_profile {
namespace {

// Samples are read and sent this often, which is also about the pace at which NVML updates its gauges.
constexpr Time reading_period = 100ms;
// A process of ours looks like a stranger from when it opens the GPU until it says so. A stranger must
// therefore be seen at several looks in a row, and at more of them before running counters are stopped.
constexpr Time stranger_look_period = 500ms;
constexpr int sightings_to_refuse = 4;
constexpr int sightings_to_stop = 10;
// The GPU takes a moment to deliver a sample that has ended.
constexpr Time delivery_time = 5ms;
// SIGALRM ends a sampler that hangs in the driver.
constexpr unsigned seconds_to_live = 60;

Descriptor file_of(std::vector<SentSample> samples) {
  if (samples.empty()) return {};
  // One counter's samples together compress far better.
  std::stable_sort(samples.begin(), samples.end(),
                   [](const SentSample& a, const SentSample& b) { return a.counter < b.counter; });
  Descriptor file(::memfd_create("gpu-profile-samples", MFD_CLOEXEC));
  write_all(file.get(), {reinterpret_cast<const char*>(samples.data()), samples.size() * sizeof samples[0]});
  return file;
}

}  // namespace

Sampler::Sampler(Session session, const SampledGpu& gpu, Descriptor endpoint, Descriptor first_collector)
    : session_(std::move(session)),
      settings_(parse_settings(session_.options)),
      endpoint_(std::move(endpoint)),
      nvml_(Nvml::open(gpu.driver_path, gpu.pci)) {
  ::alarm(seconds_to_live);
  clients_.push_back({std::move(first_collector)});
  if (has_part_of_gpu()) {
    refuse_shared_gpu();
  } else {
    with_hardware([&] {
      hardware_.emplace(gpu.cupti_candidates, gpu.ordinal, settings_.metrics, sampling_period(settings_),
                        sink_);
      if (!hardware_->complaint().empty()) add_problem("counters-left-out", hardware_->complaint());
    });
  }
  if (nvml_) gauges_.add(nvml_->gauges());
  if (!nvml_)
    add_problem("counters-no-nvml",
                "There are no clocks, power or temperature: the driver's libnvidia-ml.so.1 "
                "does not load, or does not know the GPU.");
  gauges_.add(network_gauges("/sys/class"));
  // In a PID namespace, NVML may list none.
  const auto count_processes = [this] { return static_cast<double>(std::max(users().size(), processes_)); };
  gauges_.add({{{recording::gauge::processes, ""}, count_processes}});
}

void Sampler::run() {
  for (listen(Deadline(0s)); !clients_.empty() || !callers_.empty(); listen(Deadline(reading_period))) {
    ::alarm(seconds_to_live);
    if (next_look_.passed()) look_for_other_jobs();
    sample();
  }
}

void Sampler::listen(Deadline deadline) {
  std::vector<pollfd> watched{{endpoint_.get(), POLLIN, 0}};
  for (const Descriptor& caller : callers_) watched.push_back({caller.get(), POLLIN, 0});
  for (const Client& client : clients_) watched.push_back({client.socket.get(), POLLIN, 0});
  ::poll(watched.data(), watched.size(), deadline.poll_timeout());

  while (Descriptor caller = accept_trusted(endpoint_)) callers_.push_back(std::move(caller));
  callers_.remove_if([&](const Descriptor& caller) {
    std::optional<Message> message = receive_message(caller);
    if (message && message->attached) clients_.push_back({std::move(message->attached)});
    return message.has_value();
  });
  clients_.remove_if([](Client& client) { return !hear(client); });
}

bool Sampler::hear(Client& client) {
  while (const std::optional<Message> message = receive_message(client.socket)) {
    if (message->fields.empty()) return false;
    client.pid = static_cast<int>(number_field(message->fields, "pid").value_or(0));
    client.on = message->fields.contains("on");
    client.opened = message->fields.contains("opened");
    client.is_owed |= client.on;
  }
  return true;
}

std::vector<int> Sampler::users() const {
  std::vector<int> pids;
  for (const Client& client : clients_) {
    if (client.opened) pids.push_back(client.pid);
  }
  return pids;
}

void Sampler::look_for_other_jobs() {
  next_look_ = Deadline(stranger_look_period);
  const std::vector<int> on_gpu = nvml_ ? nvml_->processes() : std::vector<int>();
  processes_ = on_gpu.size();
  sightings_ = has_stranger(on_gpu, users(), session_) ? sightings_ + 1 : 0;
  was_ours_ |= sightings_ == 0;
  if (hardware_ && sightings_ >= (was_ours_ ? sightings_to_stop : sightings_to_refuse)) refuse_shared_gpu();
}

void Sampler::refuse_shared_gpu() {
  hardware_.reset();
  add_problem("counters-shared-gpu",
              std::string(was_ours_ ? "Hardware counters were stopped" : "There are no hardware counters") +
                  ": they see the whole GPU, and another job may be using it. Ask for a whole GPU.");
}

void Sampler::sample() {
  if (hardware_ && !was_ours_) return;
  const auto any = [&](auto test) { return std::any_of(clients_.begin(), clients_.end(), test); };
  // The sample that holds a collector's last work has to end first.
  const Time until = monotonic_now();
  const bool some_end = any([](const Client& client) { return client.is_owed && !client.on; });
  if (some_end && hardware_) std::this_thread::sleep_for(2 * sampling_period(settings_) + delivery_time);

  const bool wanted = any([](const Client& client) { return client.on; });
  if (hardware_ && (wanted || any([](const Client& client) { return client.is_ready && client.is_owed; }))) {
    with_hardware([&] {
      hardware_->set_running(wanted);
      if (!hardware_->read())
        add_problem("counters-lost",
                    "Some samples of the hardware counters were lost, since they came faster "
                    "than they were read. Lengthen --gpu-profile-counter-period.");
    });
  } else if (hardware_) {
    with_hardware([&] { hardware_->set_running(false); });
  }
  if (wanted || some_end) gauges_.read();
  if (!wanted) gauges_.pause();

  // And the first one after a start is of no use.
  if (hardware_ && any([](const Client& client) { return client.on && !client.is_ready; }))
    std::this_thread::sleep_for(2 * sampling_period(settings_));
  const Descriptor samples = file_of(std::exchange(sink_.samples, {}));
  for (Client& client : clients_) {
    if (client.pid != 0) tell(client, until, samples);
  }
}

void Sampler::tell(Client& client, Time until, const Descriptor& samples) {
  for (; client.problems_told < problems_.size(); ++client.problems_told)
    send_message(client.socket, problems_[client.problems_told]);
  if (!std::exchange(client.is_ready, true)) {
    for (const Counter& counter : sink_.counters) {
      send_message(client.socket, {{"type", sampler_message::counter},
                                   {"name", counter.name},
                                   {"unit", counter.unit},
                                   {"kind", std::to_string(static_cast<int>(counter.kind))}});
    }
    send_message(client.socket, {{"type", sampler_message::ready}});
  }
  if (!client.is_owed) return;
  Fields message{{"type", sampler_message::samples}, {"until", to_field(until)}};
  if (!client.on) message["last"] = "1";
  if (send_message(client.socket, message, samples.get())) client.is_owed = client.on;
}

void Sampler::with_hardware(const std::function<void()>& work) {
  try {
    work();
  } catch (const CollectorProblem& problem) {
    hardware_.reset();
    add_problem(problem.kind(), problem.what());
  }
}

void Sampler::add_problem(const std::string& kind, const std::string& text) {
  const Fields message{{"type", sampler_message::problem}, {"kind", kind}, {"text", text}};
  if (std::find(problems_.begin(), problems_.end(), message) == problems_.end()) problems_.push_back(message);
}

}  // namespace gpu_profile
