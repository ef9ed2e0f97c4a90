# shellcheck shell=bash
# For tests that run inside scripts/cluster, in a folder that its nodes share.

bats_require_minimum_version 1.5.0
bats_load_library bats-support
bats_load_library bats-assert

setup() {
  # bats cannot time out a test whose job holds its output open.
  export SLURM_TIMELIMIT=3
  mkdir "${CLUSTER_TEST_FOLDER:?run the tests with scripts/test}/$BATS_SUITE_TEST_NUMBER"
  cd "$CLUSTER_TEST_FOLDER/$BATS_SUITE_TEST_NUMBER" || return
  await no_job_is_ending
}

# Slurm passes over the nodes of such a job, and tests count on getting the first ones.
no_job_is_ending() { [[ -z $(squeue --noheader --states=completing) ]]; }

teardown() {
  scancel --quiet --user="$(id -un)"
}

# Usage: assert_json FILE JQ-FILTER EXPECTED   EXPECTED is compact JSON.
assert_json() {
  # From release 1.7 on, jq would print 1.0 as it was written.
  assert_equal "$(jq -c "($2)"' | (.. | numbers) |= . * 1' "$1")" "$3"
}

# Usage: assert_true FILE JQ-FILTER
assert_true() {
  jq -e "$2" "$1" >/dev/null || fail "not true: $2"$'\n'"of $(jq -c . "$1" | head -c 6000)"
}

# Usage: assert_problems PROFILE KIND...
assert_problems() {
  assert_equal "$(jq -r '[.problems[].kind] | join(" ")' "$1/summary.json")" "${*:2}"
}

# Usage: assert_says TEXT   After 'run --separate-stderr'. Line breaks in the message do not matter.
assert_says() {
  [[ $(tr -s ' \n' ' ' <<<"$stderr") == *"$1"* ]] || fail "stderr lacks '$1':"$'\n'"$stderr"
}

# Usage: profile SRUN-ARGUMENT...   Profiles into the folder p, and expects success.
profile() {
  await no_job_is_ending
  run --separate-stderr srun --gpu-profile-output=p "$@"
  [[ $status -eq 0 ]] || fail "srun exited with $status:"$'\n'"$stderr"
}

needs_pmix() { srun --mpi=list 2>&1 | grep -q pmix || skip "this Slurm has no PMIx"; }

# Usage: rows PROFILE KIND [FIELDS]   The recorded rows of that kind, from dump-recording.
rows() {
  dump-recording "$1"/recordings/*.gpurec | awk -F'\t' -v kind="$2" '$1 == kind' | cut -f "${3:-2-}"
}

# Usage: tally   Counts equal lines, as "COUNT LINE" sorted by LINE, with spaces for tabs.
tally() {
  LC_ALL=C sort | uniq -c | sed 's/^ *//; s/\t/ /g'
}

# Usage: await COMMAND...
await() {
  local deadline=$((SECONDS + 60))
  until "$@"; do
    ((SECONDS < deadline)) || fail "timed out waiting for: $*" || return
    sleep 0.05
  done
}

job_is_gone() { [[ -z $(squeue --noheader --jobs="$1" 2>/dev/null) ]]; }

# Usage: batch SBATCH-ARGUMENT... <SCRIPT   Runs it to its end; sets $job, and $output and $stderr to its log.
batch() {
  job=$({
    echo '#!/bin/bash'
    cat
  } | sbatch --parsable --output=log "$@")
  await job_is_gone "$job"
  output=$(cat log)
  stderr=$output
}

# Usage: on_own_cluster CLUSTER-OPTION... -- COMMAND...   For settings that the shared cluster lacks.
on_own_cluster() {
  run --separate-stderr "$CLUSTER_ROOT/scripts/cluster" "$@"
}

# Usage: assert_one_launch_each PROFILE   All GPU work has exactly one call with its correlation id.
assert_one_launch_each() {
  local file
  for file in "$1"/recordings/*.gpurec; do
    assert_equal "$(dump-recording "$file" | awk -F'\t' '
      $1 == "call" { calls[$3]++ }
      $1 == "kernel" || $1 == "copy" { work[$3] = $2 }
      END { for (id in work) if (calls[id] != 1) print work[id], calls[id] + 0 }' | tally)" ""
  done
}

# Usage: assert_nvtx_forms RECORDING   What tests/programs/nvtx_forms.hpp did was recorded.
assert_nvtx_forms() {
  assert_equal "$(dump-recording "$1" | awk -F'\t' -v OFS='|' '$1 == "range" { print $2, $3, $4, $5 }')" \
    "$(cat "$CLUSTER_ROOT/tests/fixtures/nvtx-forms.txt")"
}

# Usage: assert_ranks PROFILE SOURCE RANK@HOST...   The profile is complete, and has just those ranks.
assert_ranks() {
  assert_equal "$(jq -r '[.complete, .ranks[0].rank_source, (.ranks[] | "\(.rank)@\(.host)")] | map(tostring) | join(" ")' "$1/summary.json")" "true ${*:2}"
}

# Usage: samples PROFILE   "THREAD CHILD STATE MARKS OBJECT STACK" for each sample, with "|" between them and
# with no folders in the stack.
samples() {
  rows "$1" sample 4-8,11 | sed -E 's#@[^;\t]*/#@#g; s/\t/|/g'
}

# Usage: assert_sampled_states PROFILE PORT   What 'tests/programs/sampled.py states' did was seen.
assert_sampled_states() {
  local at='@sampled.py:[0-9]+' line expected
  line=$(grep -n -A1 '^def größe' "$CLUSTER_ROOT/tests/programs/sampled.py" | sed -n '2s/-.*//p')
  samples "$1" >seen
  for expected in "sleep\|\|\|<module>$at;states$at;größe_測定@sampled.py:$line$" "io\|\|pipe\|.*;reads_pipe$at$" \
    "io\|\|fifo\|.*;opens_fifo$at$" "io\|\|(tcp 127.0.0.1:$2|socket)\|.*;reads_socket$at$" \
    "lock\|\|\|.*;takes_lock$at$" "child\|\|\|.*;awaits_child$at;run@" "gil\|\|\|.*;wants_gil@" \
    "running\|holds-gil\|\|.*;hogs$at;spin$at$" "running\|holds-gil,collects\|\|.*;collects$at$" \
    "sleep\|cut\|\|(recurses$at;){20}"; do
    grep -qE "^[0-9]+\|0\|$expected" seen || fail "no sample is $expected:"$'\n'"$(cut -c -300 seen | tally)" || return
  done
  # The main thread only waits for that collection.
  assert_equal "$(grep -E 'collects\|.*;join@' seen)" ""
}

# Usage: assert_every_message_matched PROFILE   Of 'mpi-messages forms'. A receive gets its bytes from its send.
assert_every_message_matched() {
  assert_equal "$(rows "$1" message 2-5 | awk '$3 == "receive" { print $1, $2 }' | sort)" \
    "$(rows "$1" message 2-5 | awk '$3 == "send" && $4 == "completed" { print $1, $2 }' | sort)"
  assert_equal "$(rows "$1" message 4,5 | grep completed | cut -f1 | tally | xargs)" "2 blocking 2 collective 1 probe 413 receive 413 send"
  assert_json "$1/ranks/rank-00001.json" '.collectives | map(select(.bytes)) | group_by(.name) | map([.[0].name[4:], (map(.bytes) | add)])' \
    '[["Gather",4],["Iallreduce",8],["Irecv",224],["Mprobe",16],["Recv",24],["Sendrecv",800],["Sendrecv_replace",800],["Startall",96]]'
}

# Usage: has_text PATTERN FILE
has_text() { grep -qs "$1" "$2"; }

# Usage: in_browser FILE CHECK,... PROFILE [ARGUMENT...]   Runs those checks of tests/page/FILE.py.
in_browser() { /usr/bin/python3 "$CLUSTER_ROOT/tests/page/$1.py" "${@:2}"; }
