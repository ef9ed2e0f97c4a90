#!/usr/bin/env bats
# Savings come true: each program is profiled before its fix and after it.

load ../cluster/helpers

@test "the step after a fix is the one that was foreseen" {
  local program
  for program in preprocessing no_workers checkpoint; do
    profile -c2 python3 "$BATS_TEST_DIRNAME/fixes.py" "$program"
    mv p "$program"
    profile -c2 python3 "$BATS_TEST_DIRNAME/fixes.py" "$program" fixed
    mv p "$program-fixed"
  done
  run -0 "$BATS_TEST_DIRNAME/score-fixes" .
}
