// A second client's subscription to CUPTI, and its calls that take one: the _v2 calls of CUDA 13.2 and later.
//
// CUPTI refuses those in a process that has made the older calls, as we have. So each is turned into the
// older call that does the same. Only records with chosen fields have no older form. For those we detach
// CUPTI, subscribe the client anew, and from then on pass its calls on as they are.
#pragma once

#include <vector>

#include "core/vendor/redirect.hpp"

namespace gpu_profile::subscriber_calls {

// Redirects those that CUPTI exports, and adds them to the list.
void take(std::vector<Redirect>& redirects);

// As detaching CUPTI would.
void end_subscription();

}  // namespace gpu_profile::subscriber_calls
