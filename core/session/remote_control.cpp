#include "core/session/remote_control.hpp"

#include <poll.h>
#include <unistd.h>

#include "core/base/self.hpp"
#include "core/session/socket.hpp"

namespace gpu_profile {

std::vector<ControlAnswer> command_profiles_here(const std::string& verb, const std::string& job,
                                                 const std::string& step) {
  // An agent that is silent for this long is taken to be stuck. For stacks it first waits for the others.
  const Deadline deadline(verb == stacks_verb ? 20s : 10s);
  std::vector<Descriptor> agents;
  for (const std::string& token : tokens_listening_at(Endpoint::commands)) {
    Descriptor agent = connect_to(token, Endpoint::commands, ::geteuid());
    if (agent && send_message(agent, {{"type", verb}, {"job", job}, {"step", step}}))
      agents.push_back(std::move(agent));
  }
  std::vector<ControlAnswer> answers;
  for (const Descriptor& agent : agents) {
    await(agent.get(), POLLIN, deadline);
    const std::optional<Message> answer = receive_message(agent);
    if (!answer && verb == stacks_verb)
      answers.push_back({host_name(), false, "a profile's first agent on this host does not answer"});
    if (!answer || !answer->fields.contains("text")) continue;
    answers.push_back({field(answer->fields, "profile"), answer->fields.contains("done"),
                       field(answer->fields, "text"),
                       answer->attached ? read_from_start(answer->attached) : ""});
  }
  return answers;
}

}  // namespace gpu_profile
