// What is read of threads from the kernel.
#include <fcntl.h>
#include <sys/syscall.h>

#include "core/collector/sources/threads/thread_state.hpp"
#include "tests/unit/unit.hpp"

namespace threads_test {

using namespace gpu_profile;
using recording::ThreadState;

SeenState in_call(long number, uint64_t first, uint64_t second = 0) {
  int descriptor = 0;
  return state_in_call(
      fmt::format("{} {:#x} {:#x} 0x0 0x0 0x0 0x0 0x7ffc10 0x401234\n", number, first, second), "/proc/self",
      MemoryOfProcess(::getpid()), descriptor);
}

TEST(a_call_tells_the_state_and_the_object) {
  EXPECT(may_read_memory());
  const Descriptor file(::open("/dev/null", O_RDONLY | O_CLOEXEC));
  const int number = file.get();
  const SeenState reading = in_call(SYS_read, static_cast<uint64_t>(number));
  EXPECT(reading.state == ThreadState::io && reading.object == "/dev/null");
  EXPECT(reading.blocked && reading.blocked->stack_pointer == 0x7ffc10 &&
         reading.blocked->instruction == 0x401234);
  EXPECT_EQ(in_call(SYS_ppoll, reinterpret_cast<uint64_t>(&number), 1).object, "/dev/null");
  EXPECT_EQ(in_call(SYS_openat, 0, reinterpret_cast<uint64_t>("data/1.jpg")).object, "data/1.jpg");
  EXPECT_EQ(in_call(SYS_openat, static_cast<uint32_t>(AT_FDCWD), 8).object, "");
  EXPECT_EQ(in_call(SYS_futex, 0x1234).futex, 0x1234);
  EXPECT_EQ(in_call(SYS_pselect6, 0).state, ThreadState::sleep);
  EXPECT_EQ(in_call(SYS_pselect6, 4).state, ThreadState::io);
  EXPECT_EQ(in_call(SYS_ioctl, 0).state, ThreadState::device);
  EXPECT_EQ(in_call(SYS_mmap, 0).state, ThreadState::unknown);
}

TEST(a_bad_address_spoils_only_its_own_piece) {
  EXPECT(may_read_memory());
  const int from = 5;
  std::array<int, 3> to{};
  const auto address = reinterpret_cast<uint64_t>(&from);
  std::array pieces{MemoryPiece{address, 4, to.data()}, MemoryPiece{8, 4, &to[1]},
                    MemoryPiece{address, 4, &to[2]}};
  MemoryOfProcess(::getpid()).read_pieces(pieces);
  EXPECT(pieces[0].was_read && !pieces[1].was_read && pieces[2].was_read);
  EXPECT_EQ(to, std::array{5, 0, 5});
}

TEST(tenths_add_up_to_the_time_that_was_run_and_waited) {
  CpuShares shares;
  recording::ThreadSample sample;
  uint32_t ran = 0, queued = 0;
  for (int tick = 0; tick <= 102; ++tick) {
    // A wait of two ticks shows all at once.
    shares.take(tick * 10ms, std::min(tick, 100) * 2400us, tick < 50 ? 0ms : 20ms, 10, sample);
    EXPECT(sample.ran + sample.queued <= 10);
    ran += sample.ran;
    queued += sample.queued;
  }
  EXPECT_EQ(ran, 240);
  EXPECT_EQ(queued, 20);
}

}  // namespace threads_test
