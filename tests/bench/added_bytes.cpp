// added-bytes FILE: what the samples and PyTorch's ranges add to a recording in each second, found by
// encoding its chunks with and without them. It counts the second half of the chunks that have kernels, which
// is steady training.
#include <fmt/core.h>

#include <set>

#include "core/recording/reader.hpp"
#include "core/recording/writer.hpp"

using namespace gpu_profile::recording;

int main(int count, char** words) try {
  if (count != 2) throw std::invalid_argument("give one recording");
  struct Added {
    int64_t written_ns;
    double bytes;
    size_t samples;
  };
  std::vector<Added> chunks;
  std::set<Id> torch_domains;
  ChunkEncoder encoder;
  const auto size_of = [&](Batch& batch) { return static_cast<double>(encoder.encode(batch, {}, 0).size()); };
  for (Reader reader(words[1]); reader.next();) {
    Batch whole = reader.tables(), bare = whole;
    for (const String& text : whole.rows<String>()) {
      if (text.text == torch_domain || text.text == async_torch_domain) torch_domains.insert(text.id);
    }
    if (whole.rows<Kernel>().empty()) continue;
    const size_t samples = whole.rows<ThreadSample>().size();
    bare.rows<ThreadSample>().clear();
    bare.rows<Frame>().clear();
    bare.rows<String>().clear();
    std::erase_if(bare.rows<RangeEdge>(), [&](const RangeEdge& edge) {
      return edge.domain == 0 ? edge.edge == Edge::end : torch_domains.contains(edge.domain);
    });
    chunks.push_back({reader.header().anchor.monotonic_ns, size_of(whole) - size_of(bare), samples});
  }
  if (chunks.size() < 4) throw std::invalid_argument("the recording is too short");
  const size_t first = chunks.size() / 2;
  double bytes = 0, samples = 0;
  for (size_t index = first + 1; index < chunks.size(); ++index) {
    bytes += chunks[index].bytes;
    samples += static_cast<double>(chunks[index].samples);
  }
  const double seconds = static_cast<double>(chunks.back().written_ns - chunks[first].written_ns) / 1e9;
  fmt::print("samples and PyTorch's ranges add {:.0f} bytes a second, for {:.0f} samples, over {:.1f} s\n",
             bytes / seconds, samples / seconds, seconds);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "added-bytes: %s\n", error.what());
  return 1;
}
