#!/usr/bin/env bats
# The statistics of scripts/bench, on seeded timings with drift, interruptions and 5% between processes.

load helpers

bench_tool() { python3 -B "$GPU_PROFILE_SOURCE/tests/bench/$1.py" "${@:2}"; }

@test "the benchmark resolves half a percent within a process, and admits that it cannot between processes" {
  bench_tool synthetic trials 0.005 >counts.json
  assert_true counts.json '.within.exclude_zero >= 190 and .within.hold_truth >= 184'
  assert_true counts.json '.between.exclude_zero <= 20 and .between.hold_truth >= 184'
}

@test "the benchmark's 95% intervals invent an effect in about 5% of 200 runs" {
  bench_tool synthetic trials 0 >counts.json
  assert_true counts.json '[.[].exclude_zero] | min >= 4 and max <= 16'
}

@test "the benchmark tells the effects of several parts apart, also where they are larger than the noise" {
  bench_tool synthetic effects 0.001 >counts.json
  assert_true counts.json '[.[]] | length == 3 and min >= 182 and max <= 198'
}

@test "the benchmark's table compares the product with the plain run, its baseline and its peers" {
  bench_tool synthetic lines | bench_tool table plain >printed
  # Without the intervals and the times, and to the nearest percent.
  run awk '/^  gpu-profile/ { ours = 1 } /^  nsys/ { ours = 0 } ours && match($0, /[-+0-9.]+%? \([^)]*\) /) {
    printf "%d %s\n", sprintf("%.0f", substr($0, RSTART) * (/nsys/ ? 100 : 1)), substr($0, RSTART + RLENGTH) }' printed
  assert_output - <<'END'
10 beside plain
-8 beside the baseline
0 beside the floor
25 of what nsys adds
0 beside plain
0 beside the baseline
2 beside plain
2 beside off, in one process
-5 beside the baseline's on over off
END
}
