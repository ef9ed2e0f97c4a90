#include "core/collector/sources/nvtx/nvtx_handlers.hpp"

#include <pthread.h>

#include <cstring>

#include "core/collector/program_triggers.hpp"
#include "core/collector/sources/nccl/graph_captures.hpp"
#include "core/collector/sources/nccl/nccl_source.hpp"
#include "core/collector/sources/nvtx/library_calls.hpp"
#include "core/collector/sources/nvtx/nvtx_events.hpp"
#include "core/collector/sources/progress/step_events.hpp"

namespace gpu_profile {
namespace {

using recording::Edge;
using Attributes = const nvtxEventAttributes_t*;

struct ThreadState {
  EventPool::Cursor cursor;
  Ticks last_event;
  std::array<uint32_t, NvtxDomain::max_count> depths;
  std::string_view nccl_call;  // the latest one; NCCL's names are registered, so they stay valid
  OpenLibraryCall library_call;
};
constinit thread_local ThreadState thread_state{};

static_assert(NvtxEvent::max_name_size <= ProgramTriggers::longest_name);

std::atomic<uint64_t> last_range_id{0};

// The text of a name, however the program passed it.
class Name {
 public:
  Name() = default;
  explicit Name(const char* text) { set(text); }
  explicit Name(const wchar_t* text) { set(text); }
  explicit Name(Attributes attributes) {
    if (attributes == nullptr) return;
    const nvtxMessageValue_t& message = attributes->message;
    if (attributes->messageType == NVTX_MESSAGE_TYPE_ASCII) set(message.ascii);
    if (attributes->messageType == NVTX_MESSAGE_TYPE_UNICODE) set(message.unicode);
    if (attributes->messageType == NVTX_MESSAGE_TYPE_REGISTERED && message.registered != nullptr) {
      text_ = *reinterpret_cast<const std::string*>(message.registered);
    }
  }
  Name(const Name&) = delete;
  Name& operator=(const Name&) = delete;

  [[nodiscard]] std::string_view text() const { return text_; }

 private:
  void set(const char* text) {
    if (text != nullptr) text_ = {text, ::strnlen(text, NvtxEvent::max_name_size)};
  }

  // As UTF-8, whatever the program's locale is.
  void set(const wchar_t* text) {
    size_t size = 0;
    for (; text != nullptr && *text != 0 && size + 4 <= converted_.size(); ++text) {
      const auto code = static_cast<char32_t>(*text);
      const unsigned trailing = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
      constexpr std::array<char32_t, 4> lead{0, 0xc0, 0xe0, 0xf0};
      converted_[size++] = static_cast<char>(lead[trailing] | code >> 6 * trailing);
      for (unsigned left = trailing; left-- > 0;)
        converted_[size++] = static_cast<char>(0x80 | (code >> 6 * left & 0x3f));
    }
    text_ = {converted_.data(), size};
  }

  std::string_view text_ = "";
  std::array<char, NvtxEvent::max_name_size> converted_;
};

const NvtxDomain* domain_of(nvtxDomainHandle_t handle) {
  return reinterpret_cast<const NvtxDomain*>(handle);
}

uint8_t index_of(nvtxDomainHandle_t domain) {
  return domain == nullptr ? 0 : domain_of(domain)->index;
}

bool is_nccl(nvtxDomainHandle_t domain) {
  return domain != nullptr && domain_of(domain)->is_nccl;
}

bool is_of_library(nvtxDomainHandle_t domain) {
  return domain != nullptr && domain_of(domain)->is_library &&
         records_library_calls.load(std::memory_order_acquire);
}

// The highest bit keeps a pushed range apart from any that has a start and an end.
uint64_t identity_of_push(const ThreadState& thread, uint64_t depth, uint8_t domain) {
  return (reinterpret_cast<uint64_t>(&thread) << 16 ^ depth << 8 ^ domain) | 1ULL << 63;
}

bool may_be_step(nvtxDomainHandle_t domain) {
  return steps_need_ranges.load(std::memory_order_acquire) &&
         (domain == nullptr || !(domain_of(domain)->is_nccl || domain_of(domain)->is_library));
}

void tell_triggers(const ThreadState& thread, const NvtxEvent& event, std::string_view name) {
  const bool nests = event.edge == Edge::push || event.edge == Edge::pop;
  const uint64_t identity = nests ? identity_of_push(thread, event.pairing, event.domain) : event.pairing;
  if (event.edge == Edge::push || event.edge == Edge::start)
    range_triggers->range_began(name, identity, event.time);
  if ((event.edge == Edge::pop || event.edge == Edge::end) && identity != 0)
    range_triggers->range_ended(identity, event.time);
}

void store_event(ThreadState& thread, const NvtxEvent& event, std::string_view name,
                 const NcclArguments* nccl) {
  thread.last_event = event.time;
  if (range_triggers != nullptr) tell_triggers(thread, event, name);
  std::byte* place = nvtx_pool.reserve(thread.cursor, event.size());
  if (place == nullptr) return;
  place = static_cast<std::byte*>(::mempcpy(place, &event, sizeof event));
  if (nccl != nullptr) place = static_cast<std::byte*>(::mempcpy(place, nccl, sizeof *nccl));
  if (!name.empty()) std::memcpy(place, name.data(), name.size());
  nvtx_pool.commit(thread.cursor, event.size());
}

void store(ThreadState& thread, Edge edge, nvtxDomainHandle_t domain, uint64_t pairing, std::string_view name,
           const NcclArguments* nccl) {
  store_event(
      thread,
      {ticks_now(), pairing, static_cast<uint16_t>(name.size()), edge, index_of(domain), nccl != nullptr},
      name, nccl);
}

// `source` is whatever Name is made from, or nothing. It is not even read outside a window.
template <class... Source>
void record(ThreadState& thread, Edge edge, nvtxDomainHandle_t domain, uint64_t pairing, Source... source) {
  if (!nvtx_recording.load(std::memory_order_acquire)) return;
  const Name name(source...);
  store(thread, edge, domain, pairing, name.text(), nullptr);
}

template <class Source>
void mark(nvtxDomainHandle_t domain, Source source) noexcept {
  record(thread_state, Edge::mark, domain, 0, source);
}

template <class Source>
nvtxRangeId_t start(nvtxDomainHandle_t domain, Source source) noexcept {
  const uint64_t id = last_range_id.fetch_add(1, std::memory_order_relaxed) + 1;
  if (may_be_step(domain)) step_range_begins(id, Name(source).text(), false);
  record(thread_state, Edge::start, domain, id, source);
  return id;
}

void end(nvtxDomainHandle_t domain, nvtxRangeId_t id) noexcept {
  record(thread_state, Edge::end, domain, id);
  if (may_be_step(domain) && id != 0) step_range_ends(id);
}

template <class Source>
int push(nvtxDomainHandle_t domain, Source source) noexcept {
  ThreadState& thread = thread_state;
  const uint32_t depth = thread.depths[index_of(domain)]++;
  if (may_be_step(domain))
    step_range_begins(identity_of_push(thread, depth, index_of(domain)), Name(source).text());
  if (is_of_library(domain))
    thread.library_call.enter(Name(source).text(), nvtx_recording.load(std::memory_order_acquire));
  else
    record(thread, Edge::push, domain, depth, source);
  return static_cast<int>(depth);
}

void leave_library(ThreadState& thread) {
  const auto call = thread.library_call.leave();
  if (!call || !nvtx_recording.load(std::memory_order_acquire)) return;
  const Ticks now = ticks_now();
  store_event(
      thread,
      {now, now - call->start, static_cast<uint16_t>(call->name.size()), Edge::mark, 0, false, false, true},
      call->name, nullptr);
}

int pop(nvtxDomainHandle_t domain) noexcept {
  ThreadState& thread = thread_state;
  uint32_t& depth = thread.depths[index_of(domain)];
  if (depth == 0) return -1;
  --depth;
  if (is_of_library(domain))
    leave_library(thread);
  else
    record(thread, Edge::pop, domain, depth);
  if (may_be_step(domain)) step_range_ends(identity_of_push(thread, depth, index_of(domain)));
  return static_cast<int>(depth);
}

// For the rare calls that allocate: a program that is out of memory gets a null answer, not our exception.
template <class Work>
auto null_on_failure(Work work) noexcept -> decltype(work()) {
  try {
    return work();
  } catch (const std::exception&) {
    return {};
  }
}

int push_in_domain(nvtxDomainHandle_t domain, Attributes attributes) noexcept {
  if (!is_nccl(domain) || attributes == nullptr) return push(domain, attributes);
  ThreadState& thread = thread_state;
  const Name name(attributes);
  thread.nccl_call = attributes->messageType == NVTX_MESSAGE_TYPE_REGISTERED ? name.text() : "";
  std::optional<NcclArguments> arguments;
  if (attributes->payloadType == NVTX_PAYLOAD_TYPE_EXT && attributes->reserved0 > 0) {
    const auto* payloads = std::bit_cast<const nvtxPayloadData_t*>(attributes->payload.ullValue);
    arguments = null_on_failure([&] { return read_nccl_payloads(name.text(), {payloads, 1}); });
  } else {
    null_on_failure([&] { return capture_nccl_range(name.text()), true; });
  }
  const uint32_t depth = thread.depths[index_of(domain)]++;
  if (nvtx_recording)
    store(thread, Edge::push, domain, depth, name.text(), arguments ? &*arguments : nullptr);
  return static_cast<int>(depth);
}

// NCCL ends the making of a communicator with this, in place of a pop.
int pop_with_payloads(nvtxDomainHandle_t domain, const nvtxPayloadData_t* payloads, size_t count) noexcept {
  if (is_nccl(domain) && payloads != nullptr) {
    null_on_failure([&] { return read_nccl_payloads(thread_state.nccl_call, {payloads, count}); });
  }
  return pop(domain);
}

uint64_t register_schema(nvtxDomainHandle_t domain, const nvtxPayloadSchemaAttr_t* schema) noexcept {
  if (schema == nullptr || (schema->fieldMask & NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_SCHEMA_ID) == 0) return 0;
  return null_on_failure([&] {
    if (is_nccl(domain)) register_nccl_schema(*schema);
    return schema->schemaId;
  });
}

template <class Text>
const NvtxDomain* create_domain(Text text) noexcept {
  return null_on_failure([&] { return create_nvtx_domain(Name(text).text()); });
}

template <class Text>
const std::string* register_string(nvtxDomainHandle_t /*domain*/, Text text) noexcept {
  return null_on_failure([&] { return register_nvtx_string(Name(text).text()); });
}

// A handler as NVTX's older calls want it, which have no domain.
template <auto handler, class... Arguments>
auto in_default_domain(Arguments... arguments) noexcept {
  return handler(nullptr, arguments...);
}

class Table {
 public:
  Table(const NvtxExportTableCallbacks& callbacks, NvtxCallbackModule module) {
    if (callbacks.GetModuleFunctionTable(module, &slots_, &size_) == 0) slots_ = nullptr;
  }

  // NVTX reports the highest id as the size.
  template <class Handler>
  void set(unsigned id, Handler* handler) const {
    if (slots_ == nullptr || id > size_ || slots_[id] == nullptr) return;
    *slots_[id] = reinterpret_cast<NvtxFunctionPointer>(handler);
  }

  template <class Source>
  void set_default_domain(unsigned mark_id, unsigned start_id, unsigned push_id) const {
    set(mark_id, in_default_domain<mark<Source>, Source>);
    set(start_id, in_default_domain<start<Source>, Source>);
    set(push_id, in_default_domain<push<Source>, Source>);
  }

 private:
  NvtxFunctionTable slots_ = nullptr;
  unsigned size_ = 0;
};

bool watch_threads() {
  return nvtx_pool.release_cursors_at_exit() &&
         ::pthread_atfork(nullptr, nullptr, [] { nvtx_pool.discard_all(thread_state.cursor); }) == 0;
}

}  // namespace

bool follow_nvtx_threads() {
  static const bool watching = watch_threads();
  return watching;
}

Ticks push_own_range(const NvtxDomain* domain, const char* name, uint64_t communicator) {
  ThreadState& thread = thread_state;
  const uint32_t depth = thread.depths[domain->index]++;
  if (!nvtx_recording) return ticks_now();
  const NcclArguments arguments{communicator, 0, 0, -1, -1};
  store(thread, Edge::push, reinterpret_cast<nvtxDomainHandle_t>(const_cast<NvtxDomain*>(domain)), depth,
        name, communicator != 0 ? &arguments : nullptr);
  return thread.last_event;
}

Ticks record_own_range(const NvtxDomain* domain, const char* name, Ticks start) {
  ThreadState& thread = thread_state;
  if (!nvtx_recording) return start;
  start = std::max(start, thread.last_event);
  const std::string_view text = name;
  const uint32_t depth = thread.depths[domain->index]++;
  store_event(thread, {start, depth, static_cast<uint16_t>(text.size()), Edge::push, domain->index, false},
              text, nullptr);
  pop_own_range(domain);
  return start;
}

void store_mpi_message(const recording::MpiMessage& row) {
  if (nvtx_recording)
    store_event(thread_state, {thread_state.last_event, 0, sizeof row, Edge::mark, 0, false, true},
                {reinterpret_cast<const char*>(&row), sizeof row}, nullptr);
}

void record_replayed_call(Ticks time, std::string_view name, const NcclArguments& call) {
  if (nvtx_recording.load(std::memory_order_acquire))
    store_event(thread_state, {time, 0, static_cast<uint16_t>(name.size()), Edge::mark, 0, true}, name,
                &call);
}

void pop_own_range(const NvtxDomain* domain) {
  pop(reinterpret_cast<nvtxDomainHandle_t>(const_cast<NvtxDomain*>(domain)));
}

bool install_nvtx_handlers(NvtxGetExportTableFunc_t get_export_table) {
  const auto* callbacks = static_cast<const NvtxExportTableCallbacks*>(get_export_table(NVTX_ETID_CALLBACKS));
  if (!follow_nvtx_threads() || callbacks == nullptr) return false;

  const Table core(*callbacks, NVTX_CB_MODULE_CORE);
  core.set_default_domain<Attributes>(NVTX_CBID_CORE_MarkEx, NVTX_CBID_CORE_RangeStartEx,
                                      NVTX_CBID_CORE_RangePushEx);
  core.set_default_domain<const char*>(NVTX_CBID_CORE_MarkA, NVTX_CBID_CORE_RangeStartA,
                                       NVTX_CBID_CORE_RangePushA);
  core.set_default_domain<const wchar_t*>(NVTX_CBID_CORE_MarkW, NVTX_CBID_CORE_RangeStartW,
                                          NVTX_CBID_CORE_RangePushW);
  core.set(NVTX_CBID_CORE_RangeEnd, in_default_domain<end, nvtxRangeId_t>);
  core.set(NVTX_CBID_CORE_RangePop, in_default_domain<pop>);

  const Table domains(*callbacks, NVTX_CB_MODULE_CORE2);
  domains.set(NVTX_CBID_CORE2_DomainMarkEx, mark<Attributes>);
  domains.set(NVTX_CBID_CORE2_DomainRangeStartEx, start<Attributes>);
  domains.set(NVTX_CBID_CORE2_DomainRangeEnd, end);
  domains.set(NVTX_CBID_CORE2_DomainRangePushEx, push_in_domain);
  domains.set(NVTX_CBID_CORE2_DomainRangePop, pop);
  domains.set(NVTX_CBID_CORE2_DomainRegisterStringA, register_string<const char*>);
  domains.set(NVTX_CBID_CORE2_DomainRegisterStringW, register_string<const wchar_t*>);
  domains.set(NVTX_CBID_CORE2_DomainCreateA, create_domain<const char*>);
  domains.set(NVTX_CBID_CORE2_DomainCreateW, create_domain<const wchar_t*>);
  return true;
}

bool install_nvtx_extension_handlers(const nvtxExtModuleInfo_t& extension) {
  if (extension.moduleId != NVTX_EXT_PAYLOAD_MODULEID || extension.segmentsCount == 0) return false;
  const nvtxExtModuleSegment_t& segment = extension.segments[0];
  const auto set = [&](size_t id, auto* handler) {
    if (id < segment.slotCount) segment.functionSlots[id] = reinterpret_cast<intptr_t>(handler);
  };
  // Other programs' payloads are not read, but their ranges have to nest and pair like any others.
  using Payloads = const nvtxPayloadData_t*;
  constexpr const char* unnamed = "(payload)";
  set(NVTX3EXT_CBID_nvtxPayloadSchemaRegister, register_schema);
  set(NVTX3EXT_CBID_nvtxRangePopPayload, pop_with_payloads);
  set(
      NVTX3EXT_CBID_nvtxRangePushPayload,
      +[](nvtxDomainHandle_t domain, Payloads, size_t) { return push(domain, unnamed); });
  set(
      NVTX3EXT_CBID_nvtxRangeStartPayload,
      +[](nvtxDomainHandle_t domain, Payloads, size_t) { return start(domain, unnamed); });
  set(
      NVTX3EXT_CBID_nvtxRangeEndPayload,
      +[](nvtxDomainHandle_t domain, nvtxRangeId_t id, Payloads, size_t) { end(domain, id); });
  return true;
}

}  // namespace gpu_profile
