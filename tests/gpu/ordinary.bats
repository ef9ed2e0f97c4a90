#!/usr/bin/env bats
# The steps, phases and first finding of ordinary PyTorch programs on a real GPU.

load ../cluster/helpers

# The programs take a few minutes together.
export BATS_TEST_TIMEOUT=900

@test "each ordinary program gets the answer that its source calls for" {
  # An installation with no compiled modules then takes long only for the first import.
  export PYTHONPYCACHEPREFIX=${PYTHONPYCACHEPREFIX:-$PWD/compiled-modules}
  unset PYTHONDONTWRITEBYTECODE
  while IFS=$'\t' read -r program ranks _; do
    profile -N"$ranks" -c2 python3 "$BATS_TEST_DIRNAME/ordinary.py" "$program" </dev/null
    mv p "$program"
  done < <(tail -n +2 "$BATS_TEST_DIRNAME/ordinary.tsv")
  run -0 "$BATS_TEST_DIRNAME/score-ordinary" .
  assert_output "24 of 24 right"
}
