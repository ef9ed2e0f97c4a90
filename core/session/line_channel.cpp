#include "core/session/line_channel.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "core/base/descriptor.hpp"

namespace gpu_profile {

void LineChannel::send(const Fields& message) const {
  const std::string line = encode_fields(message) + "\n";
  // send() where possible: inside srun, a SIGPIPE is not ours to ignore.
  const ssize_t sent = ::send(output_, line.data(), line.size(), MSG_NOSIGNAL);
  if (sent >= 0 || errno == ENOTSOCK)
    write_all(output_, line.substr(static_cast<size_t>(std::max<ssize_t>(sent, 0))));
}

std::optional<Fields> LineChannel::receive(Deadline deadline) {
  for (;;) {
    if (const size_t end = pending_.find('\n'); end != std::string::npos) {
      Fields message = decode_fields({pending_.data(), end});
      pending_.erase(0, end + 1);
      if (message.contains("type")) return message;
      continue;
    }
    if (ended_ || !await(input_, POLLIN, deadline)) return std::nullopt;
    std::array<char, 4096> block{};
    const ssize_t got = ::read(input_, block.data(), block.size());
    if (got > 0) pending_.append(block.data(), static_cast<size_t>(got));
    ended_ = got == 0 || (got < 0 && errno != EINTR && errno != EAGAIN);
  }
}

}  // namespace gpu_profile
