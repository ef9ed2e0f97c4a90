#include "core/load/function_names.hpp"

#include <algorithm>

#include "core/vendor/kernel_names.hpp"

namespace gpu_profile {
namespace {

// The length of the bracketed text that `text` begins with. Inside parentheses, < and > may be operators.
size_t length_of_brackets(std::string_view text) {
  size_t angles = 0;
  size_t others = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '(' || letter == '[' || letter == '{') ++others;
    if ((letter == ')' || letter == ']' || letter == '}') && others > 0) --others;
    if (letter == '<' && others == 0) ++angles;
    if (letter == '>' && others == 0 && angles > 0) --angles;
    if (angles + others == 0) return at + 1;
  }
  return text.size();
}

// The length of the operator's name that `text` begins with, or 0.
size_t length_of_operator(std::string_view text) {
  constexpr std::string_view word = "operator";
  if (!text.starts_with(word)) return 0;
  const std::string_view rest = text.substr(word.size());
  if (rest.starts_with(' ')) return word.size() + std::min(rest.find_first_of("(<"), rest.size());
  // In any other, a "<" after the first sign begins the template arguments.
  for (const std::string_view sign : {"()", "[]", "<<=", "<<"}) {
    if (rest.starts_with(sign)) return word.size() + sign.size();
  }
  const size_t length =
      std::min(rest.find_first_not_of("+-*/%^&|~!=>,", rest.starts_with('<') ? 1 : 0), rest.size());
  return length == 0 ? 0 : word.size() + length;
}

std::string without_signature(std::string_view rest) {
  std::string name;
  const auto skip = [&](std::string_view part) {
    const bool is_there = rest.starts_with(part);
    if (is_there) rest.remove_prefix(part.size());
    return is_there;
  };
  while (!rest.empty()) {
    if (skip("(anonymous namespace)::")) continue;
    size_t length = name.empty() || name.ends_with("::") ? length_of_operator(rest) : 0;
    if (length > 0) {
      name += rest.substr(0, length);
      // "operator<< <int>(...)"
      if (rest.substr(length).starts_with(" <")) ++length;
    } else if (std::string_view("<([{").find(rest.front()) != std::string_view::npos) {
      if (rest.starts_with("{lambda")) name += "lambda";
      const bool are_parameters = rest.front() == '(';
      rest.remove_prefix(length_of_brackets(rest));
      while (are_parameters && (skip(" const") || skip(" volatile") || skip(" &&") || skip(" &"))) continue;
    } else {
      // What comes before a blank is the return type.
      rest.front() == ' ' ? name.clear() : name.push_back(rest.front());
      length = 1;
    }
    rest.remove_prefix(length);
  }
  if (constexpr std::string_view call = "::operator()"; name.ends_with("lambda::operator()"))
    name.resize(name.size() - call.size());
  return name;
}

}  // namespace

std::string short_function_name(const std::string& symbol) {
  // "solve._omp_fn.0", "solve.cold", "write@@GLIBC_2.2.5"
  const size_t suffix = symbol.starts_with('.') ? std::string::npos : symbol.find_first_of(".@");
  const std::string plain = symbol.substr(0, suffix);
  if (plain == "MAIN__") return "main program";
  constexpr std::string_view in_module = "_MOD_";
  if (const size_t place = plain.find(in_module); plain.starts_with("__") && place != std::string::npos)
    return plain.substr(place + in_module.size());
  const std::string name = without_signature(demangle(plain));
  return name.empty() ? plain : name;
}

}  // namespace gpu_profile
