// The committed recordings of each released format, whole and harmed.
#include <filesystem>
#include <set>

#include "core/analysis/counters/pass.hpp"
#include "core/pipeline/job_analyser.hpp"
#include "core/recording/folder.hpp"
#include "core/report/page.hpp"
#include "tests/unit/unit.hpp"

using namespace gpu_profile;

namespace {

std::string released_folder(uint32_t version) {
  const char* source = std::getenv("GPU_PROFILE_SOURCE");
  return fmt::format("{}/tests/fixtures/format-{}", source != nullptr ? source : ".", version);
}

// A column's digest is 0 if all its values are, as those of a column are that was added later.
struct TableDigest {
  void add(size_t column, uint64_t value) {
    columns.resize(std::max(columns.size(), column + 1));
    columns[column] = columns[column] * 31 + value;
  }

  template <class Row>
  void add_row(const Row& row) {
    ++rows;
    size_t column = 0;
    Row::columns([&](auto member, recording::Coding /*coding*/) { add(column++, number_for(row.*member)); });
  }

  static uint64_t number_for(auto value) { return static_cast<uint64_t>(value); }
  static uint64_t number_for(const std::string& text) {
    uint64_t digest = 0;
    for (const char byte : text) digest = digest * 31 + static_cast<unsigned char>(byte);
    return digest;
  }

  size_t rows = 0;
  std::vector<uint64_t> columns;
};

// A line for each kind of table, where 0 stands for the chunks' headers.
std::string decoding_of(const std::string& path) {
  std::map<uint64_t, TableDigest> tables;
  recording::Reader reader(path);
  while (reader.next()) {
    const recording::ChunkHeader& header = reader.header();
    ++tables[0].rows;
    size_t column = 0;
    for (const uint64_t value :
         {uint64_t{header.flags}, header.sequence, header.first, header.last, header.whole_until,
          header.anchor.ticks, static_cast<uint64_t>(header.anchor.monotonic_ns),
          static_cast<uint64_t>(header.anchor.wall_ns)})
      tables[0].add(column++, value);
    reader.tables().for_each([&]<class Row>(const std::vector<Row>& rows) {
      for (const Row& row : rows) tables[uint64_t{Row::kind}].add_row(row);
    });
  }
  EXPECT(!reader.damage().any());
  std::string text;
  for (auto& [kind, table] : tables) {
    while (!table.columns.empty() && table.columns.back() == 0) table.columns.pop_back();
    text += fmt::format("  {}: {} rows,", kind, table.rows);
    for (const uint64_t digest : table.columns) text += fmt::format(" {:x}", digest % 65521);
    text += '\n';
  }
  return text;
}

struct HarmedProfile {
  HarmedProfile() {
    std::filesystem::create_directory(folder + "/recordings");
    for (const std::string& path : recording::list_recordings(released_folder(1) + "/cuda-kernels"))
      replace_file(folder + "/recordings" + path.substr(path.rfind('/')), read_small_file(path));
  }

  // The offsets at which its chunks start.
  static std::vector<size_t> chunks_of(const std::string& path) {
    std::vector<size_t> starts{sizeof(recording::FileHeader)};
    for (recording::Reader reader(path); reader.next();)
      starts.push_back(starts.back() + sizeof(recording::ChunkHeader) + reader.header().stored_size);
    starts.pop_back();
    return starts;
  }

  // With the header of its first chunk of events changed, under the right checksum.
  static std::string forged(const std::string& path, const auto& change) {
    std::string bytes = read_small_file(path);
    for (const size_t start : chunks_of(path)) {
      recording::ChunkHeader header{};
      bytes.copy(reinterpret_cast<char*>(&header), sizeof header, start);
      if (header.last == 0) continue;
      change(header);
      header.header_checksum = recording::checksum(header);
      return bytes.replace(start, sizeof header, reinterpret_cast<char*>(&header), sizeof header);
    }
    return bytes;
  }

  // What a report says of the files while the one at `path` holds `bytes`.
  [[nodiscard]] std::set<std::string> warnings(const std::string& path, const std::string& bytes) const {
    const std::string before = read_small_file(path);
    replace_file(path, bytes);
    LocalExchange local;
    JobAnalyser analyser(recording::list_recordings(folder), local);
    const Summary summary = analyser.analyse(analyser.latest_window()).value();
    replace_file(path, before);
    std::set<std::string> kinds;
    for (const Problem& problem : summary.problems) {
      if (problem.kind.find("recording") != std::string::npos) kinds.insert(problem.kind);
    }
    return kinds;
  }

  std::string folder = unit::scratch_folder();
};

}  // namespace

TEST(every_released_format_decodes_as_it_always_did) {
  for (uint32_t version = 1; version <= recording::format_version; ++version) {
    const std::string folder = released_folder(version);
    std::vector<std::string> profiles = names_in_folder(folder);
    std::sort(profiles.begin(), profiles.end());
    std::string decoding;
    for (const std::string& profile : profiles) {
      for (const std::string& path : recording::list_recordings(folder + "/" + profile))
        decoding += path.substr(folder.size() + 1) + "\n" + decoding_of(path);
    }
    EXPECT(!decoding.empty());
    EXPECT_EQ(decoding, read_small_file(folder + "/decoding.txt"));
  }
}

TEST(a_cut_in_any_chunk_of_any_recording_gives_a_warning) {
  const HarmedProfile profile;
  for (const std::string& path : recording::list_recordings(profile.folder, "n2")) {
    const std::string bytes = read_small_file(path);
    const bool is_agent = path.ends_with(recording::agent_recording_suffix);
    EXPECT(profile.warnings(path, bytes).empty());
    EXPECT_EQ(profile.warnings(path, ""), std::set<std::string>{"unreadable-recording"});
    for (const size_t start : HarmedProfile::chunks_of(path)) {
      const std::set<std::string> expected{start == sizeof(recording::FileHeader) ? "unreadable-recording"
                                           : is_agent                             ? "recording-damaged"
                                                                                  : "recording-cut"};
      for (const size_t into : {size_t{1}, sizeof(recording::ChunkHeader) + 1})
        EXPECT_EQ(profile.warnings(path, bytes.substr(0, start + into)), expected);
      // An agent still runs when the reports are built, so its recording may end after any chunk.
      if (!is_agent) EXPECT_EQ(profile.warnings(path, bytes.substr(0, start)), expected);
    }
  }
}

TEST(a_flipped_bit_in_any_chunk_of_any_recording_gives_a_warning) {
  const HarmedProfile profile;
  for (const std::string& path : recording::list_recordings(profile.folder, "n2")) {
    std::vector<size_t> places{0, 8};
    for (const size_t start : HarmedProfile::chunks_of(path))
      places.insert(places.end(), {start + 9, start + sizeof(recording::ChunkHeader)});
    for (const size_t at : places) {
      std::string bytes = read_small_file(path);
      bytes[at] ^= 4;
      EXPECT(profile.warnings(path, bytes).contains("recording-damaged"));
    }
  }
}

TEST(so_do_tables_that_cannot_be_decoded_and_times_that_cannot_be_true) {
  const HarmedProfile profile;
  const std::string path = profile.folder + "/recordings/n2@327.1798174411249.gpurec";
  const auto too_short = [](recording::ChunkHeader& header) {
    header.flags &= ~recording::chunk_describes;
    --header.raw_size;
  };
  const auto years_later = [](recording::ChunkHeader& header) { header.last += uint64_t{1} << 60; };
  EXPECT(profile.warnings(path, HarmedProfile::forged(path, too_short)).contains("recording-damaged"));
  EXPECT(profile.warnings(path, HarmedProfile::forged(path, years_later)).contains("recording-damaged"));
}

TEST(a_counters_name_that_is_not_utf8_still_gives_a_page) {
  LocalExchange local;
  JobAnalyser analyser(recording::list_recordings(released_folder(1) + "/counters"), local);
  Summary summary = analyser.analyse(analyser.latest_window()).value();
  CounterValues counters = summary.ranks.at(0).get<CounterValues>();
  counters.values.at(0).name = "a__b\xff";
  summary.ranks.at(0).results.put(counters);
  summary.totals.put(KernelCounters{{{"kernel", counters}}});
  EXPECT_HAS(report_page(summary, {}, {}, false), R"("title":"a__b\\xff")");
}
