// Ranges, and what some of them stand for: NCCL's calls, PyTorch's operators and the samples of Python.
#include "core/import/kineto/operator_arguments.hpp"
#include "core/import/nsys/nvtx.hpp"
#include "core/import/nsys/samples.hpp"
#include "core/model/automatic_ranges.hpp"

namespace gpu_profile::nsys {
namespace {

// Numbers the calls of one process, as our collector does.
class NcclCounter {
 public:
  void add(const std::string& name, const Payload& payload, const NvtxRow& row, ProcessWriter& writer) {
    // A real process has a few for each of its peers.
    constexpr size_t most_channels = 1 << 16;
    if (!payload.numbers.contains(bytes_field)) return;
    recording::NcclCall call{writer.ticks(row.span().start),
                             row.thread(),
                             writer.id_of(name),
                             static_cast<uint64_t>(payload.get(communicator_field, 0)),
                             recording::unnumbered,
                             static_cast<uint64_t>(payload.get(bytes_field, 0)),
                             static_cast<int32_t>(payload.get("Peer rank", -1)),
                             static_cast<int32_t>(payload.get("Root", -1))};
    const bool receives = name == "ncclRecv";
    // A put has a peer, but no receive and no kernel.
    if (call.peer >= 0 && !receives && name != "ncclSend") return;
    if (call.communicator != 0 && counts_.size() < most_channels) {
      const auto [count, is_new] = counts_.try_emplace({call.communicator, call.peer, receives});
      if (is_new)
        writer.add(recording::Communicator{
            .time = call.time, .call = name, .id = call.communicator, .peer = call.peer});
      // The ranks of a capture that begins later may each have missed another number of calls. One thread may
      // also make the calls of several GPUs. Such kernels are matched by their times instead.
      if (writer.process.whole_communicators.contains(call.communicator) && writer.process.gpus.size() == 1)
        call.sequence = count->second++;
    }
    writer.add(call);
  }

 private:
  std::map<std::tuple<uint64_t, int32_t, bool>, uint64_t> counts_;  // by communicator, peer and direction
};

// emit_nvtx names a range "aten::mm, seq = 7, op_id = 31, sizes = [[8, 4], [4, 2]], input_op_ids = [...]".
void add_pytorch_event(const std::string& whole, uint32_t thread, Span span, ProcessWriter& writer) {
  constexpr std::string_view sizes_key = ", sizes = ";
  const std::string plain = without_op_suffixes(whole);
  const size_t sizes = std::min(plain.find(sizes_key), plain.size());
  const std::string_view name = std::string_view(plain).substr(0, sizes);
  if (name.starts_with(recording::optimizer_range) || name.starts_with(recording::loader_range))
    return writer.add_range(recording::torch_domain, name, thread, span);
  const bool is_backward = name.starts_with("autograd::engine::evaluate_function");
  if (!writer.holds(span) || !(name.starts_with("aten::") || is_backward)) return;
  const std::string_view dims =
      std::string_view(plain).substr(std::min(sizes + sizes_key.size(), plain.size()));
  const std::string inputs =
      dims.empty() ? "" : recording::inputs_text(kineto::read_inputs({dims, "", "", ""}));
  writer.add(recording::Operator{writer.ticks(span.start), ProcessWriter::length(span), thread,
                                 writer.id_of(name), writer.id_of(inputs), 0,
                                 is_backward ? recording::operator_mark::backward : uint8_t{0}});
}

class NvtxFeed {
 public:
  explicit NvtxFeed(Feeds& feeds)
      : database_(feeds.database),
        capture_(feeds.capture),
        payloads_(database_),
        samples_(Samples::add_to(feeds)) {}

  void take(const Rows& rows, ProcessWriter& writer) {
    const NvtxRow row(rows, database_, capture_);
    const Span span = row.span();
    if (!writer.holds({span.start, span.start})) return;
    const std::string_view domain = row.domain(writer.process);
    if (row.is(NvtxType::mark) && domain == python_domain)
      return samples_->add_python(row.payload(payloads_).frames, row.thread(), span.start, writer);
    // Nsight Systems makes a range of each wait for Python's lock, and of the calls of MPI that have no
    // table.
    const bool is_of_nsys = domain == "GIL Trace" || (domain == recording::mpi_domain_name &&
                                                      !capture_.is_ours && database_.has("MPI_RANKS"));
    if (!row.is_range() || span.end < span.start || is_of_nsys) return;
    const std::string name(row.name());
    writer.add_range(domain, name, row.thread(), span);
    if (capture_.is_ours) return;
    if (is_automatic_range(name)) add_pytorch_event(name, row.thread(), span, writer);
    if (domain != "NCCL" || !row.has_payload()) return;
    if (std::exchange(counted_, writer.process.id) != writer.process.id) counter_ = {};
    counter_.add(name, row.payload(payloads_), row, writer);
  }

 private:
  Database& database_;
  const Capture& capture_;
  PayloadReader payloads_;
  std::shared_ptr<Samples> samples_;
  std::optional<uint32_t> counted_;  // the process of `counter_`
  NcclCounter counter_;
};

}  // namespace

void add_nvtx_feeds(Feeds& feeds) {
  const auto feed = std::make_shared<NvtxFeed>(feeds);
  feeds.all.push_back(
      {feeds.database.query(
           nvtx_table, NvtxRow::select(feeds.capture) + " ORDER BY 1, 2, [end] IS NOT NULL, 3 DESC, rowid"),
       [feed](const Rows& rows, ProcessWriter& writer) { feed->take(rows, writer); }});
}

}  // namespace gpu_profile::nsys
