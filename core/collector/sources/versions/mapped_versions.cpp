#include "core/collector/sources/versions/mapped_versions.hpp"

#include <algorithm>
#include <array>

#include "core/base/descriptor.hpp"
#include "core/base/text.hpp"
#include "core/vendor/version_numbers.hpp"

namespace gpu_profile {
namespace {

// A library or program whose file is named for its version.
struct NamedFile {
  const char* name;
  std::string_view before, after;  // the version
};

constexpr std::array named_files{
    NamedFile{"driver", "libcuda.so.", ""}, NamedFile{"cuda_runtime", "libcudart.so.", ""},
    NamedFile{"nccl", "libnccl.so.", ""},   NamedFile{"cudnn", "libcudnn.so.", ""},
    NamedFile{"python", "python", ""},      NamedFile{"python", "libpython", ".so.1.0"},
};

struct Package {
  const char* name;
  // A file of the package has this in its path, straight after the folder that it was installed into.
  std::string_view marker;
  // Globs for the names under which it is published, with blanks between them.
  std::string_view distributions;
};

// Only packages with native code show among the mapped files. JAX has none itself, but jaxlib is there for it
// alone.
constexpr std::array packages{
    Package{"cuda_runtime", "/nvidia/cuda_runtime/lib/libcudart.so.11", "nvidia_cuda_runtime_cu11"},
    Package{"cuda_runtime", "/nvidia/cuda_runtime/lib/libcudart.so.12", "nvidia_cuda_runtime_cu12"},
    Package{"cuda_runtime", "/nvidia/cu13/lib/libcudart.so", "nvidia_cuda_runtime"},
    Package{"nccl", "/nvidia/nccl/lib/libnccl.so", "nvidia_nccl nvidia_nccl_cu*"},
    Package{"cudnn", "/nvidia/cudnn/lib/libcudnn", "nvidia_cudnn nvidia_cudnn_cu*"},
    Package{"torch", "/torch/", "torch"},
    Package{"jax", "/jaxlib/", "jax"},
    Package{"jaxlib", "/jaxlib/", "jaxlib"},
    Package{"tensorflow", "/tensorflow/", "tensorflow tensorflow_gpu tf_nightly"},
    Package{"triton", "/triton/", "triton pytorch_triton"},
    Package{"vllm", "/vllm/", "vllm"},
    Package{"cupy", "/cupy/", "cupy cupy_cuda*"},
    Package{"flash_attn", "/flash_attn_2_cuda.", "flash_attn"},
    Package{"transformer_engine", "/transformer_engine/", "transformer_engine"},
    Package{"xformers", "/xformers/", "xformers"},
    Package{"onnxruntime", "/onnxruntime/", "onnxruntime onnxruntime_gpu"},
    Package{"tensorrt_llm", "/tensorrt_llm/", "tensorrt_llm"},
};

// From NAME-VERSION.dist-info. Empty if there are several, since then nothing tells whose files are there.
std::string installed_version(const std::string& folder, const Package& package) {
  constexpr std::string_view suffix = ".dist-info";
  const std::vector<std::string> globs = split(package.distributions, ' ');
  std::set<std::string> found;
  for (const std::string& entry : names_in_folder(folder)) {
    const size_t dash = entry.find('-');
    if (!entry.ends_with(suffix) || dash >= entry.size() - suffix.size()) continue;
    const std::string name = lower_case(entry.substr(0, dash));
    if (std::any_of(globs.begin(), globs.end(),
                    [&](const std::string& glob) { return glob_matches(glob, name.c_str()); }))
      found.insert(entry.substr(dash + 1, entry.size() - suffix.size() - dash - 1));
  }
  return found.size() == 1 ? *found.begin() : "";
}

void add_named_file(std::string_view file, Fields& versions) {
  for (const auto& [name, before, after] : named_files) {
    if (!file.starts_with(before) || !file.substr(before.size()).ends_with(after)) continue;
    const std::string_view version = file.substr(before.size(), file.size() - before.size() - after.size());
    if (is_dotted_version(version)) versions.emplace(name, version);
  }
}

}  // namespace

Fields MappedVersions::find_new(std::string_view maps) {
  Fields versions;
  for (std::string_view previous; !maps.empty();) {
    const std::string_view line = maps.substr(0, maps.find('\n'));
    maps.remove_prefix(std::min(line.size() + 1, maps.size()));
    const std::string_view path = line.substr(std::min(line.find('/'), line.size()));
    // What is installed now says nothing about a file that has been replaced.
    if (path.empty() || std::exchange(previous, path) == path || path.ends_with(" (deleted)")) continue;
    const std::string_view file = path.substr(path.rfind('/') + 1);
    add_named_file(file, versions);
    if (has_any(file, {".so"})) add_packages(path, versions);
  }
  return versions;
}

void MappedVersions::add_packages(std::string_view path, Fields& versions) {
  for (const Package& package : packages) {
    for (size_t at = 0; (at = path.find(package.marker, at)) != std::string_view::npos; ++at) {
      const std::string folder(path.substr(0, at + 1));
      if (!tried_.insert(folder + package.name).second) continue;
      if (const std::string version = installed_version(folder, package); !version.empty())
        versions.emplace(package.name, version);
    }
  }
}

}  // namespace gpu_profile
