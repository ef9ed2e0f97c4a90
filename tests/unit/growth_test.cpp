// Memory and reading stay flat, however long a job runs and however large its windows are.
#include <linux/magic.h>
#include <sys/statfs.h>

#include <barrier>
#include <filesystem>
#include <fstream>
#include <thread>

#include "core/base/self.hpp"
#include "core/load/spill.hpp"
#include "core/model/table.hpp"
#include "core/pipeline/limited_exchange.hpp"
#include "core/pipeline/window_builder.hpp"
#include "core/recording/dictionary.hpp"
#include "core/recording/facts.hpp"
#include "core/recording/folder.hpp"
#include "core/recording/writer.hpp"
#include "core/report/json.hpp"
#include "core/report/window_rows.hpp"
#include "core/session/session.hpp"
#include "tests/jobs/model.hpp"
#include "tests/unit/recorded.hpp"

using namespace gpu_profile;

namespace {

// One rank that goes on recording. Window N begins at 10 N seconds, and lasts one.
class GrowingJob {
 public:
  GrowingJob() {
    Session session;
    session.token = make_token();
    session.options["windows"] = "unlimited";
    session.options["start"] = "manual";
    Fields facts{{recording::fact::role, recording::fact::role_process}};
    add_fields_under(facts, recording::fact::session_prefix, to_fields(session));
    for (const auto& [name, value] : facts) batch_.add(recording::Fact{1, name, value});
    batch_.add(recording::Device{0, recording::DeviceUse::worked, "GPU-0", "", "GPU", ""});
    write(1);
  }

  // Each kernel is launched in a range of its own, which is named as emit_nvtx does it.
  void add_window(uint32_t kernels) {
    using namespace recording;
    constexpr uint32_t kernels_in_chunk = 1000;
    const Ticks start = ++windows_ * 10 * second;
    dictionary_.forget();
    batch_.add(Fact{start, fact::tracing_began, ""});
    write(start, chunk_stands_alone);
    for (uint32_t kernel = 1; kernel <= kernels; ++kernel) {
      const Ticks at = start + Ticks{kernel} * 1000;
      const Id name = dictionary_.id_of("aten::add, op_id = " + std::to_string(++launches_));
      batch_.add(RangeEdge{at, 1, Edge::push, 0, name});
      batch_.add(CudaCall{at + 10, 10, launches_, 1, dictionary_.id_of("cudaLaunchKernel")});
      batch_.add(RangeEdge{at + 30, 1, Edge::pop});
      batch_.add(Kernel{{at + 40, 500, launches_}});
      if (kernel % kernels_in_chunk == 0) write(at + 600);
    }
    batch_.add(recording::Window{windows_, static_cast<int64_t>(start), static_cast<int64_t>(start + second),
                                 StopCause::command});
    batch_.add(Fact{start + second, fact::tracing_ended, ""});
    write(start + second);
  }

  // Its twenty steps fill the window. The tracing goes on for that many more launches, whose kernels run
  // after the window.
  void add_window_of_steps(uint32_t later_launches) {
    using namespace recording;
    constexpr uint32_t steps = 20, launches_in_chunk = 1000;
    const Ticks start = ++windows_ * 10 * second, end = start + second;
    const auto launch = [&](Ticks at, Ticks length) {
      batch_.add(CudaCall{at, 10, ++launches_, 1, dictionary_.id_of("cudaLaunchKernel")});
      batch_.add(Kernel{{at + 40, length, launches_}});
      if (launches_ % launches_in_chunk == 0) write(at + 40 + length);
    };
    batch_.add(Fact{start, fact::tracing_began, ""});
    for (Ticks at = start; at < end; at += second / steps) {
      batch_.add(RangeEdge{at + 10, 1, Edge::push, 0, dictionary_.id_of("step")});
      launch(at + 20, second / steps / 2);
      batch_.add(RangeEdge{at + second / steps - 10, 1, Edge::pop});
    }
    for (Ticks later = 1; later <= later_launches; ++later) launch(end + later * 1000, 500);
    batch_.add(recording::Window{windows_, static_cast<int64_t>(start), static_cast<int64_t>(end),
                                 StopCause::command});
    batch_.add(Fact{end + second, fact::tracing_ended, ""});
    write(end + second);
  }

  [[nodiscard]] std::vector<std::string> recordings() const { return recording::list_recordings(folder); }

  const std::string folder = recording::claim_folder(unit::scratch_folder() + "/job", "token");

 private:
  static constexpr recording::Ticks second = 1'000'000'000;

  void write(recording::Ticks now, uint32_t flags = 0) {
    writer_.write(batch_, {now, static_cast<int64_t>(now), static_cast<int64_t>(now)}, now, flags);
  }

  recording::Writer writer_{recording::create_process_recording(folder, "n1", 1)};
  recording::Batch batch_;
  recording::Dictionary dictionary_{batch_};
  uint32_t windows_ = 0, launches_ = 0;
};

// The members of an exchange, as threads.
class ThreadExchange final : public Exchange {
 public:
  struct Shared {
    explicit Shared(size_t members) : parcels(members), meeting(static_cast<ptrdiff_t>(members)) {}
    std::vector<std::vector<std::string>> parcels;
    std::barrier<> meeting;
  };

  ThreadExchange(Shared& shared, size_t own) : shared_(shared), own_(own) {}

  [[nodiscard]] bool is_root() const override { return own_ == 0; }
  [[nodiscard]] size_t size() const override { return shared_.parcels.size(); }
  std::vector<std::string> gather(std::string bytes) override {
    std::vector<std::string> all = all_to_all({std::move(bytes)});
    return is_root() ? all : std::vector<std::string>();
  }
  std::string reduce(std::string bytes, const Combine& combine) override {
    const std::vector<std::string> all = gather(std::move(bytes));
    return is_root() ? std::accumulate(all.begin() + 1, all.end(), all[0], combine) : "";
  }
  std::string broadcast(std::string bytes) override { return scatter(std::vector(size(), bytes)); }
  std::string scatter(std::vector<std::string> parcels) override { return all_to_all(std::move(parcels))[0]; }
  std::vector<std::string> all_to_all(std::vector<std::string> parcels) override {
    parcels.resize(size());
    shared_.parcels[own_] = std::move(parcels);
    shared_.meeting.arrive_and_wait();
    std::vector<std::string> received;
    for (const auto& sent : shared_.parcels) received.push_back(sent[own_]);
    shared_.meeting.arrive_and_wait();
    return received;
  }

 private:
  Shared& shared_;
  size_t own_;
};

void on_three_members(const std::function<void(Exchange&, size_t member)>& work) {
  ThreadExchange::Shared shared(3);
  std::vector<std::jthread> members;
  for (size_t member = 0; member < 3; ++member) {
    members.emplace_back([&, member] {
      ThreadExchange exchange(shared, member);
      work(exchange, member);
    });
  }
}

uint64_t bytes_read_by(const std::function<void()>& action) {
  const auto so_far = [] {
    std::string name;
    uint64_t bytes = 0;
    std::ifstream("/proc/self/io") >> name >> bytes;
    return bytes;
  };
  const uint64_t before = so_far();
  action();
  return so_far() - before;
}

// A limit that leaves the process this much more than it has.
uint64_t limit_with_room(uint64_t room_mb) {
  return process_memory().resident + room_mb * 1'000'000;
}

uint64_t kernels_reported_in(const std::string& folder) {
  return Json::parse(std::ifstream(folder + "/summary.json"))["ranks"][0]["kernels"];
}

std::string summary_within(const std::string& folder, size_t most_events) {
  LocalExchange local;
  JobAnalyser analyser(recording::list_recordings(folder), local);
  analyser.set_most_events(most_events);
  return summary_json(analyser.analyse(analyser.latest_window()).value());
}

}  // namespace

TEST(a_late_window_reads_no_more_than_an_early_one) {
  GrowingJob job;
  LocalExchange local;
  WindowBuilder builder(job.folder, "p", limit_with_room(100));
  std::vector<uint64_t> read;
  for (uint32_t window = 1; window <= 30; ++window) {
    job.add_window(1000);
    read.push_back(bytes_read_by([&] {
      EXPECT_HAS(builder.build_closed({local, job.recordings()}, window), "has closed, and the job runs on");
    }));
  }
  // The top report lists the earlier windows, from a small file of each.
  const uint64_t of_list =
      25 * std::filesystem::file_size(window_folder(job.folder, 30).append(window_row_file));
  EXPECT(read[29] - of_list < read[4] * 3 / 2);
  for (const uint32_t window : {1, 2, 30})
    EXPECT_EQ(kernels_reported_in(window_folder(job.folder, window)), 1000);
}

TEST(the_cache_forgets_reported_windows_and_the_last_build_knows_them_all) {
  GrowingJob job;
  DescriptionCache cache;
  for (uint32_t window = 1; window <= 50; ++window) {
    job.add_window(1);
    const Recordings opened = cache.open(job.recordings(), {});
    EXPECT(opened.inventory.windows.size() <= 2);
    EXPECT(opened.inventory.processes.at(0).traced.size() <= 4);
    EXPECT(opened.sources.begin()->second.entry_points.size() <= 5);
    EXPECT_EQ(opened.inventory.processes[0].traced.back().start, Time(window * 10s));
    cache.forget_before(opened.inventory.windows.at(window), opened);
  }
  const Inventory all = cache.open_in_full(job.recordings(), {}).inventory;
  EXPECT_EQ(all.windows.size(), 50);
  EXPECT_EQ(all.processes.at(0).traced.size(), 50);
  EXPECT(!all.processes[0].damaged);
}

TEST(the_cache_goes_on_after_half_a_chunk_and_starts_again_in_a_file_that_was_written_anew) {
  GrowingJob job, other;
  job.add_window(1);
  job.add_window(1);
  for (int window = 0; window < 3; ++window) other.add_window(2);
  const std::string whole = job.recordings().at(0), copy = whole + ".copy";
  DescriptionCache cache;
  const auto windows_in = [&](const std::string& source, uint64_t lacking) {
    std::filesystem::copy_file(source, copy, std::filesystem::copy_options::overwrite_existing);
    std::filesystem::resize_file(copy, std::filesystem::file_size(copy) - lacking);
    const Inventory inventory = cache.open({copy}, {}).inventory;
    EXPECT(!inventory.processes.at(0).damaged);
    return inventory.windows.size();
  };
  EXPECT_EQ(windows_in(whole, 10), 1);
  EXPECT_EQ(windows_in(whole, 0), 2);
  EXPECT_EQ(windows_in(other.recordings().at(0), 0), 3);
}

TEST(the_recorder_lets_a_window_stand_alone_once_it_has_written_enough) {
  const unit::RecordedFile file;
  Recorder recorder({}, [&] { return file.create(); });
  recorder.open();
  for (const uint32_t calls : {1, 1, 300'000, 1}) {
    recorder.begin_window();
    // Their ids do not compress.
    for (uint32_t call = 0; call < calls; ++call)
      unit::add_call(recorder, static_cast<uint32_t>(recording::checksum(std::to_string(call))));
    recorder.write();
  }
  EXPECT_EQ(describe_recording(file.path).entry_points.size(), 2);
}

TEST(a_window_that_does_not_fit_leaves_no_file_and_is_built_at_the_end) {
  GrowingJob job;
  LocalExchange local;
  WindowBuilder builder(job.folder, "p", limit_with_room(20));
  for (const uint32_t kernels : {10, 100'000, 20}) job.add_window(kernels);
  const std::string said = builder.build_closed({local, job.recordings()}, 2);
  EXPECT_HAS(said, "window 1 has closed, and the job runs on");
  EXPECT_HAS(said, "window 2 has closed, but its report would take more than");
  EXPECT_HAS(said, "'gpu-profile report --window 2 p'");
  EXPECT_EQ(kernels_reported_in(job.folder), 10);
  EXPECT(!std::filesystem::exists(window_folder(job.folder, 2) + "/ranks/rank-00000.json"));

  EXPECT_HAS(closing_message(builder.build_last({local, job.recordings()}, Deadline(0s)).value(), "p"),
             "no time left for the report of window 2");
  builder.build_last({local, job.recordings()}, Deadline(1h));
  EXPECT_EQ(kernels_reported_in(window_folder(job.folder, 2)), 100'000);
  EXPECT_EQ(kernels_reported_in(job.folder), 20);
}

TEST(a_window_whose_replay_does_not_fit_is_reported_without_savings_and_with_them_at_the_end) {
  const std::string folder = unit::scratch_folder() + "/job";
  jobs::write_recordings(
      {.data = 1, .steps = 12, .layers = 20, .pieces = 200, .cause = "host", .slow_rank = 0, .delay = 300ms},
      folder);
  LocalExchange local;
  WindowBuilder builder(folder, "p", limit_with_room(36));
  const std::vector<std::string> recordings = recording::list_recordings(folder);
  EXPECT_HAS(builder.build_closed({local, recordings}, 1), "This report has costs, but no savings.");
  const Json finding = Json::parse(std::ifstream(folder + "/summary.json"))["findings"].at(0);
  EXPECT(finding["cost_per_step_ns"] > 250'000'000 && finding["saving_per_step_ns"].is_null());
  EXPECT(
      builder.build_last({local, recordings}, Deadline(1h)).value().summary.findings.at(0).saving_per_step >
      250ms);
}

TEST(the_launches_after_a_short_window_do_not_crowd_out_its_replay) {
  GrowingJob job;
  job.add_window_of_steps(200'000);
  LocalExchange local;
  WindowBuilder builder(job.folder, "p", limit_with_room(48));
  const std::string said = builder.build_closed({local, job.recordings()}, 1);
  EXPECT_HAS(said, "window 1 has closed, and the job runs on");
  EXPECT_HAS(said, "1. Save ");
}

TEST(all_members_give_up_wherever_one_runs_out_of_memory) {
  constexpr int calls = 6;
  for (size_t poor = 0; poor < 3; ++poor) {
    for (int failing = 0; failing <= calls; ++failing) {
      std::atomic<int> fitted{0}, in_step{0};
      on_three_members([&](Exchange& inner, size_t member) {
        MemoryLimit limit(limit_with_room(100));
        LimitedExchange exchange(inner, limit);
        int call = 0;
        const auto bytes = [&](size_t members) {
          const bool is_huge = member == poor && call++ == failing;
          return std::vector(members, std::string(is_huge ? 1'000'000'000 : 1, 'x'));
        };
        fitted += exchange.attempt([&] {
          exchange.gather(bytes(1)[0]);
          exchange.reduce(bytes(1)[0], std::plus<>());
          exchange.scatter(bytes(3));
          exchange.all_to_all(bytes(3));
          exchange.broadcast(bytes(1)[0]);
          exchange.gather(bytes(1)[0]);
        });
        in_step += inner.broadcast(std::to_string(member)) == "0";
      });
      EXPECT_EQ(fitted.load(), failing == calls ? 3 : 0);
      EXPECT_EQ(in_step.load(), 3);
    }
  }
}

TEST(messages_that_the_root_has_no_room_for_are_not_sent) {
  for (const bool reduces : {false, true}) {
    std::atomic<int> fitted{0};
    on_three_members([&](Exchange& inner, size_t member) {
      MemoryLimit limit(limit_with_room(member == 0 ? 40 : 400));
      LimitedExchange exchange(inner, limit);
      fitted += exchange.attempt([&] {
        std::string bytes(member == 0 ? 0 : 6'000'000, 'x');
        reduces ? void(exchange.reduce(std::move(bytes), std::plus<>()))
                : void(exchange.gather(std::move(bytes)));
      });
    });
    EXPECT_EQ(fitted.load(), 0);
  }
}

TEST(a_json_can_be_destroyed_at_the_limit) {
  auto json = std::make_unique<Json>(std::vector<int>(100'000));
  const MemoryLimit limit(0);
  json.reset();
  const MemoryLimit::Scope scope(MemoryLimit::Refuses::nothing);
  EXPECT(!limit.was_reached());
}

TEST(ranges_and_collectives_on_disk_give_the_same_report) {
  const std::string folder = unit::scratch_folder() + "/job";
  jobs::write_recordings({.data = 1, .tensor = 2, .steps = 60, .layers = 50, .cause = ""}, folder);
  const std::string in_memory = summary_within(folder, SIZE_MAX);
  EXPECT_EQ(spilled_bytes(), 0);
  allow_spilling(folder, 0);
  EXPECT(summary_within(folder, SIZE_MAX) == in_memory);
  // A folder that is itself in memory would save none.
  struct statfs disk {};
  EXPECT(::statfs(folder.c_str(), &disk) == 0);
  const bool is_memory = disk.f_type == TMPFS_MAGIC || disk.f_type == RAMFS_MAGIC;
  EXPECT(is_memory ? spilled_bytes() == 0 : spilled_bytes() > 1'000'000);
}

TEST(too_many_names_of_emit_nvtx_lose_their_numbers_and_give_the_same_report) {
  GrowingJob job;
  job.add_window(20'000);
  const Recordings opened = open_recordings(job.recordings());
  const Timeline timeline = load_timeline(opened.sources.begin()->second, opened.inventory.processes.at(0),
                                          {0s, 1h}, {.most_events = 8000});
  EXPECT_EQ(timeline.ranges.size(), 20'000);
  EXPECT(timeline.names.size() < 1100);
  const auto ranges = [&](size_t most_events) {
    return Json::parse(summary_within(job.folder, most_events))["ranges"];
  };
  EXPECT_EQ(ranges(8000).dump(), ranges(SIZE_MAX).dump());
  EXPECT_EQ(ranges(8000)[0]["calls"].get<int>(), 20'000);
}
