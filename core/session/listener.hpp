// An endpoint that the job's processes reach also from a container with a network of its own, where the
// host's abstract sockets do not exist.
#pragma once

#include "core/session/session.hpp"
#include "core/session/socket.hpp"

namespace gpu_profile {

class Listener {
 public:
  // With the extra "containers" it also listens at socket_file. Throws if the abstract name is taken.
  Listener(const Session& session, Endpoint endpoint);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener() { remove_file(); }

  // Readable when a connection waits.
  [[nodiscard]] int get() const { return both_ ? both_.get() : abstract_.get(); }

  // For a process that may end without its destructors.
  void remove_file();

  friend Descriptor accept_trusted(const Listener& listener);

 private:
  Descriptor abstract_, in_file_, both_;
  std::string file_;
};

}  // namespace gpu_profile
