#include "core/cli/completion.hpp"

#include <filesystem>
#include <utility>

#include "core/base/text.hpp"
#include "core/cli/completion_values.hpp"
#include "core/options/options.hpp"

namespace gpu_profile {
namespace {

// Without their quotes. The last is the one being typed, whose quote may be open, and which may be empty.
std::vector<std::string> words_typed(std::string_view line) {
  std::vector<std::string> words(1);
  char quote = 0;
  bool is_in_word = false;
  for (size_t at = 0; at < line.size(); ++at) {
    const char letter = line[at];
    const std::string_view next = line.substr(at + 1, 1);
    if (letter == '\\' && quote != '\'' && next == "\n") {
      ++at;
    } else if (quote == 0 && trim(line.substr(at, 1)).empty()) {
      if (std::exchange(is_in_word, false)) words.emplace_back();
    } else if (is_in_word = true;
               letter == '\\' && (quote == 0 || (quote == '"' && has_any(next, {"$", "`", "\"", "\\"})))) {
      words.back() += next;
      ++at;
    } else if (quote == 0 ? letter == '"' || letter == '\'' : letter == quote) {
      quote = quote == 0 ? letter : '\0';
    } else {
      words.back() += letter;
    }
  }
  return words;
}

const DescribedOption* option_named(const DescribedCommand& command, const std::string& name) {
  const auto found = std::ranges::find_if(
      command.options, [&](const DescribedOption& one) { return std::ranges::count(one.names, name) > 0; });
  return found == command.options.end() ? nullptr : &*found;
}

Offer options_of(const DescribedCommand& command, const std::string& typed) {
  Offer offer{"options", typed};
  for (const DescribedOption& option : command.options)
    offer.words.push_back({option.names.back() + (option.value_name.empty() ? "" : "="), option.help});
  if (command.name == "run") offer.words.push_back({"--", "The command to profile follows"});
  if (command.name == "doctor") offer.words.push_back({"--", "Options for the job's srun follow"});
  return offer;
}

// `words` follow the command's name.
Offer offer_in_command(const DescribedCommand& command, std::span<const std::string> words) {
  std::vector<std::string> operands;
  const DescribedOption* awaiting = nullptr;  // its value
  bool has_separator = false;
  for (const std::string& word : words.first(words.size() - 1)) {
    if (word == "--" && command.name == "run") return {"command"};
    if (word == "--" && command.name == "doctor") return {};
    if (std::exchange(awaiting, nullptr) != nullptr) continue;
    if (has_separator || !word.starts_with('-')) {
      operands.push_back(word);
    } else if (const DescribedOption* option = option_named(command, word)) {
      awaiting = option->value_name.empty() ? nullptr : option;
    }
    has_separator |= word == "--";
  }
  const std::string& typed = words.back();
  if (awaiting != nullptr) return values_of_option(command, *awaiting, typed, operands);
  if (typed.starts_with('-') && !has_separator) {
    const size_t equals = typed.find('=');
    if (equals == std::string::npos) return options_of(command, typed);
    const DescribedOption* option = option_named(command, typed.substr(0, equals));
    return option == nullptr ? Offer()
                             : values_of_option(command, *option, typed.substr(equals + 1), operands);
  }
  if (operands.size() < command.operands.size() || command.last_operand_repeats)
    return values_of_operand(command.operands[std::min(operands.size(), command.operands.size() - 1)], typed);
  return options_of(command, typed);
}

Offer offer_in_program(const DescribedCommand& program, std::span<const std::string> words) {
  if (words.size() == 1 && words[0].starts_with('-')) return options_of(program, words[0]);
  Offer names{"values", words[0]};
  for (const DescribedCommand& command : program.commands) {
    if (words.size() > 1 && command.name == words[0]) return offer_in_command(command, words.subspan(1));
    names.words.push_back({command.name, command.help});
  }
  return words.size() == 1 ? names : Offer();
}

// Only what concerns the plugin's options. Slurm's own completion knows the others.
Offer offer_in_slurm(std::span<const std::string> words) {
  const std::string& typed = words.back();
  Offer names{"options", typed};
  for (const Option& option : all_options()) {
    const std::string name = std::string("--") + option.slurm_name;
    const bool may_lack_value = option.name == extras_option;
    if (typed.starts_with(name + "=")) return values_of_setting(option, typed.substr(name.size() + 1));
    if (!may_lack_value && words.size() > 1 && words.end()[-2] == name)
      return values_of_setting(option, typed);
    if (may_lack_value) names.words.push_back({name, option.help});
    names.words.push_back({name + "=", option.help});
  }
  return typed.starts_with("--") ? names : Offer();
}

}  // namespace

std::string completion_answer(const DescribedCommand& program, std::string_view line) {
  const std::vector<std::string> words = words_typed(line);
  if (words.size() < 2) return "";
  const std::string called = std::filesystem::path(words[0]).filename();
  const std::span arguments = std::span(words).subspan(1);
  const Offer offer = called == "srun" || called == "sbatch" || called == "salloc"
                          ? offer_in_slurm(arguments)
                          : offer_in_program(program, arguments);
  if (offer.kind != "options" && offer.kind != "values") return offer.kind.empty() ? "" : offer.kind + "\n";
  std::string lines;
  for (const auto& [word, help] : offer.words) {
    if (word.starts_with(offer.typed)) lines += word + "\t" + printable(help) + "\n";
  }
  // With no word, what was typed could be anything.
  return offer.kind + "\n" + (lines.empty() ? "" : offer.typed + "\n" + lines);
}

}  // namespace gpu_profile
