#include "core/export/perfetto/packets.hpp"

#include <protozero/pbf_writer.hpp>

#include "core/base/text.hpp"

namespace gpu_profile::exporting {
namespace {

using Message = protozero::pbf_writer;

// The numbers of the fields, by message, as in Perfetto's perfetto_trace.proto.
namespace trace {
constexpr char packet_key = 1 << 3 | 2;  // field 1, which has a length
}
namespace trace_packet {
constexpr uint32_t timestamp = 8, sequence_id = 10, track_event = 11, interned_data = 12, sequence_flags = 13,
                   track_descriptor = 60;
constexpr uint32_t state_cleared = 1, needs_state = 2;  // flags
}  // namespace trace_packet
namespace track_descriptor {
constexpr uint32_t uuid = 1, name = 2, process = 3, parent_uuid = 5, counter = 8;
constexpr uint32_t process_pid = 1, process_name = 6, counter_unit_name = 6;
}  // namespace track_descriptor
namespace track_event {
constexpr uint32_t category_iids = 3, debug_annotations = 4, type = 9, name_iid = 10, track_uuid = 11,
                   counter_value = 30, double_counter_value = 44, flow_ids = 47, terminating_flow_ids = 48;
constexpr uint32_t slice_begin = 1, slice_end = 2, counter = 4;  // types
}  // namespace track_event
namespace debug_annotation {
constexpr uint32_t name_iid = 1, uint_value = 3, string_value_iid = 17;
}
namespace interned_data {
constexpr std::array<uint32_t, 4> tables{1, 2, 3, 29};  // of categories, names, keys and texts
constexpr uint32_t iid = 1, text = 2;
}  // namespace interned_data

// The ids of other flows begin with a pid, which leaves this bit clear.
void add_meeting_flows(Message& event, std::span<const uint64_t> meetings) {
  for (const uint64_t meeting : meetings)
    event.add_fixed64(track_event::flow_ids, uint64_t{1} << 63 | meeting);
}

}  // namespace

void Packets::add_packet(uint32_t flags, const auto& fill) {
  packet_.clear();
  Message packet(packet_);
  // The first sequence is that of Perfetto's own service.
  packet.add_uint32(trace_packet::sequence_id, pid_ + 2);
  if (flags != 0) packet.add_uint32(trace_packet::sequence_flags, flags);
  fill(packet);
  // A nested Message would have to move the packet once its length is known.
  std::array<char, 1 + protozero::max_varint_length> head{trace::packet_key};
  const int length_bytes = protozero::add_varint_to_buffer(&head[1], packet_.size());
  output_.write(std::string_view(head.data(), 1 + static_cast<size_t>(length_bytes)), packet_);
}

void Packets::add_event(Track track, Time time, uint32_t type, const auto& fill) {
  add_packet(type == track_event::slice_begin ? trace_packet::needs_state : 0, [&](Message& packet) {
    packet.add_int64(trace_packet::timestamp, std::max(time - origin_, Time(0)).count());
    Message event(packet, trace_packet::track_event);
    event.add_uint32(track_event::type, type);
    event.add_uint64(track_event::track_uuid, static_cast<uint64_t>(track));
    fill(event);
  });
}

Packets::Packets(Output& output, uint32_t pid, const std::string& process_name, Time origin)
    : output_(output), pid_(pid), origin_(origin) {
  add_packet(trace_packet::state_cleared, [&](Message& packet) {
    Message track(packet, trace_packet::track_descriptor);
    track.add_uint64(track_descriptor::uuid, unique(0));
    if (pid == 0) return track.add_string(track_descriptor::name, printable(process_name));
    Message process(track, track_descriptor::process);
    process.add_uint32(track_descriptor::process_pid, pid);
    process.add_string(track_descriptor::process_name, printable(process_name));
  });
}

uint64_t Packets::intern(size_t kind, const std::string& text) {
  const auto [known, is_new] = interned_[kind].try_emplace(text, interned_[kind].size() + 1);
  const uint64_t id = known->second;
  if (!is_new) return id;
  add_packet(trace_packet::needs_state, [&](Message& packet) {
    Message tables(packet, trace_packet::interned_data);
    Message entry(tables, interned_data::tables[kind]);
    entry.add_uint64(interned_data::iid, id);
    entry.add_string(interned_data::text, printable(text));
  });
  return id;
}

Packets::Track Packets::add_track(const std::string& name, const std::string& unit) {
  const uint64_t uuid = unique(++tracks_);
  add_packet(0, [&](Message& packet) {
    Message track(packet, trace_packet::track_descriptor);
    track.add_uint64(track_descriptor::uuid, uuid);
    track.add_uint64(track_descriptor::parent_uuid, unique(0));
    track.add_string(track_descriptor::name, printable(name));
    if (!unit.empty())
      Message(track, track_descriptor::counter).add_string(track_descriptor::counter_unit_name, unit);
  });
  return Track{uuid};
}

void Packets::begin(Track track, Time time, const SliceLabel& label) {
  add_event(track, time, track_event::slice_begin, [&](Message& event) {
    event.add_uint64(track_event::category_iids, static_cast<uint64_t>(label.category));
    event.add_uint64(track_event::name_iid, static_cast<uint64_t>(label.name));
    for (const Argument& argument : label.arguments) {
      Message annotation(event, track_event::debug_annotations);
      annotation.add_uint64(debug_annotation::name_iid, static_cast<uint64_t>(argument.key));
      if (const Text* text = std::get_if<Text>(&argument.value)) {
        annotation.add_uint64(debug_annotation::string_value_iid, static_cast<uint64_t>(*text));
      } else {
        annotation.add_uint64(debug_annotation::uint_value, std::get<uint64_t>(argument.value));
      }
    }
    for (const uint32_t flow : label.flows_out) event.add_fixed64(track_event::flow_ids, unique(flow));
    if (label.flow_in) event.add_fixed64(track_event::terminating_flow_ids, unique(*label.flow_in));
    add_meeting_flows(event, label.meetings_at_start);
  });
}

void Packets::end(Track track, Time time, std::span<const uint64_t> meetings) {
  add_event(track, time, track_event::slice_end, [&](Message& event) { add_meeting_flows(event, meetings); });
}

void Packets::count(Track track, Time time, int64_t value) {
  add_event(track, time, track_event::counter,
            [&](Message& event) { event.add_int64(track_event::counter_value, value); });
}

void Packets::count(Track track, Time time, double value) {
  add_event(track, time, track_event::counter,
            [&](Message& event) { event.add_double(track_event::double_counter_value, value); });
}

}  // namespace gpu_profile::exporting
