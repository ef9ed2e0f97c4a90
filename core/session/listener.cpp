#include "core/session/listener.hpp"

#include <sys/epoll.h>
#include <sys/stat.h>
#include <unistd.h>

namespace gpu_profile {
namespace {

std::string folder_of_socket(const std::string& file) {
  return file.substr(0, file.rfind('/'));
}

// Another user may have been first to take the name.
bool make_own_folder(const std::string& path) {
  ::mkdir(path.c_str(), S_IRWXU);
  struct stat status {};
  return ::lstat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == ::geteuid();
}

}  // namespace

Listener::Listener(const Session& session, Endpoint endpoint)
    : abstract_(listen_at(session.token, endpoint)) {
  const std::string file = socket_file(session.token, endpoint);
  if (!parse_settings(session.options).containers || !make_own_folder(folder_of_socket(file))) return;
  file_ = file;
  // The abstract name is ours, so a file there is that of an agent which failed to start.
  ::unlink(file.c_str());
  in_file_ = listen_in_file(file);
  if (!in_file_) return;
  both_ = Descriptor(::epoll_create1(EPOLL_CLOEXEC));
  for (const Descriptor* socket : {&abstract_, &in_file_}) {
    epoll_event readable{EPOLLIN, {}};
    if (::epoll_ctl(both_.get(), EPOLL_CTL_ADD, socket->get(), &readable) != 0) both_.close();
  }
}

void Listener::remove_file() {
  if (file_.empty()) return;
  ::unlink(file_.c_str());
  // This succeeds for the last of the profile's listeners on this host.
  ::rmdir(folder_of_socket(std::exchange(file_, {})).c_str());
}

Descriptor accept_trusted(const Listener& listener) {
  Descriptor connection = accept_trusted(listener.abstract_);
  return connection || !listener.in_file_ ? std::move(connection) : accept_trusted(listener.in_file_);
}

}  // namespace gpu_profile
