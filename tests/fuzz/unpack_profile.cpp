// unpack-profile FOLDER COMMAND: prints a profile as an input of the fuzz target; see recording.cpp.
#include <unistd.h>

#include <cstdio>

#include "core/base/descriptor.hpp"
#include "tests/fuzz/unpacked.hpp"

int main(int count, char** words) try {
  if (count != 3) throw std::invalid_argument("it takes a folder and the number of a command");
  fuzz::Unpacked profile = fuzz::unpack(words[1]);
  if (profile.pieces.empty()) throw std::runtime_error(std::string(words[1]) + " has no recordings");
  profile.command = static_cast<uint8_t>(std::stoi(words[2]));
  return gpu_profile::write_all(STDOUT_FILENO, fuzz::to_input(profile)) ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "unpack-profile: %s\n", error.what());
  return 1;
}
