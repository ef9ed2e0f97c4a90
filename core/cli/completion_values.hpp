// What completion offers for the value of an option, and for an operand.
#pragma once

#include "core/cli/completion.hpp"

namespace gpu_profile {

struct Option;

// The parts of completion_answer.
struct Offer {
  struct Word {
    std::string word;  // needs no quotes in a shell
    std::string help{};
  };

  std::string kind{};
  std::string typed{};
  std::vector<Word> words{};  // those that do not start with `typed` are dropped later
};

// For one of the table of options.
Offer values_of_setting(const Option& option, const std::string& typed);

// `operands` are those that stand before it.
Offer values_of_option(const DescribedCommand& command, const DescribedOption& option,
                       const std::string& typed, const std::vector<std::string>& operands);

Offer values_of_operand(const std::string& name, const std::string& typed);

}  // namespace gpu_profile
