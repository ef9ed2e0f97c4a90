#include "tests/fuzz/target.hpp"

#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>

#include "core/base/descriptor.hpp"
#include "core/base/self.hpp"
#include "core/base/text.hpp"

namespace fuzz {
namespace {

namespace fs = std::filesystem;
using namespace gpu_profile;

struct Scratch {
  Scratch() {
    require(::mkdtemp(path.data()) != nullptr, "a temporary folder can be made");
    // On one CPU the analysis starts no threads, so an input always takes the same path.
    set_allowed_cpus(0, {::sched_getcpu()});
  }
  ~Scratch() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }

  std::string path = fs::temp_directory_path() / "gpu-profile-fuzz-XXXXXX";
};

void mutate_number(std::string& text, Dice& dice) {
  constexpr std::string_view digits = "0123456789";
  constexpr std::array oddities{"-0", "0.0005", "1e18", "1e-400", "9e32767", "NaN", "\"\"", "[]", ""};
  const size_t inside = text.find_first_of(digits, dice.below(text.size()));
  if (inside == std::string::npos) return;
  const size_t start = text.find_last_not_of(digits, inside) + 1;
  const size_t length = text.find_first_not_of(digits, inside) - start;
  const uint64_t old = parse_number<uint64_t>(text.substr(start, length)).value_or(0);
  text.replace(
      start, length,
      dice.below(8) == 0 ? dice.pick(oddities) : std::to_string(static_cast<int64_t>(dice.number(old))));
}

}  // namespace

const Target& chosen_target() {
  static const std::map<std::string, Target> targets{{"frames", {try_frames, mutate_frames}},
                                                     {"nsys", {try_nsys, mutate_nsys}},
                                                     {"options", {try_options, mutate_text}},
                                                     {"recording", {try_recording, mutate_recording}},
                                                     {"trace", {try_trace, mutate_text}}};
  const auto chosen = targets.find(environment_variable("FUZZ_TARGET").value_or(""));
  require(chosen != targets.end(), "FUZZ_TARGET is frames, nsys, options, recording or trace");
  return chosen->second;
}

uint64_t Dice::number(uint64_t old) {
  const uint64_t power = uint64_t{1} << below(64);
  switch (below(8)) {
    case 0: return below(10);
    case 1: return power - below(2);
    case 2: return 0 - power;
    case 3: return old + power;
    case 4: return old - power;
    case 5: return old * below(100);
    case 6: return old + below(1U << 24) - (1U << 23);
    default: return old + below(5) - 2;
  }
}

void mutate_bytes(std::string& bytes) {
  const size_t size = bytes.size();
  bytes.resize(size + 64);
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
}

void mutate_text(std::string& text, Dice& dice) {
  const size_t how = dice.below(8);
  if (how < 3 || text.empty()) return mutate_bytes(text);
  if (how < 6) return mutate_number(text, dice);
  std::vector<std::string> lines = split(text, '\n');
  const auto place = lines.begin() + static_cast<ptrdiff_t>(dice.below(lines.size()));
  if (how == 6) {
    lines.erase(place);
  } else {
    std::string copy = dice.pick(lines);
    mutate_number(copy, dice);
    lines.insert(place, copy);
  }
  text = join(lines, "\n");
}

void require(bool holds, std::string_view promise) {
  if (!holds) throw std::logic_error("not true: " + std::string(promise));
}

std::string fresh_folder() {
  static const Scratch scratch;
  for (const fs::directory_entry& entry : fs::directory_iterator(scratch.path)) fs::remove_all(entry);
  return scratch.path;
}

Outcome run_command(const std::function<void()>& command) {
  const Descriptor capture(::memfd_create("stdout", 0));
  const Descriptor saved(::dup(STDOUT_FILENO));
  ::dup2(capture.get(), STDOUT_FILENO);
  Outcome outcome;
  try {
    command();
  } catch (const std::runtime_error& error) {
    // Libraries derive their exceptions from it, and a system call has no reason to fail here.
    if (typeid(error) != typeid(std::runtime_error)) throw;
    outcome.refused = true;
  }
  ::dup2(saved.get(), STDOUT_FILENO);
  outcome.printed = read_small_file("/proc/self/fd/" + std::to_string(capture.get()));
  return outcome;
}

void require_terminal_safe(std::string_view text) {
  for (const std::string& line : split(text, '\n')) {
    if (printable(line) != line) require(false, "this line is safe on a terminal: " + printable(line));
  }
}

void require_json(std::string_view text) {
  require(nlohmann::json::accept(text), "the JSON is valid");
}

void require_sound_files(const std::string& folder) {
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.path().extension() == ".txt") require_terminal_safe(read_small_file(entry.path()));
    if (entry.path().extension() == ".json") require_json(read_small_file(entry.path()));
  }
}

}  // namespace fuzz

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  fuzz::chosen_target().try_input({reinterpret_cast<const char*>(data), size});
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  std::string input(reinterpret_cast<const char*>(data), size);
  fuzz::Dice dice(seed);
  fuzz::chosen_target().mutate(input, dice);
  return input.copy(reinterpret_cast<char*>(data), max_size);
}
