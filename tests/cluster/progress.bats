#!/usr/bin/env bats
# The line of progress, on a real pseudo-terminal.

# bats file_tags=untimed

load helpers

# Usage: on_terminal [OPTION...] -- COMMAND...   With no delay, the start and the end of each stage are shown.
on_terminal() {
  GPU_PROFILE_PROGRESS_DELAY_MS=${delay-0} TERM=${term:-xterm} python3 "$CLUSTER_ROOT/tests/programs/on_terminal.py" "$@"
}

# What stays on the screen, after 'run on_terminal'.
screen() { grep -v '^wiped: ' <<<"$output"; }

@test "each long command says how far it is, and leaves the screen as a pipe would have it" {
  model-job p --data 3 --steps 4
  run -0 on_terminal -- gpu-profile report p
  assert_line "wiped: gpu-profile: reading 0 of 3 ranks"
  assert_line "wiped: gpu-profile: analysing 3 of 3 ranks"
  assert_equal "$(screen)" "$(cat p/summary.txt)"

  run -0 on_terminal -- gpu-profile diff p p
  assert_line "wiped: gpu-profile: profile B: reading 3 of 3 ranks"
  assert_equal "$(screen)" "$(gpu-profile diff p p)"

  run -0 on_terminal -- gpu-profile export p --format=kineto -o traces
  assert_line "wiped: gpu-profile: exporting 3 of 3 ranks"
  assert_regex "$(screen)" '^gpu-profile: wrote [0-9,]+ events of 3 ranks to traces$'

  run -0 on_terminal -- gpu-profile survey .
  assert_line "wiped: gpu-profile: reading 1 of 1 profiles"
  assert_equal "$(screen)" "$(gpu-profile survey .)"

  run -0 on_terminal -- gpu-profile import traces -o back
  assert_line --regexp '^wiped: gpu-profile: reading ([0-9.]+ [kM]B) of \1$'
  assert_line "wiped: gpu-profile: converting 3 of 3 ranks"
  assert_equal "$(screen)" "$(cat back/summary.txt)"
}

@test "an error starts on a clean line, and a narrow terminal keeps the figures" {
  model-job p --steps 4
  run -1 on_terminal --columns 20 -- gpu-profile report p --range nothing
  assert_line "wiped: lysing 2 of 2 ranks"
  refute_line --regexp '^wiped: .{20}'
  assert_equal "$(screen)" "$(gpu-profile report p --range nothing 2>&1)"
}

@test "a pipe, a dumb terminal, a background job and a quick command show no progress" {
  model-job p --steps 4
  GPU_PROFILE_PROGRESS_DELAY_MS=0 gpu-profile report p >plain 2>errors
  assert [ ! -s errors ]
  assert_equal "$(term=dumb on_terminal -- gpu-profile report p)" "$(cat plain)"
  assert_equal "$(on_terminal --background -- gpu-profile report p)" "$(cat plain)"
  assert_equal "$(delay=3600000 on_terminal -- gpu-profile report p)" "$(cat plain)"

  run -0 on_terminal --stdout redirected -- gpu-profile report p
  assert_line "wiped: gpu-profile: reading 2 of 2 ranks"
  assert_equal "$(screen)" ""
  cmp plain redirected
}
