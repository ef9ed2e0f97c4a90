#!/usr/bin/env bats
# The fuzz targets, without libFuzzer: their seeds, and a few mutations that are the same each time.

# bats file_tags=untimed

load helpers

setup_file() {
  "$CLUSTER_ROOT/tests/fuzz/make-seeds" "$BATS_FILE_TMPDIR"
}

# Usage: survives TARGET RUNS   The input of a failure stays in the test's folder.
survives() {
  FUZZ_TARGET=$1 TMPDIR=/dev/shm run fuzz "$2" "$BATS_FILE_TMPDIR/$1"/*
  [[ $status -eq 0 ]] || fail "$(tail -n 3 <<<"$output")"
  assert_equal "${lines[-1]}" "$(find "$BATS_FILE_TMPDIR/$1" -type f | wc -l) seeds and $2 mutations passed"
}

@test "fuzz: the frames of a Python that changes while it is read" {
  survives frames 1000
}

@test "fuzz: options, the site's settings and sessions" {
  survives options 3000
}

@test "fuzz: recordings, through the analysis, the reports and the exports" {
  survives recording 1000
}

@test "fuzz: PyTorch traces, through the import" {
  survives trace 1000
}

@test "fuzz: exports of Nsight Systems, through the import" {
  survives nsys 100
}
