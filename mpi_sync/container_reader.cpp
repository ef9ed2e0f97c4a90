#include "mpi_sync/container_reader.hpp"

#include <deque>
#include <mutex>
#include <thread>

#include "core/base/text.hpp"
#include "core/load/native_names.hpp"

namespace gpu_profile {

struct ContainerReader::Request {
  Container container;
  std::vector<KeptFrame> frames;  // none to let it go
};

struct ContainerReader::Queue {
  std::mutex mutex;
  std::deque<Request> requests;
  bool has_thread = false;
};

ContainerReader::ContainerReader() : queue_(std::make_shared<Queue>()) {}

void ContainerReader::read(const Container& container, const std::string& frames) {
  Request request{container, {}};
  for (const std::string& line : split(frames, '\n')) {
    if (const std::vector<std::string> parts = split(line, '\t'); parts.size() == 3)
      request.frames.push_back({"", parts[2], 0, parts[1], std::strtoull(parts[0].c_str(), nullptr, 16)});
  }
  if (!request.frames.empty()) push(std::move(request));
}

void ContainerReader::read(const Container& container, const Pulse& pulse) {
  Request request{container, {}};
  for (const PulsedStack& stack : pulse.new_stacks) {
    for (const auto* frames : {&stack.python, &stack.native})
      request.frames.insert(request.frames.end(), frames->begin(), frames->end());
  }
  if (!request.frames.empty()) push(std::move(request));
}

void ContainerReader::let_go(Container container) {
  push({std::move(container), {}});
}

bool ContainerReader::is_busy() const {
  const std::lock_guard lock(queue_->mutex);
  return queue_->has_thread;
}

void ContainerReader::push(Request request) {
  // This bounds the memory while a disk stalls.
  constexpr size_t most_requests = 256;
  const std::lock_guard lock(queue_->mutex);
  if (!request.container || queue_->requests.size() == most_requests) return;
  queue_->requests.push_back(std::move(request));
  if (queue_->has_thread) return;
  try {
    std::thread(work, queue_).detach();
    queue_->has_thread = true;
  } catch (const std::system_error&) {
    // The next request tries again.
  }
}

void ContainerReader::work(const std::shared_ptr<Queue>& queue) {
  for (;;) {
    Request request;
    {
      const std::lock_guard lock(queue->mutex);
      queue->has_thread = !queue->requests.empty();
      if (!queue->has_thread) return;
      request = std::move(queue->requests.front());
      queue->requests.pop_front();
    }
    try {
      if (request.frames.empty() && request.container.use_count() == 1) forget_native_modules();
      for (const KeptFrame& frame : request.frames) {
        if (frame.address == 0) {
          request.container->keep_source(frame.file);
          continue;
        }
        for (const Frame& named : name_native_frame({frame.file, frame.build_id, frame.address})) {
          if (named.line != 0) request.container->keep_source(named.file);
        }
      }
    } catch (const std::exception&) {
      // Those frames stay addresses, as for any module that cannot be read.
    }
  }
}

}  // namespace gpu_profile
