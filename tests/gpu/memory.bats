#!/usr/bin/env bats
# What the reports say of PyTorch's memory, on a real GPU.

load ../cluster/helpers

setup_file() { export PROGRAM=$BATS_TEST_DIRNAME/memory.py; }

# Usage: line_of CASE
line_of() { grep -n "# $1\$" "$PROGRAM" | cut -d: -f1; }

@test "a leak is found before memory runs out, and the extra names its line" {
  profile --gpu-profile=memory python3 "$PROGRAM" keeps_outputs
  assert_json p/summary.json '[.findings[] | select(.kind == "memory-growth").where.line]' "[$(line_of keeps_outputs)]"
}

@test "running out of memory comes first, with its cause and its line" {
  local pair
  for pair in too_large:limit fragments:fragmentation; do
    run -1 srun --gpu-profile-output="${pair%:*}" python3 "$PROGRAM" "${pair%:*}"
    assert_json "${pair%:*}/summary.json" '.findings[0] | [.kind, .reason]' "[\"out-of-memory\",\"${pair#*:}\"]"
  done
  assert_json fragments/summary.json '.findings[0].where.line' "$(line_of fragments)"
  run -1 srun --gpu-profile-output=p python3 "$PROGRAM" keeps_outputs_to_the_end
  assert_json p/summary.json '.findings[0] | [.kind, .reason]' '["out-of-memory","growth"]'
}

@test "an allocator that has to give memory back in each step is one finding" {
  profile python3 "$PROGRAM" retries
  assert_json p/summary.json '[.findings[] | select(.text | test("retr"))] | length' 1
}

@test "a caught error and varying lengths are no finding" {
  local program
  for program in finds_batch_size varying_lengths; do
    profile python3 "$PROGRAM" "$program"
    assert_json p/summary.json '[.findings[].kind | select(test("memory|retries"))]' '[]'
    rm -r p
  done
}
