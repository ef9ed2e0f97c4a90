#include "core/import/files.hpp"

#include <filesystem>
#include <map>
#include <set>

#include "core/base/parallel.hpp"
#include "core/base/text.hpp"

namespace gpu_profile::importing {
namespace {

namespace fs = std::filesystem;

void list_folder(const fs::path& folder, std::set<fs::path>& seen, std::vector<std::string>& files) {
  std::error_code error;
  const fs::directory_iterator entries(folder, error);
  if (error) throw std::system_error(error, "cannot read the folder " + folder.string());
  if (!seen.insert(fs::canonical(folder)).second) return;
  for (const fs::directory_entry& entry : entries) {
    if (entry.is_directory(error)) {
      list_folder(entry.path(), seen, files);
    } else if (!entry.is_other(error)) {  // opening a pipe could block
      files.push_back(entry.path());
    }
  }
}

// Whether a file in a folder was meant to be a trace. Where its contents do not say, its name does.
bool is_lost_trace(const std::string& path, Refusal::Cause cause, TraceEndings endings) {
  const std::string name = plain_file_name(path);
  if (cause == Refusal::Cause::broken) return true;
  // macOS leaves a "._" file beside each one that it copies.
  return !name.starts_with("._") &&
         name.ends_with(cause == Refusal::Cause::doubtful ? endings.if_doubtful : endings.if_foreign);
}

}  // namespace

std::vector<Candidate> list_candidates(const std::vector<std::string>& paths) {
  std::vector<Candidate> candidates;
  std::set<fs::path> folders;
  std::map<fs::path, size_t> listed;
  for (const std::string& path : paths) {
    std::error_code error;
    const bool named = !fs::is_directory(path, error);
    if (error) throw std::system_error(error, "cannot read " + path);
    std::vector<std::string> files;
    named ? files.push_back(path) : list_folder(path, folders, files);
    std::sort(files.begin(), files.end(), natural_less);
    for (const std::string& file : files) {
      const auto [entry, is_new] =
          listed.try_emplace(fs::absolute(file).lexically_normal(), candidates.size());
      if (is_new) candidates.push_back({file});
      if (named) candidates[entry->second].named = true;
    }
  }
  return candidates;
}

std::string plain_file_name(const std::string& path) {
  std::string name = lower_case(fs::path(path).filename().string());
  if (name.ends_with(".gz")) name.resize(name.size() - 3);
  return name;
}

std::vector<size_t> read_candidates(const std::vector<Candidate>& candidates, TraceEndings endings,
                                    LeftOut& left_out, const std::function<void(size_t)>& read) {
  std::vector<std::optional<Refusal>> refusals(candidates.size());
  std::atomic<bool> failed{false};
  for_each_in_parallel(candidates.size(), [&](size_t index) {
    if (failed) return;
    try {
      read(index);
    } catch (const Refusal& refusal) {
      refusals[index] = refusal;
      if (candidates[index].named) failed = true;
    }
  });

  std::vector<size_t> accepted;
  for (size_t index = 0; index < candidates.size(); ++index) {
    const auto& [path, named] = candidates[index];
    const std::optional<Refusal>& refusal = refusals[index];
    if (!refusal) {
      accepted.push_back(index);
    } else if (named) {
      throw std::runtime_error(path + " " + refusal->what());
    } else if (is_lost_trace(path, refusal->cause, endings)) {
      left_out.losses.push_back(path + " " + refusal->what());
    } else {
      left_out.passed_over.push_back(path);
    }
  }
  return accepted;
}

}  // namespace gpu_profile::importing
