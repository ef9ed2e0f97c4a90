#include "core/session/recording_service.hpp"

#include "core/base/self.hpp"
#include "core/recording/folder.hpp"
#include "core/session/control_block.hpp"
#include "core/session/socket.hpp"

namespace gpu_profile {

Descriptor give_recording(const Descriptor& connection, const std::string& wanted_folder,
                          const std::string& token) {
  Fields answer{{"type", collector_message::recording}};
  Descriptor file;
  try {
    file = recording::create_process_recording(recording::claim_folder(wanted_folder, token), host_name(),
                                               peer_pid(connection));
  } catch (const std::exception& error) {
    answer["error"] = error.what();
  }
  send_message(connection, answer, file.get());
  return file;
}

}  // namespace gpu_profile
