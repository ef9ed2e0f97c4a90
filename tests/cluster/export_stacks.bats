#!/usr/bin/env bats
# gpu-profile export --format=folded. tests/large/readers.bats has Google's pprof read the same sums.
# shellcheck disable=SC2016  # jq's variables

# bats file_tags=untimed

load helpers

# Usage: folded OPTION...   Of the profile p.
folded() { gpu-profile export p --format=folded -o - "$@"; }

# Usage: sums   Of folded lines, for each rank.
sums() { jq -Rnc '[inputs | capture("^rank (?<rank>\\d+);.* (?<value>\\d+)$")] | group_by(.rank) | map(map(.value | tonumber) | add)'; }

@test "each measure of a real job sums to the report's figure, and the idle time is under the finding's line" {
  gpu-profile report "$CLUSTER_ROOT/tests/fixtures/causes/saving_on_one_rank" -o p >/dev/null
  local gpu='[.kernel_table[], .copy_table[] | .total_ns] | add' line
  assert_equal "$(folded --measure=gpu | sums)" "$(jq -sc "map($gpu)" p/ranks/*.json)"
  assert_equal "$(folded --measure=kernels | sums)" "$(jq -sc 'map(.kernels)' p/ranks/*.json)"
  assert_equal "$(folded --measure=' Idle' | sums)" "$(jq -sc 'map(.idle_ns)' p/ranks/*.json)"
  assert_equal "$(folded | sums)" "$(jq -sc "map(($gpu) + .idle_ns)" p/ranks/*.json)"

  line=$(jq '.findings[0].where.line' p/summary.json)
  folded --measure=idle --ranks 0 | grep -F "causes.py:$line)" | sums >at-line
  assert_true p/ranks/rank-00000.json "$(jq '.[0]' at-line) / ([.host_table[] | select(.line == $line).idle_ns] | add) | . > 0.9 and . < 1.4"
}

@test "a profile without stacks has its ranges instead, and stretches add up" {
  model-job p --steps 6 --layers 3
  gpu-profile report p >/dev/null
  run -0 --separate-stderr folded --measure=kernels --ranks 1
  assert_says "has no stacks of the program's code"
  assert_line "rank 1;thread 1000;iteration;forward;gelu 18"
  local measure
  for measure in gpu idle host kernels; do
    assert_equal "$({ folded --measure=$measure --to 400ms && folded --measure=$measure --from 400ms; } | sums)" \
      "$(folded --measure=$measure | sums)"
  done
}

@test "a rank that stalls for the whole stretch has its idle time and its stack" {
  gpu-profile report "$CLUSTER_ROOT/tests/fixtures/causes/saving_on_one_rank" -o p >/dev/null
  local stretch=(--ranks 0 --from 5100ms --to 5120ms)
  run -1 gpu-profile export p --format=csv -o - "${stretch[@]}"
  assert_output --partial "has no events"
  assert_equal "$(folded "${stretch[@]}" | sums)" '[20000000]'
  assert_equal "$(folded "${stretch[@]}" | grep -cv ';save (.*causes.py:202)')" 0
  gpu-profile export p --format=kineto -o kineto "${stretch[@]}"
  assert_true kineto/rank-00000.json 'any(.traceEvents[]; .name == "causes.py:202 in save")'

  rm -r p
  model-job p --no-nvtx --steps 6 --stall-every 2 --stall-ms 1000
  assert_equal "$(folded --from 700ms --to 720ms | sums)" '[20000000,20000000]'
}

@test "a name cannot split a frame or a line" {
  profile --gpu-profile=no-stacks sim-script push=$'a;b 7\nc' 'name=k;1' kernels=3 sync pop
  run -0 --separate-stderr folded --measure=kernels
  assert_output --regexp '^rank 0;[^;]+;a\\x3bb 7\\x0ac;k\\x3b1 3$'
  gpu-profile export p --format=pprof -o pprof
  zcat <pprof | grep -qaF 'a;b 7\x0ac'
}

@test "a measure is only for stacks, and must be known" {
  model-job p --steps 3
  run -2 folded --measure=time
  assert_output --partial "it accepts gpu, idle, host, or kernels"
  run -2 gpu-profile export p --format=csv --measure=gpu -o -
  assert_output --partial "--measure is only for"
}
