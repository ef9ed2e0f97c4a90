#!/usr/bin/env bats
# report.html, in a real browser. tests/page/sections.py has the checks.

# bats file_tags=untimed

load helpers

@test "its figures are summary.json's, and its tables sort and filter" {
  model-job p --slow-cause host --slow-rank 1 --slow-ms 8
  gpu-profile report p
  in_browser sections figures,copies_and_calls,tables p
}

@test "a real GPU's recording" {
  cp -r --no-preserve=mode "$CLUSTER_ROOT/tests/fixtures/format-1/pytorch-ddp" p
  gpu-profile report p
  in_browser sections figures p
}

@test "names stay text, and a profile with no window explains itself" {
  local attack='</script><img src=x onerror="window.injected=1"><!--<b>'
  profile --job-name="$attack" sim-script "push=range $attack" "name=kernel $attack"$'\e\xff' kernels=1 sync pop
  assert_says "report: p/report.html"
  in_browser sections says p "GPU profile of $attack" "range $attack" "kernel $attack\\x1b\\xff"
  profile --gpu-profile-start=1h sim-script kernels=1 sleep-ms=200
  in_browser sections says p-2 "the window was to open 3600 s after launch"
}

@test "a watched run has its chart, alerts and ranks, alone and beside its windows" {
  model-job p --option with watch
  model-job q --steps 250 --option with watch --option start 1s --option stop 1s --option windows 2
  local profile
  for profile in p q; do
    cp "$CLUSTER_ROOT"/tests/fixtures/watch-1/recordings/* "$profile/recordings"
    gpu-profile report "$profile"
    in_browser sections says,whole_run "$profile"
  done
}
