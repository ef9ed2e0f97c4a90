#include "core/collector/recorder.hpp"

#include "core/collector/problem.hpp"

namespace gpu_profile {
namespace {

constexpr size_t large_batch_rows = 32768;
constexpr Time longest_heartbeat = 5s;
// The dictionaries start afresh after this much memory, and after this much of the file.
constexpr size_t dictionary_span = 4 << 20;

}  // namespace

void Recorder::add_facts(const Fields& facts, Ticks time) {
  for (const auto& [name, value] : facts) batch_.add(recording::Fact{time, name, value});
}

void Recorder::add_loss(recording::LossCause cause, uint64_t count) {
  if (count > 0) batch_.add(recording::Loss{ticks_now(), cause, count});
}

void Recorder::open(Descriptor file) {
  writer_.emplace(std::move(file));
  // A first anchor, so that the rate of the ticks is known even if only one more chunk follows.
  recording::Batch description;
  std::swap(description.rows<recording::Fact>(), batch_.rows<recording::Fact>());
  description.rows<recording::Device>() = batch_.rows<recording::Device>();
  write_chunk(description, created_);
}

void Recorder::write() {
  if (!writer_ || (batch_.size() == 0 && !heartbeat_.passed())) return;
  if (batch_.size() > 0) last_rows_ = monotonic_now();
  add_facts(thread_names_.take_facts(batch_.rows<recording::Call>()));
  const uint64_t size_before = writer_->size();
  const bool has_names = !batch_.rows<recording::Shape>().empty();
  write_chunk(batch_, take_anchor());
  // A chunk with kernels' names says little about the size of the next.
  if (!has_names) last_chunk_size_ = writer_->size() - size_before;
  heartbeat_ = Deadline(std::clamp<Time>((monotonic_now() - last_rows_) / 8, 100ms, longest_heartbeat));
  if (dictionary_.memory() > dictionary_span || writer_->size() - size_at_forget_ > dictionary_span) {
    dictionary_.forget();
    size_at_forget_ = writer_->size();
  }
}

void Recorder::write_if_large() {
  if (batch_.size() >= large_batch_rows || dictionary_.memory() > dictionary_span) write();
}

bool Recorder::nears(uint64_t max_size) const {
  return writer_ && writer_->size() + 2 * last_chunk_size_ >= max_size;
}

void Recorder::write_chunk(recording::Batch& batch, const recording::Anchor& anchor) {
  try {
    writer_->write(batch, anchor, whole_until_);
  } catch (const std::exception& error) {
    writer_.reset();
    throw CollectorProblem("write-failed",
                           std::string("Recording stopped early: ") + error.what() +
                               ". Free some space, or choose another folder with --gpu-profile-output.");
  }
}

}  // namespace gpu_profile
