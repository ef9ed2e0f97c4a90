// Answers the completion scripts of bash and zsh, which know nothing of the commands and options themselves.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gpu_profile {

struct DescribedOption {
  std::vector<std::string> names;  // such as "-o" and "--output"
  std::string value_name;          // empty for one that takes no value
  std::string help;
};

struct DescribedCommand {
  std::string name, help;
  std::vector<DescribedOption> options{};
  std::vector<std::string> operands{};  // such as DIR or JOB
  bool last_operand_repeats = false;
  std::vector<DescribedCommand> commands{};
};

// The first argument of a call from such a script. The second is the command line up to the cursor.
inline constexpr std::string_view completion_flag = "--complete";

// What can stand at the end of `line`, which calls `program`, srun, sbatch or salloc. It is read as a shell
// quotes it, and nothing in it is expanded or run. The answer is empty if there is nothing to offer, and else
// has these lines:
//
//   KIND         "options" or "values", which follow; or for the shell to find, "folders", "files", or the
//                "command" after "--"
//   TYPED        the end of the line, with which each of the following words starts
//   WORD<tab>HELP
//
// A word that ends in "=" or ":" is to be followed by no blank.
std::string completion_answer(const DescribedCommand& program, std::string_view line);

}  // namespace gpu_profile
