#!/usr/bin/env bats
# What the commands make of a profile that was watched. tests/unit/watch_report_test.cpp has the reports.

# bats file_tags=untimed

load helpers

@test "with no window, the commands that need one say so, and a copy keeps the watch" {
  model-job p --option with watch
  cp "$CLUSTER_ROOT"/tests/fixtures/watch-1/recordings/* p/recordings
  run -1 gpu-profile diff p p
  assert_output --partial "p has no window to compare: the job was only watched"
  run -1 gpu-profile export p --format=csv -o tables
  assert_output --partial "p has no window to export: the job was only watched"
  run -1 gpu-profile report p --range iteration
  assert_output --partial "p has no window to search for ranges"
  gpu-profile report p -o copy
  assert_json copy/summary.json '[.complete, .steps.count, .findings[0].kind]' '[true,1000,"hang"]'
}

@test "diff compares two of a watched job's windows" {
  model-job p --steps 250 --drift-ms 20 --option with watch --option start 1s --option stop 1s --option windows 3
  cp "$CLUSTER_ROOT"/tests/fixtures/watch-1/recordings/* p/recordings
  gpu-profile report p
  gpu-profile diff p:1 p:3 --json >diff.json
  assert_json diff.json '[.whole.a_ns, .whole.b_ns]' "$(jq -c '[.windows[0, 2].median_step_ns]' p/summary.json)"
  assert_true diff.json '.whole.b_ns > .whole.a_ns'
}
