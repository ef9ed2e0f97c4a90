// A thread's stack, and which of its frames is the user's own.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace gpu_profile {

struct Frame {
  std::string function;  // of a native frame with no symbol, its address: "0x1a2b"
  std::string file;      // of a native frame with no debug information, its module
  uint32_t line = 0;     // 0 if it is not known
  bool is_native = false;
  bool is_entry = false;  // the line is where the function begins, which is all that an imported trace tells

  auto operator<=>(const Frame&) const = default;  // NOLINT(modernize-use-nullptr): clang-tidy 14 misreads it
  void serialize(auto& archive) { archive(function, file, line, is_native, is_entry); }
};

// The outermost frame comes first.
using Stack = std::vector<Frame>;

// The place that a finding is about.
struct Where {
  Frame frame;  // the innermost of the user's own code
  Stack stack;  // all of it

  bool operator==(const Where&) const = default;
  void serialize(auto& archive) { archive(frame, stack); }
};

// Globs of the files that count as the user's own. With none, those are the files that belong to no library.
using UserCode = std::vector<std::string>;

bool is_chosen_file(const std::string& file, const UserCode& user_code);

// The place in the stack of the innermost frame of the user's own code, if it has one.
std::optional<size_t> own_frame(const Stack& stack, const UserCode& user_code);

// The module that a library's Python file is: "torch.utils.data.dataloader", "json". Empty for any other.
std::string library_module(const Frame& frame);

// "train.py:141 in save_model".
std::string frame_text(const Frame& frame);

// A function as the user would look it up: "torch.save", "json.encoder.encode".
std::string call_text(const Frame& frame);

// False for a decorator, for PyTorch's dispatch of a module, and for a function with no name.
bool is_telling_call(const Frame& frame);

// What the frame at `own` calls, as call_text has it. Empty if nothing.
std::string called_from(const Stack& stack, size_t own);

}  // namespace gpu_profile
