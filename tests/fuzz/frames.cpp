// The target "frames": the reader of CPython, on an interpreter whose memory changes while it is read. The
// first byte chooses the version, and the rest are changes.
#include "tests/fuzz/python_image.hpp"
#include "tests/fuzz/target.hpp"

namespace fuzz {
namespace {

struct MemoryChange {
  uint8_t reads_before = 0, how = 0;
  uint16_t field = 0;
  uint32_t value = 0;
};

void apply_change(const MemoryChange& change, const std::vector<uint64_t>& fields, PythonImage& image) {
  const uint64_t field = fields[change.field % fields.size()];
  const uint64_t other = image.get(fields[change.value % fields.size()]).value_or(0);
  switch (change.how % 6) {
    case 0: return image.put(field, static_cast<uint8_t>(change.value));
    case 1: return image.put(field, change.value);
    case 2: return image.put(field, int64_t{static_cast<int32_t>(change.value)});
    case 3: return image.put(field, other);
    case 4: return image.put(field, PythonImage::base + change.value % PythonImage::size);
    default: return image.put(PythonImage::base + change.field, other ^ uint64_t{change.value} << 32);
  }
}

}  // namespace

void try_frames(std::string_view input) {
  using namespace gpu_profile::cpython;
  if (input.empty()) return;
  PythonImage image(oldest_minor + static_cast<uint8_t>(input[0]) % (newest_minor - oldest_minor + 1));
  input.remove_prefix(1);
  for (const uint64_t thread : image.threads) {
    uint64_t frame = 0;
    for (const char* name : {"outer", "middle", "inner"})
      frame = image.add_frame(frame, image.add_code(name, 7));
    image.set_top(thread, frame);
    if (image.layout.owner != absent) image.put(frame + image.layout.owner, uint8_t{0});
  }
  image.set_collecting(0);
  const std::vector<uint64_t> fields = image.fields;

  const bool is_untouched = input.size() < sizeof(MemoryChange);
  size_t reads = 0, reads_since_change = 0;
  image.before_read = [&, is_changing = false]() mutable {
    if (std::exchange(is_changing, true)) return;
    // A ring of threads or of frames takes the most.
    require(++reads < 200'000, "the reads are bounded");
    for (++reads_since_change; input.size() >= sizeof(MemoryChange); reads_since_change = 0) {
      const auto change = value_at<MemoryChange>(input.data(), 0);
      if (change.reads_before % 64U > reads_since_change) break;
      input.remove_prefix(sizeof change);
      apply_change(change, fields, image);
    }
    is_changing = false;
  };

  Reader reader(image, image.description());
  for (int tick = 0; tick < 3; ++tick) {
    reader.glance();
    std::vector<PythonThread> threads = reader.threads();
    require(!is_untouched || threads.size() == 2, "all threads are found");
    threads.resize(std::min<size_t>(threads.size(), 3));
    if (const auto holder = reader.last_holder()) threads.push_back(*holder);
    for (const PythonThread& thread : threads) {
      const PythonStack stack = reader.stack_of(thread, tick == 1);
      require(stack.frames.size() <= most_frames, "a stack is bounded");
      std::string text;
      for (const auto& frame : stack.frames) {
        require(frame.function.size() <= 4096 && frame.file.size() <= 4096, "a name is bounded");
        text.append(frame.function).append(frame.file).append(std::to_string(frame.line));
      }
      require(!is_untouched || text == "outera.py7middlea.py7innera.py7", "a sound stack is read as it is");
    }
  }
}

void mutate_frames(std::string& input, Dice& dice) {
  if (input.empty() || dice.below(2) == 0) return mutate_bytes(input);
  const MemoryChange change{static_cast<uint8_t>(dice.below(64)), static_cast<uint8_t>(dice.below(6)),
                            static_cast<uint16_t>(dice.below(UINT16_MAX)),
                            static_cast<uint32_t>(dice.number(0))};
  input.append(reinterpret_cast<const char*>(&change), sizeof change);
}

}  // namespace fuzz
