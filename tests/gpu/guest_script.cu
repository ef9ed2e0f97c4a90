// guest-script WORD...: a number launches that many kernels and waits for them. Any other word is for the
// second client of CUPTI in tests/programs/sim_guest.cpp, with which this is linked.
#include <cstdlib>

extern "C" void guest(const char* word);

__global__ void work() {}

int main(int count, char** words) {
  for (int word = 1; word < count; ++word) {
    const int kernels = std::atoi(words[word]);
    if (kernels == 0) {
      guest(words[word]);
      continue;
    }
    for (int time = 0; time < kernels; ++time) work<<<1, 1>>>();
    if (cudaDeviceSynchronize() != cudaSuccess) return 1;
  }
}
