// A C++ program for the simulated GPU, whose host computes and sleeps between steps. The tests build it with
// -O2, as a program and as a library for Python, and find its lines by their comments.
#include <unistd.h>

#include <ctime>

extern "C" void sim_run_kernels(int device, int count);

namespace solver {

volatile double sink = 0;

template <class Real>
struct Mesh {
  [[gnu::always_inline]] void smooth() const {
    for (int cell = 0; cell < cells; ++cell) sink = sink * weight + 1;  // line: smooth
  }

  // It goes by its own CPU time, so that it is seen running however busy the machine is.
  [[gnu::noinline]] void refine(clock_t ticks) const {
    for (const clock_t end = clock() + ticks; clock() < end;) smooth();  // line: refine
  }

  int cells = 100000;
  Real weight = 0.5;
};

[[gnu::noinline]] void rest() {
  usleep(10000);  // line: rest
  sink = 0;
}

[[gnu::noinline]] void advance() {
  sim_run_kernels(0, 3);  // line: advance
  sink = 0;
}

}  // namespace solver

extern "C" [[gnu::noinline]] void solve(int steps) {
  const solver::Mesh<double> mesh;
  for (int step = 0; step < steps; ++step) {
    mesh.refine(CLOCKS_PER_SEC / 50);  // line: calls refine
    solver::rest();                    // line: calls rest
    solver::advance();                 // line: calls advance
  }
}

int main(int count, char** /*words*/) {
  solve(count > 1 ? 5 : 30);  // line: main
  return 0;
}
