#!/usr/bin/env bats
# What a job that hangs leaves, and what its report says. A hang takes 5 s to become one, so all the jobs
# run at once, and each test reads one of them.
# shellcheck disable=SC2016

load helpers

# Usage: start_job NAME RUN-OPTION... -- RANK...
# Each RANK is a line of arguments of $RANK_PROGRAM, by default sim-script. Those that still run 7 s after the first has
# made the file 'stuck' are killed.
start_job() {
  local name=$1 options=()
  shift
  while [[ $1 != -- ]]; do
    options+=("$1")
    shift
  done
  mkdir "$JOBS/$name"
  (
    cd "$JOBS/$name" || exit
    gpu-profile run -o p "${options[@]}" -- bash -c '
      for ((rank = 0; rank < $#; rank++)); do
        RANK=$rank WORLD_SIZE=$# MASTER_ADDR=$PWD ${RANK_PROGRAM:-sim-script} ${@:rank+1:1} &
      done
      until [[ -e stuck || -z $(jobs -r) ]]; do sleep 0.1; done
      [[ ! -e stuck ]] || sleep 7
      kill -KILL $(jobs -rp); wait' _ "${@:2}" || true
    touch finished
  ) &>"$JOBS/$name/log" 3>&- &
}

# Usage: repeated COUNT ACTION...
repeated() { for ((time = 0; time < $1; time++)); do echo -n "${*:2} "; done; }

setup_file() {
  export JOBS=$CLUSTER_TEST_FOLDER/hangs
  mkdir "$JOBS"
  local step="push=step kernel-ms=5 kernels=3 all-reduce=a pop" forever=kernel-ms=600000 stay=await=never
  local steps alone
  steps="join=a join=b $(repeated 12 "$step")" alone=$(repeated 12 push=step kernel-ms=5 sync pop)

  start_job queue -- "$steps touch=stuck $(repeated 300 "$step")" "$steps sync push=upload $stay"
  start_job copy -- "$steps all-reduce=a touch=stuck copy-back" "$steps sync $stay"
  start_job differ -- "$steps all-reduce=a touch=stuck copy-back" "$steps broadcast=a copy-back" "$steps all-reduce=a sync"
  start_job crossed -- "$steps all-reduce=a touch=stuck sync" "$steps all-reduce=b sync"
  start_job order -- "$steps all-reduce=a all-reduce=b touch=stuck sync" "$steps all-reduce=b all-reduce=a sync"
  start_job held-up -- "$steps all-reduce=a touch=stuck sync" "$steps name=spin $forever all-reduce=a sync"
  start_job crashed -- "$steps all-reduce=a touch=stuck sync" "$steps sync sleep-ms=1500 raise=11"
  local graphs
  graphs="join=world capture=8+16 $(repeated 12 push=step kernel-ms=5 replay=8+16 sync pop)"
  start_job graph -- "$graphs replay=8+16 touch=stuck sync" "$graphs $stay"
  local joined="device=0 join=world" reduces
  reduces=$(repeated 12 push=step kernel-ms=5 all-reduce=world sync pop)
  start_job uncounted -- "$joined capture-beside=worker sync $reduces all-reduce=world touch=stuck sync" \
    "$joined all-reduce=world $reduces all-reduce=world sync" "$joined all-reduce=world $reduces $stay"
  start_job init -- "device=0 kernels=1 touch=stuck join=a" "device=0 kernels=1 sync $stay"
  start_job busy -- "$steps all-reduce=a touch=stuck sync" "$steps $(repeated 600 kernel-ms=100 sync)"
  start_job alone -- "$alone push=wait touch=stuck $(repeated 600 sleep-ms=100 nvtx-threads=1)"
  start_job kernel -- "$alone name=spin $forever side-kernels=9 touch=stuck sync"
  start_job forced -- "$alone name=spin $forever side-kernels=9 sleep-ms=8000 touch=stuck sync"
  start_job stopped -- "$alone sleep-ms=1500 touch=stuck raise=19"
  start_job start-up -- "kernels=1 sync sleep-ms=6000 $alone sleep-ms=7000 kill"
  start_job came-back -- "$alone sleep-ms=6500 $alone sleep-ms=6500 kill"
  start_job long-steps -- "$(repeated 4 push=step kernel-ms=1500 sync pop) sleep-ms=7000 kill"
  start_job backlog -- "$(repeated 3 kernel-ms=100 sync) $(repeated 200 kernel-ms=100) touch=stuck copy-back"
  start_job brief -- "$steps all-reduce=a sleep-ms=1200 kill" "$steps sync sleep-ms=1200 kill"
  start_job absent -- "$steps all-reduce=a sleep-ms=4200 kill" "$steps sync sleep-ms=4200 kill"
  start_job ended -- "$steps all-reduce=a sleep-ms=7000" "$steps sync sleep-ms=7000"
  start_job window --stop=2s -- "$steps all-reduce=a touch=stuck sync" "$steps sync $stay"
  start_job segfault -- "$alone sleep-ms=7000 raise=11"
  start_job handled -- "$alone sleep-ms=7000 exit=143"
  local python="python3 -B $CLUSTER_ROOT/tests/programs/stuck_rank.py"
  RANK_PROGRAM=$python start_job python --user-code=stuck_rank.py -- wait lock wait
  RANK_PROGRAM=$python start_job python-keep --keep=1s -- pipe
  mkdir "$JOBS/retry"
  (
    cd "$JOBS/retry" || exit
    gpu-profile run -o p -- sh -c "export RANK=0; sim-script $alone push=first sleep-ms=7000 kill; sim-script $alone"
    touch finished
  ) &>"$JOBS/retry/log" 3>&- &
  start_job keep --keep=1s --max-size=1M -- "$alone sleep-ms=1000 $(repeated 12 nvtx-threads=20000 sleep-ms=300) kill"
}

# Usage: job NAME   Waits for it, and goes to its folder.
job() {
  await test -e "$JOBS/$1/finished"
  cd "$JOBS/$1" || return
  # shellcheck disable=SC2034
  stderr=$(cat log)
}

# Usage: assert_hang KIND RANKS WAITING-RANKS
assert_hang() {
  assert_json p/summary.json '[.findings[] | select(.kind == "hang" or .kind == "stall") | .kind, .ranks, .waiting_ranks]' "[\"$1\",$2,$3]"
}

assert_no_hang() {
  assert_json p/summary.json '[.findings[] | select(.kind == "hang" or .kind == "stall").text]' '[]'
}

@test "with its launch queue full, a rank keeps its ranges and NCCL calls, and counts the work that it lacks" {
  job queue
  assert_hang hang '[1]' '[0]'
  assert_json p/summary.json '[.findings[0].kind, .findings[0].range, .ranks[1].kernels]' '["hang","upload",60]'
  assert_says "in ncclAllReduce (call 13 of its communicator, 1.00 kB). Rank 0 entered it"
  # The queue takes 1,024 launches from the 13th all-reduce on, of which every fifth is another.
  assert_equal "$(rows p nccl 4 | sort -n | tail -n 1)" $((12 + 204))
  assert_true p/summary.json '.ranks[0] | .kernels + .ending.untimed == 12 * 5 + 4 + 1024'
  assert_json p/summary.json '.steps.count' 12
  assert_says "CUPTI gives none while a thread is blocked in CUDA"
}

@test "a rank that is blocked in a copy to the host is known by its calls" {
  job copy
  assert_hang hang '[1]' '[0]'
  assert_says "call 13 of its communicator"
  assert_true p/summary.json '.ranks[0] | .kernels + .ending.untimed == 12 * 5 + 2'
}

@test "a rank that does not launch a graph is missing from the graph's first collective" {
  job graph
  assert_hang hang '[1]' '[0]'
  assert_says "in ncclAllReduce (call 25 of its communicator, 8 B)"
}

@test "a rank whose calls have lost their numbers is not taken to be absent" {
  job uncounted
  assert_hang hang '[2]' '[0,1]'
}

@test "ranks in different collectives of one communicator are named, with their calls" {
  job differ
  assert_hang hang '[1]' '[0,1,2]'
  assert_says "in call 13 of an NCCL communicator"
  assert_says "ranks 0,2 called ncclAllReduce (1,000 bytes), and rank 1 called ncclBroadcast (1,000 bytes)"
}

@test "so are ranks in different communicators, and ranks that enter both in another order" {
  local name
  for name in crossed order; do
    job $name
    assert_true p/summary.json '.findings[0] | .kind == "hang" and (.ranks + .waiting_ranks | sort) == [0, 1]'
    assert_says "of another communicator instead, so they wait for each other"
  done
}

@test "a rank whose host entered the collective, and whose GPU is stuck before it, is the cause" {
  job held-up
  assert_hang hang '[1]' '[0]'
  assert_says "Its GPU never finished the kernel spin"
}

@test "a rank that has crashed is named with its signal" {
  job crashed
  assert_hang hang '[1]' '[0]'
  assert_true p/summary.json '.findings[0].text | test("Rank 1 .* (was killed by SIGSEGV|ended in a way that nobody saw)")'
}

@test "a rank that never comes to make a communicator is named" {
  job init
  assert_hang hang '[1]' '[0]'
  assert_says "in ncclCommInitRank. Rank 0 entered it"
}

@test "a process that stops alone has hung, whatever its other threads mark" {
  job alone
  assert_hang hang '[0]' '[]'
  assert_json p/summary.json '[.findings[0].range, .ranks[0].kernels]' '["wait",12]'
  assert_says "The job hung: it had made no progress for"
}

@test "a kernel that never ends is named; the work before it is kept, and after 10 s that of other streams too" {
  job kernel
  assert_hang hang '[0]' '[]'
  assert_says "Its GPU never finished the kernel spin"
  assert_true p/summary.json '.ranks[0].kernels >= 12'
  job forced
  assert_hang hang '[0]' '[]'
  assert_says "Its GPU never finished the kernel spin"
  assert_json p/ranks/rank-00000.json '[.kernel_table[] | [.name, .calls]] | sort' '[["side",9],["work",12]]'
}

@test "a process that SIGSTOP has stopped is named, though its collector has stopped too" {
  job stopped
  assert_hang hang '[0]' '[]'
  assert_says "was stopped by a signal"
}

@test "a process that handles the signal which ends it has hung too, and so has one that is then started again" {
  job handled
  assert_hang hang '[0]' '[]'
  job retry
  assert_json p/summary.json '.findings[0] | [.kind, .ranks, .range]' '["hang",[0],"first"]'
  assert_says "That was in attempt 0"
}

@test "a pause at start-up does not excuse a hang" {
  job start-up
  assert_hang hang '[0]' '[]'
}

@test "a wait is no hang if a rank still works, the job has come back before, or the GPU may work unseen" {
  job busy
  assert_hang stall '[1]' '[0]'
  assert_says "Rank 1 still made progress"
  job came-back
  assert_hang stall '[0]' '[]'
  assert_says "It had come back from a pause of"
  job backlog
  assert_hang stall '[0]' '[]'
  assert_says "the GPU may still have been at work"
}

@test "3 s are enough where a rank never entered the collective" {
  job absent
  assert_hang hang '[1]' '[0]'
}

@test "nothing is said of a brief pause or of under ten steps, of a job that ended or crashed, or of a window that closed in a collective" {
  local name
  for name in brief long-steps ended segfault window; do
    job $name
    assert_no_hang
    assert_true p/summary.json '.ranks[0].kernels >= 4'
  done
}

@test "recordings of PyTorch's hangs on a real GPU name the ranks, and count what CUPTI withheld" {
  local fixtures=$CLUSTER_ROOT/tests/fixtures/hangs
  gpu-profile report "$fixtures/absent" -o p
  assert_hang hang '[1]' '[0]'
  assert_json p/summary.json '[.steps.count, .findings[0].range, (.ranks[] | .kernels, .ending.untimed)]' '[13,"lock",374,1267,487,0]'
  rm -r p
  gpu-profile report "$fixtures/differ" -o p
  assert_hang hang '[0,1]' '[0,1]'
  assert_true p/summary.json '.findings[0].text | test("rank 0 called ncclAllReduce .* rank 1 called ncclBroadcast")'
}

@test "--keep keeps what led up to a hang, however many ranges follow" {
  job keep
  assert_json p/summary.json '.ranks[0].kernels' 12
  assert [ "$(cat p/recordings/*[0-9].gpurec | wc -c)" -lt 1500000 ]
}

@test "a hang names the line of the rank that did not enter, and that of the ranks that wait" {
  job python
  assert_hang hang '[1]' '[0,2]'
  local line
  line=$(grep -n 'the second time' "$CLUSTER_ROOT/tests/programs/stuck_rank.py" | cut -d: -f1)
  assert_says "Rank 1 is at stuck_rank.py:$line in upload_metrics, waiting for a lock."
  assert_says "in reduce_gradients, in synchronize."
  assert_json p/summary.json '.findings[0] | [.reason, .where.line, [.where.stack[].function]]' "[\"lock\",$line,[\"<module>\",\"main\",\"upload_metrics\"]]"
  assert_json p/summary.json '[.findings[0].stacks[] | [.ranks, .waits, .where.function]]' '[[[1],false,"upload_metrics"],[[0,2],true,"reduce_gradients"]]'
  grep -q "> .*stuck_rank.py:$line in upload_metrics" p/summary.txt
  run ! grep -q "> .*stuck_rank.py" log
  in_browser sections folded_stacks p
  assert_equal "$(gpu-profile report p --json --user-code=sim_gpu.py | jq -r '.findings[0].stacks[1].where.function')" synchronize
}

@test "so does the hang of a single rank, when only its latest stretch is kept" {
  job python-keep
  assert_hang hang '[0]' '[]'
  assert_says "in read_shard, waiting for I/O on pipe."
  assert_json p/summary.json '.findings[0] | [.reason, .where.function]' '["io","read_shard"]'
}
