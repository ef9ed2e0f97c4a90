#include "core/survey/search.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <memory>

#include "core/base/descriptor.hpp"
#include "core/base/parallel.hpp"
#include "core/base/progress.hpp"
#include "core/base/text.hpp"
#include "core/recording/folder.hpp"
#include "core/survey/spool.hpp"

namespace gpu_profile {
namespace {

constexpr std::string_view summary_name = "summary.json";

// It asks for no file's status, which is what a shared file system is slow at.
class ProfileSearch {
 public:
  void add(std::string path) {
    while (path.size() > 1 && path.ends_with('/')) path.pop_back();
    struct stat status {};
    if (::stat(path.c_str(), &status) != 0) throw_errno("cannot read " + path);
    if (!S_ISDIR(status.st_mode)) return files.push_back(path == summary_name ? "./" + path : path);
    for (pending_.push_back(path); !pending_.empty();) {
      const std::string folder = std::move(pending_.back());
      pending_.pop_back();
      list(folder);
    }
    // Links come last, so that a profile is named by its own path.
    for (const std::string& link : std::exchange(links_, {})) {
      if (::access((link + "/summary.json").c_str(), F_OK) == 0) list(link);
    }
    pending_.clear();
    links_.clear();
  }

  std::vector<std::string> files;
  std::vector<Skipped> skipped;

 private:
  static unsigned char type_of(DIR* listing, const dirent& entry) {
    struct stat status {};
    if (entry.d_type != DT_UNKNOWN ||
        ::fstatat(::dirfd(listing), entry.d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
      return entry.d_type;
    return S_ISDIR(status.st_mode) ? DT_DIR : S_ISLNK(status.st_mode) ? DT_LNK : DT_REG;
  }

  void list(const std::string& folder) {
    const std::unique_ptr<DIR, int (*)(DIR*)> listing(::opendir(folder.c_str()), ::closedir);
    struct stat status {};
    if (!listing || ::fstat(::dirfd(listing.get()), &status) != 0)
      return skipped.push_back({folder, std::strerror(errno)});
    if (!listed_.emplace(status.st_dev, status.st_ino).second) return;

    std::vector<std::string> folders;
    bool has_summary = false;
    while (const dirent* entry = ::readdir(listing.get())) {
      const std::string name = entry->d_name;
      if (name.starts_with('.')) continue;
      has_summary |= name == summary_name;
      if (name == summary_name || name.ends_with(digest_suffix)) {
        files.push_back(folder + "/" + name);
      } else if (const unsigned char type = type_of(listing.get(), *entry); type == DT_DIR) {
        folders.push_back(name);
      } else if (type == DT_LNK) {
        links_.push_back(folder + "/" + name);
      }
    }
    const bool is_unreported = !has_summary &&
                               std::count(folders.begin(), folders.end(), recording::recordings_folder) > 0 &&
                               recording::has_process_recording(folder);
    if (is_unreported)
      skipped.push_back({folder, "it has no summary.json yet; 'gpu-profile report' builds one"});
    for (const std::string& name : folders) {
      const bool is_its_own = name == recording::recordings_folder || name == "ranks" || name == "windows";
      if (!is_its_own || !(has_summary || is_unreported)) pending_.push_back(folder + "/" + name);
    }
  }

  std::vector<std::string> pending_, links_;
  std::set<std::pair<dev_t, ino_t>> listed_;
};

// The owner is a part of it, or a forged digest could stand in for another user's profile.
auto identity_of(const Surveyed& one) {
  return std::tuple(one.owner, one.digest.job, one.digest.step, one.digest.origin_wall);
}

// Of a profile and its digest, the profile stays, unless the job has run on since its report.
void drop_doubles(std::vector<Surveyed>& all) {
  std::map<decltype(identity_of(all[0])), Surveyed*> profiles;
  for (Surveyed& one : all) {
    if (!one.is_digest) profiles.emplace(identity_of(one), &one);
  }
  for (Surveyed& one : all) {
    const auto profile = one.is_digest ? profiles.find(identity_of(one)) : profiles.end();
    if (profile == profiles.end()) continue;
    if (one.digest.length > profile->second->digest.length ||
        (one.digest.state == "ended" && profile->second->digest.state != "ended")) {
      profile->second->is_kept_current = true;
      profile->second->digest = std::move(one.digest);
      profile->second->written = one.written;
      profile->second->first_finding.clear();
    }
    one.path.clear();
  }
  std::erase_if(all, [](const Surveyed& one) { return one.path.empty(); });
}

}  // namespace

SearchResult search_profiles(const std::vector<std::string>& paths) {
  std::optional<ProgressStage> stage(std::in_place, "looking for profiles");
  ProfileSearch search;
  for (const std::string& path : paths) search.add(path);
  std::vector<std::string>& files = search.files;
  std::sort(files.begin(), files.end());
  files.erase(std::unique(files.begin(), files.end()), files.end());

  SearchResult result{std::vector<Surveyed>(files.size()), std::move(search.skipped)};
  std::vector<std::string> reasons(files.size());
  stage.emplace("reading", files.size(), "profiles");
  for_each_in_parallel(files.size(), [&](size_t index) {
    try {
      result.read[index] = read_surveyed(files[index]);
    } catch (const std::exception& error) {
      reasons[index] = error.what();
    }
    stage->advance();
  });
  for (size_t index = 0; index < files.size(); ++index) {
    if (!reasons[index].empty()) result.skipped.push_back({files[index], reasons[index]});
  }
  std::erase_if(result.read, [](const Surveyed& one) { return one.path.empty(); });
  drop_doubles(result.read);
  std::sort(result.skipped.begin(), result.skipped.end(),
            [](const Skipped& one, const Skipped& other) { return one.path < other.path; });
  return result;
}

}  // namespace gpu_profile
