#include "core/export/output.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <thread>

namespace gpu_profile::exporting {
namespace {

std::mutex removing_draft;
std::string latest_draft;

void remove_draft(const std::string& folder) {
  // A writer may add a file while the folder is being emptied.
  constexpr int most_tries = 100;
  std::error_code error;
  for (int tries = 0; tries < most_tries; ++tries) {
    std::filesystem::remove_all(folder, error);
    if (!error) return;
  }
}

void remove_draft_on_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) {
    struct sigaction action {};
    if (::sigaction(signal, nullptr, &action) == 0 && action.sa_handler != SIG_IGN)
      sigaddset(&signals, signal);
  }
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread([=] {
    int signal = 0;
    if (::sigwait(&signals, &signal) != 0) return;
    const std::lock_guard lock(removing_draft);
    remove_draft(latest_draft);
    ::pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
    std::raise(signal);
  }).detach();
  // A limit on the size of files is then an error like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
}

void refuse_existing(const std::string& target) {
  std::error_code unknown;
  if (std::filesystem::exists(std::filesystem::symlink_status(target, unknown)))
    throw std::runtime_error(target + " exists; remove it, or give -o another name");
}

}  // namespace

Draft::Draft(std::string target)
    : target_(std::move(target)),
      folder_(std::filesystem::path(target_).parent_path() / ".gpu-profile-export-XXXXXX") {
  refuse_existing(target_);
  if (::mkdtemp(folder_.data()) == nullptr) throw_errno("cannot create " + target_);
  const std::lock_guard lock(removing_draft);
  if (std::exchange(latest_draft, folder_).empty()) remove_draft_on_signals();
}

Draft::~Draft() {
  const std::lock_guard lock(removing_draft);
  remove_draft(folder_);
}

void Draft::publish() const {
  const std::lock_guard lock(removing_draft);
  if (::renameat2(AT_FDCWD, result().c_str(), AT_FDCWD, target_.c_str(), RENAME_NOREPLACE) == 0) return;
  // NFS and Lustre lack that flag.
  refuse_existing(target_);
  if (std::rename(result().c_str(), target_.c_str()) != 0) throw_errno("cannot create " + target_);
}

Output::Output() : failure_("cannot write the output"), file_(::dup(STDOUT_FILENO)) {
  if (!file_) throw_errno(failure_);
}

Output::Output(const Draft& draft, const std::string& path)
    : failure_("cannot write " + draft.target()),
      file_(::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666)) {
  if (!file_) throw_errno(failure_);
}

void Output::flush() {
  if (!write_all(file_.get(), {buffer_.data(), buffer_.size()})) throw_errno(failure_);
  buffer_.clear();
}

void Output::finish() {
  flush();
  // A network file system may report a full disk only to close().
  if (::close(::dup(file_.get())) != 0) throw_errno(failure_);
}

Output RankParts::open(Rank rank) {
  const std::lock_guard lock(mutex_);
  return {draft_, paths_[rank] = draft_.scratch(std::to_string(number(rank)))};
}

void RankParts::join(std::string_view header) {
  Output whole(draft_, draft_.result());
  whole.write(header);
  // Parallel file systems are fastest with reads of about this size.
  constexpr size_t block_size = 1U << 20;
  std::string block(block_size, '\0');
  for (const auto& [rank, path] : paths_) {
    const Descriptor part(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    for (ssize_t got = 0; (got = part ? ::read(part.get(), block.data(), block.size()) : -1) != 0;) {
      if (got < 0) throw_errno("cannot read " + path);
      whole.write(std::string_view(block.data(), static_cast<size_t>(got)));
    }
    ::unlink(path.c_str());
  }
  whole.finish();
}

}  // namespace gpu_profile::exporting
