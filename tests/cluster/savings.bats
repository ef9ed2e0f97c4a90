#!/usr/bin/env bats
# What the reports say that a fix gains. tests/unit/replay_test.cpp has the replay's rules.

load helpers

@test "seeded jobs of each cause: the foreseen step is that of the cured job" {
  run model-job --trials 9 --savings .
  assert_line --regexp '^[|] all [|] 9 [|] 9 [|] 0[.]'
}

@test "the log gives each saving, and the step with all fixed" {
  model-job p --data 4 --noise 0 --slow-cause host --slow-rank 2 --slow-ms 10 --stall-every 10 --stall-ms 200
  run gpu-profile report p
  assert_line --regexp '^  1[.] Save 15[.]4 ms a step [(]3[0-9]%[)]: every 10th step stalls'
  assert_line --regexp '^  2[.] Save 10[.]0 ms a step [(]2[0-9]%[)]: rank 2 '
  assert_line --regexp '^  With (both|all 3) fixed a step would take 2[0-9.]* ms[.]$'
  assert_true p/summary.json '.replay | .doubt == null and .ranks == 4 and .steps == 39 and .replayed_step_ns == .recorded_step_ns'
  assert_json p/summary.json '[.critical_path[] | select(.what == "host")][0] | [.rank, .range_path]' '[2,["iteration","load_batch"]]'
  assert_json p/ranks/rank-00002.json '[.findings[].saving_per_step_ns] | unique' '[null]'
}

@test "the agents replay a job as one process does" {
  profile -N3 sim-train --steps 12 --slow-rank 1 --slow-cause host --slow-ms 30
  gpu-profile report p -o again >/dev/null
  local figures='[.replay, .ideal_step_ns, .critical_path, [.findings[].saving_per_step_ns]]'
  assert_true p/summary.json '.replay.ranks == 3 and .replay.steps > 5'
  assert_json p/summary.json "$figures" "$(jq -c "$figures" again/summary.json)"
}

@test "real programs: the foreseen step is the one measured after the fix" {
  local program measured
  while read -r program measured; do
    gpu-profile report "$CLUSTER_ROOT/tests/fixtures/fixes/$program" -o "$program" >/dev/null
    assert_true "$program/summary.json" "(.steps.mean_ns - .findings[0].saving_per_step_ns) / $measured - 1 | fabs < 0.05"
  done <"$CLUSTER_ROOT/tests/fixtures/fixes/fixed-steps.txt"
}

@test "a real job whose last stage is heavy: the saving is near the published one, and no GPU is blamed" {
  local data=$CLUSTER_ROOT/../shared/data/stages
  [[ -d $data ]] || skip "no ../shared/data"
  gpu-profile import "$data" -o p >/dev/null
  assert_json p/summary.json '.findings | map([.kind, .ranks, .cause])' '[["uneven-stages",[6,7],"imbalance"]]'
  assert_true p/summary.json '.findings[0].saving_per_step_ns / 329e6 - 1 | fabs < 0.2'
}
