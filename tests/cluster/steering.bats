#!/usr/bin/env bats
# gpu-profile start, stop and status in any order.

load helpers

status_says() { gpu-profile status "$1" 2>/dev/null | grep -q "$2"; }

# A busy machine may take longer than the lead-in to get from one command to the next.
call_off_a_window() {
  rm -rf p go
  gpu-profile run -o p --start=manual "$@" -- sim-script kernels=1 await=go kernels=3 sync 2>log 3>&- &
  await status_says local "no window has opened"
  gpu-profile start local
  [[ $(gpu-profile stop local) != *"window 1 is called off"* ]] || return 0
  touch go
  wait $!
  false
}

@test "a window that was called off neither blocks the next nor counts towards the limit" {
  await call_off_a_window --windows=1
  run -0 gpu-profile status LOCAL
  assert_line --index 0 "p: window 1 was called off, and the next waits for 'gpu-profile start'"
  run -1 gpu-profile stop local
  assert_output --partial "nothing to stop: window 1 was called off"
  run -0 gpu-profile start local
  assert_output "p: window 2 opens in 1.20 s"
  await status_says local "window 2 has been open"
  touch go
  wait $!
  assert_json p/summary.json '[.complete, .window.index, .ranks[].kernels]' '[true,2,3]'
}

@test "the report of a job whose only window was called off says so" {
  await call_off_a_window
  touch go
  wait $!
  assert_problems p window-never-opened
  assert_true p/summary.json '.problems[0].text | contains("called it off")'
}

@test "a job and its step may be written with leading zeros" {
  local job
  job=$(sbatch --parsable --output=log --gpu-profile-output=p --wrap 'srun sim-script kernels=1 await=go')
  await status_says "$job" "has been open"
  run -0 gpu-profile status " 00$job.00"
  assert_output --regexp "^$job\.0: window 1 has been open"
}
