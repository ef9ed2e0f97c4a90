#!/usr/bin/env bats
# Native stacks through the real runtime, driver and CUPTI, and through the host's own C library.

load ../cluster/helpers

setup_file() {
  export HOST_CAUSES=$CLUSTER_TEST_FOLDER/native-host-causes
  nvcc -O2 -g -arch=native -o "$HOST_CAUSES" "$BATS_TEST_DIRNAME/host_causes.cu"
}

# Usage: assert_planted call|sample CASE   At least 20 whole stacks of that kind pass through the case's line.
assert_planted() {
  local line count
  line=$(grep -n "// planted: $2" "$BATS_TEST_DIRNAME/host_causes.cu" | cut -d: -f1)
  dump-stacks p/recordings/*.gpurec >stacks
  count=$(grep -c "^$1.*whole.* in main > .*host_causes.cu:$line in " stacks) || true
  ((count >= 20)) || fail "only $count through line $line:"$'\n'"$(tally <stacks | sort -rn | head -n 20)"
}

@test "call sites lead from CUPTI through the driver and the runtime to the user's line" {
  profile "$HOST_CAUSES" scalar
  assert_planted call scalar
  assert_equal "$(grep -c '^call.*\(libcupti[^ ]*\|collector.so\))$' stacks)" 0
}

@test "a running thread and a blocked one are seen at their lines" {
  profile "$HOST_CAUSES" mutex
  assert_planted sample mutex
  rows p fact | grep ^perf.refusal >/dev/null && skip "perf_event_open is forbidden here"
  rm -r p
  profile "$HOST_CAUSES" compute
  assert_planted sample compute
}
