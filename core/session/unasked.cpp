#include "core/session/unasked.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "core/base/descriptor.hpp"
#include "core/base/text.hpp"

namespace gpu_profile {
namespace {

// Enough for "numactl -N0 bash wrapper.sh". Each costs every task a look at a shared disk.
constexpr size_t most_words_opened = 4;
constexpr size_t most_script_bytes = 65536;

// Empty unless it is a file that starts as a script does, or is named as one.
std::string script_text(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  std::string text(most_script_bytes, '\0');
  text.resize(static_cast<size_t>(std::max<ssize_t>(::read(file.get(), text.data(), text.size()), 0)));
  return text.starts_with("#!") || path.ends_with(".sh") ? text : "";
}

bool names_rival_tool(std::string_view text) {
  const auto is_in_word = [&](size_t at) {
    return at < text.size() && (std::isalnum(static_cast<unsigned char>(text[at])) != 0 || text[at] == '_');
  };
  for (const std::string_view tool : {"ncu", "nv-nsight-cu-cli", "nsys", "nvprof", "compute-sanitizer"}) {
    for (size_t at = text.find(tool); at != std::string_view::npos; at = text.find(tool, at + 1)) {
      if ((at == 0 || !is_in_word(at - 1)) && !is_in_word(at + tool.size())) return true;
    }
  }
  return false;
}

bool script_names_rival_tool(const std::string& path) {
  const std::vector<std::string> lines = split(script_text(path), '\n');
  return std::any_of(lines.begin(), lines.end(), [](const std::string& line) {
    return !trim(line).starts_with('#') && names_rival_tool(line);
  });
}

}  // namespace

bool has_gpu_resource(std::string_view resources) {
  for (std::string entry : split(resources, ',')) {
    if (entry.starts_with("gres:") || entry.starts_with("gres/"))
      entry.erase(0, entry.find_first_of(":/") + 1);
    const std::string name = entry.substr(0, entry.find_first_of(":="));
    if ((name == "gpu" || name == "shard" || name == "mps") && !entry.ends_with(":0") &&
        !entry.ends_with("=0"))
      return true;
  }
  return false;
}

bool may_run_rival_tool(std::span<const std::string> command) {
  const auto opened = command.first(std::min(command.size(), most_words_opened));
  return std::any_of(command.begin(), command.end(), names_rival_tool) ||
         std::any_of(opened.begin(), opened.end(), script_names_rival_tool);
}

}  // namespace gpu_profile
