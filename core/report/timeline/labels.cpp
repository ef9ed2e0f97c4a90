#include "core/report/timeline/labels.hpp"

#include <fmt/core.h>

#include "core/model/communicators.hpp"
#include "core/vendor/kernel_classes.hpp"
#include "core/vendor/kernel_names.hpp"

namespace gpu_profile {
namespace {

// A longer name fits in no bar, and a longer fact in no panel.
constexpr size_t longest_event_name = 160, longest_event_fact = 600;

std::string dimensions(uint32_t x, uint32_t y, uint32_t z) {
  return z > 1   ? fmt::format("{} x {} x {}", x, y, z)
         : y > 1 ? fmt::format("{} x {}", x, y)
                 : std::to_string(x);
}

const char* paint_of_state(recording::ThreadState state) {
  using State = recording::ThreadState;
  return state == State::running ? "running"
         : state == State::io    ? "io"
         : state == State::gil   ? "gil"
                                 : "blocked";
}

}  // namespace

std::tuple<recording::ThreadState, Index, bool> shown_state(const HostSample& sample) {
  return {sample.state, sample.object, sample.has(recording::sample_mark::collects)};
}

Labeller::Labeller(const RankView& rank, size_t most_bytes, Excerpt& excerpt)
    : rank_(rank), excerpt_(excerpt), most_bytes_(most_bytes) {
  excerpt.labels = {{"(others)", "other"}};
}

Index Labeller::label_for(const Key& key, const auto& make) {
  if (const auto known = known_.find(key); known != known_.end()) return known->second;
  if (bytes_ > most_bytes_) return 0;
  EventLabel label = make();
  std::erase_if(label.facts, [](const auto& fact) { return fact.second.empty(); });
  label.name = abridged(std::move(label.name), longest_event_name);
  bytes_ += sizeof(Bar) + label.name.size();
  for (auto& [name, value] : label.facts)
    bytes_ += name.size() + (value = abridged(value, longest_event_fact)).size();
  excerpt_.labels.push_back(std::move(label));
  return known_[key] = size_of(excerpt_.labels) - 1;
}

Stack Labeller::add_stack(Index stack, EventLabel& label) {
  const std::vector<Index> nodes = nodes_of_stack(timeline_, stack);
  Stack frames = stack_at(timeline_, stack);
  const std::optional<size_t> own = own_frame(frames, rank_.process.user_code);
  for (size_t place = 0; place < nodes.size(); ++place) {
    const auto [known, is_new] = frames_.try_emplace(nodes[place], size_of(excerpt_.frames));
    if (is_new) {
      Frame& frame = excerpt_.frames.emplace_back(label.stack, frames[place]).second;
      for (std::string* text : {&frame.function, &frame.file})
        bytes_ += (*text = abridged(*text, longest_event_fact)).size();
    }
    label.stack = known->second;
    if (place == own) label.own_frame = label.stack;
  }
  return frames;
}

EventLabel Labeller::described(const GpuWork& work) const {
  const WorkConfig& config = timeline_.configs[work.config];
  const std::string& name = timeline_.names[config.name];
  if (work.kind == WorkKind::copy)
    return {name, "copy", {{"Bytes", format_bytes(static_cast<double>(config.bytes))}}};
  const KernelTraits traits = traits_of_kernel(name);
  const recording::LaunchConfig& launch = config.launch;
  const bool communicates = work.kind == WorkKind::communication;
  EventLabel label{shorten_kernel_name(name), communicates ? "communication" : class_name(traits.work_class)};
  label.facts = {{"Precision", precision_name(traits.precision)},
                 {"Stands for", config.merged > 1 ? counted(config.merged, "kernel") : ""}};
  if (launch.threads() > 0) {
    label.facts.insert(label.facts.end(),
                       {{"Grid", dimensions(launch.grid_x, launch.grid_y, launch.grid_z)},
                        {"Block", dimensions(launch.block_x, launch.block_y, launch.block_z)},
                        {"Registers", std::to_string(launch.registers)},
                        {"Shared memory", format_bytes(launch.shared_bytes)}});
  }
  if (name != label.name) label.facts.emplace_back("Full name", name);
  return label;
}

Index Labeller::of_work(const GpuWork& work) {
  return label_for({Source::work, work.config, work.finished, 0, 0}, [&] {
    EventLabel label = described(work);
    if (!work.finished) label.facts.emplace_back("End", "It had not ended when the recording did.");
    return label;
  });
}

Index Labeller::of_collective(const Collective& collective) {
  const GpuWork* work = collective.work == no_index ? nullptr : &timeline_.work[collective.work];
  const uint64_t kernel = work == nullptr ? 0 : hash_of({work->config, work->finished ? 1U : 2U});
  const uint64_t ranks = 2 * static_cast<uint64_t>(collective.size) + (collective.matched ? 1 : 0);
  return label_for({Source::collective, hash_of({collective.name, kernel}), collective.bytes, ranks, 0}, [&] {
    EventLabel label{rank_.collectives.names[collective.name],
                     collective.matched ? "transfer" : "communication"};
    label.facts = {{"Bytes", collective.bytes > 0 ? format_bytes(static_cast<double>(collective.bytes)) : ""},
                   {"Ranks", collective.size > 0 ? format_count(static_cast<uint64_t>(collective.size)) : ""},
                   {"Waiting", collective.matched ? "" : "Not known, since it has no match on other ranks."},
                   {"Kernel", work == nullptr ? "" : shorten_kernel_name(timeline_.name_of(*work))}};
    if (work != nullptr && !work->finished)
      label.facts.emplace_back("End", "It had not ended when the recording did.");
    return label;
  });
}

Index Labeller::of_slice(const Slice& slice) {
  const Key key{Source::slice, static_cast<uint64_t>(slice.category), slice.name, slice.arguments,
                slice.ended};
  return label_for(key, [&] {
    EventLabel label{timeline_.names[slice.name], slice.category == Category::cuda_call ? "call" : "range"};
    timeline_.for_each_argument(slice, [&](const SliceArgument& argument, uint64_t value) {
      if (argument.name == "stack") add_stack(static_cast<Index>(value), label);
      if (!argument.is_exported || argument.type == ArgumentType::correlation) return;
      label.facts.emplace_back(capitalised(std::string(argument.name)), argument.type == ArgumentType::text
                                                                            ? timeline_.names[value]
                                                                            : format_count(value));
    });
    if (!slice.ended) label.facts.emplace_back("End", "It had not ended when the recording did.");
    return label;
  });
}

Index Labeller::of_stack(Index stack) {
  return label_for({Source::stack, stack, 0, 0, 0}, [&] {
    EventLabel label{"", "library"};
    const Stack frames = add_stack(stack, label);
    const std::optional<size_t> own = own_frame(frames, rank_.process.user_code);
    const std::string called = own ? called_from(frames, *own) : "";
    label.name = frame_text(own ? frames[*own] : frames.back()) + (called.empty() ? "" : " > " + called);
    if (own) label.paint = "own";
    return label;
  });
}

Index Labeller::of_state(const HostSample& sample) {
  const auto [state, object, collects] = shown_state(sample);
  return label_for({Source::state, static_cast<uint64_t>(state), object, collects, 0}, [&] {
    if (sample.has(recording::sample_mark::collects)) return EventLabel{"collecting garbage", "garbage"};
    const std::string on = sample.object == no_index ? "" : ": " + timeline_.names[sample.object];
    return EventLabel{state_text(sample.state) + on, paint_of_state(sample.state)};
  });
}

}  // namespace gpu_profile
