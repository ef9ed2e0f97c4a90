#!/usr/bin/env bats
# The watch and its alerts, on real PyTorch programs.

load ../cluster/helpers

program=$BATS_TEST_DIRNAME/watch.py
kinds='[.alerts[].kind]'

@test "a deadlock is announced with its rank and line while it lasts" {
  srun -N2 --gpu-profile=watch --gpu-profile-hang-after=5s --gpu-profile-output=p python3 "$BATS_TEST_DIRNAME/hang.py" absent 2>log &
  await grep -q ': hang: ' log
  run -0 gpu-profile status "$(squeue --me --noheader --states=running --format=%i)" --json
  assert_equal "$(jq -c '[.state, .alerts[0].ranks, .alerts[0].where.function]' <<<"$output")" '["hung",[1],"wait_for_lock"]'
  assert grep -q 'Rank 0 (n1, GPU 0) entered .*ncclAllReduce.*; rank 1 (n2, GPU 0) did not' log
  scancel --user="$(id -un)"
  wait $! || true
  assert_json p/summary.json '.findings[0] | [.kind, .ranks, .where.function]' '["hang",[1],"wait_for_lock"]'
}

@test "a minute of graph replays is no hang" {
  profile -N2 --gpu-profile=watch --gpu-profile-hang-after=5s python3 "$program" replays 60
  assert_json p/summary.json "$kinds" '[]'
}

@test "a job that slows at step 200 gets an alert, a window and the line" {
  profile --gpu-profile=watch --gpu-profile-start=slow python3 "$program" slows
  assert_json p/summary.json "$kinds" '["slowdown"]'
  assert_says "slower since step 20"
  assert_json p/windows/001/summary.json '.findings[0].where.function' '"write_history"'
}

@test "a rank that is always late is named with its line" {
  profile -N2 --gpu-profile=watch python3 "$program" straggles 8
  assert_json p/summary.json '[.alerts[] | .kind, .ranks, .where.function]' '["straggler",[1],"write_history"]'
}

@test "evaluation and a checkpoint on one rank raise no alarm, nor does an idle server" {
  profile -N2 --gpu-profile=watch --gpu-profile-hang-after=2s python3 "$program" healthy 20
  assert_json p/summary.json "$kinds" '[]'
  rm -r p
  profile --gpu-profile=watch --gpu-profile-hang-after=2s python3 "$program" serves 10
  assert_json p/summary.json "$kinds" '[]'
}

@test "a leak is announced before the memory runs out" {
  profile --gpu-profile=watch python3 "$program" leaks
  assert_json p/summary.json "$kinds" '["memory"]'
}

@test "windows open at a step and close after some, with no NVTX" {
  profile --gpu-profile=watch --gpu-profile-start=step:100 --gpu-profile-stop=step:5 python3 "$program" steady 5
  assert_json p/summary.json '.steps.count' 5
  srun --gpu-profile=watch --gpu-profile-output=q python3 "$program" steady 10 2>log &
  await test -e q/metrics.prom
  await gpu-profile start "$(squeue --me --noheader --states=running --format=%i)" --for step:5
  wait $!
  assert_json q/summary.json "[.steps.count, $kinds]" '[5,[]]'
}
