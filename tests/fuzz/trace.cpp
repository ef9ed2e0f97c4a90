// The target "trace": a folder of PyTorch traces is imported and reported on. A line "--" starts the next
// file, and a file that starts with "z" is the rest of it under gzip.
#include <zlib.h>

#include <filesystem>

#include "core/base/descriptor.hpp"
#include "core/cli/commands.hpp"
#include "core/recording/reader.hpp"
#include "tests/fuzz/target.hpp"

namespace fuzz {
namespace {

using namespace gpu_profile;

void write_trace(const std::string& path, std::string_view text) {
  if (!text.starts_with('z')) return replace_file(path, text);
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "wb1"), gzclose);
  gzwrite(file.get(), text.data() + 1, static_cast<unsigned>(text.size() - 1));
}

}  // namespace

void require_sound_import(const std::string& folder, const std::string& profile) {
  const Outcome outcome = run_command([&] { import_command({{folder}, profile}); });
  require(outcome.refused != std::filesystem::exists(profile), "a failed import leaves nothing");
  if (outcome.refused) return;
  require_terminal_safe(outcome.printed);
  require_sound_files(profile);
  for (const std::string& path : recordings_in(profile)) {
    recording::Reader reader(path);
    while (reader.next()) reader.tables();
    require(!reader.damage().any(), "an import's recordings are whole");
  }
}

void try_trace(std::string_view input) {
  constexpr std::string_view separator = "\n--\n";
  const std::string folder = fresh_folder();
  const std::string traces = folder + "/traces", profile = folder + "/p";
  std::filesystem::create_directory(traces);
  for (const char* name : {"a.json", "b.json.gz", "host_40.17.pt.trace.json", "rank-3.json"}) {
    const size_t end = std::min(input.find(separator), input.size());
    if (end > 0) write_trace(traces + "/" + name, input.substr(0, end));
    input.remove_prefix(std::min(end + separator.size(), input.size()));
  }

  require_sound_import(traces, profile);
}

}  // namespace fuzz
