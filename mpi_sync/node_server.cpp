#include "mpi_sync/node_server.hpp"

#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "core/base/self.hpp"
#include "core/load/native_names.hpp"
#include "core/recording/facts.hpp"
#include "core/session/recording_service.hpp"
#include "core/session/socket.hpp"

namespace gpu_profile {
namespace {

// Pulses wait until the agents have started, which may take two minutes, or never happen.
constexpr size_t most_waiting_pulses = 4096;
// The node's last task is held for at most this long while its container's files are still being read.
constexpr Time container_read_timeout = 2s;
constexpr Time container_poll_period = 2ms;

uint64_t bytes_in(const std::vector<Descriptor>& files) {
  uint64_t bytes = 0;
  for (const Descriptor& file : files) {
    struct stat status {};
    if (file && ::fstat(file.get(), &status) == 0) bytes += static_cast<uint64_t>(status.st_size);
  }
  return bytes;
}

}  // namespace

NodeServer::NodeServer(const Session& session, NodeJournal& journal, std::optional<int> tasks)
    : session_(session),
      journal_(journal),
      collector_listener_(session, Endpoint::collectors),
      task_listener_(listen_at(session.token, Endpoint::task_exits)),
      session_listener_(session, Endpoint::sessions),
      tasks_left_(tasks) {}

void NodeServer::serve(Time timeout, int also) {
  has_served_ = true;
  std::vector<pollfd> watched{{collector_listener_.get(), POLLIN, 0},
                              {task_listener_.get(), POLLIN, 0},
                              {session_listener_.get(), POLLIN, 0},
                              {command_listener_.get(), POLLIN, 0},
                              {also, POLLIN, 0}};
  for (const Client& client : clients_) watched.push_back({client.connection.get(), POLLIN, 0});
  const timespec limit{timeout / 1s, (timeout % 1s).count()};
  if (::ppoll(watched.data(), watched.size(), &limit, nullptr) <= 0) return;

  // These come first, so that all that an ended task has sent is read below.
  while (Descriptor hook = accept_trusted(task_listener_)) {
    add_facts(task_end_facts(to_task_end(first_message(hook))));
    if (tasks_left_ > 0 && --*tasks_left_ == 0) {
      last_task_.emplace(std::move(hook), [this] { return does_long_work_ || has_served_.exchange(false); });
      containers_read_by_ = Deadline(container_read_timeout);
    }
  }
  while (Descriptor connection = accept_trusted(collector_listener_)) {
    ContainerReader::Container container = ContainerRoot::of_process(peer_pid(connection));
    Fields greeting{{"type", collector_message::control}};
    if (container) greeting[collector_message::frames] = "1";
    send_message(connection, greeting, control_.descriptor());
    ProcessWatch process(peer_pid(connection));
    clients_.push_back({std::move(connection), std::move(process), std::move(container)});
    ++collectors_seen_;
  }
  for (auto client = clients_.begin(); client != clients_.end();) {
    const auto current = client++;
    if (handle_messages(*current)) continue;
    bytes_of_ended_ += bytes_in(std::exchange(current->recordings, {}));
    if (!current->identity.empty()) pulses_.push_back({current->process.end().pid, {}, {}});
    containers_.let_go(std::move(current->container));
    current->connection.close();
    current->process.hung_up();
    // Poll at once, because /proc shows a killed process's signal only until its parent reaps it.
    current->process.poll();
    disconnected_.splice(disconnected_.end(), clients_, current);
  }
  while (const Descriptor task = accept_trusted(session_listener_)) send_message(task, to_fields(session_));
  while (Descriptor caller = accept_trusted(command_listener_)) answer_command(std::move(caller));
}

bool NodeServer::handle_messages(Client& client) {
  while (const std::optional<Message> message = receive_message(client.connection)) {
    const Fields& fields = message->fields;
    const std::string type = field(fields, "type");
    if (type.empty()) return false;
    if (type == collector_message::recording)
      client.recordings.push_back(give_recording(client.connection, journal_.folder(), session_.token));
    if (type == collector_message::open || type == collector_message::close || type == collector_message::arm)
      window_messages_.push_back(fields);
    if (type == collector_message::written) client.written = window_in(fields);
    if (type == collector_message::records) note_recording(client, field(fields, "id"));
    if (type == collector_message::identity) (client.identity = fields).erase("type");
    if (type == collector_message::look) client.has_looked = field(fields, "id") == std::to_string(look_id_);
    if (type == collector_message::pulse && pulses_.size() < most_waiting_pulses) {
      if (auto pulse = to_pulse(fields)) {
        if (client.container) containers_.read(client.container, *pulse);
        pulses_.push_back({client.process.end().pid, client.identity, std::move(pulse)});
      }
    }
    if (type == collector_message::frames)
      containers_.read(client.container, field(fields, collector_message::frames));
    if (type == collector_message::leaves)
      client.process.set_leaving(parse_number<int>(field(fields, "code")));
    if (type != collector_message::problem) continue;
    if (field(fields, "kind") == "write-failed") client.process.set_unwritable();
    add_problem(field(fields, "kind"), field(fields, "text"));
  }
  return true;
}

// A process that takes itself for the only rank waits for its own cudaProfilerStart. Workers that it has
// spawned, or that were spawned beside it, look no different.
void NodeServer::note_recording(Client& client, std::string id) {
  client.id = std::move(id);
  if (std::ranges::count_if(clients_, [](const Client& each) { return !each.id.empty(); }) != 2) return;
  const Trigger start = parse_settings(session_.options).start;
  if (start.kind == Trigger::Kind::profiler_api && !start.on_all_ranks)
    window_messages_.push_back(window_message(collector_message::arm, unlimited_windows));
}

void NodeServer::save_container_names() {
  if (const Fields names = take_container_names(); !names.empty()) journal_.write_facts(names);
}

void NodeServer::poll_processes() {
  save_container_names();
  if (const auto cause = strays_.look()) add_problem(cause->kind, cause->text);
  for (std::list<Client>* group : {&clients_, &disconnected_}) {
    for (Client& client : *group) {
      if (client.process.poll()) note_end(client, client.process.end());
    }
  }
  disconnected_.remove_if(
      [](const Client& client) { return client.id.empty() || client.process.is_settled(); });
}

void NodeServer::conclude_processes() {
  serve(0s);
  const Deadline read_by = std::min(containers_read_by_, Deadline(container_read_timeout));
  while (containers_.is_busy() && !read_by.passed()) serve(container_poll_period);
  save_container_names();
  for (Listener* listener : {&collector_listener_, &session_listener_}) listener->remove_file();
  for (std::list<Client>* group : {&clients_, &disconnected_}) {
    for (Client& client : *group) note_end(client, client.process.conclude());
  }
}

void NodeServer::note_end(const Client& client, const ProcessEnd& end) {
  if (!client.id.empty())
    add_facts({{recording::fact::process_end_prefix + client.id, encode_fields(to_fields(end))}});
}

void NodeServer::add_facts(const Fields& facts) {
  for (const auto& [name, value] : facts) notes_.facts[name] = value;
  if (!facts.empty()) journal_.write_facts(facts);
}

void NodeServer::add_problem(const std::string& kind, const std::string& text) {
  notes_.problems.push_back({kind, {host_name()}, {}, text});
  journal_.write_facts({{recording::fact::problem_prefix + kind, text}});
}

void NodeServer::take_commands(CommandHandler handler) {
  command_listener_ = listen_at(session_.token, Endpoint::commands);
  command_handler_ = std::move(handler);
}

void NodeServer::answer_command(Descriptor caller) {
  const Fields message = first_message(caller);
  const auto fits = [&](const char* name, const std::string& own) {
    return field(message, name).empty() || field(message, name) == own;
  };
  if (message.empty() || !fits("job", session_.job) || !fits("step", session_.step)) return;
  if (field(message, "type") == stacks_verb) return stack_callers_.push_back(std::move(caller));
  answer(caller, command_handler_(field(message, "type")));
}

void NodeServer::answer(const Descriptor& caller, const ControlAnswer& answer) const {
  Fields message{
      {"profile", session_.job.empty() ? session_.shown_folder : session_.job + "." + session_.step},
      {answer.done ? "done" : "refused", "1"},
      {"text", answer.text}};
  const Descriptor file(answer.data.empty() ? -1 : ::memfd_create("gpu-profile-answer", MFD_CLOEXEC));
  if (!answer.data.empty() && (!file || !write_all(file.get(), answer.data))) {
    message.erase("done");
    message["text"] = "its first agent cannot hold the answer: " + std::generic_category().message(errno);
  }
  send_message(caller, message, file.get());
}

void NodeServer::ask_for_looks() {
  ++look_id_;
  for (Client& client : clients_) {
    client.has_looked = false;
    client.is_asked = !client.identity.empty();
    if (!client.is_asked || client.process.end().stopped_at) continue;
    client.looks = Descriptor(::memfd_create("gpu-profile-looks", MFD_CLOEXEC));
    if (!client.looks || !send_message(client.connection,
                                       {{"type", collector_message::look}, {"id", std::to_string(look_id_)}},
                                       client.looks.get()))
      client.looks.close();
  }
}

bool NodeServer::has_looks() const {
  return std::all_of(clients_.begin(), clients_.end(), [](const Client& client) {
    return !client.looks || client.has_looked || client.process.end().stopped_at;
  });
}

std::vector<NodeServer::Looked> NodeServer::take_looks() {
  std::vector<Looked> all;
  for (Client& client : clients_) {
    const bool is_stopped = client.process.end().stopped_at.has_value();
    // One that has opened its GPU only since the question was not asked.
    if (!client.is_asked) continue;
    Descriptor looks = std::exchange(client.looks, {});
    all.push_back({client.process.end().pid, client.identity, is_stopped,
                   client.has_looked ? std::move(looks) : Descriptor()});
  }
  return all;
}

bool NodeServer::has_written(uint32_t window) const {
  return std::all_of(clients_.begin(), clients_.end(), [&](const Client& client) {
    // A process that was quicker than its agent has got its file elsewhere.
    return client.written >= window || (client.recordings.empty() && client.id.empty());
  });
}

uint64_t NodeServer::recorded_bytes() const {
  uint64_t bytes = bytes_of_ended_;
  for (const Client& client : clients_) bytes += bytes_in(client.recordings);
  return bytes;
}

void NodeServer::finish_collectors(Deadline deadline) {
  control_->finishing = true;
  for (serve(0s); !clients_.empty() && !deadline.passed();) serve(deadline.left());
  journal_.write_facts({{recording::fact::collectors, std::to_string(collectors_seen_)}});
}

}  // namespace gpu_profile
