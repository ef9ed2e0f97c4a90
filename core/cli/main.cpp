// gpu-profile: the command line of every command.
#include <unistd.h>

#include <CLI/CLI.hpp>

#include "core/base/self.hpp"
#include "core/base/text.hpp"
#include "core/cli/commands.hpp"
#include "core/cli/completion.hpp"
#include "core/cli/terminal_progress.hpp"
#include "core/cli/typed_values.hpp"
#include "core/export/formats.hpp"
#include "core/options/options.hpp"

namespace gpu_profile {
namespace {

constexpr int exit_failed = 1;
constexpr int exit_usage = 2;

// `arguments` are kept alive by the command's callback.
template <class Arguments>
std::pair<CLI::App*, Arguments*> add_command(CLI::App& app, const char* name, const char* help,
                                             void (*run)(const Arguments&)) {
  auto arguments = std::make_shared<Arguments>();
  const auto run_with_progress = [=] {
    const TerminalProgress progress;
    run(*arguments);
  };
  return {app.add_subcommand(name, help)->callback(run_with_progress), arguments.get()};
}

CLI::Option* add_number(CLI::App& command, const std::string& name, auto& number, const char* help) {
  return command.add_option(name, number, help)
      ->transform([name](const std::string& value) { return decimal_argument(name, value); })
      ->type_name("N");
}

CLI::Option* add_input(CLI::App& command, const char* name, auto& path, const char* help) {
  return command.add_option(name, path, help)->transform(input_argument);
}

CLI::Option* add_new_profile(CLI::App& command, auto& folder, const char* help, const char* name_inside) {
  return command.add_option("-o,--output", folder, help)
      ->transform([name_inside](const std::string& value) { return output_argument(value, name_inside); })
      ->type_name("DIR");
}

void add_reading(CLI::App& command, Reading& reading) {
  add_number(command, "--window", reading.window, "The window, from 1 (default: the latest)");
  command.add_option("--step", reading.step, "The range that is one step, or none for a server")
      ->type_name("GLOB");
}

void add_user_code(CLI::App& command, std::optional<std::string>& globs) {
  const Option& option = *find_option("user-code");
  command.add_option("--user-code", globs, option.help)->type_name(option.value_name);
}

void add_job(CLI::App& command, std::string& job) {
  command.add_option("JOB", job, "JOB or JOB.STEP, or 'local' for gpu-profile run on this host")
      ->required()
      ->type_name("");
}

void add_control(CLI::App& app, const char* verb, const char* help, int& status) {
  auto arguments = std::make_shared<ControlArguments>(ControlArguments{verb});
  CLI::App* command = app.add_subcommand(verb, help);
  command->callback([arguments, &status] { status = control_command(*arguments); });
  add_job(*command, arguments->job);
  if (arguments->verb == "start") {
    command
        ->add_option("--for", arguments->length, "Close it again after a time such as 10s, or after step:N")
        ->type_name("LENGTH");
  }
  if (arguments->verb == "status") command->add_flag("--json", arguments->json, "Print JSON");
}

void add_stacks(CLI::App& app, int& status) {
  auto arguments = std::make_shared<StacksArguments>();
  CLI::App* command =
      app.add_subcommand("stacks", "Show where each rank of a running job is now, the odd ones first");
  command->callback([arguments, &status] { status = stacks_command(*arguments); });
  add_job(*command, arguments->job);
  add_user_code(*command, arguments->user_code);
  command->add_flag("--json", arguments->json, "Print JSON");
}

void add_run(CLI::App& app, RunArguments& arguments, int& status) {
  CLI::App* command =
      app.add_subcommand("run", "Profile a command with no plugin: gpu-profile run [OPTIONS] -- COMMAND");
  command->callback([&] { status = run_command(arguments); });
  for (const Option& option : all_options()) {
    const std::string name = option.name;
    const auto give = [&arguments, name](const std::vector<std::string>& values) {
      for (const std::string& value : values) arguments.options.emplace_back(name, value);
    };
    command
        ->add_option_function<std::vector<std::string>>((name == "output" ? "-o,--" : "--") + name, give,
                                                        option.help)
        ->allow_extra_args(false)
        ->type_name(option.value_name);
  }
}

void add_report(CLI::App& app) {
  const auto [command, arguments] = add_command(
      app, "report", "Build a profile's reports from its recordings, and print the summary", report_command);
  add_input(*command, "DIR", arguments->folders, "The profile's folder, or each node's")
      ->required()
      ->type_name("");
  add_new_profile(*command, arguments->output, "Merge the folders into this new one", "gpu-profile-merged");
  command->add_option("--ranks", arguments->ranks, "Print the reports of these ranks instead, such as 0,8-15")
      ->type_name("LIST");
  command->add_option("--range", arguments->range, "Print each call of the ranges of this name instead")
      ->type_name("GLOB");
  command
      ->add_option("--page", arguments->page, "Write the page to this file, and leave report.html as it is")
      ->type_name("PATH");
  command
      ->add_option("--page-ranks", arguments->page_ranks, "The ranks for the page's timeline, such as 0,8-15")
      ->type_name("LIST");
  command
      ->add_option("--page-steps", arguments->page_steps,
                   "The steps for the page's timeline, such as 100-102")
      ->type_name("LIST");
  command->add_option("--page-from", arguments->page_from, "Or the time after the launch at which it begins")
      ->type_name("TIME");
  command->add_option("--page-to", arguments->page_to, "And the time at which it ends")->type_name("TIME");
  command->add_flag("--no-source", arguments->no_source, "Leave the lines of source code out of the page");
  add_reading(*command, arguments->reading);
  add_user_code(*command, arguments->reading.user_code);
  command->add_flag("--json", arguments->json, "Print JSON");
}

void add_diff(CLI::App& app, int& status) {
  auto arguments = std::make_shared<DiffArguments>();
  CLI::App* command =
      app.add_subcommand("diff", "Show what became faster or slower from one profile to another");
  command->callback([arguments, &status] {
    const TerminalProgress progress;
    status = diff_command(*arguments);
  });
  add_input(*command, "DIR_A", arguments->before, "The profile from before; DIR:2 is its second window")
      ->required()
      ->type_name("");
  add_input(*command, "DIR_B", arguments->after, "The one from after")->required()->type_name("");
  command
      ->add_option("--fail-above", arguments->fail_above,
                   "Exit 3 if the step is more than this slower, such as 5%")
      ->type_name("PERCENT");
  command->add_option("--by", arguments->by, "Judge the step by its median (default), mean or p99")
      ->type_name("MEASURE");
  command->add_option("--page", arguments->page, "Also write the comparison to this file, as an HTML page")
      ->type_name("PATH");
  add_reading(*command, arguments->reading);
  add_user_code(*command, arguments->reading.user_code);
  command->add_flag("--json", arguments->json, "Print JSON");
}

void add_export(CLI::App& app) {
  auto arguments = std::make_shared<ExportArguments>();
  CLI::App* command = app.add_subcommand(
      "export", "Write a profile's events, stacks or tables as " + exporting::all_format_names());
  command->callback([arguments] {
    // Rows that stream to the terminal are progress enough.
    std::optional<TerminalProgress> progress;
    if (trim(arguments->output) != "-" || ::isatty(STDOUT_FILENO) == 0) progress.emplace();
    export_command(*arguments);
  });
  add_input(*command, "DIR", arguments->folder, "The profile's folder")->required()->type_name("");
  command->add_option("--format", arguments->format, exporting::all_format_names())
      ->required()
      ->type_name("FORMAT");
  command
      ->add_option("-o,--output", arguments->output,
                   "The new file, or for " + exporting::folder_format_names() + " the new folder")
      ->required()
      ->type_name("PATH");
  command
      ->add_option("--table", arguments->table, "For csv: this table of the reports, instead of the events")
      ->type_name("NAME");
  command->add_option("--measure", arguments->measure, "For pprof or folded: gpu, idle, host or kernels")
      ->type_name("MEASURE");
  command->add_option("--ranks", arguments->ranks, "Only these ranks, such as 0,8-15")->type_name("LIST");
  command->add_option("--from", arguments->from, "Only from this time after the launch, such as 90s")
      ->type_name("TIME");
  command->add_option("--to", arguments->to, "Only up to this time after the launch")->type_name("TIME");
  add_reading(*command, arguments->reading);
}

void add_import(CLI::App& app) {
  const auto [command, arguments] = add_command(
      app, "import", "Turn traces of PyTorch's profiler or of Nsight Systems into a profile", import_command);
  add_input(*command, "PATH", arguments->paths,
            "Traces (.json or .sqlite, also with .gz), or folders of them")
      ->required()
      ->type_name("");
  add_new_profile(*command, arguments->output, "The new profile's folder", "gpu-profile-imported")
      ->required();
  const Option& label = *find_option("label");
  command->add_option("--label", arguments->labels, label.help)
      ->allow_extra_args(false)
      ->type_name(label.value_name);
  add_user_code(*command, arguments->user_code);
}

void add_survey(CLI::App& app) {
  const auto [command, arguments] = add_command(
      app, "survey", "List many profiles by the GPU hours that they lose, and the nodes that they blame",
      survey_command);
  add_input(*command, "DIR", arguments->paths,
            "Folders to search for profiles and digests, such as the spool")
      ->required()
      ->type_name("");
  command->add_flag("--json", arguments->json, "Print JSON");
}

void add_placement(CLI::App& app) {
  // This is more tasks, or CPUs for one task, than a real node has, and it bounds the work of planning.
  constexpr int largest_count = 4096;
  const CLI::Validator count = CLI::Range(1, largest_count).description("");
  const auto [command, arguments] = add_command(
      app, "placement", "Show the GPUs, CPUs and memory that a node's tasks would get", placement_command);
  add_number(*command, "--tasks", arguments->tasks, "Tasks on the node")->required()->check(count);
  add_input(*command, "--topology", arguments->topology, "Another machine, from 'lstopo FILE.xml'")
      ->type_name("XML");
  command->add_option("--cpus", arguments->cpus, "The step's CPUs, such as 0-11 (default: all)")
      ->type_name("LIST");
  command->add_option("--gpus", arguments->gpus, "The step's GPUs, from 0 in PCI order (default: all)")
      ->type_name("LIST");
  add_number(*command, "--cpus-per-task", arguments->cpus_per_task, "As for srun")->check(count);
  command->add_option("--bind", arguments->bind, "near (default) or single")->type_name("MODE");
  command->add_flag("--json", arguments->json, "Print JSON");
}

void add_doctor(CLI::App& app, DoctorArguments& arguments, int& status) {
  CLI::App* command =
      app.add_subcommand("doctor", "Check this host and cluster, or try a job, and say what to fix");
  command->callback([&] { status = doctor_command(arguments); });
  command->add_flag("--job", arguments.job,
                    "Profile a short job on two nodes, and print a text for a bug report");
  command->add_option("--wait", arguments.wait, "How long that job may wait in the queue (default: 2m)")
      ->type_name("TIME");
  command->footer("Options for that job's srun follow --, as in: gpu-profile doctor --job -- -p gpu -A NAME");
}

DescribedCommand described(const CLI::App& app) {
  DescribedCommand command{app.get_name(), app.get_description()};
  for (const CLI::Option* option : app.get_options()) {
    if (option->get_positional()) {
      command.operands.push_back(option->get_name());
      command.last_operand_repeats = option->get_items_expected_max() > 1;
    } else {
      command.options.push_back({split(option->get_name(false, true), ','),
                                 option->get_items_expected_max() > 0 ? option->get_type_name() : "",
                                 option->get_description()});
    }
  }
  for (const CLI::App* inner : app.get_subcommands({})) command.commands.push_back(described(*inner));
  return command;
}

int run(int count, char** words) {
  CLI::App app("Records and reads GPU profiles. Under Slurm, see also gpu-profile-options(7).",
               "gpu-profile");
  app.set_version_flag("--version", "gpu-profile " PACKAGE_VERSION);
  app.require_subcommand(0, 1);
  int status = 0;
  RunArguments run_arguments;
  DoctorArguments doctor_arguments;
  // What follows "--" is the command's or srun's, however it looks.
  const bool is_run = count > 1 && std::string_view(words[1]) == "run";
  const bool is_doctor = count > 1 && std::string_view(words[1]) == "doctor";
  if (is_run || is_doctor) {
    char** const separator = std::find(words, words + count, std::string_view("--"));
    if (separator != words + count)
      (is_run ? run_arguments.command : doctor_arguments.srun_options).assign(separator + 1, words + count);
    count = static_cast<int>(separator - words);
  }
  add_run(app, run_arguments, status);
  add_control(app, "start",
              "Open a window in a job that has --gpu-profile=watch or --gpu-profile-start=manual", status);
  add_control(app, "stop", "Close a job's window, and have it reported; the job runs on", status);
  add_control(app, "status", "Show a job's window, its step rate and trend, its memory and its alerts",
              status);
  add_stacks(app, status);
  add_report(app);
  add_diff(app, status);
  add_export(app);
  add_import(app);
  add_survey(app);
  add_placement(app);
  add_doctor(app, doctor_arguments, status);
  if (count == 3 && words[1] == completion_flag) {
    print(completion_answer(described(app), words[2]));
    return 0;
  }
  try {
    app.parse(count, words);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    if (is_doctor && dynamic_cast<const CLI::ExtrasError*>(&error) != nullptr)
      throw UsageError(std::string(error.what()) + "; with --job, put -- before the options for srun");
    const bool lacks_separator = is_run && run_arguments.command.empty();
    throw UsageError(lacks_separator ? "put -- before the command" : error.what());
  }
  if (!app.get_subcommands().empty()) return status;
  std::cerr << app.help();
  return exit_usage;
}

}  // namespace
}  // namespace gpu_profile

int main(int count, char** words) {
  using namespace gpu_profile;
  try {
    return run(count, words);
  } catch (const UsageError& error) {
    tell_user(std::string(error.what()) + "; see gpu-profile --help");
    return exit_usage;
  } catch (const std::exception& error) {
    tell_user(error.what());
    return exit_failed;
  }
}
