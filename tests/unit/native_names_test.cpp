// Naming native frames, and which of them is the user's.
#include "core/load/native_names.hpp"

#include <sys/stat.h>

#include "core/load/function_names.hpp"
#include "core/load/timeline_pieces.hpp"
#include "core/model/samples.hpp"
#include "tests/unit/unit.hpp"

namespace native_names_test {

using namespace gpu_profile;

TEST(functions_have_the_names_that_their_authors_wrote) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"main", "main"},
      {"write@@GLIBC_2.2.5", "write"},
      {"solve._omp_fn.0", "solve"},
      {".omp_outlined.", ".omp_outlined."},
      {"__physics_MOD_mix_layers", "mix_layers"},
      {"__physics_MOD_mix._omp_fn.1", "mix"},
      {"MAIN__", "main program"},
      {"operator_table", "operator_table"},
      {"_ZNK6solver4MeshIdE6refineEl.isra.0", "solver::Mesh::refine"},
      {"_ZN12_GLOBAL__N_14workEv", "work"},
      {"_Z4makeIiESt6vectorIT_SaIS1_EEPKc", "make"},
      {"_Z4nameB5cxx11v", "name"},
      {"_ZZ4mainENKUliE_clEi", "main::lambda"},
      {"_ZNKR4GridclEi", "Grid::operator()"},
      {"_ZN4GridD2Ev", "Grid::~Grid"},
      {"_ZNK4GridltERKS_", "Grid::operator<"},
      {"_ZlsIiERSoS0_RK3BoxIT_E", "operator<<"},
      {"_ZNK4GridcvbEv", "Grid::operator bool"},
      {"operator==<long, int>", "operator=="},
      {"operator<=><long, int>", "operator<=>"},
      {"_Znwm", "operator new"},
      {"_Zbroken", "_Zbroken"},
      {"for_each<main()::<lambda(int)> >", "for_each"}};
  for (const auto& [symbol, name] : cases) EXPECT_EQ(short_function_name(symbol), name);
}

TEST(a_path_that_is_no_module_gives_the_address_and_does_not_hang) {
  const std::string folder = unit::scratch_folder();
  const std::string fifo = folder + "/fifo";
  EXPECT(::mkfifo(fifo.c_str(), 0600) == 0);
  // The last is a module, but not the one that ran.
  for (const std::string& path : std::vector<std::string>{fifo, folder, folder + "/missing", "/dev/zero", "",
                                                          "[vdso]", "/proc/self/maps", "/proc/self/exe"})
    EXPECT(name_native_frame({path, "00ff", 0x1a2b}) == Stack{{"0x1a2b", path, 0, true}});
}

TEST(under_python_only_the_frames_below_the_interpreter_are_kept) {
  const std::vector<NativeAddress> frames{{"/none/bin/python3.12", "1", 1},
                                          {"/none/_C.cpython-312.so", "1", 2},
                                          {"/none/libpython3.12.so.1.0", "1", 3},
                                          {"/none/libtorch_python.so", "1", 4},
                                          {"/none/libtorch.so", "1", 5}};
  EXPECT_EQ(name_native_stack(frames, false).size(), 5);
  EXPECT(name_native_stack(frames, true) ==
         Stack{{"0x4", "/none/libtorch_python.so", 0, true}, {"0x5", "/none/libtorch.so", 0, true}});
}

// The frames are those of tests/gpu/host_causes.cu, as nvcc 13 builds it.
TEST(the_users_native_frame_is_above_the_stubs_of_nvcc_and_the_libraries) {
  const auto own_of = [](Stack stack) {
    stack.insert(stack.begin(), {{"_start", "/home/a/run", 0}, {"main", "/home/a/run.cu", 158}});
    for (Frame& frame : stack) frame.is_native = true;
    return frame_text(stack.at(own_frame(stack, {}).value()));
  };
  const Frame stub{"__device_stub__Z6advectPf", "/tmp/tmpxft_000025a9_00000000-6_run.cudafe1.stub.c", 16};
  const Frame runtime{"libcudart_static_4d8b33a1", "/home/a/run", 0};
  EXPECT_EQ(own_of({{"advance", "/home/a/run.cu", 137}, {"advect", "/home/a/run.cu", 49}, stub, runtime}),
            "run.cu:137 in advance");
  // The kernel's own host function has jumped to the stub, and left no frame.
  EXPECT_EQ(own_of({{"advance", "/home/a/run.cu", 137}, stub, runtime}), "run.cu:137 in advance");
  EXPECT_EQ(own_of({{"cuda_step", "/home/a/run.cu", 88},
                    {"cudaMalloc", "/opt/cuda/include/cuda_runtime.h", 879},
                    {"cudaMalloc", "/home/a/run", 0},
                    {"0x1a2b", "/usr/lib64/libcuda.so.1", 0}}),
            "run.cu:88 in cuda_step");
  EXPECT_EQ(own_of({{"std::mutex::lock", "/usr/include/c++/12/bits/std_mutex.h", 100},
                    {"pthread_mutex_lock", "/usr/lib64/libc.so.6", 0}}),
            "run.cu:158 in main");
  EXPECT_EQ(own_of({{"PMPI_Wait", "/tmp/openmpi/ompi/mpi/c/wait.c", 72},
                    {"mca_pml_ucx_progress", "/tmp/openmpi/ompi/mca/pml/ucx/pml_ucx.c", 600}}),
            "run.cu:158 in main");
  EXPECT_EQ(own_of({{"advance", "/home/a/run", 0}, {"cudaDeviceSynchronize", "/home/a/run", 0}}),
            "advance (run)");
}

TEST(a_call_site_lies_inside_the_call_of_its_own_thread) {
  Timeline timeline;
  timeline.names = {""};
  timeline.threads.resize(2);
  timeline.calls = {{.span = {1000ns, 9000ns}, .thread = 0}, {.span = {4010ns, 5000ns}, .thread = 1}};
  ArgumentStore arguments;
  const auto add = [&](Time time, Index thread, uint8_t marks) {
    Slice slice{.span = {time, time}, .thread = thread, .category = Category::sample};
    arguments.set(slice, {0, 0, marks, 0, 0, 0}, timeline);
    timeline.list_of(Category::sample).push_back(slice);
  };
  constexpr uint8_t call_site = recording::sample_mark::call_site;
  add(995ns, 0, call_site);
  add(996ns, 0, 0);
  add(4000ns, 0, call_site);
  add(7000ns, 1, call_site);
  add(9005ns, 0, call_site);
  link_launches(timeline);
  std::vector<Time> times;
  for (const Slice& slice : timeline.slices_of(Category::sample)) times.push_back(slice.span.start);
  EXPECT_EQ(times, std::vector<Time>{996ns, 1000ns, 4000ns, 7000ns, 8999ns});
}

}  // namespace native_names_test
