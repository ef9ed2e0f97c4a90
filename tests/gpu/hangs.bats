#!/usr/bin/env bats
# Programs that hang on a real GPU, and are cancelled 10 s later.

load ../cluster/helpers

# Usage: cancel_when_stuck SRUN-ARGUMENT...
cancel_when_stuck() {
  rm -rf p stuck
  srun --gpu-profile-output=p "$@" 2>log &
  await test -e stuck
  sleep 10
  gpu-profile stacks "$(squeue --me --noheader --states=running --format=%i)" --json >stacks.json || true
  scancel --user="$(id -un)"
  wait $! || true
  # shellcheck disable=SC2034
  stderr=$(cat log)
}

hang='.findings[0] | [.kind, .ranks, .waiting_ranks, .range]'

@test "a rank that never enters an all-reduce is named, and the other keeps all 13 steps" {
  cancel_when_stuck -N2 python3 "$BATS_TEST_DIRNAME/hang.py" absent
  assert_json p/summary.json "$hang" '["hang",[1],[0],"lock"]'
  assert_json p/summary.json '.findings[0] | [.reason, .where.function, [.stacks[] | .ranks, .waits]]' '["lock","wait_for_lock",[[1],false,[0],true]]'
  assert_says "in wait_for_lock, in threading.wait, waiting for a lock. Rank 0 waits at hang.py:"
  assert_json stacks.json '[.groups[] | .ranks, .where.function]' '[[1],"wait_for_lock",[0],"main"]'
  assert_true stacks.json '.groups[0].motion == "blocked" and .groups[1].motion == "waiting"'
  assert_equal "$(rows p range 4 | grep -cxE 'step([0-9]|1[0-2])')" 26
  # Both have each NCCL call that rank 1 made.
  local made
  made=$(dump-recording p/recordings/n2@*[0-9].gpurec | grep -c '^nccl')
  assert [ "$made" -ge 13 ]
  assert_equal "$(rows p nccl | tally | grep -c '^2 ')" "$made"
  assert_true p/summary.json '.ranks[0].kernels + .ranks[0].ending.untimed > .ranks[1].kernels'
}

@test "two ranks in different collectives are named" {
  cancel_when_stuck -N2 python3 "$BATS_TEST_DIRNAME/hang.py" differ
  assert_json p/summary.json '.findings[0] | [.kind, .ranks]' '["hang",[0,1]]'
  assert_says "rank 0 called ncclAllReduce (16,777,216 bytes), and rank 1 called ncclBroadcast (16,777,216 bytes)"
  assert_json p/summary.json '.findings[0] | [.reason, .where.function, .stacks[0].ranks]' '["synchronisation","main",[0,1]]'
}

@test "so is a process that has stopped alone" {
  cancel_when_stuck python3 "$BATS_TEST_DIRNAME/hang.py" alone
  assert_json p/summary.json "$hang" '["hang",[0],[],"lock"]'
  assert_json p/summary.json '.findings[0] | [.reason, .where.function]' '["lock","wait_for_lock"]'
  assert_json p/summary.json '[.steps.count, .ranks[0].ending.signal]' '[13,15]'
}

@test "the kernels that share a buffer with one that never ends are kept" {
  local kernels='[.kernel_table[] | [.name, .calls]] | sort'
  nvcc -O1 -arch=native -I"$CLUSTER_ROOT" -o kernels "$BATS_TEST_DIRNAME/kernels.cu" -ldl
  run -137 --separate-stderr srun --gpu-profile-output=p ./kernels hang 7
  assert_json p/ranks/rank-00000.json "$kernels" '[["empty",200],["on_thread",1]]'
  assert_json p/summary.json '[.findings[0].kind, .ranks[0].ending.untimed]' '["hang",21]'
  assert_says "Its GPU never finished the kernel spin"
  # What another stream ran behind it comes with the forced flush.
  rm -r p
  run -137 --separate-stderr srun --gpu-profile-output=p ./kernels hang 13
  assert_json p/ranks/rank-00000.json "$kernels" '[["empty",200],["on_thread",21]]'
  assert_says "Its GPU never finished the kernel spin"
}

@test "a program that is killed as soon as cudaProfilerStop has returned keeps its window" {
  nvcc -O1 -arch=native -I"$CLUSTER_ROOT" -o kernels "$BATS_TEST_DIRNAME/kernels.cu" -ldl -cudart shared \
    -Xlinker -rpath="$(dirname "$(readlink -f "$(command -v nvcc)")")/../lib64"
  run -137 srun --gpu-profile-output=p --gpu-profile-start=profiler-api ./kernels stop
  assert_json p/summary.json '.ranks[0].kernels' 10
}

@test "PyTorch that is killed there is said to be cut, and keeps its work if it calls exec" {
  local work='import os, time, torch; x = torch.ones(8, device="cuda"); time.sleep(1); torch.cuda.profiler.start()
for _ in range(10): x.add_(1)
torch.cuda.synchronize(); torch.cuda.profiler.stop()'
  run -137 srun --gpu-profile-output=p --gpu-profile-start=profiler-api python3 -c "$work; os.kill(os.getpid(), 9)"
  assert_true p/summary.json '.ranks[0].kernels == 10 or any(.problems[]; .kind == "recording-cut")'
  rm -r p
  profile python3 -c "$work; os.execvp('true', ['true'])"
  assert_json p/summary.json '[.complete, (.ranks[0] | .kernels, .ending.how)]' '[true,11,"exec"]'
}
