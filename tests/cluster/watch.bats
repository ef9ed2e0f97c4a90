#!/usr/bin/env bats
# The watch of a whole run: alerts while the job runs, its status, and the windows that it opens.

load helpers

running_job() { squeue --me --noheader --states=running --format=%i; }
# With no input at all, jq -e would succeed.
status_is() { gpu-profile status "$job" --json 2>/dev/null | jq -ne "input | $1" &>/dev/null; }

# Usage: start_watched SRUN-ARGUMENT...   Sets $job.
start_watched() {
  srun --gpu-profile-output=p "$@" 2>log &
  await grep -q 'recording to' log
  job=$(running_job)
}

@test "a hang is told while it lasts, in a traced job too, and the alert's command cancels the job" {
  # shellcheck disable=SC2016
  run --separate-stderr srun -N2 --gpu-profile-output=p --gpu-profile-hang-after=1s \
    --gpu-profile-on-alert='cat >alert.json; scancel $SLURM_JOB_ID' sim-train --steps 20 --step-ms 5 --hang-at 12 --slow-rank 1
  assert_failure
  assert_says "Rank 0 (n1, GPU 0) entered ncclAllReduce (call 13 of its communicator); rank 1 (n2, GPU 0) did not."
  assert_json alert.json '[.kind, .ranks, .hosts]' '["hang",[1],["n2"]]'
  assert_json p/summary.json '[.alerts[] | select(.kind == "hang") | .ranks]' '[[1]]'
}

@test "a job that slows gets an alert, a window and the line, and being idle is no hang" {
  start_watched --gpu-profile=watch --gpu-profile-start=slow --gpu-profile-windows=1 --gpu-profile-hang-after=1s \
    python3 "$CLUSTER_ROOT/tests/programs/watched.py"
  await status_is '.state == "running" and .usual_step_ns > 0'
  touch slow
  await grep -q 'window 1 has closed' log
  run -0 gpu-profile status "$job"
  assert_line --regexp '^  steps:  [0-9,]+ so far; the latest take .* longer than the usual '
  assert_line --regexp '^  alert:  slowdown at '
  touch idle
  await status_is '.state == "idle"'
  rm idle
  touch end
  wait $!
  assert_json p/summary.json '[.alerts[].kind] | unique' '["slowdown"]'
  assert_json p/windows/001/summary.json '.findings[0].where.function' '"clean_batch"'
}

@test "start --for closes its window after a time or some steps, and CUPTI traces nothing before" {
  start_watched --gpu-profile=watch python3 "$CLUSTER_ROOT/tests/programs/watched.py"
  run -2 gpu-profile start "$job" --for 10
  assert_output --partial "--for=10 is not valid: it accepts a duration above zero with a unit such as 10s, or step:N"
  await status_is '.steps > 10'
  assert_equal "$(rows p kernel)" ""
  run -0 gpu-profile start "$job" --for ' Step:5'
  assert_output --regexp 'window 1 opens in .*, for 5 steps'
  await grep -q 'window 1 has closed' log
  run -0 gpu-profile start "$job" --for 200ms
  await grep -q 'window 2 has closed' log
  touch end
  wait $!
  assert_json p/windows/001/summary.json '.steps.count' 5
  assert_json p/windows/002/summary.json '.window.stop_ns - .window.start_ns' 200000000
  assert grep -q 'report: p/windows/001/report.html' log
}
