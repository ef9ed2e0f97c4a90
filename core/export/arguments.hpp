// What the viewers of timelines are told about a collective, and about a mark.
#pragma once

#include <functional>

#include "core/export/sink.hpp"

namespace gpu_profile::exporting {

// The argument lasts for the call.
using ArgumentVisitor = std::function<void(const Argument&)>;

// `ranks`, `bytes` and `wait_ns`, and the ranks that it sends `to` and receives `from`; each if it is known.
void for_each_argument_of(const CollectivePart& collective, const ArgumentVisitor& visit);

// `text` and `ranks`, which are both text.
void for_each_argument_of(const JobMark& mark, const ArgumentVisitor& visit);

}  // namespace gpu_profile::exporting
