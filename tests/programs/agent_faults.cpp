// Preloaded into the agents and their launcher, it makes the fault that the profile's name asks for:
//   fault.STAGE.HOST.frozen   the process stops there
//   fault.STAGE.HOST.stuck    one thread stops there
//   fault.no-pmix             Open MPI does not see Slurm's PMIx, as if it had been built without
#include <mpi.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "core/recording/format.hpp"
#include "mpi_sync/agent_tree.hpp"

namespace {

std::atomic<bool> holds_task{false};

bool is_asked(const std::string& fault) {
  const char* session = std::getenv("SLURM_GPU_PROFILE_SESSION");
  return session != nullptr && std::strstr(session, ("fault." + fault).c_str()) != nullptr;
}

void stall_at(const std::string& stage) {
  std::array<char, 64> host{};
  ::gethostname(host.data(), host.size() - 1);
  // Slurm sends SIGCONT before it ends a step.
  while (is_asked(stage + "." + host.data() + ".frozen")) ::raise(SIGSTOP);
  while (is_asked(stage + "." + host.data() + ".stuck")) ::pause();
}

void hide_launcher() {
  std::vector<std::string> names;
  for (char** variable = environ; *variable != nullptr; ++variable)
    names.emplace_back(*variable, std::strcspn(*variable, "="));
  for (const std::string& name : names) {
    if (name.starts_with("PMIX_") || (name.starts_with("SLURM_") && !name.starts_with("SLURM_GPU_PROFILE")))
      ::unsetenv(name.c_str());
  }
  ::setenv("OMPI_MCA_ess_singleton_isolated", "1", 1);
}

[[gnu::constructor]] void stall_at_start() {
  const std::string program = program_invocation_short_name;
  if (program == "srun") stall_at("launcher");
  if (program == "gpu-profile-agent") stall_at("program");
}

}  // namespace

// The library's own are weak, and are there in the agent alone.
#pragma weak PMPI_Init_thread
#pragma weak PMPI_Isend
#pragma weak PMPI_Finalize

int MPI_Init_thread(int* count, char*** words, int wanted, int* provided) {
  if (is_asked("no-pmix") && std::getenv("OMPI_COMM_WORLD_SIZE") == nullptr) hide_launcher();
  stall_at("before-init");
  const int result = PMPI_Init_thread(count, words, wanted, provided);
  stall_at("after-init");
  return result;
}

// The stages are "clocks", and "data-1", "data-2" and so on for the exchanges of the start and of the end.
int MPI_Isend(const void* bytes, int size, MPI_Datatype type, int to, int tag, MPI_Comm world,
              MPI_Request* request) {
  using gpu_profile::Tag;
  static int data_messages = 0;
  if (tag == static_cast<int>(Tag::ping) || tag == static_cast<int>(Tag::pong)) stall_at("clocks");
  if (tag == static_cast<int>(Tag::data)) stall_at("data-" + std::to_string(++data_messages));
  return PMPI_Isend(bytes, size, type, to, tag, world, request);
}

int MPI_Finalize() {
  stall_at("before-finalize");
  const int result = PMPI_Finalize();
  stall_at("after-finalize");
  return result;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
[[gnu::visibility("default")]] ssize_t sendmsg(int socket, const msghdr* message, int flags) {
  if (const iovec* text = message->msg_iov;
      message->msg_iovlen == 1 &&
      std::string_view(static_cast<const char*>(text->iov_base), text->iov_len).find("type:held") !=
          std::string_view::npos)
    holds_task = true;
  return ::syscall(SYS_sendmsg, socket, message, flags);
}

// The stage is a write of the agent's recording while it holds the node's last task.
[[gnu::visibility("default")]] ssize_t write(int file, const void* bytes, size_t size) {
  using gpu_profile::recording::chunk_magic;
  if (holds_task && size >= sizeof chunk_magic && std::memcmp(bytes, &chunk_magic, sizeof chunk_magic) == 0)
    stall_at("journal");
  return ::syscall(SYS_write, file, bytes, size);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
