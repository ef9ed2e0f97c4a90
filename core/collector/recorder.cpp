#include "core/collector/recorder.hpp"

#include <system_error>
#include <utility>

#include "core/recording/facts.hpp"

namespace gpu_profile {
namespace {

// A batch of this many rows is written at once, which bounds its memory at a few megabytes.
constexpr size_t large_batch_rows = 32768;
// An empty chunk shows that the process still lives. The pause between two is this share of the time for
// which there have been no rows, within these bounds, so that a long silence takes little room.
constexpr int heartbeat_divisor = 8;
constexpr Time shortest_heartbeat = 100ms;
constexpr Time longest_heartbeat = 5s;
// A chunk holds what happened up to this long before it was written, so --gpu-profile-keep keeps that more.
constexpr Time chunk_lag = 500ms;
// The dictionaries start afresh after this much memory, and after this much of the file.
constexpr size_t dictionary_span = 4 << 20;
// They also do for a window after this much of the file, so that its report need not read the earlier ones.
constexpr size_t dictionary_span_before_window = 128 << 10;

// A call of cudaProfilerStart is seen only when CUPTI returns its buffer, which may take 10 s.
constexpr Time look_back_time = 15s;
// This is the memory that it may take meanwhile.
constexpr size_t most_look_back_bytes = 8 << 20;
// The look-back is dropped in segments of at most this size, each of which repeats the names that it uses.
constexpr Time segment_time = 1s;
constexpr size_t segment_bytes = most_look_back_bytes / 8;

}  // namespace

Recorder::Recorder(const Settings& settings, std::function<Descriptor()> new_file)
    : series_(std::move(new_file)), keeps_latest_(settings.keep.has_value()) {
  if (settings.keep) series_.keep_only(*settings.keep + chunk_lag, settings.max_size);
}

void Recorder::add_facts(const Fields& facts, Ticks time) {
  for (const auto& [name, value] : facts) batch_.add(recording::Fact{time, name, value});
}

void Recorder::add_problem(const CollectorProblem& problem) {
  add_facts({{recording::fact::problem_prefix + std::string(problem.kind()), problem.what()}});
}

void Recorder::add_loss(recording::LossCause cause, uint64_t count) {
  if (count > 0) batch_.add(recording::Loss{ticks_now(), cause, count});
}

bool Recorder::open() {
  if (!series_.open()) return false;
  // A first anchor, so that the rate of the ticks is known even if only one more chunk follows.
  recording::Batch description;
  std::swap(description.rows<recording::Fact>(), batch_.rows<recording::Fact>());
  for (const recording::Fact& row : series_.facts(created_.ticks)) description.add(row);
  description.rows<recording::Device>() = batch_.rows<recording::Device>();
  series_.remember(description);
  write_or_close([&] { series_.append(encoder_.encode(description, created_, whole_until_)); });
  return true;
}

void Recorder::look_back() {
  if (looks_back_) return;
  write();
  looks_back_ = true;
  dropped_until_.reset();
  if (is_open()) forget_dictionary();
}

std::optional<Ticks> Recorder::stop_looking_back(Ticks since) {
  if (!std::exchange(looks_back_, false)) return std::nullopt;
  write_or_close([&] {
    // The rows in hand may use the dictionary of the last segment.
    for (; !look_back_.empty(); look_back_.pop_front()) {
      if (look_back_.front().until < since && (look_back_.size() > 1 || dictionary_is_new_)) {
        dropped_until_ = look_back_.front().until;
        continue;
      }
      for (std::string& chunk : look_back_.front().chunks) series_.append(std::move(chunk));
    }
  });
  look_back_bytes_ = 0;
  return dropped_until_;
}

void Recorder::write(bool shows_life) {
  if (!is_open() || (batch_.size() == 0 && !(shows_life && heartbeat_.passed()))) return;
  if (before_encoding) before_encoding();
  if (on_batch) on_batch();
  if (batch_.size() > 0) last_rows_ = monotonic_now();
  heartbeat_ = Deadline(std::clamp<Time>((monotonic_now() - last_rows_) / heartbeat_divisor,
                                         shortest_heartbeat, longest_heartbeat));
  add_facts(thread_names_.take_facts(batch_.rows<recording::CudaCall>()));
  const bool has_work = holds_work();
  if (keeps_latest_) note_pause();
  series_.remember(batch_);
  if (has_work) last_work_ = monotonic_now();
  write_or_close([&] {
    if (looks_back_) return add_to_look_back();
    const bool has_names = !batch_.rows<recording::LaunchConfig>().empty();
    std::string chunk = encode_events();
    // A chunk with kernels' names says little about the size of the next.
    if (!has_names) last_chunk_size_ = chunk.size();
    series_.append(std::move(chunk));
    // A job that hangs has to keep what led up to that, however many ranges its other threads go on making.
    // So time counts only while there is work, and a file with none is written over itself.
    file_has_work_ |= has_work;
    const bool is_due = series_.is_full() || (has_work && series_.is_old());
    if ((is_due &&
         series_.turn_over(encoder_, take_anchor(), whole_until_, std::exchange(file_has_work_, false))) ||
        dictionary_.memory() > dictionary_span || series_.size() - size_at_forget_ > dictionary_span) {
      forget_dictionary();
    }
  });
}

// A report keeps the stretch before the last work, and finds that here without reading the events.
void Recorder::note_pause() {
  const auto see = [&](const auto& rows) {
    for (const recording::GpuEvent& work : rows) {
      if (work.progress == recording::Progress::finished)
        work_ended_ = std::max(work_ended_, work.start + work.duration);
    }
  };
  const Ticks before = work_ended_;
  see(batch_.rows<recording::Kernel>());
  see(batch_.rows<recording::Copy>());
  const bool pauses = work_ended_ != 0 && work_ended_ == before;
  if (std::exchange(noted_pause_, pauses) != pauses)
    add_facts({{recording::fact::paused, pauses ? "1" : ""}}, work_ended_);
}

void Recorder::write_if_large() {
  if (batch_.size() >= large_batch_rows || dictionary_.memory() > dictionary_span) write();
}

bool Recorder::nears(uint64_t max_size) const {
  // One chunk's worth is still with the sources, and another comes before they have stopped.
  constexpr uint64_t chunks_to_come = 2;
  return is_open() && series_.size() - size_at_window_ + chunks_to_come * last_chunk_size_ >= max_size;
}

void Recorder::begin_window() {
  if (is_open() && !looks_back_ && series_.size() - size_at_forget_ > dictionary_span_before_window) {
    write();
    forget_dictionary();
  }
  size_at_window_ = series_.size();
}

std::string Recorder::encode_events() {
  return encoder_.encode(batch_, take_anchor(), whole_until_,
                         std::exchange(dictionary_is_new_, false) ? recording::chunk_stands_alone : 0);
}

// What describes the process is written all the same.
void Recorder::add_to_look_back() {
  recording::Batch description;
  std::swap(description.rows<recording::Fact>(), batch_.rows<recording::Fact>());
  std::swap(description.rows<recording::Device>(), batch_.rows<recording::Device>());
  std::swap(description.rows<recording::Communicator>(), batch_.rows<recording::Communicator>());
  std::swap(description.rows<recording::FailedAllocation>(), batch_.rows<recording::FailedAllocation>());
  if (description.size() > 0) series_.append(encoder_.encode(description, take_anchor(), 0));
  if (batch_.size() == 0) return;

  if (dictionary_is_new_ || look_back_.empty()) look_back_.emplace_back();
  Segment& segment = look_back_.back();
  const size_t size = segment.chunks.emplace_back(encode_events()).size();
  segment.size += size;
  segment.until = ticks_now();
  look_back_bytes_ += size;
  if (monotonic_now() - segment.began >= segment_time || segment.size > segment_bytes ||
      dictionary_.memory() > dictionary_span)
    forget_dictionary();
  for (; look_back_.size() > 2 &&
         (look_back_bytes_ > most_look_back_bytes || monotonic_now() - look_back_[1].began > look_back_time);
       look_back_.pop_front()) {
    look_back_bytes_ -= look_back_.front().size;
    dropped_until_ = look_back_.front().until;
  }
}

void Recorder::forget_dictionary() {
  dictionary_.forget();
  dictionary_is_new_ = true;
  size_at_forget_ = series_.size();
}

void Recorder::write_or_close(const std::function<void()>& writing) {
  writing_since_ = monotonic_now();
  try {
    writing();
    writing_since_ = never;
  } catch (const std::exception& error) {
    const auto* refusal = dynamic_cast<const std::system_error*>(&error);
    const bool is_too_large = refusal != nullptr && refusal->code() == std::errc::file_too_large;
    series_.close();
    writing_since_ = never;
    throw WriteFailure(std::string("Recording stopped early: ") + error.what() +
                       (is_too_large
                            ? ". Raise 'ulimit -f', or lower --gpu-profile-max-size."
                            : ". Free some space, or choose another folder with --gpu-profile-output."));
  }
}

}  // namespace gpu_profile
