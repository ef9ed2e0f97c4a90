// For core/cli/import.cpp, until it uses the new path.
#pragma once

#include "core/import/kineto/recording.hpp"
