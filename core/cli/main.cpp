// gpu-profile: the command line of every command.
#include <CLI/CLI.hpp>

#include "core/cli/commands.hpp"
#include "core/os/self.hpp"

namespace gpu_profile {
namespace {

constexpr int exit_failed = 1;
constexpr int exit_usage = 2;

// `arguments` are kept alive by the command's callback.
template <class Arguments>
std::pair<CLI::App*, Arguments*> add_command(CLI::App& app, const char* name, const char* help,
                                             void (*run)(const Arguments&)) {
  auto arguments = std::make_shared<Arguments>();
  return {app.add_subcommand(name, help)->callback([=] { run(*arguments); }), arguments.get()};
}

void add_report(CLI::App& app) {
  const auto [command, arguments] = add_command(
      app, "report", "Build a profile's reports from its recordings, and print the summary", report_command);
  command->add_option("DIR", arguments->folders, "The profile's folder, or each node's")
      ->required()
      ->type_name("");
  command->add_option("-o,--output", arguments->output, "Merge the folders into this new one")
      ->type_name("DIR");
  command->add_option("--ranks", arguments->ranks, "Print the reports of these ranks instead, such as 0,8-15")
      ->type_name("LIST");
  command->add_flag("--json", arguments->json, "Print JSON");
}

void add_placement(CLI::App& app) {
  const CLI::Validator count = CLI::Range(1, 4096).description("");
  const auto [command, arguments] = add_command(
      app, "placement", "Show the GPUs, CPUs and memory that a node's tasks would get", placement_command);
  command->add_option("--tasks", arguments->tasks, "Tasks on the node")
      ->required()
      ->check(count)
      ->type_name("N");
  command->add_option("--topology", arguments->topology, "Another machine, from 'lstopo FILE.xml'")
      ->type_name("XML");
  command->add_option("--cpus", arguments->cpus, "The step's CPUs, such as 0-11 (default: all)")
      ->type_name("LIST");
  command->add_option("--gpus", arguments->gpus, "The step's GPUs, from 0 in PCI order (default: all)")
      ->type_name("LIST");
  command->add_option("--cpus-per-task", arguments->cpus_per_task, "As for srun")
      ->check(count)
      ->type_name("N");
  command->add_option("--bind", arguments->bind, "near (default) or single")->type_name("MODE");
  command->add_flag("--json", arguments->json, "Print JSON");
}

int run(int count, char** words) {
  CLI::App app("Reads the GPU profiles that 'srun --gpu-profile' records. See gpu-profile(1).",
               "gpu-profile");
  app.set_version_flag("--version", "gpu-profile " PACKAGE_VERSION);
  app.require_subcommand(0, 1);
  add_report(app);
  add_placement(app);
  try {
    app.parse(count, words);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  if (!app.get_subcommands().empty()) return 0;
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
