// The abstract Unix sockets over which the processes of one profile talk on a host.
// They leave nothing on disk, and both ends check whose process the other is.
#pragma once

#include <sys/socket.h>
#include <sys/types.h>

#include <optional>
#include <string>

#include "core/base/descriptor.hpp"
#include "core/base/fields.hpp"

namespace gpu_profile {

enum class Endpoint {
  collectors,   // the agent listens; see the messages in control_block.hpp
  task_exits,   // the agent listens; one connection for each task that ends; see notify_and_wait
  script_exit,  // a batch step's supervisor listens; one connection when the script ends
  recordings,   // likewise; one connection for each collector that needs a recording and has no agent
  steps,        // likewise; one connection for each step of the script that has reported
  sessions,     // the agent listens, and answers with the session
  commands,     // the first agent listens; see remote_control.hpp
  samplers,     // a GPU's sampler listens, with its UUID after the token; see sampler_protocol.hpp
  problems,     // a batch step's supervisor listens, for collectors that cannot record and have no agent
};

// Throws if the name is taken.
Descriptor listen_at(const std::string& token, Endpoint endpoint);

// Where a Listener also listens: in /dev/shm, which containers share with their host.
std::string socket_file(const std::string& token, Endpoint endpoint);

// Empty if it cannot.
Descriptor listen_in_file(const std::string& path);

// Of the profiles on this host, whoever's they are.
std::vector<std::string> tokens_listening_at(Endpoint endpoint);

// A waiting connection from this user or root; empty when there is none. Never blocks.
Descriptor accept_trusted(const Descriptor& listener);

// Empty unless a process of `owner` listens there. Never blocks.
Descriptor connect_to(const std::string& token, Endpoint endpoint, uid_t owner);

// The same for a process of the job, which may be in a container, and for a Listener of its user.
Descriptor connect_from_job(const std::string& token, Endpoint endpoint);

// For the other end, or a disk, to show life when the end of a job waits for that.
inline constexpr Time sign_of_life_timeout = 3s;

enum class NoticeResult { answered, nobody_there, timed_out };

// Connects, and waits until the other end closes or the deadline passes; without a sign of life, only for
// sign_of_life_timeout. It reads nothing, and sends only `news`, without blocking, so
// root may call it with a token that a user chose.
NoticeResult notify_and_wait(const std::string& token, Endpoint endpoint, uid_t owner, Deadline deadline,
                             const Fields& news);

// What a process that has just connected sends at once; empty if nothing comes.
Fields first_message(const Descriptor& connection);

// Gives that sign, and returns the connection.
Descriptor hold(Descriptor sender);

// The process at the other end, in the caller's PID namespace.
pid_t peer_pid(const Descriptor& connection);

struct Message {
  Fields fields;  // empty when the other end has closed
  Descriptor attached;
};

// Never blocks. Returns false if the message could not be sent.
bool send_message(const Descriptor& connection, const Fields& fields, int attached = -1);

// Never blocks. Nothing if no message is waiting.
std::optional<Message> receive_message(const Descriptor& connection);

// Two connected ends. Throws if it cannot.
std::pair<Descriptor, Descriptor> socket_pair(int type = SOCK_STREAM);

}  // namespace gpu_profile
