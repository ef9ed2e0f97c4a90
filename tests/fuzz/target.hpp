// What the fuzz targets share. They are one program, in which the variable FUZZ_TARGET chooses.
#pragma once

#include <cstdint>
#include <functional>
#include <random>
#include <string>
#include <string_view>

extern "C" {
int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed);
// The engine's own changes, which know nothing of a format.
size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);
}

namespace fuzz {

class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}

  // 0 if `count` is.
  size_t below(size_t count) { return count == 0 ? 0 : engine_() % count; }
  auto& pick(auto& items) { return items[below(items.size())]; }
  // A small number, one at the edge of some width, or one that is near or far from `old`.
  uint64_t number(uint64_t old);

 private:
  std::mt19937_64 engine_;
};

struct Target {
  void (*try_input)(std::string_view input);
  void (*mutate)(std::string& input, Dice& dice);
};
const Target& chosen_target();

void try_frames(std::string_view input);
void try_nsys(std::string_view input);
void try_options(std::string_view input);
void try_recording(std::string_view input);
void try_trace(std::string_view input);

void mutate_frames(std::string& input, Dice& dice);
void mutate_nsys(std::string& input, Dice& dice);
void mutate_recording(std::string& input, Dice& dice);
void mutate_bytes(std::string& bytes);
// Changes a number, repeats or drops a line, or changes bytes.
void mutate_text(std::string& text, Dice& dice);

// Throws std::logic_error, which is a finding, unless the promise `holds`.
void require(bool holds, std::string_view promise);

// The same folder in each call, emptied.
std::string fresh_folder();

struct Outcome {
  std::string printed;
  bool refused = false;  // it failed with a sentence for the user
};
// Runs a command of gpu-profile. Any other failure than a refusal passes, and is a finding.
Outcome run_command(const std::function<void()>& command);

void require_terminal_safe(std::string_view text);
void require_json(std::string_view text);
// Of all text and JSON files in the folder and below it.
void require_sound_files(const std::string& folder);
// Imports the folder, which either gives a sound profile or is refused.
void require_sound_import(const std::string& folder, const std::string& profile);

}  // namespace fuzz
