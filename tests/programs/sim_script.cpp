// sim-script ACTION...: does one thing after another on the simulated GPU, for tests that need more
// than sim-train does. An action is a word, or a word, "=" and a value; see `actions` below.
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <glob.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "tests/programs/nvtx_forms.hpp"
#include "tests/sim/nccl.hpp"

extern "C" int cuGraphLaunch(sim::Graph instance, uintptr_t stream);
extern "C" int cuIpcOpenMemHandle_v2(uint64_t* address, cudaIpcMemHandle_t handle, unsigned flags);

namespace {

using namespace std::chrono_literals;

// Kernel names have to outlive the call.
const char* kernel_name = "work";

void repeat(const char* count, const std::function<void()>& action) {
  for (long left = std::stol(count); left > 0; --left) action();
}

void push_and_pop_on_threads(const char* count) {
  std::array<std::jthread, 4> threads;
  for (std::jthread& thread : threads) {
    thread = std::jthread([=] {
      repeat(count, [] {
        nvtxRangePushA("busy");
        nvtxRangePop();
      });
    });
  }
}

// Prints the nanoseconds that a push and a pop take, for each round of 10,000.
void time_ranges(const char* rounds) {
  constexpr int pairs = 10'000;
  repeat(rounds, [] {
    const auto start = std::chrono::steady_clock::now();
    for (int pair = 0; pair < pairs; ++pair) {
      nvtxRangePushA("aten::layer_norm");
      nvtxRangePop();
    }
    const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
    std::printf("%.1f\n", time.count() / pairs);
    // The collector empties its pool meanwhile.
    std::this_thread::sleep_for(10ms);
  });
}

// As cuBLAS does when its variables are set: a call that launches a kernel through cuBLASLt, among
// descriptors.
void call_library(const char* name) {
  static nvtxDomainHandle_t domain = nvtxDomainCreateA("cuBLAS");
  const auto call = [&](const char* called, const std::function<void()>& body) {
    nvtxEventAttributes_t range{};
    range.version = NVTX_VERSION;
    range.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
    range.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    range.message.registered = nvtxDomainRegisterStringA(domain, called);
    const char* level = std::getenv(std::string_view(called).starts_with("cublasLt") ? "CUBLASLT_NVTX_LEVEL"
                                                                                     : "CUBLAS_NVTX_LEVEL");
    const bool marks = level != nullptr && std::stoi(level) >= (called == name ? 2 : 1);
    if (marks) nvtxDomainRangePushEx(domain, &range);
    body();
    if (marks) nvtxDomainRangePop(domain);
  };
  call("cublasLtMatmulDescCreate", [] {});
  call(name, [&] { call("cublasLtMatmul", [] { sim::launch({kernel_name, 1ms}); }); });
}

// The child goes on with the actions, and the parent ends with it.
void continue_in_child(const char* /*value*/) {
  int status = 0;
  if (const pid_t child = fork(); child != 0 && waitpid(child, &status, 0) == child)
    std::exit(WEXITSTATUS(status));
}

// Has the second CUPTI client in sim_guest.cpp do something; the first time, that loads it.
void call_guest(const char* what) {
  static void* const library = dlopen("libsim-guest.so", RTLD_NOW);
  if (library == nullptr) throw std::runtime_error(dlerror());
  reinterpret_cast<void (*)(const char*)>(dlsym(library, "guest"))(what);
}

// How many kinds of record and single calls CUPTI has enabled.
void print_enabled(const char* /*value*/) {
  void* const count = dlsym(dlopen("libcupti.so.13", RTLD_NOW), "sim_cupti_enabled");
  std::printf("%zu enabled\n", reinterpret_cast<size_t (*)()>(count)());
}

// Whether CUPTI has the kind of record with that number enabled.
bool has_kind(const char* number) {
  void* const ask = dlsym(dlopen("libcupti.so.13", RTLD_NOW), "sim_cupti_has_kind");
  return reinterpret_cast<bool (*)(int)>(ask)(std::stoi(number));
}

template <bool on>
void await_kind(const char* number) {
  while (has_kind(number) != on) std::this_thread::sleep_for(10ms);
}

void open_peer(const char* /*value*/) {
  cudaIpcMemHandle_t handle{};
  std::ranges::fill(handle.reserved, 1);
  uint64_t address = 0;
  cuIpcOpenMemHandle_v2(&address, handle, 0);
  if (address != 0x0101010101010101) throw std::runtime_error("the handle has not reached the driver whole");
}

// Made when it is first named, which all ranks have to do in the same order. Never destroyed.
sim::Communicator& communicator(const char* name) {
  static auto& known = *new std::map<std::string, sim::Communicator>;
  sim::World world = sim::World::from_environment();
  world.id += name;
  return known.try_emplace(name, world).first->second;
}

// Until the profile in that folder has a recording of this process, with something in it.
void await_recording(const char* folder) {
  const std::string pattern =
      std::string(folder) + "/recordings/*@" + std::to_string(getpid()) + ".*[0-9].gpurec";
  for (bool found = false; !found; std::this_thread::sleep_for(20ms)) {
    glob_t paths{};
    found =
        glob(pattern.c_str(), 0, nullptr, &paths) == 0 && std::filesystem::file_size(paths.gl_pathv[0]) > 100;
    globfree(&paths);
  }
}

// As a daemon does. It then has that many files of its own, from the lowest descriptors on.
void reopen_descriptors(const char* count) {
  closefrom(0);
  for (int number = 0; number < std::stoi(count); ++number) {
    if (open(("own-" + std::to_string(number)).c_str(), O_WRONLY | O_CREAT, 0666) != number) std::exit(1);
  }
}

void write_to_descriptors(const char* count) {
  for (int number = 0; number < std::stoi(count); ++number) {
    if (write(number, "own\n", 4) != 4) std::exit(1);
  }
}

void take_memory(const char* megabytes, bool touches) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | (touches ? MAP_POPULATE : MAP_NORESERVE);
  if (mmap(nullptr, std::stoul(megabytes) << 20, PROT_READ | PROT_WRITE, flags, -1, 0) == MAP_FAILED)
    throw std::bad_alloc();
}

// The blocks of GPU memory that have not been freed, with their sizes. A refused request is passed over.
auto& gpu_blocks = *new std::vector<std::pair<void*, size_t>>;

void take_gpu_memory(const char* mebibytes, cudaError_t (*allocate)(void** address, size_t bytes)) {
  const size_t bytes = std::stoul(mebibytes) << 20;
  if (void* address = nullptr; allocate(&address, bytes) == cudaSuccess)
    gpu_blocks.emplace_back(address, bytes);
}

void touch_latest_block(bool on_gpu) {
  sim::touch_pages(reinterpret_cast<uint64_t>(gpu_blocks.back().first), gpu_blocks.back().second, on_gpu);
}

// On a page of their own.
struct alignas(1 << 16) : sim::GraphFunctions {
} graph_functions{sim::look_up_graph_functions()};
// Never destroyed.
auto& graphs = *new std::map<std::string, sim::Graph>;

// A graph of all-reduces in the communicator "world", each after a kernel. It is named by their sizes, as
// "8+4".
void capture_all_reduces(const char* sizes) {
  graphs[sizes] = sim::capture(graph_functions, [&] {
    std::istringstream list(sizes);
    for (std::string size; std::getline(list, size, '+');) {
      sim::launch({"node", 100us});
      communicator("world").all_reduce(std::stoul(size), 1ms, sim::default_stream);
    }
  });
}

// The graph "helped" has an all-reduce of 64 bytes. Meanwhile a thread of that name makes one of 1000 in the
// same communicator: into the graph if it is autograd's, and otherwise on a stream that is not captured.
void capture_beside_thread(const char* name) {
  graphs["helped"] = sim::capture(graph_functions, [&] {
    communicator("world").all_reduce(64, 1ms, sim::default_stream);
    std::thread([&] {
      pthread_setname_np(pthread_self(), name);
      sim::set_device(0);
      const bool is_captured = std::string_view(name).starts_with("pt_autograd");
      communicator("world").all_reduce(1000, 1ms, is_captured ? sim::default_stream : 20);
    }).join();
  });
}

const std::map<std::string, void (*)(const char*)> actions{
    {"init", [](const char*) { sim::device_count(); }},
    {"device", [](const char* ordinal) { sim::set_device(std::stoi(ordinal)); }},
    {"name", [](const char* name) { kernel_name = name; }},
    {"kernels", [](const char* count) { repeat(count, [] {
                                          sim::launch({kernel_name, 1us});
                                        }); }},
    {"kernel-ms",
     [](const char* time) {
       sim::launch({kernel_name, std::stol(time) * 1ms});
     }},
    {"copy-ms", [](const char* time) { sim::copy_to_device(1 << 20, std::stol(time) * 1ms, false); }},
    {"decompress-ms", [](const char* time) { sim::decompress(1 << 20, std::stol(time) * 1ms); }},
    {"from-device-ms",
     [](const char* time) {
       sim::launch_from_device(graph_functions, {"from_device", std::stol(time) * 1ms});
     }},
    {"copy-back", [](const char*) { sim::copy_to_host(4, 2us); }},
    {"side-kernels", [](const char* count) { repeat(count, [] {
                                               sim::launch({"side", 1us}, 20);
                                             }); }},
    {"side-waits", [](const char*) { sim::stream_wait(20, sim::default_stream); }},
    {"join", [](const char* name) { communicator(name); }},
    {"all-reduce", [](const char* name) { communicator(name).all_reduce(1000, 1ms, sim::default_stream); }},
    {"broadcast", [](const char* name) { communicator(name).broadcast(1000, 1ms, sim::default_stream); }},
    {"graphs",
     [](const char* count) {
       repeat(count, [] { sim::launch_graph(std::vector<sim::Kernel>(3, {"node", 1us})); });
     }},
    {"capture", capture_all_reduces},
    {"capture-turns",
     [](const char* turns) {
       graphs["turns"] = sim::capture(
           graph_functions,
           [] {
             sim::launch({"turn", 1us});
           },
           static_cast<unsigned>(std::stoi(turns)));
     }},
    {"capture-beside", capture_beside_thread},
    {"protect-functions",
     [](const char*) {
       if (mprotect(&graph_functions, sizeof graph_functions, PROT_READ) != 0) std::exit(1);
     }},
    {"import-launch", [](const char* sizes) { cuGraphLaunch(graphs.at(sizes), sim::default_stream); }},
    {"replay", [](const char* sizes) { sim::replay(graph_functions, graphs.at(sizes)); }},
    {"malloc-mb", [](const char* size) { take_gpu_memory(size, cudaMalloc); }},
    {"managed-mb",
     [](const char* size) {
       take_gpu_memory(size, [](void** address, size_t bytes) { return cudaMallocManaged(address, bytes); });
     }},
    {"async-mb",
     [](const char* size) {
       take_gpu_memory(size,
                       [](void** address, size_t bytes) { return cudaMallocAsync(address, bytes, nullptr); });
     }},
    // Its rows are a little narrower than their pitch.
    {"rows-mb",
     [](const char* size) {
       take_gpu_memory(size, [](void** address, size_t bytes) {
         size_t pitch = 0;
         return cudaMallocPitch(address, &pitch, 1000, bytes / 1024);
       });
     }},
    {"free",
     [](const char*) {
       cudaFree(gpu_blocks.back().first);
       gpu_blocks.pop_back();
     }},
    {"to-gpu", [](const char*) { touch_latest_block(true); }},
    {"to-cpu", [](const char*) { touch_latest_block(false); }},
    {"sync", [](const char*) { sim::synchronize(); }},
    {"sleep-ms", [](const char* time) { std::this_thread::sleep_for(std::stol(time) * 1ms); }},
    {"push", [](const char* name) { nvtxRangePushA(name); }},
    {"pop", [](const char*) { nvtxRangePop(); }},
    {"library", call_library},
    {"nvtx-forms", [](const char*) { make_every_nvtx_call(); }},
    {"nvtx-threads", push_and_pop_on_threads},
    {"time-ranges", time_ranges},
    {"setenv", [](const char* assignment) { putenv(const_cast<char*>(assignment)); }},
    {"load",
     [](const char* library) {
       if (dlopen(library, RTLD_NOW) == nullptr) throw std::runtime_error(dlerror());
     }},
    // Fails if a library with that in its name is loaded.
    {"lacks",
     [](const char* name) {
       std::ifstream maps("/proc/self/maps");
       for (std::string line; std::getline(maps, line);) {
         if (line.find(name) != std::string::npos) throw std::runtime_error(line);
       }
     }},
    {"touch", [](const char* path) { close(open(path, O_WRONLY | O_CREAT, 0666)); }},
    {"await",
     [](const char* path) {
       while (access(path, F_OK) != 0) std::this_thread::sleep_for(10ms);
     }},
    {"await-recording", await_recording},
    {"start", [](const char*) { sim::cudaProfilerStart(); }},
    {"stop", [](const char*) { sim::cudaProfilerStop(); }},
    {"print-enabled", print_enabled},
    {"print-kind",
     [](const char* kind) { std::printf("kind %s is %s\n", kind, has_kind(kind) ? "on" : "off"); }},
    {"await-kind", await_kind<true>},
    {"await-no-kind", await_kind<false>},
    {"open-peer", open_peer},
    {"peer-copy", [](const char*) { sim::copy_to_peer(1000, 1ms); }},
    {"guest", call_guest},
    {"fork", continue_in_child},
    {"reopen", reopen_descriptors},
    {"write-own", write_to_descriptors},
    {"reserve-mb", [](const char* size) { take_memory(size, false); }},
    {"use-mb", [](const char* size) { take_memory(size, true); }},
    // It goes on if there is no such program.
    {"exec", [](const char* program) { execlp(program, program, "kernels=7", "sync", nullptr); }},
    {"raise", [](const char* signal) { raise(std::stoi(signal)); }},
    {"kill", [](const char*) { raise(SIGKILL); }},
    {"_exit", [](const char* status) { _exit(std::stoi(status)); }},
    {"exit", [](const char* status) { std::exit(std::stoi(status)); }},
};

}  // namespace

int main(int count, char** words) try {
  if (std::getenv("SIM_WITHOUT_CUPTI") == nullptr) dlopen("libcupti.so.13", RTLD_NOW);
  for (const std::string_view word : std::span(words, static_cast<size_t>(count)).subspan(1)) {
    // The rest is only there to be on the command line.
    if (word == "--") break;
    const size_t equals = word.find('=');
    actions.at(std::string(word.substr(0, equals)))(equals == std::string_view::npos ? ""
                                                                                     : &word[equals] + 1);
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "sim-script: %s\n", error.what());
  return 1;
}
