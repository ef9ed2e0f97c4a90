// What the plugin did to a task, as it tells the task's collectors, and they the report.
#pragma once

#include <string>
#include <vector>

#include "core/base/fields.hpp"
#include "core/base/text.hpp"

namespace gpu_profile {

// Its name must not begin with SLURM_: enroot's hook for PMI gives all of a node's tasks the first one's.
inline constexpr const char* placement_variable = "GPU_PROFILE_PLACEMENT";
// The CUDA index of the task's GPU, for the program to read.
inline constexpr const char* device_variable = "GPU_PROFILE_DEVICE";

struct PlacementNote {
  std::string host;               // the note travels with the environment, but holds for this host alone
  std::vector<std::string> gpus;  // PCI addresses
  std::vector<int> allotted;      // the step's CPUs on this host
  std::vector<int> cpus_before;
  std::vector<int> cpus;
  std::vector<int> numa;  // the memory that it prefers; empty if that was left alone
  int min_cpus = 1;
  int host_tasks = 1;
  std::string task, tasks;  // its id and their number, for a container that hides Slurm's variables
  std::string left_alone;   // why the task was not bound; empty if it was

  void serialize(auto& archive) {
    archive(host, gpus, allotted, cpus_before, cpus, numa, min_cpus, host_tasks, task, tasks, left_alone);
  }
};

// The names of these fields are part of the recording format.
inline Fields to_fields(const PlacementNote& note) {
  return {{"host", note.host},
          {"gpus", join(note.gpus, ",")},
          {"allotted", format_ranges(note.allotted)},
          {"cpus-before", format_ranges(note.cpus_before)},
          {"cpus", format_ranges(note.cpus)},
          {"numa", format_ranges(note.numa)},
          {"min-cpus", std::to_string(note.min_cpus)},
          {"host-tasks", std::to_string(note.host_tasks)},
          {"task", note.task},
          {"tasks", note.tasks},
          {"left-alone", note.left_alone}};
}

inline PlacementNote to_placement_note(const Fields& fields) {
  const auto list = [&](const char* name) {
    return parse_ranges(field(fields, name)).value_or(std::vector<int>());
  };
  return {field(fields, "host"),
          split(field(fields, "gpus"), ','),
          list("allotted"),
          list("cpus-before"),
          list("cpus"),
          list("numa"),
          parse_number<int>(field(fields, "min-cpus")).value_or(1),
          parse_number<int>(field(fields, "host-tasks")).value_or(1),
          field(fields, "task"),
          field(fields, "tasks"),
          field(fields, "left-alone")};
}

}  // namespace gpu_profile
