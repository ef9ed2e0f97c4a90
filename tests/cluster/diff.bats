#!/usr/bin/env bats
# gpu-profile diff: its measures of the step, noise, windows, and what differs between the runs.

load helpers

@test "a stall in every tenth step passes by the median, with a word of warning, and fails by mean and p99" {
  model-job a --noise 0 --steps 101
  model-job b --noise 0 --steps 101 --slow-cause host --slow-rank 1 --slow-ms 87 --every 10
  run -0 --separate-stderr gpu-profile diff a b --fail-above=5%
  assert_line --regexp '22\.9 ms +22\.9 ms +0 +median +within the noise$'
  assert_line --regexp '22\.9 ms +31\.6 ms +\+8\.70 ms +\+37\.9% +mean +beyond the noise$'
  assert_line --regexp '22\.9 ms +110 ms +\+87\.0 ms .* p99 +beyond the noise$'
  assert_says "the median step passes, but the mean step is 37.9% slower, which is above 5%; --by=mean fails on that"
  run -3 --separate-stderr gpu-profile diff a b --fail-above=5% --by=mean
  assert_line --index 0 'B is 37.9% slower than A: the mean step went from 22.9 ms to 31.6 ms.'
  run -0 gpu-profile diff a b --fail-above=50% --by=mean
  run -3 --separate-stderr gpu-profile diff a b --fail-above=50% --by P99 --json
  echo "$output" >diff.json
  assert_json diff.json '.steps | map([.name, .b_ns - .a_ns, .within_noise])' '[["median",0,true],["mean",8700000,false],["p99",87000000,false]]'
  assert_json diff.json '[.whole.name, .limit]' '["median step",{"by":"p99","percent":50,"failed":true,"above":["p99"]}]'
  run -2 --separate-stderr gpu-profile diff a b --by=max
  assert_says "--by=max is not valid: it accepts one of median, mean, p99"
}

@test "noise is named, and does not excuse a step that is above the limit" {
  for seed in $(seq 20); do
    model-job "a$seed" --seed "$seed"
    model-job "b$seed" --seed "1$seed"
    gpu-profile diff "a$seed" "b$seed" --json
  done | jq -s . >all.json
  # One in twenty is expected to pass for a change.
  assert_true all.json 'map(select(.steps[0].within_noise and .limit == null)) | length >= 16'
  read -r a b < <(jq -r 'map(select(.steps[0] | .within_noise and .b_ns > .a_ns))[0] | "\(.a) \(.b)"' all.json)
  mv "$a" a
  mv "$b" b
  run -3 --separate-stderr gpu-profile diff a b --fail-above=0%
  assert_says "which is above 0%, though that is within the noise"

  model-job rare --seed 7 --slow-cause host --slow-rank 1 --slow-ms 100 --every 20
  run -3 --separate-stderr gpu-profile diff a rare --fail-above=5% --by=mean
  assert_line --index 0 --partial "That rests on part of the run."

  model-job few --steps 4
  model-job slow --steps 4 --slow-cause host --slow-rank 1 --slow-ms 5
  run -3 --separate-stderr gpu-profile diff few slow --fail-above=5%
  assert_line --index 0 --partial "The steps are too few to tell that from noise."
}

@test "a small change between two runs is not trusted on their steps alone" {
  profile sim-script kernels=1
  model-job a --noise 0
  model-job b --noise 0 --slow-cause host --slow-rank 1 --slow-ms 1
  run -0 gpu-profile diff a b
  assert_line --regexp '\+4\.4% +median +beyond the noise$'
  assert_output --partial "Two runs of one program can differ by about 5%"
  gpu-profile diff a p --json >diff.json
  assert_json diff.json '[.per_step, .steps]' '[false,null]'
}

@test "DIR:WINDOW compares two windows, and a folder may have a colon in its name" {
  profile --gpu-profile-start=profiler-api sim-script start kernel-ms=10 sync stop sleep-ms=300 start kernel-ms=30 sync stop
  gpu-profile diff p:1 p:2 --json >diff.json
  assert_json diff.json '[.a, .a_window, .b_window, (.kernels[0] | .a_ns, .b_ns | . / 1e6 | round)]' '["p",1,2,10,30]'
  run -0 gpu-profile diff p:2 p --window 1
  assert_line --partial "A: p, window 2, "
  assert_line --partial "B: p, window 1, "
  run -1 --separate-stderr gpu-profile diff p:1 p:3
  assert_says "p has no window 3; it has 1-2"
  run -2 --separate-stderr gpu-profile diff p:first p
  assert_says "after the colon it accepts the number of a window"
  cp -r p p:1
  gpu-profile diff p:1 p:1:1 --json >diff.json
  assert_json diff.json '[.a, .a_window, .b, .b_window]' '["p:1",2,"p:1",1]'
}

@test "it shows what differs in command, labels and versions, and is not misled by --gpu-profile-ranks" {
  profile -N2 --gpu-profile-label=try=1 sim-train --steps 20
  SIM_CUPTI_VERSION=28 profile -N2 --gpu-profile-label=try=2 --gpu-profile-ranks=0 sim-train --steps 30
  run -0 gpu-profile diff p p-2
  assert_line --partial "B: p-2, 2 ranks (kernels and ranges from 1), "
  assert_line "  command, only in B: --steps 30"
  assert_line "  label try: 1 in A, 2 in B"
  gpu-profile diff p p-2 --json >diff.json
  assert_json diff.json '.run.changes | map([.kind, .name, .b])' '[["command",null,"--steps 30"],["label","try","2"],["version","cupti","28"]]'
  assert_json diff.json .run.b "$(jq -c .run p-2/summary.json)"
  assert_true diff.json '[(.kernels[] | select(.name | test("gemm"))), (.gpu_ranges[] | select(.name | test("forward$")))]
    | length == 3 and all(.b_ns / .a_ns - 1 | fabs < 0.1)'
}
