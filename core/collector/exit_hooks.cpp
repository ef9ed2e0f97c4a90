#include "core/collector/exit_hooks.hpp"

#include <alloca.h>
#include <pthread.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdlib>
#include <cstring>

#include "core/vendor/redirect.hpp"
#include "core/vendor/vendor_library.hpp"

namespace gpu_profile {
namespace {

pid_t collectors_process = 0;

// The child of a vfork shares our memory but not our threads. The callers may be signal handlers, so all
// that they do with the collector is wait for it.
Collector* own_collector() {
  return ::getpid() == collectors_process ? running_collector.load() : nullptr;
}

void finish_at_exit(int status, void* /*argument*/) {
  Collector* running = own_collector();
  if (running == nullptr) return;
  running->look_at_program();
  running->finish(status);
}

// Forked Python workers end this way, past the exit handlers.
[[noreturn]] void finish_and_exit(int status) {
  if (Collector* running = own_collector()) running->finish(status);
  ::_exit(status);
}

// The child has no recording thread, and CUDA does not work in it.
void abandon_in_child() {
  silence_sources();
  if (Collector* parents = running_collector.exchange(nullptr)) parents->abandon_in_child();
}

// `program` is null where it is not named by a path.
template <class Exec>
int save_and_exec(const char* program, Exec exec) {
  // Python searches PATH by trying each folder in turn.
  const bool may_work =
      program == nullptr || std::strchr(program, '/') == nullptr || ::access(program, X_OK) == 0;
  Collector* running = may_work ? own_collector() : nullptr;
  if (running != nullptr) running->save_before_exec();
  const int result = exec();
  if (running != nullptr) running->exec_has_failed();
  return result;
}

template <auto exec, class... Rest>
int exec_with_array(const char* program, Rest... rest) {
  return save_and_exec(program, [&] { return exec(program, rest...); });
}

int exec_descriptor(int program, char* const* words, char* const* variables) {
  return save_and_exec(nullptr, [&] { return ::fexecve(program, words, variables); });
}

// execl, execlp and execle, which must not allocate. The last has the environment after its null word.
template <auto exec, bool has_environment>
int exec_with_list(const char* program, const char* first, ...) {
  va_list list;
  va_start(list, first);
  size_t count = 1;
  for (const char* word = first; word != nullptr; word = va_arg(list, const char*)) ++count;
  char* const* variables = has_environment ? va_arg(list, char* const*) : environ;
  va_end(list);
  auto** words = static_cast<char**>(alloca(count * sizeof(char*)));
  words[0] = const_cast<char*>(first);
  va_start(list, first);
  for (size_t index = 1; index < count; ++index) words[index] = va_arg(list, char*);
  va_end(list);
  return exec_with_array<exec>(program, words, variables);
}

template <size_t index>
int (*real_profiler_stop)() = nullptr;

template <size_t index>
int stop_profiler_and_save() {
  const int result = real_profiler_stop<index>();
  if (Collector* running = own_collector()) running->save();
  return result;
}

// A runtime that was loaded privately is asked for by name. This does not reach a program that has the
// runtime linked in, or that took the function's address before CUDA started, as PyTorch does.
template <size_t index>
void redirect_profiler_stop(const char* name, std::initializer_list<const char*> libraries) {
  std::optional<VendorLibrary> owner = VendorLibrary::find_exporting(name);
  for (const char* library : libraries) {
    if (!owner) owner = VendorLibrary::find_mapped(library);
  }
  if (owner && owner->bind(name, real_profiler_stop<index>))
    redirect_imports(std::array{Redirect(name, stop_profiler_and_save<index>)});
}

}  // namespace

void hook_exits() {
  using Words = char* const*;
  collectors_process = ::getpid();
  redirect_imports(std::array{
      Redirect("_exit", finish_and_exit), Redirect("_Exit", finish_and_exit),
      Redirect("execv", exec_with_array<::execv, Words>),
      Redirect("execvp", exec_with_array<::execvp, Words>),
      Redirect("execve", exec_with_array<::execve, Words, Words>),
      Redirect("execvpe", exec_with_array<::execvpe, Words, Words>), Redirect("fexecve", exec_descriptor),
      Redirect("execl", exec_with_list<::execve, false>), Redirect("execle", exec_with_list<::execve, true>),
      Redirect("execlp", exec_with_list<::execvpe, false>)});
  ::pthread_atfork(nullptr, nullptr, abandon_in_child);
  ::on_exit(finish_at_exit, nullptr);
}

void hook_profiler_stop() {
  redirect_profiler_stop<0>("cudaProfilerStop", {"libcudart.so.13", "libcudart.so.12", "libcudart.so.11.0"});
  redirect_profiler_stop<1>("cuProfilerStop", {"libcuda.so.1"});
}

}  // namespace gpu_profile
