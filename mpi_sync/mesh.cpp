#include "mpi_sync/mesh.hpp"

#include <mpi.h>
#include <sched.h>
#include <sys/prctl.h>

#include <climits>
#include <stdexcept>

namespace gpu_profile {
namespace {

void check(int result, const char* action) {
  if (result != MPI_SUCCESS) throw std::runtime_error(std::string("MPI failed to ") + action);
}

}  // namespace

struct Mesh::Transfer {
  Letter letter;
  MPI_Request request = MPI_REQUEST_NULL;

  bool done() {
    int flag = 0;
    check(MPI_Test(&request, &flag, MPI_STATUS_IGNORE), "reach another agent");
    return flag != 0;
  }
};

Mesh::Mesh(std::function<void(Time)> while_waiting) : while_waiting_(std::move(while_waiting)) {
  int provided = 0;
  check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided), "start");
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  // Else the shortest sleep takes 50 us.
  ::prctl(PR_SET_TIMERSLACK, 1UL);
  MPI_Comm_rank(MPI_COMM_WORLD, &index_);
  MPI_Comm_size(MPI_COMM_WORLD, &size_);
  // A node's children differ from it in one of the bits below its lowest set one.
  for (int bit = 1; (index_ & bit) == 0 && index_ + bit < size_; bit *= 2)
    children_.insert(children_.begin(), index_ + bit);
}

Mesh::~Mesh() = default;

void Mesh::post(int to, Tag tag, std::string bytes) {
  if (bytes.size() > INT_MAX) throw std::runtime_error("a message between agents is too large");
  const std::lock_guard lock(mutex_);
  Transfer& transfer = sending_.emplace_back(Transfer{{index_, tag, std::move(bytes)}});
  const std::string& sent = transfer.letter.bytes;
  check(MPI_Isend(sent.data(), static_cast<int>(sent.size()), MPI_BYTE, to, static_cast<int>(tag),
                  MPI_COMM_WORLD, &transfer.request),
        "send");
}

void Mesh::post_to_children(Tag tag, const std::string& bytes) {
  for (const int child : children_) post(child, tag, bytes);
}

void Mesh::progress() {
  const std::lock_guard lock(mutex_);
  // A probe that finds nothing may itself bring a message in, so it takes two to be sure.
  for (int misses = 0; misses < 2;) {
    int found = 0;
    MPI_Message message{};
    MPI_Status status{};
    check(MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, &message, &status), "receive");
    if (found == 0) {
      ++misses;
      continue;
    }
    int size = 0;
    MPI_Get_count(&status, MPI_BYTE, &size);
    Transfer& transfer = receiving_.emplace_back(Transfer{
        {status.MPI_SOURCE, static_cast<Tag>(status.MPI_TAG), std::string(static_cast<size_t>(size), '\0')}});
    check(MPI_Imrecv(transfer.letter.bytes.data(), size, MPI_BYTE, &message, &transfer.request), "receive");
    break;
  }
  for (; !receiving_.empty() && receiving_.front().done(); receiving_.pop_front()) {
    arrived_.push_back(std::move(receiving_.front().letter));
  }
  for (auto at = sending_.begin(); at != sending_.end();)
    at = at->done() ? sending_.erase(at) : std::next(at);
}

std::optional<Letter> Mesh::take(Tag tag, int from) {
  const std::lock_guard lock(mutex_);
  const auto found = std::find_if(arrived_.begin(), arrived_.end(), [&](const Letter& letter) {
    return letter.tag == tag && (from == anyone || letter.from == from);
  });
  if (found == arrived_.end()) return std::nullopt;
  Letter letter = std::move(*found);
  arrived_.erase(found);
  return letter;
}

std::optional<Letter> Mesh::wait_for(Tag tag, int from, Deadline deadline, Pace pace) {
  for (Time nap = 50us;; nap = std::min<Time>(nap * 5 / 4, 2ms)) {
    progress();
    if (auto letter = take(tag, from)) return letter;
    if (deadline.passed()) return std::nullopt;
    if (is_receiving()) {
      ::sched_yield();
    } else if (pace == Pace::nap) {
      nap_for(nap);
    } else {
      spin();
    }
  }
}

// Yielding lets a peer on the same CPU answer at once. But it gives any other process a whole time slice,
// even one of the lowest priority, so once that has happened, it sleeps instead for a while.
void Mesh::spin() {
  if (!yield_again_.passed()) return std::this_thread::sleep_for(5us);
  const Deadline slice(500us);
  ::sched_yield();
  if (slice.passed()) yield_again_ = Deadline(10ms);
}

void Mesh::complete_sends(Deadline deadline) {
  for (progress(); is_sending() && !deadline.passed(); progress()) nap_for(200us);
}

void Mesh::nap_for(Time time) const {
  if (std::this_thread::get_id() == owner_) return while_waiting_(time);
  std::this_thread::sleep_for(time);
}

bool Mesh::is_sending() {
  const std::lock_guard lock(mutex_);
  return !sending_.empty();
}

bool Mesh::is_receiving() {
  const std::lock_guard lock(mutex_);
  return !receiving_.empty();
}

void Mesh::leave() {
  complete_sends(Deadline(1s));
  MPI_Finalize();
}

}  // namespace gpu_profile
