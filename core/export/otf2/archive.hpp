// An OTF2 archive that is being written, one location at a time. All of it throws if it cannot write.
#pragma once

#include <otf2/otf2.h>

#include <functional>
#include <memory>

#include "core/export/output.hpp"

namespace gpu_profile::exporting::otf2 {

// Make only one at a time, since the library reports its errors to the whole process.
class Archive {
 public:
  // `largest_group` is the most members that a group of its definitions will have.
  Archive(const Draft& draft, size_t largest_group);
  Archive(const Archive&) = delete;
  Archive& operator=(const Archive&) = delete;
  ~Archive();

  // Takes the result of any call of the library.
  void check(OTF2_ErrorCode result) const;

  // Returns how many events `write` wrote.
  uint64_t write_location(OTF2_LocationRef location, const std::function<void(OTF2_EvtWriter*)>& write);
  // These come after the last location.
  OTF2_GlobalDefWriter* definitions();
  void write_markers(const std::function<void(OTF2_MarkerWriter*)>& write);
  void finish();

 private:
  template <class Handle>
  Handle* checked(Handle* handle) const;

  std::string failure_;
  OTF2_ErrorCode first_error_ = OTF2_SUCCESS;
  OTF2_Archive* archive_ = nullptr;
};

}  // namespace gpu_profile::exporting::otf2
