#include "core/analysis/windows/windows.hpp"

#include "core/session/session.hpp"
#include "tests/unit/unit.hpp"

using namespace gpu_profile;

namespace {

ProcessInfo killed_process(Time last_event, Time whole_until) {
  ProcessInfo process;
  process.alive = {0s, std::max(last_event, whole_until)};
  process.last_event = last_event;
  process.whole_until = whole_until;
  return process;
}

Time start_of_kept_second(std::vector<ProcessInfo> processes) {
  Session session;
  session.token = make_token();
  session.options = {{"keep", "1s"}};
  Inventory inventory;
  inventory.session = to_fields(session);
  inventory.processes = std::move(processes);
  return settle_windows(inventory).at(0).span.start;
}

TEST(what_a_killed_rank_lost_does_not_count_as_kept) {
  EXPECT_EQ(start_of_kept_second({killed_process(60s, 59900ms), killed_process(59750ms, 59650ms)}),
            Time(58650ms));
}

TEST(the_kept_stretch_ends_with_the_last_work_of_the_job) {
  const ProcessInfo died_early = killed_process(20s, 20s);
  const ProcessInfo hung = killed_process(60s, 600s);
  EXPECT_EQ(start_of_kept_second({died_early, hung}), Time(59s));

  ProcessInfo exited = killed_process(59500ms, 59500ms);
  exited.ended = true;
  EXPECT_EQ(start_of_kept_second({exited, hung}), Time(59s));
}

TEST(the_kept_stretch_starts_where_no_rank_has_written_over_it) {
  ProcessInfo full = killed_process(60s, 59900ms);
  full.kept_from = 59400ms;
  EXPECT_EQ(start_of_kept_second({full, killed_process(60s, 59900ms)}), Time(59400ms));
}

}  // namespace
