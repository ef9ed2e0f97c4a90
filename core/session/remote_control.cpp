#include "core/session/remote_control.hpp"

#include <poll.h>
#include <unistd.h>

#include "core/session/socket.hpp"

namespace gpu_profile {

std::vector<ControlAnswer> command_profiles_here(const std::string& verb, const std::string& job,
                                                 const std::string& step) {
  // An agent that is silent for this long is taken to be stuck.
  constexpr Time answer_timeout = 10s;
  std::vector<ControlAnswer> answers;
  for (const std::string& token : tokens_listening_at(Endpoint::commands)) {
    const Descriptor agent = connect_to(token, Endpoint::commands, ::geteuid());
    if (!agent || !send_message(agent, {{"type", verb}, {"job", job}, {"step", step}}) ||
        !await(agent.get(), POLLIN, Deadline(answer_timeout)))
      continue;
    const std::optional<Message> answer = receive_message(agent);
    if (answer && answer->fields.contains("text"))
      answers.push_back(
          {field(answer->fields, "profile"), answer->fields.contains("done"), field(answer->fields, "text")});
  }
  return answers;
}

}  // namespace gpu_profile
