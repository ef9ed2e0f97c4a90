#include "core/export/otf2/archive.hpp"

namespace gpu_profile::exporting::otf2 {
namespace {

// A definition has to fit into one chunk, and a member of a group takes up to nine bytes of it.
uint64_t definition_chunk_for(size_t largest_group) {
  constexpr uint64_t room_for_member = 10;
  return std::clamp(largest_group * room_for_member, OTF2_CHUNK_SIZE_MIN, OTF2_CHUNK_SIZE_MAX);
}

// It also keeps the library from printing its own messages.
OTF2_ErrorCode note_error(void* first, const char* /*file*/, uint64_t /*line*/, const char* /*function*/,
                          OTF2_ErrorCode error, const char* /*format*/, va_list /*values*/) {
  auto& noted = *static_cast<OTF2_ErrorCode*>(first);
  if (noted == OTF2_SUCCESS && error > OTF2_SUCCESS) noted = error;
  return error;
}

constexpr OTF2_FlushCallbacks always_flush{
    [](void*, OTF2_FileType, OTF2_LocationRef, void*, bool) -> OTF2_FlushType { return OTF2_FLUSH; },
    nullptr};

}  // namespace

template <class Handle>
Handle* Archive::checked(Handle* handle) const {
  check(handle == nullptr ? OTF2_ERROR_PROCESSED_WITH_FAULTS : OTF2_SUCCESS);
  return handle;
}

// A reader holds a chunk of events for each location, so they are as small as can be.
Archive::Archive(const Draft& draft, size_t largest_group) : failure_("cannot write " + draft.target()) {
  OTF2_Error_RegisterCallback(note_error, &first_error_);
  archive_ = checked(OTF2_Archive_Open(draft.result().c_str(), "traces", OTF2_FILEMODE_WRITE,
                                       OTF2_CHUNK_SIZE_MIN, definition_chunk_for(largest_group),
                                       OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE));
  check(OTF2_Archive_SetFlushCallbacks(archive_, &always_flush, nullptr));
  check(OTF2_Archive_SetSerialCollectiveCallbacks(archive_));
  check(OTF2_Archive_SetCreator(archive_, PACKAGE_STRING));
  check(OTF2_Archive_OpenEvtFiles(archive_));
  check(OTF2_Archive_OpenDefFiles(archive_));
}

// After a failed write the library frees the file's buffer, and would use it again in closing.
Archive::~Archive() {
  if (archive_ != nullptr && first_error_ == OTF2_SUCCESS) OTF2_Archive_Close(archive_);
  OTF2_Error_RegisterCallback(nullptr, nullptr);
}

// Some of the library's functions return success although a write has failed.
void Archive::check(OTF2_ErrorCode result) const {
  const OTF2_ErrorCode error = first_error_ != OTF2_SUCCESS ? first_error_ : result;
  if (error != OTF2_SUCCESS) throw std::runtime_error(failure_ + ": " + OTF2_Error_GetDescription(error));
}

uint64_t Archive::write_location(OTF2_LocationRef location,
                                 const std::function<void(OTF2_EvtWriter*)>& write) {
  OTF2_EvtWriter* const writer = checked(OTF2_Archive_GetEvtWriter(archive_, location));
  write(writer);
  uint64_t events = 0;
  check(OTF2_EvtWriter_GetNumberOfEvents(writer, &events));
  check(OTF2_Archive_CloseEvtWriter(archive_, writer));
  // Readers expect a file of local definitions, although all of ours are global.
  check(OTF2_Archive_CloseDefWriter(archive_, checked(OTF2_Archive_GetDefWriter(archive_, location))));
  return events;
}

OTF2_GlobalDefWriter* Archive::definitions() {
  check(OTF2_Archive_CloseEvtFiles(archive_));
  check(OTF2_Archive_CloseDefFiles(archive_));
  return checked(OTF2_Archive_GetGlobalDefWriter(archive_));
}

void Archive::write_markers(const std::function<void(OTF2_MarkerWriter*)>& write) {
  OTF2_MarkerWriter* const writer = checked(OTF2_Archive_GetMarkerWriter(archive_));
  write(writer);
  check(OTF2_Archive_CloseMarkerWriter(archive_, writer));
}

void Archive::finish() {
  check(OTF2_Archive_Close(std::exchange(archive_, nullptr)));
}

}  // namespace gpu_profile::exporting::otf2
