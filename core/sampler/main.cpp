// gpu-profile-sampler: see core/session/sampler_protocol.hpp.
#include <unistd.h>

#include <csignal>

#include "core/base/self.hpp"
#include "core/base/text.hpp"
#include "core/sampler/sampler.hpp"
#include "core/vendor/cupti_library.hpp"
#include "core/vendor/device_watch.hpp"

namespace gpu_profile {
namespace {

std::optional<SampledGpu> find_gpu(int ordinal, const std::string& driver_path,
                                   const std::string& cupti_path) {
  const auto driver = VendorLibrary::load(driver_path);
  CUresult (*initialise)(unsigned) = nullptr;
  if (!driver || !driver->bind("cuInit", initialise) || initialise(0) != CUDA_SUCCESS) return std::nullopt;
  DeviceWatch watch;
  watch.ask_driver();
  const std::vector<recording::Device> devices = watch.update({});
  if (ordinal < 0 || std::cmp_greater_equal(ordinal, devices.size())) return std::nullopt;
  const recording::Device& device = devices[static_cast<size_t>(ordinal)];
  std::vector<std::string> candidates = cupti_candidates(watch.driver_version());
  // The path is empty if the collector has found no CUPTI.
  if (!std::string_view(cupti_path).empty()) candidates.insert(candidates.begin(), cupti_path);
  return SampledGpu{ordinal, device.pci, device.uuid, driver_path, candidates};
}

void serve(const Session& session, const SampledGpu& gpu, Descriptor collector) {
  const std::string name = session.token + "-" + gpu.uuid;
  // The sampler that has the name may be just ending, so this tries again for a while.
  constexpr Time name_timeout = 2s;
  constexpr useconds_t retry_microseconds = 10'000;
  for (const Deadline deadline(name_timeout); !deadline.passed(); ::usleep(retry_microseconds)) {
    if (const Descriptor other = connect_to(name, Endpoint::samplers, ::geteuid())) {
      send_message(other, {{"type", "collector"}}, collector.get());
      return;
    }
    Descriptor endpoint;
    try {
      endpoint = listen_at(name, Endpoint::samplers);
    } catch (const std::system_error&) {
      continue;
    }
    return Sampler(session, gpu, std::move(endpoint), std::move(collector)).run();
  }
}

}  // namespace
}  // namespace gpu_profile

int main(int count, char** words) try {
  using namespace gpu_profile;
  const auto session = session_from_environment();
  if (count != 4 || !session) {
    tell_user("gpu-profile-sampler is started by the collector; use --gpu-profile=counters");
    return 2;
  }
  // The program must have no child that it does not know of.
  if (::fork() != 0) return 0;
  ignore_signals();
  std::signal(SIGALRM, SIG_DFL);
  if (const auto gpu = find_gpu(parse_number<int>(words[1]).value_or(-1), words[2], words[3]))
    serve(*session, *gpu, Descriptor(STDIN_FILENO));
  // CUPTI's and the driver's exit handlers have nothing to save.
  ::_exit(0);
} catch (const std::exception&) {
  return 1;
}
