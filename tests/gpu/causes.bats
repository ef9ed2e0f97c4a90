#!/usr/bin/env bats
# The lines and reasons of findings, for PyTorch on a real GPU.

load ../cluster/helpers

@test "a loader, a synchronisation and the garbage collector are named with their lines" {
  local program
  for program in no_workers checked_rows replay_buffer; do
    profile -c2 python3 "$BATS_TEST_DIRNAME/causes.py" "$program"
    mv p "$program"
  done
  run "$BATS_TEST_DIRNAME/score-causes" . "$BATS_TEST_DIRNAME/causes.py"
  assert_output "3 of 3 right"
}
