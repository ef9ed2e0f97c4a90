// The target "recording": a profile goes through the reader, the analysis, and the reports or an export.
#include "core/analysis/kernels/pass.hpp"
#include "core/cli/commands.hpp"
#include "core/pipeline/build.hpp"
#include "core/recording/tables.hpp"
#include "core/report/diff.hpp"
#include "core/report/text.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/fuzz/unpacked.hpp"

namespace fuzz {
namespace {

using namespace gpu_profile;
using namespace gpu_profile::recording;

// What no seed has, and no change of bytes would come upon.
constexpr std::array<std::pair<const char*, const char*>, 48> rare_facts{{
    {"session.option.start", "nvtx:step*@2"},
    {"session.option.start", "profiler-api"},
    {"session.option.start", "manual"},
    {"session.option.start", "20ms"},
    {"session.option.stop", "nvtx:*@3"},
    {"session.option.stop", "50ms"},
    {"session.option.windows", "3"},
    {"session.option.keep", "100ms"},
    {"session.option.step", "forward"},
    {"session.max-job-size", "1000"},
    {"trigger.start", "1"},
    {"trigger.stop", "1"},
    {"trigger.stray-stop", ""},
    {"trigger.matches", "1"},
    {"trigger.names", "a, b"},
    {"tracing.began", ""},
    {"tracing.ended", ""},
    {"full", "1"},
    {"whole", ""},
    {"series", "s"},
    {"part", "1"},
    {"reduced", "1"},
    {"mpi", "traced"},
    {"mpi", "untraced"},
    {"cpus", "0-3,8"},
    {"cupti.shared", ""},
    {"imported", "t.json"},
    {"role", "supervisor"},
    {"collectors", "0"},
    {"parent-pid", "1000"},
    {"thread.1001", "pt_autograd_0"},
    {"problem.collector-not-loaded", "Why."},
    {"counter-problem.counters-denied", "Why."},
    {"ended", "outlived"},
    {"exec", "1"},
    {"paused", "1"},
    {"untimed", "count:9+first:ncclDevKernel_AllReduce+communicates:1"},
    {"untimed", "count:9+blocked:1"},
    {"process-id", "1"},
    {"process-end.1", "at:99000000000+status:9+out-of-memory:1"},
    {"process-end.1", "stopped-at:1+running:1+unwritable:1"},
    {"task-end.script", "pid:1000+status:256"},
    {"job-end", "at:99000000000+cause:time-limit"},
    {"variable.RANK", "x"},
    {"variable.WORLD_SIZE", "9"},
    {"variable.LOCAL_RANK", "1"},
    {"variable.NODE_RANK", "1"},
    {"variable.PMI_RANK", "1"},
}};
constexpr std::array rare_names{"MPI",
                                "MPI_Allreduce",
                                "NCCL",
                                "ncclSend",
                                "ncclRecv",
                                "ncclGroupEnd",
                                "ncclCommSplit",
                                "step 1 of epoch 2",
                                "aten::mm, seq = 1",
                                "multi_tensor_apply",
                                "throttled_by_heat",
                                "processes",
                                "_Z1fIiEvT_",
                                "\x1b[2J\xff</script>\"",
                                ""};

template <class Value>
void mutate_value(Value& value, const Value& other, Dice& dice) {
  if (dice.below(4) == 0) {
    value = other;
  } else if constexpr (!std::is_same_v<Value, std::string>) {
    value = static_cast<Value>(dice.number(static_cast<uint64_t>(value)));
  } else if (dice.below(4) == 0) {
    value = dice.pick(rare_names);
  } else {
    mutate_text(value, dice);
  }
}

// Changes one column of a run of rows: all to one value, or each by itself.
template <class Row>
void mutate_column(std::span<Row> run, const Row& other, Dice& dice) {
  size_t columns = 0;
  Row::columns([&](auto /*member*/, Coding /*coding*/) { ++columns; });
  size_t until_chosen = dice.below(columns);
  const bool alike = dice.below(2) == 0;
  Row::columns([&](auto member, Coding /*coding*/) {
    if (until_chosen-- != 0) return;
    mutate_value(run[0].*member, other.*member, dice);
    for (Row& row : run.subspan(1)) {
      if (alike) row.*member = run[0].*member;
      if (!alike) mutate_value(row.*member, other.*member, dice);
    }
  });
}

template <class Row>
void mutate_table(std::vector<Row>& rows, Dice& dice) {
  if (rows.empty()) rows.emplace_back();
  const size_t first = dice.below(rows.size());
  const std::span<Row> run(&rows[first], dice.below(3) == 0 ? 1 + dice.below(rows.size() - first) : 1);
  const auto place = rows.begin() + static_cast<ptrdiff_t>(first);
  if (const size_t how = dice.below(8); how == 0) {
    rows.erase(place, place + std::ssize(run));
  } else if (how == 1) {
    std::vector<Row> copies(run.begin(), run.end());
    mutate_column<Row>(copies, dice.pick(rows), dice);
    rows.insert(place, copies.begin(), copies.end());
  } else {
    mutate_column(run, Row(dice.pick(rows)), dice);
  }
}

void mutate_rows(Piece& piece, Dice& dice) {
  Batch batch;
  decode_tables(piece.bytes, batch);
  std::vector<uint64_t> kinds;
  batch.for_each([&]<class Row>(std::vector<Row>& rows) {
    kinds.insert(kinds.end(), rows.empty() ? 1 : 20, Row::kind);
  });
  const uint64_t kind = dice.pick(kinds);
  batch.for_each([&]<class Row>(std::vector<Row>& rows) {
    if (Row::kind == kind) mutate_table(rows, dice);
    if (describes<Row> && !rows.empty()) piece.header.flags |= chunk_describes;
  });
  piece.bytes.clear();
  encode_tables(batch, piece.bytes);
}

// To one recording or to all, as an option is.
void add_rare_fact(Unpacked& profile, const Piece& chosen, Dice& dice) {
  const auto& [name, value] = dice.pick(rare_facts);
  const bool everywhere = dice.below(2) == 0 || std::string_view(name).starts_with("session.");
  Batch batch;
  batch.add(Fact{chosen.header.first + dice.below(chosen.header.last - chosen.header.first), name, value});
  if (dice.below(4) == 0) mutate_text(batch.rows<Fact>()[0].value, dice);
  for (Piece& piece : profile.pieces) {
    const bool is_last = &piece == &profile.pieces.back() || (&piece)[1].file != piece.file;
    if (!is_last || (!everywhere && piece.file != chosen.file)) continue;
    encode_tables(batch, piece.bytes);
    piece.header.flags |= chunk_describes;
  }
}

void mutate_header(ChunkHeader& header, Dice& dice) {
  const auto change = [&](auto& value) { mutate_value(value, {}, dice); };
  const std::array unsigned_fields{&header.sequence, &header.first, &header.last, &header.whole_until,
                                   &header.anchor.ticks};
  switch (dice.below(8)) {
    case 0: return change(dice.below(2) == 0 ? header.flags : header.raw_size);
    case 1: return change(header.anchor.wall_ns);
    case 2:
    case 3: return change(header.anchor.monotonic_ns);
    default: return change(*dice.pick(unsigned_fields));
  }
}

// Makes two chunks of one, and the recording whole up to the instant between them.
void split_piece(Unpacked& profile, size_t index, Dice& dice) {
  Piece early = profile.pieces[index];
  Batch before, after;
  decode_tables(std::exchange(early.bytes, {}), before);
  const Ticks cut = early.header.first + dice.below(early.header.last - early.header.first);
  before.for_each([&]<class Row>(std::vector<Row>& rows) {
    if constexpr (requires { &Row::duration; }) {
      std::erase_if(rows, [&](const Row& row) { return row.start >= cut && (after.add(row), true); });
    }
  });
  encode_tables(before, early.bytes);
  early.header.whole_until = cut;
  profile.pieces[index].bytes.clear();
  encode_tables(after, profile.pieces[index].bytes);
  for (Piece& later : std::span(profile.pieces).subspan(index))
    later.header.sequence += later.file == early.file ? 1 : 0;
  profile.pieces.insert(profile.pieces.begin() + static_cast<ptrdiff_t>(index), std::move(early));
}

// Makes another rank, another attempt of one, or a recording with two of each chunk.
void copy_file(Unpacked& profile, uint8_t from, uint8_t to) {
  for (Piece piece : std::vector(profile.pieces)) {
    if (std::exchange(piece.file, to) == from) profile.pieces.push_back(std::move(piece));
  }
}

void mutate_profile(Unpacked& profile, Dice& dice) {
  if (profile.pieces.empty()) profile.pieces.emplace_back();
  // Many chunks only show that their process lives.
  Piece* const one = &dice.pick(profile.pieces);
  Piece* const other = &dice.pick(profile.pieces);
  Piece& piece = one->bytes.size() > other->bytes.size() ? *one : *other;
  const uint8_t file = piece.file;
  switch (dice.below(24)) {
    case 0:
    case 1: profile.command = static_cast<uint8_t>(dice.below(256)); break;
    case 2: mutate_bytes(piece.bytes); break;
    case 3:
      one->form = static_cast<Form>(dice.below(4));
      one->harm = static_cast<uint32_t>(dice.below(UINT32_MAX));
      break;
    case 4: profile.pieces.erase(profile.pieces.begin() + (one - profile.pieces.data())); break;
    case 5: std::erase_if(profile.pieces, [&](const Piece& each) { return each.file == file; }); break;
    case 6: copy_file(profile, file, static_cast<uint8_t>(dice.below(16))); break;
    case 7:
    case 8: mutate_header(one->header, dice); break;
    case 9:
    case 10:
    case 11: add_rare_fact(profile, piece, dice); break;
    case 12: split_piece(profile, static_cast<size_t>(&piece - profile.pieces.data()), dice); break;
    default: mutate_rows(piece, dice);
  }
}

// Of the last two windows, since each takes as long as a whole input.
void report(const std::string& folder, bool in_pieces) {
  LocalExchange local;
  JobAnalyser analyser(recordings_in(folder), local);
  if (in_pieces) analyser.set_most_events(8);
  const uint32_t last = analyser.latest_window().value_or(gpu_profile::Window()).index;
  const BuiltReports built = build_reports(folder, analyser, local, {last - 1}).value();
  require(built.write_error.empty(), "the reports are written");
  print(closing_message(built, "p"));
  const NamedSummary named{"p", built.summary};
  if (!built.summary.totals.get<KernelTotals>().rows.empty()) print(diff_text({named, named}));
}

}  // namespace

void try_recording(std::string_view input) {
  constexpr std::array formats{"perfetto", "kineto", "sqlite", "csv"};
  const Unpacked profile = from_input(input);
  const std::string folder = fresh_folder();
  pack(profile, folder);
  // Bits 0-2 choose the command, and the next two its options.
  const size_t command = profile.command % 8;
  const bool json = (profile.command & 8) != 0;
  Reading reading;
  if ((profile.command & 16) != 0) reading.step = "*";
  const Outcome outcome = run_command([&] {
    if (command < formats.size())
      return export_command(
          {.folder = folder, .format = formats[command], .output = folder + "/export", .reading = reading});
    if (command == formats.size())
      return report_command({.folders = {folder}, .range = "*", .reading = reading, .json = json});
    report(folder, command == 6);
  });
  require_terminal_safe(command == formats.size() && json ? "" : outcome.printed);
  if (command == formats.size() && json && !outcome.refused) require_json(outcome.printed);
  require_sound_files(folder);
}

void mutate_recording(std::string& input, Dice& dice) {
  Unpacked profile = from_input(input);
  for (size_t changes = 1 + dice.below(3); changes > 0; --changes) mutate_profile(profile, dice);
  input = to_input(profile);
}

}  // namespace fuzz
