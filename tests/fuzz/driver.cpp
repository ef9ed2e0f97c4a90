// fuzz RUNS FILE...: stands in for libFuzzer in an ordinary build. It tries each file, and then RUNS
// mutations of them, which are the same each time. The input of a failure stays in ./failing-input.
#ifndef WITH_LIBFUZZER
#include <cstdio>
#include <span>
#include <vector>

#include "core/base/descriptor.hpp"
#include "core/base/text.hpp"
#include "tests/fuzz/target.hpp"

namespace {

fuzz::Dice driver_dice(1);

void try_and_keep(const std::string& input) {
  gpu_profile::replace_file("failing-input", input);
  fuzz::chosen_target().try_input(input);
  std::remove("failing-input");
}

}  // namespace

size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size) {
  std::string bytes(reinterpret_cast<const char*>(data), size);
  const size_t at = driver_dice.below(size);
  const size_t length = 1 + driver_dice.below(16);
  switch (driver_dice.below(4)) {
    case 0: bytes.erase(at, length); break;
    case 1: bytes.insert(at, bytes.substr(driver_dice.below(size), length)); break;
    default: bytes.replace(at, 1, 1, static_cast<char>(driver_dice.below(256)));
  }
  return bytes.copy(reinterpret_cast<char*>(data), max_size);
}

// An exception is left to end it, with the stack that threw.
int main(int count, char** words) {  // NOLINT(bugprone-exception-escape)
  const auto runs = count > 2 ? gpu_profile::parse_number<size_t>(words[1]) : std::nullopt;
  if (!runs) {
    std::fprintf(stderr, "usage: %s RUNS FILE...\n", words[0]);
    return 2;
  }
  std::vector<std::string> seeds;
  for (const char* path : std::span(words, static_cast<size_t>(count)).subspan(2)) {
    seeds.push_back(gpu_profile::read_small_file(path));
    fuzz::require(!seeds.back().empty(), std::string(path) + " has an input");
    try_and_keep(seeds.back());
  }
  for (size_t run = 0; run < *runs; ++run) {
    std::string input = driver_dice.pick(seeds);
    for (size_t changes = 1 + driver_dice.below(4); changes > 0; --changes)
      fuzz::chosen_target().mutate(input, driver_dice);
    try_and_keep(input);
  }
  std::printf("%zu seeds and %zu mutations passed\n", seeds.size(), *runs);
  return 0;
}
#endif
