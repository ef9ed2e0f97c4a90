#include "core/session/typed_path.hpp"

#include <pwd.h>
#include <unistd.h>

#include <filesystem>
#include <stdexcept>

#include "core/base/self.hpp"
#include "core/base/text.hpp"
#include "core/recording/folder.hpp"

namespace gpu_profile {
namespace {

namespace fs = std::filesystem;

// Of this user if `user` is empty. Empty if there is none.
std::string home_of(const std::string& user) {
  if (const auto own = environment_variable("HOME"); user.empty() && own && !own->empty()) return *own;
  const passwd* account = user.empty() ? ::getpwuid(::getuid()) : ::getpwnam(user.c_str());
  return account != nullptr ? account->pw_dir : "";
}

bool holds(const fs::path& folder, const fs::path& other) {
  std::error_code error;
  for (fs::path level = fs::canonical(other, error); !level.empty(); level = level.parent_path()) {
    if (fs::equivalent(folder, level, error)) return true;
    if (!level.has_relative_path()) break;
  }
  return false;
}

// A folder's name as part of a list of globs.
std::string literal_glob(const std::string& path) {
  std::string glob;
  for (const char letter : path) {
    if (std::string_view("*?[\\").find(letter) != std::string_view::npos) glob += '\\';
    glob += letter == ',' ? '?' : letter;
  }
  return glob;
}

}  // namespace

std::string expand_home(const std::string& path) {
  if (!path.starts_with('~')) return path;
  const size_t slash = std::min(path.find('/'), path.size());
  const std::string user = path.substr(1, slash - 1);
  const std::string home = home_of(user);
  if (home.empty()) {
    // This much of the path fits into a message.
    constexpr size_t longest_shown = 200;
    throw std::invalid_argument(abridged(path, longest_shown) + " is not valid: " +
                                (user.empty() ? "you have no home folder" : "there is no such user") +
                                ". If the ~ is part of the name, put ./ before it");
  }
  return home + (slash < path.size() ? path.substr(slash) : "/");
}

void check_home_in_pattern(const std::string& pattern) {
  if (pattern.find('%') >= pattern.find('/')) expand_home(pattern);
}

std::string settled_user_code(const std::string& globs, const std::string& working_folder) {
  std::vector<std::string> settled;
  for (const std::string& typed : split(globs, ',')) {
    if (trim(typed).empty()) continue;
    std::string glob(trim(typed));
    if (glob.starts_with('~')) {
      const size_t slash = std::min(glob.find('/'), glob.size());
      glob = literal_glob(expand_home(glob.substr(0, slash))) + glob.substr(slash);
    }
    glob = normal_path(glob);
    if (glob == "." || glob == ".." || glob.starts_with("../"))
      glob = normal_path(fs::path(literal_glob(working_folder)) / glob);
    settled.push_back(std::move(glob));
  }
  return join(settled, ",");
}

std::string normal_path(const std::string& path) {
  std::string text = fs::path(path).lexically_normal();
  if (text.size() > 1 && text.ends_with('/')) text.pop_back();
  return text;
}

bool is_other_folder(const std::string& path) {
  std::error_code error;
  return fs::is_directory(path, error) && !fs::exists(fs::path(path) / recording::recordings_folder, error);
}

bool is_folder_to_fill(const std::string& path, const std::string& working_folder) {
  const std::string folder = normal_path(fs::path(working_folder) / path);
  std::error_code error;
  if (!fs::is_directory(folder, error)) return false;
  const fs::path last = fs::path(path).filename();
  if (last == "." || last == ".." || holds(folder, working_folder) ||
      fs::equivalent(folder, home_of(""), error))
    return true;
  return is_other_folder(folder) && (last.empty() || recording::why_unclaimable(folder));
}

}  // namespace gpu_profile
