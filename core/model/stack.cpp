#include "core/model/stack.hpp"

#include <algorithm>
#include <array>

#include "core/base/text.hpp"

namespace gpu_profile {
namespace {

// Packages that are never the program: they start it, or its processes and threads, or it is written with
// them.
constexpr auto serving_modules = std::to_array<std::string_view>(
    {"absl.",  "accelerate.", "click.",     "coverage.", "debugpy.",      "fire.",
     "hydra.", "ipykernel.",  "IPython.",   "jax.",      "jsonargparse.", "mpi4py.",
     "numpy.", "pluggy.",     "_pytest.",   "pytest.",   "ray.",          "submitit.",
     "torch.", "tornado.",    "traitlets.", "triton.",   "typer.",        "uvloop."});

std::string_view after_last(std::string_view text, std::string_view part) {
  const size_t place = text.rfind(part);
  return place == std::string_view::npos ? std::string_view() : text.substr(place + part.size());
}

std::string_view last_part(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

// Both return the path below the library's folder, or nothing.
std::string_view in_installed_package(std::string_view file) {
  const std::string_view inside = after_last(file, "/site-packages/");
  return inside.empty() ? after_last(file, "/dist-packages/") : inside;
}

std::string_view in_standard_library(std::string_view file) {
  for (const char* folder : {"/lib/python3.", "/lib64/python3."}) {
    const std::string_view inside = after_last(file, folder);
    if (!inside.empty()) return inside.substr(inside.find('/') + 1);
  }
  return {};
}

// Code that a library writes as it runs. A script that Python reads from its input or from -c is not that.
bool is_generated(const Frame& frame, bool is_script) {
  const std::string& file = frame.file;
  if (file.starts_with('<'))
    return file != "<stdin>" && !file.starts_with("<ipython-input") && !(is_script && file == "<string>");
  return file.empty() || has_any(file, {"/torchinductor_", "/torch_compile_cache/", "/.triton/"});
}

// The script that pip writes for a package's command. It is short, and only calls that package.
bool is_entry_script(const Stack& stack, size_t place) {
  constexpr uint32_t most_lines = 40;
  const std::string_view file = stack[place].file;
  return place == 0 && stack.size() > 1 && stack[0].line <= most_lines &&
         !in_installed_package(stack[1].file).empty() &&
         last_part(file).find('.') == std::string_view::npos &&
         file.substr(0, file.size() - last_part(file).size()).ends_with("/bin/");
}

// For each kernel, nvcc writes a host function of the same name, whose line is where the kernel ends.
bool is_kernel_stub(const Stack& stack, size_t place) {
  if (place + 1 == stack.size()) return false;
  const std::string& function = stack[place].function;
  const std::string name = function.substr(function.rfind(':') + 1);
  const std::string& callee = stack[place + 1].function;
  return callee.ends_with("__wrapper__device_stub_" + name) ||
         (callee.starts_with("__device_stub_") && has_any(callee, {std::to_string(name.size()) + name}));
}

bool is_own_native(const Stack& stack, size_t place) {
  const Frame& frame = stack[place];
  const auto name_starts = [&](std::initializer_list<std::string_view> starts) {
    return std::any_of(starts.begin(), starts.end(),
                       [&](auto start) { return frame.function.starts_with(start); });
  };
  if (name_starts({"__", "0x", "std::", "cuda::", "thrust::", "cub::", "Kokkos::", "RAJA::", "Eigen::",
                   "boost::", "nvtx", "MPI_", "PMPI_", "ompi_", "opal_", "GOMP_", "gomp_", "_gfortran"}) ||
      has_any(frame.function, {"__device_stub_"}) || is_kernel_stub(stack, place))
    return false;
  // CUDA's runtime is linked into the program, with symbols but without lines.
  if (frame.line == 0)
    return !name_starts({"cuda", "libcudart", "_start"}) &&
           !has_any(last_part(frame.file), {".so", "python", "["});
  // Some sites build these libraries with their lines.
  if (name_starts({"nccl", "mca_", "MPIR_", "MPID", "ucp_", "uct_", "ucs_", "_Py"})) return false;
  return !frame.file.starts_with("/usr/") &&
         !has_any(frame.file,
                  {"/include/c++/", "/include/crt/", "/include/cuda", "/include/cccl/", "-linux/include/",
                   "/tmpxft_", ".cudafe1.", "/sysdeps/", "/glibc-", "/csu/", "/nptl/", "/libgomp/",
                   "/libgfortran/", "/libstdc++-v3/", "/site-packages/", "/Python-3.", "/python-split"});
}

bool is_own(const Stack& stack, size_t place) {
  const Frame& frame = stack[place];
  if (frame.is_native) return is_own_native(stack, place);
  const bool is_spawned = stack.size() > 1 && stack[1].file.ends_with("/multiprocessing/spawn.py");
  return in_installed_package(frame.file).empty() && in_standard_library(frame.file).empty() &&
         !is_generated(frame, frame.file == stack[0].file && !is_spawned) && !is_entry_script(stack, place);
}

// A glob may also be the end of a path, or one of its folders.
bool matches_file(std::string glob, const std::string& file) {
  while (glob.starts_with("./")) glob.erase(0, 2);
  while (glob.size() > 1 && glob.ends_with('/')) glob.pop_back();
  const std::array forms{glob, "*/" + glob, glob + "/*", "*/" + glob + "/*"};
  return std::any_of(forms.begin(), forms.end(),
                     [&](const std::string& form) { return glob_matches(form, file.c_str()); });
}

std::optional<size_t> innermost(const Stack& stack, const auto& is_wanted) {
  for (size_t place = stack.size(); place-- > 0;) {
    if (is_wanted(place)) return place;
  }
  return std::nullopt;
}

std::string_view package_of(const Frame& frame) {
  const std::string_view inside = frame.is_native ? std::string_view() : in_installed_package(frame.file);
  return inside.substr(0, inside.find('/'));
}

}  // namespace

bool is_chosen_file(const std::string& file, const UserCode& user_code) {
  // A project's folder often holds its virtual environment, whose packages are not meant by that.
  const std::string packages = file.substr(0, file.size() - in_installed_package(file).size());
  return std::any_of(user_code.begin(), user_code.end(), [&](const std::string& glob) {
    return matches_file(glob, file) &&
           (packages == file || has_any(glob, {"-packages"}) || !matches_file(glob, packages));
  });
}

std::optional<size_t> own_frame(const Stack& stack, const UserCode& user_code) {
  if (const auto chosen =
          innermost(stack, [&](size_t place) { return is_chosen_file(stack[place].file, user_code); }))
    return chosen;
  const bool has_python = !stack.empty() && !stack[0].is_native;
  if (const auto own = innermost(stack, [&](size_t place) {
        return is_own(stack, place) && !(has_python && stack[place].is_native && stack[place].line == 0);
      }))
    return own;
  // The whole program is an installed package.
  for (const Frame& frame : stack) {
    const std::string module = library_module(frame) + ".";
    if (package_of(frame).empty() ||
        std::any_of(serving_modules.begin(), serving_modules.end(),
                    [&](std::string_view start) { return module.starts_with(start); }))
      continue;
    return innermost(stack, [&](size_t place) { return package_of(stack[place]) == package_of(frame); });
  }
  return std::nullopt;
}

std::string library_module(const Frame& frame) {
  if (frame.is_native) return "";
  const std::string& file = frame.file;
  if (constexpr std::string_view frozen = "<frozen "; file.starts_with(frozen))
    return file.substr(frozen.size(), file.size() - frozen.size() - 1);
  std::string_view path = in_installed_package(file);
  if (path.empty()) path = in_standard_library(file);
  for (const std::string_view ending : {".py", "/__init__"}) {
    if (path.ends_with(ending)) path.remove_suffix(ending.size());
  }
  std::string module(path);
  std::replace(module.begin(), module.end(), '/', '.');
  return module;
}

std::string frame_text(const Frame& frame) {
  const std::string file(last_part(frame.file));
  if (frame.line == 0)
    return file.empty() || file == "<built-in>" ? frame.function : frame.function + " (" + file + ")";
  const std::string line = file + ":" + std::to_string(frame.line);
  return frame.is_entry ? frame.function + " (defined at " + line + ")" : line + " in " + frame.function;
}

std::string call_text(const Frame& frame) {
  constexpr auto public_names = std::to_array<std::pair<std::string_view, const char*>>(
      {{"torch.serialization", "torch"},
       {"torch.cuda.memory", "torch.cuda"},
       {"torch._tensor", "torch.Tensor"},
       {"torch.nn.utils.clip_grad", "torch.nn.utils"},
       {"torch.distributed.distributed_c10d", "torch.distributed"}});
  std::string module = library_module(frame);
  for (const auto& [defining, name] : public_names) {
    if (module == defining) module = name;
  }
  if (module.starts_with("torch._dynamo") || module.starts_with("torch._inductor")) return "torch.compile";
  if (module.starts_with("numpy.") && has_any(module, {"._"})) module = "numpy";
  if (frame.is_native && frame.function.starts_with("0x")) return std::string(last_part(frame.file));
  return module.empty() ? frame.function : module + "." + frame.function;
}

bool is_telling_call(const Frame& frame) {
  constexpr auto wrappers = std::to_array<std::string_view>(
      {"_wrapped_call_impl", "_call_impl", "decorate_context", "decorate_autocast", "wrapper", "wrapped",
       "inner", "_fn", "compile_wrapper", "_use_grad"});
  return !frame.function.starts_with("0x") && frame.function != "<lambda>" &&
         std::find(wrappers.begin(), wrappers.end(), frame.function) == wrappers.end();
}

std::string called_from(const Stack& stack, size_t own) {
  for (size_t place = own + 1; place < stack.size(); ++place) {
    if (is_telling_call(stack[place])) return call_text(stack[place]);
  }
  return "";
}

}  // namespace gpu_profile
