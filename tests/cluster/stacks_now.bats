#!/usr/bin/env bats
# gpu-profile stacks, on jobs whose ranks are stuck, wait or work.
# shellcheck disable=SC2016

load helpers

PROGRAM=$CLUSTER_ROOT/tests/programs/stuck_rank.py

# Usage: submit NODES 'WHAT...' [SBATCH-OPTION...]   Sets $job.
submit() {
  job=$(sbatch --parsable --output=log -N "$1" --gpu-profile-output=p "${@:3}" --wrap "srun python3 -B $PROGRAM $2")
  for ((rank = 0; rank < $1; rank++)); do await test -e "ready-$rank"; done
}

# Usage: stacks_are JOB JQ-FILTER [OPTION...]   A rank may still be on its way to where it stays.
stacks_are() { gpu-profile stacks "$1" --json "${@:3}" >stacks.json 2>stacks.log && jq -e "$2" stacks.json >/dev/null; }

await_stacks() { await stacks_are "$@" || fail "$(cat stacks.json stacks.log)"; }

groups='[.groups[] | [.ranks, .motion]]'

@test "the stuck rank comes first and those that wait are merged, also past a stopped rank and a frozen agent" {
  submit 4 'wait wait wait lock'
  await_stacks "$job" "$groups"' == [[[3], "blocked"], [[0, 1, 2], "waiting"]]'
  local line
  line=$(grep -n 'the second time' "$PROGRAM" | cut -d: -f1)
  assert_json stacks.json '.groups[0] | [.state, .where.function, .where.line, .processes[0].host]' "[\"lock\",\"upload_metrics\",$line,\"n4\"]"
  assert_json stacks.json '[.groups[0].where.stack[].function]' '["<module>","main","upload_metrics"]'
  assert_json stacks.json '[.profile, .rank_source, .groups[0].other_threads.threads[].where.function]' "[\"$job.0\",\"slurm\",\"heartbeat\"]"
  run -0 gpu-profile stacks "$job.0"
  assert_line --regexp '^Rank 3 \(n4, pid [0-9]+\): standing still, waiting for a lock$'
  assert_line --regexp "^  > .*stuck_rank.py:$line in upload_metrics$"
  assert_line 'Ranks 0-2 (n1, n2, n3): waiting for the GPU or for other ranks'

  # The agent of n3 is the parent of that of n4.
  local pid agent='' rank
  for pid in $(pgrep -f "^$CLUSTER_BUILD/gpu-profile-agent"); do
    if grep -qzx SLURMD_NODENAME=n3 "/proc/$pid/environ" && grep -qzx "SLURM_JOB_ID=$job" "/proc/$pid/environ"; then agent=$pid; fi
  done
  rank=$(jq '.groups[1].processes[1].pid' stacks.json)
  kill -STOP "$agent" "$rank"
  await stacks_are "$job" "$groups"' == [[[1], "stopped"], [[3], "blocked"], [[0], "waiting"]]' || true
  kill -CONT "$agent" "$rank"
  assert_json stacks.json "[$groups, .silent_hosts, .missing_ranks]" '[[[[1],"stopped"],[[3],"blocked"],[[0],"waiting"]],["n3"],[2]]'
  await_stacks "$job" '.silent_hosts == [] and .groups[1].ranks == [0, 1, 2]'
}

@test "with no window open, ranks that work do not bury one that reads from a pipe" {
  submit 4 'work work pipe work' --gpu-profile-start=manual
  await_stacks "$job" '.missing_ranks == [] and (.groups[0] | .ranks == [2] and .motion == "blocked")'
  assert_json stacks.json '.groups[0] | [.state, .processes[0].object, .where.function]' '["io","pipe","read_shard"]'
  assert_json stacks.json '[.groups[].ranks[]] | sort' '[0,1,2,3]'
  run -0 gpu-profile status "$job"
  assert_output --partial "no window has opened"
}

@test "of two ranks, one that spins comes before one that waits; and the user's code may be chosen" {
  gpu-profile run -o p --user-code=' nothing , ~/stuck_rank.py,stuck_r*.py' -- bash -c '
    for rank in 0 1; do RANK=$rank python3 -B "$0" wait spin & done
    until [[ -e go ]]; do sleep 0.05; done; kill $(jobs -p); wait' "$PROGRAM" &>log 3>&- &
  await stacks_are local '[.groups[] | [.ranks, .where.function]] == [[[1], "poll_flag"], [[0], "reduce_gradients"]]' || true
  gpu-profile stacks local --json --user-code="$CLUSTER_ROOT/tests/programs/" >folder.json || true
  touch go
  wait $!
  assert_json stacks.json '[.groups[] | [.ranks, .where.function]]' '[[[1],"poll_flag"],[[0],"reduce_gradients"]]'
  assert_json folder.json '.groups[1].where.function' '"synchronize"'
}

@test "a program without Python shows its native frames, by name" {
  gpu-profile run -o p -- sim-script kernels=1 sync await=go &>log 3>&- &
  await stacks_are local 'any(.groups[0].where.stack[]?; .function == "main")' || true
  touch go
  wait $!
  assert_true stacks.json 'any(.groups[0].where.stack[]; .function == "main") and .groups[0].ranks == [0]'
}

# Usage: refusal_says JOB TEXT
refusal_says() { ! gpu-profile stacks "$1" 2>refusal && grep -q "$2" refusal; }

@test "it says why there is nothing to show" {
  job=$(sbatch --parsable --output=log --gpu-profile-output=p --wrap 'srun sim-script init await=open')
  await refusal_says "$job" "$job.0: no rank has opened a GPU yet"
  touch open
  await job_is_gone "$job"
  gpu-profile run -o q --with=no-stacks -- sim-script kernels=1 await=go &>log 3>&- &
  await refusal_says local "q: it has the extra no-stacks"
  touch go
  wait $!
  run -2 gpu-profile stacks train
  assert_output --partial "'train' is not a job"
  run -2 gpu-profile stacks local --user-code=,
  assert_output --partial "--user-code=, is not valid"
  run ! srun --gpu-profile=native-stacks,no-stacks true
  assert_output --partial "give only one of them"
}
