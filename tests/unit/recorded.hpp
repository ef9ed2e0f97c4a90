// A recorder that writes into a scratch folder, and what it has written, for the collector's tests.
#pragma once

#include <fcntl.h>

#include "core/collector/recorder.hpp"
#include "core/recording/reader.hpp"
#include "tests/unit/unit.hpp"

namespace unit {

struct RecordedFile {
  const std::string path = scratch_folder() + "/test.gpurec";

  [[nodiscard]] gpu_profile::Descriptor create() const {
    return gpu_profile::Descriptor(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600));
  }

  // One value from each row of that kind, in the order of the file.
  template <class Row, class Value>
  [[nodiscard]] std::vector<Value> column(Value Row::*member) const {
    std::vector<Value> values;
    for (gpu_profile::recording::Reader reader(path); reader.next();) {
      for (const Row& row : reader.tables().rows<Row>()) values.push_back(row.*member);
    }
    return values;
  }

  // As "name=value".
  [[nodiscard]] std::vector<std::string> facts() const {
    std::vector<std::string> lines = column(&gpu_profile::recording::Fact::name);
    const std::vector<std::string> values = column(&gpu_profile::recording::Fact::value);
    for (size_t index = 0; index < lines.size(); ++index) lines[index] += "=" + values[index];
    return lines;
  }

  // The tests use a call's correlation id to tell which events were kept.
  [[nodiscard]] std::vector<uint32_t> calls() const {
    return column(&gpu_profile::recording::CudaCall::correlation);
  }
};

// Its thread does not exist, so the recorder adds no fact with that thread's name.
inline void add_call(gpu_profile::Recorder& recorder, uint32_t correlation) {
  recorder.batch().add(gpu_profile::recording::CudaCall{gpu_profile::ticks_now(), 1, correlation, UINT32_MAX,
                                                        recorder.dictionary().id_of("cudaLaunchKernel")});
}

}  // namespace unit
