#include "core/collector/look_answers.hpp"

#include <unistd.h>

#include "core/collector/look_format.hpp"

namespace gpu_profile {
namespace {

// Looks this far apart tell a thread that stands still from one that happens to be at a line.
constexpr int looks_for_answer = 5;
constexpr Time least_between_looks = 40ms;
// The sources' buffers are not drained meanwhile, so a sampling thread that is slower counts as failed.
constexpr Time one_look_timeout = 500ms;
// These bound an answer at a few megabytes. The threads that matter come first.
constexpr size_t most_threads_in_answer = 24, most_frames_in_answer = 256;
// Finished work is seen every 250 ms, and a busy host may be late.
constexpr Time recent_gpu_work = 1s;

void keep_innermost(ThreadNow& thread) {
  for (std::vector<KeptFrame>* stack : {&thread.python, &thread.native}) {
    if (stack->size() <= most_frames_in_answer) continue;
    stack->erase(stack->begin(), stack->end() - most_frames_in_answer);
    thread.marks |= recording::sample_mark::cut;
  }
}

}  // namespace

// The agent is told beforehand, so that it can name a rank that no longer answers.
bool LookAnswers::tell_identity() {
  const std::vector<recording::Device> gpus = devices_.in_use();
  if (gpus.empty()) return false;
  Fields identity = rank_claims();
  identity.insert({{"type", collector_message::identity},
                   {"pid", std::to_string(::getpid())},
                   {"parent", std::to_string(::getppid())},
                   {"pci", gpus[0].pci}});
  if (gpus[0].use == recording::DeviceUse::worked) identity["worked"] = "1";
  if (identity != told_identity_ && agent_.tell(identity)) told_identity_ = identity;
  return !told_identity_.empty();
}

bool LookAnswers::add_look() {
  std::optional<ThreadsNow> seen = sources_.look_at_threads(one_look_timeout);
  if (!seen || !request_) return false;
  ProcessLook look{std::move(*seen)};
  std::vector<ThreadNow>& threads = look.seen.threads;
  if (threads.size() > most_threads_in_answer) {
    look.seen.left_out += threads.size() - most_threads_in_answer;
    threads.resize(most_threads_in_answer);
  }
  for (ThreadNow& thread : threads) {
    keep_innermost(thread);
    const std::string times =
        read_small_file("/proc/self/task/" + std::to_string(thread.thread) + "/schedstat");
    // A kernel that keeps no such statistics has only zeros.
    if (times.find_first_of("123456789") != std::string::npos) look.run_marks[thread.thread] = times;
  }
  look.gpu_worked = (sources_.is_tracing() ? recorder_.time_without_work()
                                           : monotonic_now() - look.seen.launched) < recent_gpu_work;
  look.gpu_unfinished = sources_.is_tracing() && sources_.awaits_gpu();
  look.blocked_in_cuda = sources_.cuda_thread().is_blocked();
  return write_all(request_->attached.get(), encode_look(look));
}

void LookAnswers::round() noexcept {
  try {
    if (std::optional<Message> request = agent_.take_look_request()) {
      request_ = std::move(request);
      looks_taken_ = 0;
    }
    if (!request_ || !next_look_.passed()) return;
    const std::string id = field(request_->fields, "id");
    const bool has_looked = add_look();
    next_look_ = Deadline(least_between_looks);
    if (has_looked && ++looks_taken_ < looks_for_answer) return;
    request_.reset();
    agent_.report({{"type", collector_message::look}, {"id", id}});
  } catch (const std::exception&) {
    request_.reset();
  }
}

}  // namespace gpu_profile
