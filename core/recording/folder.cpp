#include "core/recording/folder.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "core/base/text.hpp"

// No std::filesystem here: the collector links this file, and has to load on an old glibc.

namespace gpu_profile::recording {
namespace {

std::string in_recordings(const std::string& folder, const std::string& name) {
  return folder + "/" + std::string(recordings_folder) + "/" + name;
}

// The file whose presence says which profile a folder belongs to.
std::string claim_mark(const std::string& folder, const std::string& token) {
  return in_recordings(folder, ".profile-" + token);
}

std::string parent_of(const std::string& path) {
  const size_t slash = path.rfind('/');
  if (slash == std::string::npos) return ".";
  return path.substr(0, std::max<size_t>(slash, 1));
}

// Also true for a dangling link.
bool name_is_taken(const std::string& path) {
  return ::access(path.c_str(), F_OK) == 0 ||
         Descriptor(::open(path.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
}

bool make_folders(const std::string& path) {
  for (size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    const std::string level = path.substr(0, end);
    if (!name_is_taken(level) && ::mkdir(level.c_str(), 0777) != 0 && errno != EEXIST) return false;
  }
  return true;
}

void remove_claim(const std::string& folder, const std::string& token) {
  ::unlink(claim_mark(folder, token).c_str());
  ::rmdir(in_recordings(folder, "").c_str());
  ::rmdir(folder.c_str());
}

Descriptor create_new(const std::string& path) {
  Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0666));
  if (!file) throw_errno("cannot create " + path);
  return file;
}

std::string file_prefix(std::string host) {
  std::replace(host.begin(), host.end(), '/', '_');
  return host + "@";
}

std::string agent_recording_path(const std::string& folder, const std::string& host, int part) {
  return in_recordings(folder, file_prefix(host) + std::to_string(::getpid()) +
                                   (part > 0 ? "." + std::to_string(part) : "") +
                                   std::string(agent_recording_suffix));
}

std::string cannot_create(const std::string& wanted) {
  return "cannot create the folder " + wanted;
}

}  // namespace

std::optional<std::string> find_folder(const std::string& wanted, const std::string& token) {
  if (name_is_taken(claim_mark(wanted, token))) return wanted;
  const std::string stem = wanted.substr(wanted.rfind('/') + 1) + "-";
  for (const std::string& name : names_in_folder(parent_of(wanted))) {
    if (!name.starts_with(stem)) continue;
    const std::string folder = wanted + "-" + name.substr(stem.size());
    if (name_is_taken(claim_mark(folder, token))) return folder;
  }
  return std::nullopt;
}

std::string claim_folder(const std::string& wanted, const std::string& token) {
  if (auto found = find_folder(wanted, token)) return *found;

  // The folder is made under another name and renamed with its mark inside. Renaming onto a folder
  // that is not empty fails, also on NFS, so of several claimants exactly one wins each name.
  std::string draft = parent_of(wanted) + "/.gpu-profile-XXXXXX";
  if (!make_folders(parent_of(wanted)) || ::mkdtemp(draft.data()) == nullptr)
    throw_errno(cannot_create(wanted));
  try {
    if (::mkdir(in_recordings(draft, "").c_str(), 0777) != 0) throw_errno(cannot_create(wanted));
    create_new(claim_mark(draft, token));
    for (int number = 1;; ++number) {
      std::string folder = number == 1 ? wanted : wanted + "-" + std::to_string(number);
      if (!name_is_taken(folder)) {
        if (std::rename(draft.c_str(), folder.c_str()) == 0) return folder;
        if (errno != ENOTEMPTY && errno != EEXIST) throw_errno(cannot_create(wanted));
      }
      if (name_is_taken(claim_mark(folder, token))) {
        remove_claim(draft, token);
        return folder;
      }
    }
  } catch (...) {
    remove_claim(draft, token);
    throw;
  }
}

std::optional<std::string> why_unclaimable(const std::string& wanted) {
  std::string existing = parent_of(wanted);
  while (!name_is_taken(existing) && existing != parent_of(existing)) existing = parent_of(existing);
  if (::access((existing + "/.").c_str(), W_OK | X_OK) == 0) return std::nullopt;
  return cannot_create(wanted) + ": " + std::strerror(errno);
}

Descriptor create_process_recording(const std::string& folder, const std::string& host, int pid) {
  const auto started = std::chrono::duration_cast<std::chrono::milliseconds>(wall_now());
  return create_new(in_recordings(folder, file_prefix(host) + std::to_string(pid) + "." +
                                              std::to_string(started.count()) +
                                              std::string(recording_suffix)));
}

Descriptor create_agent_recording(const std::string& folder, const std::string& host, int part) {
  return create_new(agent_recording_path(folder, host, part));
}

bool is_agent_recording_gone(const std::string& folder, const std::string& host) {
  return ::access(agent_recording_path(folder, host, 0).c_str(), F_OK) != 0 && errno == ENOENT;
}

std::vector<std::string> list_recordings(const std::string& folder, const std::optional<std::string>& host) {
  const std::string prefix = host ? file_prefix(*host) : "";
  std::vector<std::string> paths;
  for (const std::string& name : names_in_folder(in_recordings(folder, ""))) {
    if (name.starts_with(prefix) && name.ends_with(recording_suffix) && !name.starts_with('.')) {
      paths.push_back(in_recordings(folder, name));
    }
  }
  std::sort(paths.begin(), paths.end(), natural_less);
  return paths;
}

bool has_process_recording(const std::string& folder) {
  const std::vector<std::string> paths = list_recordings(folder);
  return std::any_of(paths.begin(), paths.end(),
                     [](const std::string& path) { return !path.ends_with(agent_recording_suffix); });
}

std::string watch_path(const std::string& folder) {
  return in_recordings(folder, "watch.jsonl.zst");
}

void mark_ended(const std::string& folder) {
  const Descriptor mark(
      ::open(in_recordings(folder, ".ended").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
}

bool has_ended(const std::string& folder) {
  return name_is_taken(in_recordings(folder, ".ended"));
}

std::string host_in_name(const std::string& path) {
  const std::string name = path.substr(path.rfind('/') + 1);
  return name.find('@') == std::string::npos ? "" : name.substr(0, name.rfind('@'));
}

void release_folder(const std::string& folder, const std::string& token) {
  if (!name_is_taken(claim_mark(folder, token)) || has_process_recording(folder)) return;
  for (const std::string& path : list_recordings(folder)) ::unlink(path.c_str());
  ::unlink(watch_path(folder).c_str());
  remove_claim(folder, token);
}

}  // namespace gpu_profile::recording
