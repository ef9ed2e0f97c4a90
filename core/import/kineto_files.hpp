// For core/cli/import.cpp, until it uses the new path and name.
#pragma once

#include "core/import/kineto/files.hpp"

namespace gpu_profile::kineto {
using Harvest = ConvertedTraces;
}
