// Between the simulated driver's two halves.
#pragma once

namespace sim {

void open_device(int ordinal);

}  // namespace sim
