#!/usr/bin/env bats
# report.html, in a real browser. tests/page/browser.py has the checks.

# bats file_tags=untimed

load helpers

# Usage: in_browser CHECK,... PROFILE [ARGUMENT...]
in_browser() {
  /usr/bin/python3 "$CLUSTER_ROOT/tests/page/browser.py" "$@"
}

@test "its figures are summary.json's, and its tables, timeline and heat map work by keyboard and pointer" {
  model-job p --slow-cause host --slow-rank 1 --slow-ms 8
  gpu-profile report p
  in_browser figures,copies_and_calls,tables,timeline,heat_map p
}

@test "at 1,024 ranks it has the straggler's events, and says which others" {
  model-job p --data 128 --tensor 8 --steps 12 --slow-cause gpu --slow-rank 777 --slow-ms 5
  gpu-profile report p
  in_browser figures,heat_map p
  in_browser says p "Single events are shown for ranks 777, " "gpu-profile export DIR --format=perfetto --ranks 777,"
}

@test "with many events it keeps a typical and the worst step, and stays small" {
  model-job p --data 4 --steps 6 --layers 8000
  gpu-profile report p
  assert [ "$(wc -c <p/report.html)" -lt 5000000 ]
  in_browser says p "over the typical step and the worst step, with the shortest merged"
}

@test "a real GPU's recording" {
  cp -r --no-preserve=mode "$CLUSTER_ROOT/tests/fixtures/format-1/pytorch-ddp" p
  gpu-profile report p
  in_browser figures p
}

@test "names stay text, and a profile with no window explains itself" {
  local attack='</script><img src=x onerror="window.injected=1"><!--<b>'
  profile --job-name="$attack" sim-script "push=range $attack" "name=kernel $attack"$'\e\xff' kernels=1 sync pop
  assert_says "report: p/report.html"
  in_browser says p "GPU profile of $attack" "range $attack" "kernel $attack\\x1b\\xff"
  profile --gpu-profile-start=1h sim-script kernels=1 sleep-ms=200
  in_browser says p-2 "the window was to open 3600 s after launch"
}

@test "a watched run has its chart, alerts and ranks, alone and beside its windows" {
  model-job p --option with watch
  model-job q --steps 250 --option with watch --option start 1s --option stop 1s --option windows 2
  local profile
  for profile in p q; do
    cp "$CLUSTER_ROOT"/tests/fixtures/watch-1/recordings/* "$profile/recordings"
    gpu-profile report "$profile"
    in_browser says,whole_run "$profile"
  done
}
