#include "mpi_sync/tree_exchange.hpp"

#include "core/profile/wire.hpp"

namespace gpu_profile {

std::vector<std::string> TreeExchange::gather(std::string bytes) {
  std::vector<std::string> parts{std::move(bytes)};
  for (auto child = mesh_.children().rbegin(); child != mesh_.children().rend(); ++child) {
    for (std::string& part : from_wire<std::vector<std::string>>(receive(*child)))
      parts.push_back(std::move(part));
  }
  if (is_root()) return parts;
  mesh_.post(mesh_.parent(), Tag::data, to_wire(parts));
  return {};
}

std::string TreeExchange::broadcast(std::string bytes) {
  if (!is_root()) bytes = receive(mesh_.parent());
  mesh_.post_to_children(Tag::data, bytes);
  mesh_.complete_sends(deadline_);
  return bytes;
}

std::string TreeExchange::receive(int from) {
  std::optional<Letter> letter = mesh_.wait_for(Tag::data, from, deadline_);
  if (!letter)
    throw std::runtime_error("the agent of node " + std::to_string(from) + " did not answer in time");
  return std::move(letter->bytes);
}

}  // namespace gpu_profile
