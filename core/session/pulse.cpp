#include "core/session/pulse.hpp"

#include <type_traits>

#include "core/base/text.hpp"
#include "core/session/control_block.hpp"

namespace gpu_profile {
namespace {

// A pulse is one field. Each number in it ends with this, and a text or a list follows its length.
constexpr char end_of_number = '.';
constexpr const char* pulse_field = "values";

template <class Archive, class Value>
void for_members(Archive& archive, Value& value) {
  if constexpr (std::is_same_v<Value, Arrival>) {
    archive(value.communicator, value.sequence, value.at);
  } else if constexpr (std::is_same_v<Value, PulsedStep>) {
    archive(value.number, value.count, value.end, value.length, value.waited, value.launches, value.is_traced,
            value.first, value.last);
  } else if constexpr (std::is_same_v<Value, PulsedSample>) {
    archive(value.at, value.stack, value.state, value.collects_garbage, value.waits_for_gpu);
  } else if constexpr (std::is_same_v<Value, Pulse>) {
    archive(value.at, value.vitals, value.steps, value.forgets_stacks, value.new_stacks, value.samples);
  } else {
    value.serialize(archive);
  }
}

struct PulseWriter {
  void operator()(const auto&... values) { (write(values), ...); }

  void write(Time time) { write(time.count()); }
  void write(const std::string& value) {
    write(value.size());
    text += value;
  }
  template <class Value>
  void write(const std::optional<Value>& value) {
    write(value.has_value());
    if (value) write(*value);
  }
  template <class Value>
  void write(const std::vector<Value>& values) {
    write(values.size());
    for (const Value& value : values) write(value);
  }
  template <class Value>
  void write(const Value& value) {
    if constexpr (std::is_enum_v<Value>) {
      write(static_cast<unsigned>(value));
    } else if constexpr (std::is_integral_v<Value>) {
      (text += std::to_string(value)) += end_of_number;
    } else {
      for_members(*this, const_cast<Value&>(value));
    }
  }

  std::string text;
};

// After the first fault it reads only zeros.
struct PulseReader {
  void operator()(auto&... values) { (read(values), ...); }

  template <class Number>
  Number number(Number least, Number most) {
    const size_t end = is_whole ? text.find(end_of_number) : std::string_view::npos;
    const auto value =
        end != std::string_view::npos ? parse_number<Number>(text.substr(0, end)) : std::nullopt;
    is_whole = value && *value >= least && *value <= most;
    if (!is_whole) return 0;
    text.remove_prefix(end + 1);
    return *value;
  }

  void read(bool& value) { value = number(0, 1) == 1; }
  void read(Time& time) { time = Time(number<int64_t>(0, never.count())); }
  void read(StepSign& sign) { sign = static_cast<StepSign>(number(0, static_cast<int>(StepSign::given))); }
  void read(recording::ThreadState& state) {
    state = static_cast<recording::ThreadState>(number(0, static_cast<int>(recording::ThreadState::device)));
  }
  void read(std::string& value) {
    const auto size = number<size_t>(0, SIZE_MAX);
    is_whole &= size <= text.size();
    value = text.substr(0, size);
    text.remove_prefix(value.size());
  }
  template <class Value>
  void read(std::optional<Value>& value) {
    if (number(0, 1) == 1) read(value.emplace());
  }
  template <class Value>
  void read(std::vector<Value>& values) {
    for (auto left = number<size_t>(0, SIZE_MAX); left > 0 && is_whole; --left) read(values.emplace_back());
  }
  template <class Value>
  void read(Value& value) {
    if constexpr (std::is_integral_v<Value>) {
      value = number<Value>(0, std::numeric_limits<Value>::max());
    } else {
      for_members(*this, value);
    }
  }

  std::string_view text;
  bool is_whole = true;
};

}  // namespace

Fields to_fields(const Pulse& pulse) {
  PulseWriter writer;
  writer(pulse);
  return {{"type", collector_message::pulse}, {pulse_field, std::move(writer.text)}};
}

std::optional<Pulse> to_pulse(const Fields& message) {
  const std::string text = field(message, pulse_field);
  PulseReader reader{text};
  Pulse pulse;
  reader(pulse);
  const auto is_empty = [](const PulsedStep& step) { return step.count == 0; };
  if (!reader.is_whole || !reader.text.empty() || std::ranges::any_of(pulse.steps, is_empty))
    return std::nullopt;
  return pulse;
}

}  // namespace gpu_profile
