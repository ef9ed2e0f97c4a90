#include "core/collector/sources/versions/versions_source.hpp"

#include "core/base/descriptor.hpp"
#include "core/base/text.hpp"
#include "core/collector/sources/versions/mapped_versions.hpp"
#include "core/recording/facts.hpp"
#include "core/vendor/vendor_library.hpp"
#include "core/vendor/version_numbers.hpp"

namespace gpu_profile {
namespace {

// Some libraries are loaded late, as Triton is by the first compilation. A look takes milliseconds, so the
// pauses between looks grow from the first length to the second.
constexpr Time first_look_pause = 1s;
constexpr Time longest_look_pause = 10min;

// Asks only what is loaded already. These take the loader's lock, which our own threads must not hold when
// the program forks.
Fields versions_from_symbols() {
  Fields versions;
  // A constant since Python 3.11.
  if (const auto* python = static_cast<const unsigned long*>(::dlsym(RTLD_DEFAULT, "Py_Version")))
    versions["python"] = python_version_text(*python);
  // It only returns a constant.
  int (*get_nccl_version)(int*) = nullptr;
  const auto nccl = VendorLibrary::find_mapped("libnccl.so.2");
  if (int code = 0; nccl && nccl->bind("ncclGetVersion", get_nccl_version) && get_nccl_version(&code) == 0)
    versions["nccl"] = nccl_version_text(code);
  ::dlerror();
  return versions;
}

class VersionsSource final : public Source {
 public:
  explicit VersionsSource(Hub& hub) : recorder_(hub.recorder) {
    record(versions_from_symbols());
    record({{"cuda", cuda_version_text(hub.devices.driver_version())}});
  }

  void drain(const Drain& /*drain*/) override {
    if (!recorder_.is_open() || !next_look_.passed()) return;
    look();
    next_look_ = Deadline(pause_);
    pause_ = std::min(2 * pause_, longest_look_pause);
  }

  void finish() override {
    if (recorder_.is_open()) look();
  }

 private:
  void look() {
    record(mapped_.find_new(read_small_file("/proc/self/maps")));
    if (!known_.contains("driver"))
      record({{"driver", std::string(trim(read_small_file("/sys/module/nvidia/version")))}});
  }

  // The first word on each counts.
  void record(const Fields& versions) {
    for (const auto& [name, version] : versions) {
      if (!version.empty() && known_.insert(name).second)
        recorder_.add_facts({{recording::fact::version_prefix + name, version}});
    }
  }

  Recorder& recorder_;
  MappedVersions mapped_;
  std::set<std::string> known_;
  Deadline next_look_{0s};
  Time pause_ = first_look_pause;
};

}  // namespace

std::unique_ptr<Source> attach_versions_source(Hub& hub) {
  return std::make_unique<VersionsSource>(hub);
}

}  // namespace gpu_profile
