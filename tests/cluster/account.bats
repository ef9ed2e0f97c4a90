#!/usr/bin/env bats
# Phases, programs, servers and the steady tables, as a user gets them.
# shellcheck disable=SC2016

load helpers

# Usage: model FOLDER MODEL-JOB-OPTION...
model() {
  model-job "$@"
  gpu-profile report "$1" >/dev/null
}

@test "the log and the tables are of the steady steps, and the start-up has a line of its own" {
  model p --noise 0 --start-up-ms 5000 --evaluate-every 20 --evaluation 100
  run cat p/summary.txt
  assert_line --index 1 --regexp '^  start-up 5\.[0-9]+ s, with the first step$'
  assert_line --index 2 --regexp '^  then 39 steps of 2[23]\.[0-9] ms on average \(median 22\.9 ms\); 1\.2[0-9] s of other GPU work'
  assert_line --partial 'No finding. The report looked for stragglers'
  assert_line --regexp '^Ranges that come only at other times: build_model \(5\.[0-9]+ s\), evaluate \(1\.2[0-9] s\)\.$'
  refute_line --partial fill_weights
  assert_json p/summary.json '[.phases[].kind] | .[:5]' '["start-up","steady","other","steady","other"]'
  assert_json p/ranks/rank-00000.json '.kernel_table[] | select(.name == "gemm_tn") | [.calls, .steady.calls]' '[720,117]'
  assert_json p/ranks/rank-00000.json '[.collectives[] | [.calls, .steady.calls]]' '[[120,117]]'
  assert_json p/ranks/rank-00001.json '.step_table | [length, (.[20].length_ns - .[21].length_ns | fabs) < 2e4]' '[40,true]'
}

@test "step_table names the slowest rank of each step" {
  model p --data 4 --slow-cause host --slow-rank 2 --slow-ms 30 --every 10
  assert_json p/summary.json '[.step_table[] | select(.wait_ns > 1e7) | [.step, .slowest_rank]]' '[[0,2],[10,2],[20,2],[30,2]]'
}

@test "each of two programs in a step gets its own analysis, and the report is about the longer" {
  profile -N2 bash -c 'sim-train --steps 20 --step-ms 20 --slow-rank 1 --slow-ms 40; [ $SLURM_PROCID = 1 ] || sim-script kernel-ms=5 sync'
  assert_json p/summary.json '[.programs[] | [(.command | split(" ")[0]), .ranks, .steps.count]]' '[["sim-train",[0,1],20],["sim-script",[0],null]]'
  assert_json p/summary.json '[.steps.count, (.findings[] | select(.kind == "straggler") | .ranks)]' '[20,[1]]'
  assert_true p/summary.json '.programs[0].shares == .shares and (.run.command | startswith("sim-train"))'
  assert_says "the longest is program 1 of 2: sim-train"
  grep -q '^Program 2 of 2: sim-script' p/summary.txt
}

@test "with --gpu-profile-step=none, waiting is no fault, and ranges have percentiles" {
  local requests=()
  for _ in {1..10}; do requests+=(sleep-ms=30 push=request kernel-ms=2 sync pop); done
  profile --gpu-profile-step=none sim-script "${requests[@]}"
  assert_json p/summary.json '[.steps, .no_steps, [.findings[] | select(.kind == "idle-gap")], [.problems[].kind]]' '[null,"as-asked",[],[]]'
  assert_true p/summary.json '.ranges[0] | .path == ["request"] and 2e6 <= .p50_ns and .p50_ns <= .p90_ns and .p90_ns <= .p99_ns'
  assert_json p/summary.json '[(.usage | length), .iterations[0].kind, .iterations[0].count]' '[20,"iteration",9]'
  assert_says "With no steps, as asked, the figures are over the window."
  grep -q "^The GPU's use over time" p/summary.txt
  run gpu-profile report p --step request --json
  assert_equal "$(jq .steps.count <<<"$output")" 10
}

@test "a missed pop is told of" {
  local steps=()
  for step in {1..10}; do
    steps+=(push=step kernel-ms=1 sync)
    ((step == 4)) || steps+=(pop)
  done
  profile sim-script "${steps[@]}"
  assert_json p/summary.json '[.steps.count, .complete]' '[10,true]'
  assert_problems p range-left-open
}

@test "programs whose ranks have different sources are ranked apart, also if the last takes the shell's place" {
  gpu-profile run -o p -- bash -c 'for r in 0 1; do RANK=$r WORLD_SIZE=2 sim-script kernel-ms=1 sync touch=up$r await=up$((1 - r)) kernel-ms=500 sync & done; wait; sim-script kernel-ms=1 sync'
  assert_json p/summary.json '[.complete, [.programs[].ranks], [.problems[].kind | select(. != "shared-gpu")]]' '[true,[[0,1],[0]],[]]'
}

@test "diff compares servers by their iterations" {
  model-job a --noise 0
  model-job b --noise 0 --layers 4
  run -0 gpu-profile diff a b --step none
  assert_line --index 0 --regexp '^B is 2[0-9]\.[0-9]% slower than A: the p50 of iteration went from'
}

@test "ordinary programs that a real GPU ran get the answers that their source calls for" {
  cp -r "$CLUSTER_ROOT"/tests/fixtures/ordinary/* .
  chmod -R u+w .
  for profile in */; do gpu-profile report "$profile" >/dev/null; done
  run -0 "$CLUSTER_ROOT/tests/gpu/score-ordinary" .
  assert_output "6 of 6 right"
  assert_json server/summary.json '[.iterations[] | [.kind, .count]]' '[["prefill",29],["decode",565]]'
}

@test "healthy ranks that took turns on a real GPU have no straggler" {
  cp -r "$CLUSTER_ROOT/tests/fixtures/shared-gpu" p
  chmod -R u+w p
  gpu-profile report p >/dev/null
  assert_json p/summary.json '[.steps.count, .findings]' '[25,[]]'
}
