#include "core/session/socket.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <set>

#include "core/base/text.hpp"

namespace gpu_profile {
namespace {

// For a session with the longest options, each of whose bytes may take three.
constexpr size_t max_message_size = 72 << 10;

struct Address {
  explicit Address(const std::string& name)
      : size(static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) +
                                    name.copy(&storage.sun_path[0], sizeof storage.sun_path))) {}
  Address(const std::string& token, Endpoint endpoint)
      : Address('\0' + ("gpu-profile/" + token + "/" + std::to_string(static_cast<int>(endpoint)))) {}
  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage); }

  sockaddr_un storage{AF_UNIX, {}};
  socklen_t size;
};

// A message of one buffer, with room for one descriptor.
struct Envelope {
  explicit Envelope(std::string& text) : buffer{text.data(), text.size()} {
    header.msg_iov = &buffer;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }

  iovec buffer;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{};
};

Descriptor new_socket() {
  return Descriptor(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

ucred peer_of(const Descriptor& connection) {
  ucred peer{0, static_cast<uid_t>(-1), static_cast<gid_t>(-1)};
  socklen_t size = sizeof peer;
  ::getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer;
}

bool starts_listening(const Descriptor& listener, const Address& address) {
  return ::bind(listener.get(), address.get(), address.size) == 0 && ::listen(listener.get(), SOMAXCONN) == 0;
}

Descriptor connection_to(const Address& address, uid_t owner) {
  Descriptor connection = new_socket();
  if (::connect(connection.get(), address.get(), address.size) != 0 || peer_of(connection).uid != owner)
    return {};
  return connection;
}

}  // namespace

Descriptor listen_at(const std::string& token, Endpoint endpoint) {
  Descriptor listener = new_socket();
  if (!starts_listening(listener, {token, endpoint})) throw_errno("cannot listen on the profile's socket");
  return listener;
}

std::string socket_file(const std::string& token, Endpoint endpoint) {
  return "/dev/shm/gpu-profile-" + token + "/" + std::to_string(static_cast<int>(endpoint));
}

Descriptor listen_in_file(const std::string& path) {
  Descriptor listener = new_socket();
  return starts_listening(listener, Address(path)) ? std::move(listener) : Descriptor();
}

std::vector<std::string> tokens_listening_at(Endpoint endpoint) {
  std::set<std::string> tokens;
  for (const std::string& line : split(read_small_file("/proc/net/unix"), '\n')) {
    const std::vector<std::string> name = split(line.substr(line.rfind(' ') + 1), '/');
    if (name.size() == 3 && name[0] == "@gpu-profile" &&
        name[2] == std::to_string(static_cast<int>(endpoint)))
      tokens.insert(name[1]);
  }
  return {tokens.begin(), tokens.end()};
}

Descriptor accept_trusted(const Descriptor& listener) {
  for (;;) {
    Descriptor connection(::accept4(listener.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!connection) return {};
    const uid_t user = peer_of(connection).uid;
    if (user == 0 || user == ::geteuid()) return connection;
  }
}

Descriptor connect_to(const std::string& token, Endpoint endpoint, uid_t owner) {
  return connection_to({token, endpoint}, owner);
}

// In a user namespace, our own uid and the peer's are mapped alike.
Descriptor connect_from_job(const std::string& token, Endpoint endpoint) {
  if (Descriptor connection = connect_to(token, endpoint, ::geteuid())) return connection;
  return connection_to(Address(socket_file(token, endpoint)), ::geteuid());
}

NoticeResult notify_and_wait(const std::string& token, Endpoint endpoint, uid_t owner, Deadline deadline,
                             const Fields& news) {
  const Descriptor connection = connect_to(token, endpoint, owner);
  if (!connection) return NoticeResult::nobody_there;
  send_message(connection, news);
  const bool in_time = await(connection.get(), POLLIN, std::min(deadline, Deadline(sign_of_life_timeout))) &&
                       await(connection.get(), POLLRDHUP, deadline);
  return in_time ? NoticeResult::answered : NoticeResult::timed_out;
}

Fields first_message(const Descriptor& connection) {
  // The other end sends as soon as it has connected, so this only covers a busy host.
  constexpr Time send_timeout = 200ms;
  const auto message =
      await(connection.get(), POLLIN, Deadline(send_timeout)) ? receive_message(connection) : std::nullopt;
  return message ? message->fields : Fields();
}

Descriptor hold(Descriptor sender) {
  if (sender) send_message(sender, {{"type", "held"}});
  return sender;
}

pid_t peer_pid(const Descriptor& connection) {
  return peer_of(connection).pid;
}

bool send_message(const Descriptor& connection, const Fields& fields, int attached) {
  std::string text = encode_fields(fields);
  if (text.size() > max_message_size) return false;
  Envelope envelope(text);
  if (attached >= 0) {
    cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
    *rights = {CMSG_LEN(sizeof attached), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), &attached, sizeof attached);
  } else {
    envelope.header.msg_controllen = 0;
  }
  return ::sendmsg(connection.get(), &envelope.header, MSG_NOSIGNAL | MSG_DONTWAIT) >= 0;
}

std::optional<Message> receive_message(const Descriptor& connection) {
  std::string text(max_message_size, '\0');
  Envelope envelope(text);
  const ssize_t size = ::recvmsg(connection.get(), &envelope.header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (size < 0 && (errno == EAGAIN || errno == EINTR)) return std::nullopt;
  // Reported once, ahead of the messages that are still queued, if the peer left some of ours unread.
  if (size < 0 && errno == ECONNRESET) return std::nullopt;
  Message message;
  if (size <= 0) return message;
  message.fields = decode_fields({text.data(), static_cast<size_t>(size)});
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
      rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
    int attached = -1;
    std::memcpy(&attached, CMSG_DATA(rights), sizeof attached);
    message.attached = Descriptor(attached);
  }
  return message;
}

std::pair<Descriptor, Descriptor> socket_pair(int type) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()) != 0) throw_errno("cannot make a socket");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

}  // namespace gpu_profile
