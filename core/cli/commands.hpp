// The commands of gpu-profile, each in a file of its own. main.cpp fills in their arguments.
// They throw UsageError for wrong usage, and any other exception for a failure.
#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "core/session/remote_control.hpp"
#include "core/session/window_plan.hpp"

namespace gpu_profile {

class UsageError : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

// The numbers in an option's value such as "0,8-15". Throws UsageError.
std::vector<int> list_option(const std::string& option, const std::string& value);

// The globs in the value of --user-code, made to hold in any folder. Throws UsageError.
std::vector<std::string> user_code_option(const std::string& value);

// The paths of a profile's recordings. Throws if the folder is not a profile.
std::vector<std::string> recordings_in(const std::string& folder);

// The options that are common to all the commands that read a profile.
struct Reading {
  std::optional<uint32_t> window;
  std::optional<std::string> step;
  std::optional<std::string> user_code;
};

class JobAnalyser;
struct Summary;

// Tells the user if no range matched the glob for a step.
void tell_of_missed_step(const Summary& summary, const std::string& folder);

// Returns the window that is asked for, or else the latest. Throws if there is no such one.
std::optional<Window> prepare_reading(JobAnalyser& analyser, const std::string& folder,
                                      const Reading& reading);

// For a command that needs a window. `purpose` is such as "to export".
std::runtime_error no_window_error(const JobAnalyser& analyser, const std::string& folder,
                                   const std::string& purpose);

// Throws if it cannot be written.
void print(std::string_view text);

struct RunArguments {
  std::vector<std::pair<std::string, std::string>> options;  // by their names in the option table
  std::vector<std::string> command;
};
// Returns the exit status.
int run_command(const RunArguments& arguments);

struct DoctorArguments {
  bool job = false;
  std::optional<std::string> wait;
  std::vector<std::string> srun_options;
};
// Returns the exit status.
int doctor_command(const DoctorArguments& arguments);

struct ControlArguments {
  std::string verb;  // start, stop or status
  std::string job{};
  std::optional<std::string> length{};  // of the window to start
  bool json = false;
};
// Returns the exit status.
int control_command(const ControlArguments& arguments);

// The answers of the running profiles of JOB, JOB.STEP or "local". Throws if there is none.
std::vector<ControlAnswer> command_profiles(const std::string& verb, const std::string& given);

struct StacksArguments {
  std::string job;
  std::optional<std::string> user_code;
  bool json = false;
};
// Returns the exit status.
int stacks_command(const StacksArguments& arguments);

struct ReportArguments {
  std::vector<std::string> folders;
  std::optional<std::string> output{};
  std::optional<std::string> ranks{};
  std::optional<std::string> range{};
  std::optional<std::string> page{}, page_ranks{}, page_steps{}, page_from{}, page_to{};
  bool no_source = false;
  Reading reading;
  bool json = false;
};
void report_command(const ReportArguments& arguments);

struct DiffArguments {
  std::string before, after;  // DIR or DIR:WINDOW
  std::optional<std::string> fail_above{};
  std::string by = "median";
  std::optional<std::string> page{};
  Reading reading;
  bool json = false;
};
// Returns the exit status.
int diff_command(const DiffArguments& arguments);

struct ExportArguments {
  std::string folder;
  std::string format;
  std::string output;
  std::optional<std::string> table{};
  std::optional<std::string> ranks{};
  std::optional<std::string> from{}, to{};
  Reading reading;
  std::optional<std::string> measure{};
};
void export_command(const ExportArguments& arguments);

struct ImportArguments {
  std::vector<std::string> paths;
  std::string output;
  std::vector<std::string> labels{};
  std::optional<std::string> user_code{};
};
void import_command(const ImportArguments& arguments);

struct SurveyArguments {
  std::vector<std::string> paths;
  bool json = false;
};
void survey_command(const SurveyArguments& arguments);

struct PlacementArguments {
  size_t tasks = 1;
  size_t cpus_per_task = 1;
  std::optional<std::string> topology;
  std::optional<std::string> cpus;
  std::optional<std::string> gpus;
  std::string bind = "near";
  bool json = false;
};
void placement_command(const PlacementArguments& arguments);

}  // namespace gpu_profile
