// MPI's and NCCL's operations in OTF2's terms.
#pragma once

#include <otf2/otf2.h>

#include "core/export/meeting_part.hpp"

namespace gpu_profile::exporting::otf2 {

// Of a call of MPI such as "MPI_Iallreduce", or of a collective such as "AllReduce" or "Send+Recv".
OTF2_RegionRole role_of_operation(std::string_view name);

// Each writes what belongs at the start, or at the end, of the event that has the part.
OTF2_ErrorCode write_beginning(OTF2_EvtWriter* writer, OTF2_TimeStamp time, const MeetingPart& part);
// `size` is that of the communicator.
OTF2_ErrorCode write_ending(OTF2_EvtWriter* writer, OTF2_TimeStamp time, const MeetingPart& part,
                            uint64_t size);

// False for a collective that OTF2 has no name for.
bool can_be_written(const MeetingPart& part);

}  // namespace gpu_profile::exporting::otf2
