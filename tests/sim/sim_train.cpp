// sim-train: a data-parallel training loop on the simulated GPU.
#include <cuda.h>
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>
#include <semaphore.h>

#include <CLI/CLI.hpp>
#include <fstream>
#include <thread>

#include "tests/sim/nccl.hpp"

namespace {

using namespace std::chrono_literals;
using sim::Time;

constexpr const char* gemm = "sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n_tilesize128x128x64";
constexpr const char* gemm_backward = "sm90_xmma_gemm_bf16bf16_bf16f32_f32_nt_n_tilesize128x128x64";
constexpr const char* activation = "_ZN2at6native18elementwise_kernelILi4ENS0_11GeluFunctorIfEEEEviT0_";
constexpr const char* activation_backward =
    "_ZN2at6native18elementwise_kernelILi4ENS0_19GeluBackwardFunctorIfEEEEviT0_";
constexpr const char* adam = "_ZN2at6native9adam_stepIfEEvPT_PKS2_i";
constexpr sim::Stream nccl_stream = 13;

struct Options {
  int steps = 20;
  double step_ms = 20;
  int layers = 4;
  int slow_rank = -1;
  double slow_ms = 0;
  std::string slow_cause = "host";
  int slow_from = 0, slow_until = INT_MAX;
  bool all_slow = false;
  bool graph = false;
  uint64_t leak_mb = 0;
  std::vector<int> profiler_api;
  bool no_nvtx = false;
  int hang_at = -1;
  bool run_ahead = false;
  bool guest = false;
};

sim::GraphFunctions graph_functions = sim::look_up_graph_functions();

void hang() {
  std::ofstream("hung").close();
  std::this_thread::sleep_for(24h);
}

// Starts the second CUPTI client of tests/programs/sim_guest.cpp.
void start_guest() {
  void* library = dlopen("libsim-guest.so", RTLD_NOW);
  if (library == nullptr) throw std::runtime_error(dlerror());
  reinterpret_cast<void (*)(const char*)>(dlsym(library, "guest"))("start");
}

// std::binary_semaphore can lose a wake-up in g++ 12.
class Semaphore {
 public:
  Semaphore() { sem_init(&semaphore_, 0, 0); }
  void release() { sem_post(&semaphore_); }
  void acquire() {
    while (sem_wait(&semaphore_) != 0) {
    }
  }

 private:
  sem_t semaphore_{};
};

class Trainer {
 public:
  Trainer(const Options& options, const sim::World& world, int device)
      : options_(options),
        world_(world),
        communicator_(world),
        autograd_([this, device](const std::stop_token& stop) {
          sim::set_device(device);
          for (backward_wanted_.acquire(); !stop.stop_requested(); backward_wanted_.acquire()) {
            backward();
            backward_done_.release();
          }
        }) {}
  Trainer(const Trainer&) = delete;
  Trainer& operator=(const Trainer&) = delete;
  ~Trainer() {
    autograd_.request_stop();
    backward_wanted_.release();
  }

  // Of a step, loading takes 10%, its copy 2%, computing 80% and the all-reduce 8%.
  void step(int index) {
    step_ = index;
    if (CUdeviceptr block = 0; options_.leak_mb > 0) cuMemAlloc(&block, options_.leak_mb << 20);
    in_range("iteration" + std::to_string(index), [&] {
      in_range("load_batch", [&] {
        if (index == options_.hang_at && world_.rank == options_.slow_rank) hang();
        std::this_thread::sleep_for(share(0.10) + delay("host"));
        sim::copy_to_device(32 << 20, share(0.02), true);
      });
      if (options_.graph) return replay();
      in_range("forward", [&] { layers(gemm, activation, 0.3); });
      // As in PyTorch, another thread launches the backward pass, and has no range of its own.
      in_range("backward", [&] {
        backward_wanted_.release();
        backward_done_.acquire();
      });
      in_range("optimizer", [&] {
        sim::launch({adam, computing(0.1)});
        sim::fill(64 << 20, 2us);
      });
      if (!options_.run_ahead) sim::synchronize();
    });
  }

 private:
  void replay() {
    if (graph_ == 0) {
      graph_ = sim::capture(graph_functions, [&] {
        // Its time is worked out at each replay, so it has all of a slow GPU's delay.
        sim::launch_prepared(gemm, sim::default_stream, [this] {
          return [length = share(0.24) + delay("gpu")](Time start) { return start + length; };
        });
        sim::launch({gemm_backward, share(0.48)});
        if (world_.size > 1) communicator_.all_reduce(64 << 20, share(0.08), sim::default_stream);
        sim::launch({adam, share(0.08)});
      });
    }
    sim::replay(graph_functions, graph_);
    if (!options_.run_ahead) sim::synchronize();
  }

  void in_range(const std::string& name, const std::function<void()>& body) const {
    if (!options_.no_nvtx) nvtxRangePushA(name.c_str());
    body();
    if (!options_.no_nvtx) nvtxRangePop();
  }

  static Time from_ms(double milliseconds) { return Time(std::llround(milliseconds * 1e6)); }
  [[nodiscard]] Time share(double of_step) const { return from_ms(options_.step_ms * of_step); }
  [[nodiscard]] Time delay(const char* cause) const {
    const bool is_slow = (options_.all_slow || world_.rank == options_.slow_rank) &&
                         step_ >= options_.slow_from && step_ < options_.slow_until;
    return is_slow && options_.slow_cause == cause ? from_ms(options_.slow_ms) : 0s;
  }
  // A slow GPU slows every kernel alike, and those before the all-reduce by the planted delay in all.
  [[nodiscard]] Time computing(double of_compute) const {
    return Time(std::llround(static_cast<double>((share(0.8) + delay("gpu") * 10 / 9).count()) * of_compute));
  }

  void layers(const char* product, const char* elementwise, double of_compute) const {
    for (int layer = 0; layer < options_.layers; ++layer) {
      sim::launch({product, computing(0.8 * of_compute / options_.layers)});
      sim::launch({elementwise, computing(0.2 * of_compute / options_.layers)});
    }
  }

  void backward() {
    layers(gemm_backward, activation_backward, 0.6);
    sim::stream_wait(nccl_stream, sim::default_stream);
    communicator_.all_reduce(64 << 20, share(0.08), nccl_stream);
    sim::stream_wait(sim::default_stream, nccl_stream);
  }

  const Options& options_;
  sim::World world_;
  sim::Communicator communicator_;
  int step_ = 0;
  sim::Graph graph_ = 0;
  Semaphore backward_wanted_;
  Semaphore backward_done_;
  std::jthread autograd_;
};

void train(const Options& options) {
  const sim::World world = sim::World::from_environment();
  if (world.rank < 0 || world.rank >= world.size) throw std::runtime_error("RANK is not below WORLD_SIZE");
  if (sim::device_count() == 0) throw std::runtime_error("no CUDA-capable device is detected");
  const int device = world.local_rank % sim::device_count();
  sim::set_device(device);
  if (options.guest) start_guest();
  Trainer trainer(options, world, device);
  const bool calls_profiler = world.rank == 0 && !options.profiler_api.empty();
  for (int step = 0; step <= options.steps; ++step) {
    if (calls_profiler && step == options.profiler_api[0]) sim::cudaProfilerStart();
    if (calls_profiler && step == options.profiler_api[1]) sim::cudaProfilerStop();
    if (step < options.steps) trainer.step(step);
  }
  if (options.run_ahead) sim::synchronize();
  std::printf("sim-train: rank %d of %d launched %ld kernels in %d steps\n", world.rank, world.size,
              (options.graph ? 3L + (world.size > 1 ? 1 : 0) : 4L * options.layers + 2) * options.steps,
              options.steps);
}

}  // namespace

int main(int count, char** words) try {
  Options options;
  CLI::App app(
      "A data-parallel training loop on the simulated GPU. Runs alone, or under srun, mpirun or torchrun.");
  app.add_option("--steps", options.steps, "Number of steps")
      ->check(CLI::NonNegativeNumber)
      ->capture_default_str();
  app.add_option("--step-ms", options.step_ms, "Length of a step")
      ->check(CLI::NonNegativeNumber)
      ->capture_default_str();
  app.add_option("--layers", options.layers, "A step has 4 kernels for each, and 2 more")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  app.add_option("--slow-rank", options.slow_rank, "The rank that is late in every step");
  app.add_option("--slow-ms", options.slow_ms, "By how much")->check(CLI::NonNegativeNumber);
  app.add_option("--slow-cause", options.slow_cause, "Why")
      ->check(CLI::IsMember({"host", "gpu"}))
      ->capture_default_str();
  app.add_flag("--all-slow", options.all_slow, "Every rank is late");
  app.add_option("--slow-from", options.slow_from, "Only from this step on, which counts from 0");
  app.add_option("--slow-until", options.slow_until, "Only before this step");
  app.add_flag("--graph", options.graph, "Capture a step's kernels and its all-reduce once, and replay them");
  app.add_option("--leak-mb", options.leak_mb, "Each step takes this much of the GPU's memory for good");
  app.add_option("--profiler-api", options.profiler_api,
                 "Rank 0 calls cudaProfilerStart before step A, and Stop before B")
      ->delimiter(':')
      ->expected(2)
      ->type_name("A:B");
  app.add_flag("--no-nvtx", options.no_nvtx, "Have no NVTX ranges but NCCL's");
  app.add_option("--hang-at", options.hang_at,
                 "In this step the slow rank makes the file 'hung', and stops for good");
  app.add_flag("--run-ahead", options.run_ahead, "Do not wait for the GPU after each step");
  app.add_flag("--guest", options.guest, "Run a second profiler too");
  CLI11_PARSE(app, count, words);
  train(options);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "sim-train: %s\n", error.what());
  return 1;
}
