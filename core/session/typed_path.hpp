// Paths as people type them, where no shell has been at work: after "=", in #SBATCH or in plugstack.conf.
#pragma once

#include <string>

namespace gpu_profile {

// Replaces a leading "~" or "~USER" with the home folder, and leaves a slash after it.
// Throws std::invalid_argument if there is no such user.
std::string expand_home(const std::string& path);

// Throws as expand_home would for an output's pattern, unless the user's name is still to be filled in.
void check_home_in_pattern(const std::string& pattern);

// The value of the option user-code, with each glob that starts with "~" or ".." or is "." made absolute.
// Other relative ones stay, and match the end of a path. Throws as expand_home does.
std::string settled_user_code(const std::string& globs, const std::string& working_folder);

// Without "." and "..", where they can be taken out, and without a slash at its end.
std::string normal_path(const std::string& path);

// Whether an output is a folder to put the result in, and not its name. That is an existing folder that
// holds the working one, is the home, or ends in "." or ".."; or, unless it is a profile, one that is written
// with a slash at its end, or that nothing can be made beside. It may wait for the disk.
bool is_folder_to_fill(const std::string& path, const std::string& working_folder);

// Whether a folder is there that is no profile. It may wait for the disk.
bool is_other_folder(const std::string& path);

}  // namespace gpu_profile
