// Puts data into one of the pages that page/assemble has bundled.
#pragma once

#include "core/model/table.hpp"

namespace gpu_profile {

// Cuts very long texts. Control characters and bytes that are not UTF-8 are shown as in the text reports.
void make_printable(Json& value);

std::string page_with(std::string_view bundle, const Json& data);

}  // namespace gpu_profile
