#include "core/supervisor/agents.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "core/base/text.hpp"
#include "core/session/socket.hpp"
#include "core/supervisor/agent_commands.hpp"

namespace gpu_profile {
namespace {

// A launcher that has closed its output gets a moment to exit by itself before it is sent SIGTERM.
constexpr Time launcher_exit_timeout = 1s;
// The job is held while agents that are still starting are waited for, so that wait is short.
constexpr Time late_start_timeout = 5s;
// Living agents confirm the request to finish at once, so dead ones do not cost the whole finish timeout.
constexpr Time finish_answer_timeout = 2s;
// Agents that have reported get time to exit, because killing them would show in the job's accounting.
constexpr Time agent_exit_timeout = 2s;
// One line of their log is quoted inside a sentence, which has to stay readable.
constexpr size_t longest_log_quote = 200;

}  // namespace

Agents::Agents(const Request& request, std::function<void(const Fields&)> tell)
    : tell_(std::move(tell)),
      attempts_(agent_commands(request)),
      log_path_(request.session.folder + "/agents.log"),
      log_(::open(log_path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666)) {
  start_next();
}

// It sends "finish" first, or agents that start too late would report that their supervisor was killed.
void Agents::hang_up() {
  if (socket_ && channel_ && !outcome_)
    channel_->send({{"type", agent_message::finish}, {"timeout", to_field(hurried_finish_timeout)}});
  socket_.close();
}

// mpirun takes only SIGINT, and srun only notes it.
void Agents::end_launcher(Deadline deadline) {
  if (!process_ || process_->wait(deadline)) return;
  process_->signal(SIGINT);
  process_->end_by(deadline);
}

void Agents::start_next() {
  hang_up();
  end_launcher(Deadline(failure_.empty() ? launcher_exit_timeout : 0s));
  for (; !attempts_.empty() && !socket_; attempts_.pop_front()) {
    try {
      auto [ours, theirs] = socket_pair();
      Command command = attempts_.front()();
      command.input = command.output = theirs.get();
      command.errors = log_.get();
      process_.emplace(command);
      socket_ = std::move(ours);
      channel_.emplace(socket_.get(), socket_.get());
    } catch (const std::exception& error) {
      write_all(log_.get(), std::string(error.what()) + "\n");
    }
  }
}

void Agents::set_launch(Time monotonic, Time wall) {
  launch_.emplace(monotonic, wall);
  send_launch();
}

void Agents::send_launch() {
  if (!ready_ || !launch_ || !socket_ || !channel_) return;
  channel_->send({{"type", agent_message::launched},
                  {"age", to_field(monotonic_now() - launch_->first)},
                  {"wall", to_field(launch_->second)}});
}

void Agents::listen(Deadline deadline) {
  if (!socket_ || !channel_) return;
  if (sign_by_) deadline = std::min(deadline, *sign_by_);
  for (; const auto message = channel_->receive(deadline); deadline = Deadline(0s)) {
    const std::string type = field(*message, "type");
    if (type == agent_message::ready) {
      ready_ = true;
      attempts_.clear();
      send_launch();
    } else if (type == agent_message::finishing) {
      if (!finish_by_) finish_by_.emplace(time_field(*message, "timeout").value_or(0s));
      sign_by_.emplace(longest_agent_silence);
    } else if (type == agent_message::failed && ready_ && failure_.empty()) {
      failure_ = *message;
    } else if (type == agent_message::window || type == agent_message::alert) {
      tell_(*message);
    } else if (type == agent_message::summary) {
      outcome_ = {field(*message, "text"), message->contains("eventful"), message->contains("interim")};
      channel_->send({{"type", agent_message::received}});
      // They hold the job's last task until they have ended.
      if (sign_by_) sign_by_.emplace(longest_agent_silence);
    }
  }
  if (sign_by_ && sign_by_->passed() && failure_.empty())
    failure_ = {{"text", "the first agent fell silent"}};
  if (channel_->ended() || !failure_.empty()) start_next();
}

Deadline Agents::finish(Time timeout) {
  listen(Deadline(0s));
  const Deadline deadline = finish_by_.value_or(Deadline(timeout));
  // Agents that are stuck must leave time to build the reports without them.
  for (const Deadline ready_by(std::min<Time>(deadline.left() / 2, late_start_timeout));
       starting() && !ready_by.passed();)
    listen(ready_by);
  if (!ready_ || !socket_ || !channel_) return deadline;
  channel_->send({{"type", agent_message::finish}, {"timeout", to_field(deadline.left())}});
  for (const Deadline answer_by(finish_answer_timeout); socket_ && !finish_by_ && !answer_by.passed();)
    listen(answer_by);
  while (socket_ && finish_by_ && !outcome_ && !deadline.passed()) listen(deadline);
  return deadline;
}

std::string Agents::failure() const {
  std::string sentence =
      ready_ ? "The agents stopped before they had built the reports" : "The agents failed to start";
  for (const std::string& line :
       split(failure_.empty() ? read_small_file(log_path_) : field(failure_, "text"), '\n')) {
    // Where Slurm has no PMIx, the first attempt always fails, and that is not the cause.
    if (line.find_first_not_of("- ") == std::string::npos ||
        has_any(line, {"error: MPI: ", "Invalid MPI type"}))
      continue;
    sentence += " (" + line.substr(0, longest_log_quote) + ")";
    break;
  }
  return sentence +
         ", so the reports were built without them. If this happens again, show agents.log in the "
         "profile's folder to your administrator.";
}

void Agents::shut_down() {
  hang_up();
  end_launcher(Deadline(outcome_ ? agent_exit_timeout : 0s));
  if (outcome_) ::unlink(log_path_.c_str());
}

}  // namespace gpu_profile
