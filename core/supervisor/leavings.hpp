// What a profile that nobody asked for by name leaves behind.
#pragma once

#include "core/model/summary.hpp"
#include "core/session/session.hpp"

namespace gpu_profile {

// Whether the user gets the summary and the folder. Under always=watch that takes an alert or a window.
bool is_eventful(const Session& session, const Summary& summary);

// Removes the folder of a profile that was not eventful. Files of anybody else stay, and it with them.
void leave_nothing(const Session& session, const std::string& folder);

// Has git ignore the folder of a profile that nobody asked for, since a job may demand a clean working tree.
void hide_from_git(const Session& session);

}  // namespace gpu_profile
