#include "core/survey/spool.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <condition_variable>
#include <cstring>
#include <mutex>
#include <thread>

#include "core/base/descriptor.hpp"

namespace gpu_profile {
namespace {

// A job's end waits for its last files, so a stalled spool costs it this much.
constexpr Time spool_timeout = 1s;
// The exporter and the administrator read the files under other accounts, whatever the user's umask is.
constexpr mode_t spooled_mode = 0644;

std::string random_id() {
  Session other;
  other.token = make_token();
  return profile_id(other);
}

// The draft has a name that nobody can guess, and is never a file that was there before. A rename replaces a
// link or a FIFO without opening it, and a sticky folder refuses to replace another user's.
// Returns false if the name is somebody else's.
bool replace_in_spool(const std::string& path, const std::string& contents) {
  std::string draft = path.substr(0, path.rfind('/')) + "/.draft-XXXXXX";
  Descriptor file(::mkostemp(draft.data(), O_CLOEXEC));
  if (!file) return true;
  const bool is_written = ::fchmod(file.get(), spooled_mode) == 0 && write_all(file.get(), contents);
  file.close();
  if (is_written && std::rename(draft.c_str(), path.c_str()) == 0) return true;
  const bool is_taken = is_written && (errno == EPERM || errno == EACCES || errno == EISDIR);
  ::unlink(draft.c_str());
  return !is_taken;
}

// All that touches the spool happens on one thread, which a stalled disk may keep for ever.
class SpoolWriter {
 public:
  void write(const std::string& spool, const std::string& stem, const Fields& files) {
    std::unique_lock lock(mutex_);
    for (const auto& [suffix, contents] : files) pending_[{spool, stem, suffix}] = contents;
    // A stall costs one timeout, and not one for each update.
    if (is_busy_ && is_overdue_) return;
    if (!is_busy_) std::thread([this] { drain(); }).detach();
    is_busy_ = true;
    is_overdue_ = !idle_.wait_for(lock, spool_timeout, [&] { return !is_busy_; });
  }

 private:
  using Name = std::array<std::string, 3>;  // the spool, the stem and the suffix

  void drain() {
    std::unique_lock lock(mutex_);
    while (!pending_.empty()) {
      const auto file = pending_.extract(pending_.begin());
      lock.unlock();
      place(file.key(), file.mapped());
      lock.lock();
    }
    is_busy_ = false;
    idle_.notify_all();
  }

  void place(const Name& name, const std::string& contents) noexcept try {
    const auto& [spool, stem, suffix] = name;
    if (why_spool_is_unfit(spool)) return;
    std::string& addition = additions_[name];
    if (replace_in_spool(spool + "/" + stem + addition + suffix, contents)) return;
    addition = "-" + random_id();
    replace_in_spool(spool + "/" + stem + addition + suffix, contents);
  } catch (const std::exception&) {
    // The next update tries again.
  }

  std::mutex mutex_;
  std::condition_variable idle_;
  std::map<Name, std::string> pending_;    // only the latest contents of each
  std::map<Name, std::string> additions_;  // to a stem that another user has taken
  bool is_busy_ = false;
  bool is_overdue_ = false;
};

}  // namespace

// Half of the token is random enough, and does not give away the names of the profile's sockets.
std::string profile_id(const Session& session) {
  return session.token.substr(0, session.token.size() / 2);
}

std::optional<std::string> why_spool_is_unfit(const std::string& spool) {
  struct stat status {};
  if (::stat(spool.c_str(), &status) != 0) return std::string("cannot be used: ") + std::strerror(errno);
  if (!S_ISDIR(status.st_mode)) return "is not a folder";
  if ((status.st_mode & (S_IWGRP | S_IWOTH)) != 0 && (status.st_mode & S_ISVTX) == 0)
    return "is not sticky, so users could replace each other's files";
  if (::access(spool.c_str(), W_OK | X_OK) != 0)
    return std::string("cannot be written: ") + std::strerror(errno);
  return std::nullopt;
}

void leave_in_spool(const Session& session, const Fields& files) {
  // Never destroyed, since its thread may outlive everything else.
  static auto& writer = *new SpoolWriter;
  if (!session.spool.empty())
    writer.write(session.spool, session.job + "." + session.step + "-" + profile_id(session), files);
}

}  // namespace gpu_profile
