// Where a rank's launching thread stands, in a hang or when the user asks.
#pragma once

#include "core/model/stack.hpp"
#include "core/recording/records.hpp"

namespace gpu_profile {

struct Standing {
  Stack stack{};  // if it moves, the frames that it stays in
  recording::ThreadState state = recording::ThreadState::unknown;
  bool moves = false;
  bool waits = false;  // in a collective, a synchronisation or a launch, and so for the GPU or other ranks

  bool operator==(const Standing&) const = default;
  void serialize(auto& archive) { archive(stack, state, moves, waits); }
};

// Whether the frames alone show such a wait.
bool shows_wait(const Stack& stack);

// Whether its innermost Python frame waits for PyTorch's autograd thread.
bool is_in_backward(const Stack& stack);

// The user's own frame, or else the innermost. Nothing for an empty stack.
std::optional<Where> where_in(const Stack& stack, const UserCode& user_code);

// "at train.py:88 in save, in threading.wait". Empty for an empty stack.
std::string standing_place(const Stack& stack, const UserCode& user_code);

// "waiting for I/O on /data/a.tar". `object` is what it is blocked on, if that is known.
std::string standing_state(const Standing& standing, const std::string& object);

}  // namespace gpu_profile
