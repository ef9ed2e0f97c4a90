#include <sys/resource.h>

#include <csignal>
#include <filesystem>

#include "tests/unit/recorded.hpp"

namespace recorder_test {

using namespace gpu_profile;
using unit::add_call;
using Calls = std::vector<uint32_t>;
using Lines = std::vector<std::string>;

struct Recording {
  unit::RecordedFile file;
  Recorder recorder{Settings(), [this] { return file.create(); }};
};

TEST(the_recorder_holds_its_rows_until_it_is_opened) {
  Recording r;
  r.recorder.add_facts({{"host", "n1"}});
  add_call(r.recorder, 1);
  r.recorder.write();
  EXPECT(!r.recorder.is_open() && !std::filesystem::exists(r.file.path));

  EXPECT(r.recorder.open());
  EXPECT_EQ(r.file.facts(), Lines{"host=n1"});
  EXPECT_EQ(r.file.calls(), Calls{});
  r.recorder.write();
  EXPECT_EQ(r.file.calls(), Calls{1});
}

TEST(a_recorder_that_is_given_no_file_stays_closed) {
  Recorder recorder(Settings(), [] { return Descriptor(); });
  EXPECT(!recorder.open() && !recorder.is_open());
}

TEST(a_loss_of_nothing_is_not_recorded) {
  Recording r;
  r.recorder.open();
  r.recorder.add_loss(recording::LossCause::cupti, 0);
  r.recorder.add_loss(recording::LossCause::range_backlog, 7);
  r.recorder.write();
  EXPECT_EQ(r.file.column(&recording::Loss::count), std::vector<uint64_t>{7});
}

TEST(a_chunk_says_until_when_it_is_whole_and_that_never_goes_back) {
  Recording r;
  r.recorder.open();
  for (const Ticks mark : {500, 300, 900}) {
    r.recorder.whole_until(mark);
    add_call(r.recorder, 1);
    r.recorder.write();
  }
  std::vector<Ticks> marks;
  for (recording::Reader reader(r.file.path); reader.next();) marks.push_back(reader.header().whole_until);
  EXPECT_EQ(marks, std::vector<Ticks>{0, 500, 500, 900});
}

TEST(only_a_large_batch_is_written_early) {
  Recording r;
  r.recorder.open();
  // The name of the call is a row too.
  for (uint32_t id = 1; id < 32767; ++id) add_call(r.recorder, id);
  r.recorder.write_if_large();
  EXPECT_EQ(r.file.calls().size(), 0);
  add_call(r.recorder, 32767);
  r.recorder.write_if_large();
  EXPECT_EQ(r.file.calls().size(), 32767);
}

TEST(the_look_back_holds_events_but_writes_facts) {
  Recording r;
  r.recorder.open();
  add_call(r.recorder, 1);
  r.recorder.look_back();
  const Ticks since = ticks_now();
  add_call(r.recorder, 2);
  r.recorder.add_facts({{"cpus", "0-3"}});
  r.recorder.write();
  EXPECT_EQ(r.file.calls(), Calls{1});
  EXPECT_EQ(r.file.facts(), Lines{"cpus=0-3"});

  EXPECT_EQ(r.recorder.stop_looking_back(since), std::optional<Ticks>());
  add_call(r.recorder, 3);
  r.recorder.write();
  EXPECT_EQ(r.file.calls(), Calls{1, 2, 3});
}

TEST(the_look_back_drops_what_is_before_the_window_and_the_rest_keeps_its_names) {
  Recording r;
  r.recorder.open();
  r.recorder.look_back();
  add_call(r.recorder, 1);
  // So large a dictionary ends the segment.
  for (int name = 0; name < 5000; ++name)
    r.recorder.dictionary().id_of(std::to_string(name) + std::string(1000, 'x'));
  r.recorder.write();
  const Ticks since = ticks_now() + 1;
  while (ticks_now() < since) continue;
  add_call(r.recorder, 2);
  r.recorder.write();

  EXPECT(r.recorder.stop_looking_back(since).value_or(UINT64_MAX) < since);
  EXPECT_EQ(r.file.calls(), Calls{2});
  EXPECT_EQ(r.file.column(&recording::String::text), Lines{"cudaLaunchKernel"});
}

TEST(the_size_limit_counts_from_the_start_of_a_window) {
  Recording r;
  r.recorder.open();
  r.recorder.begin_window();
  for (int chunk = 0; chunk < 100; ++chunk) {
    add_call(r.recorder, 1);
    r.recorder.write();
  }
  const uint64_t size = std::filesystem::file_size(r.file.path);
  EXPECT(r.recorder.nears(size) && !r.recorder.nears(size * 11 / 10));
  r.recorder.begin_window();
  EXPECT(!r.recorder.nears(size / 10));
}

TEST(a_failed_write_closes_the_recorder_and_names_the_fix) {
  Recording r;
  r.recorder.open();
  add_call(r.recorder, 1);
  rlimit before{};
  ::getrlimit(RLIMIT_FSIZE, &before);
  const rlimit tiny{1, before.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  ::setrlimit(RLIMIT_FSIZE, &tiny);
  const std::string error = unit::error_of([&] { r.recorder.write(); });
  ::setrlimit(RLIMIT_FSIZE, &before);
  EXPECT_HAS(error, "Raise 'ulimit -f'");
  EXPECT(!r.recorder.is_open());
}

}  // namespace recorder_test
