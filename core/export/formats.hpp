// The formats that docs/export.md describes. The command line takes them, and its help, from here.
#pragma once

#include <memory>
#include <span>
#include <string>

namespace gpu_profile::exporting {

class Draft;
class Exporter;
struct ExportedJob;

// The job and the draft have to outlive an exporter.
struct Format {
  std::string_view name;
  std::string_view ending;  // of its file; empty for a format that is a folder
  std::unique_ptr<Exporter> (*to_draft)(const ExportedJob& job,
                                        const Draft& draft);                 // null if it was not built
  std::unique_ptr<Exporter> (*to_stdout)(const ExportedJob& job) = nullptr;  // if it can go there
  bool relates_ranks = false;  // it needs the job's marks, messages and collectives
  bool shows_samples = false;  // of the threads, so a rank may have something where it has no other event
  bool sums_stacks = false;    // it takes --measure
  std::string_view library{};  // that it is only built with

  [[nodiscard]] bool is_folder() const { return ending.empty(); }
};

std::span<const Format> formats();

// Each gives names for a sentence, such as "perfetto, kineto, sqlite or csv".
std::string all_format_names();
std::string folder_format_names();
std::string stdout_format_names();
std::string stack_format_names();

}  // namespace gpu_profile::exporting
