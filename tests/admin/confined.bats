#!/usr/bin/env bats
# Tasks that see only a part of their node.
# shellcheck disable=SC2016

load helpers

@test "a container that lacks the collector runs as usual, and the report gives the fix" {
  cp -r "$CLUSTER_BUILD"/tests/{bin,lib} .
  local hide='cd / && mount -t tmpfs none "$CLUSTER_BUILD" && exec /proc/$PPID/cwd/bin/sim-script kernels=1 sleep-ms=1000 exit=6'
  run --separate-stderr srun --gpu-profile-output=p sh -c 'unshare --mount sh -c "$0"; exit $?' "${hide/exec /LD_LIBRARY_PATH=/proc/\$PPID/cwd/lib exec }"
  assert_failure 6
  assert_says "its container cannot see $CLUSTER_BUILD/libgpu-profile-collector.so. With Apptainer, use --gpu-profile=containers"
}

@test "with --gpus-per-task under ConstrainDevices, each task is bound to the GPU that it may open" {
  [[ -w /sys/fs/cgroup/devices && ! -e /dev/nvidiactl ]] || skip "needs cgroup v1 and the simulated GPU"
  on_own_cluster --nodes 1 --constrain-devices -- srun -n2 --gres=gpu:2 --gpu-bind=map_gpu:1,0 --gpu-profile-output=p \
    sh -c 'echo $SLURM_PROCID $CUDA_VISIBLE_DEVICES $GPU_PROFILE_DEVICE >task-$SLURM_PROCID; sim-script kernels=1'
  assert_equal "$(cat task-*)" $'0 0 0\n1 0 0'
  assert_json p/summary.json '[.ranks[] | [.gpus[0].pci, .cpus[]]]' '[["0000:20:00.0",1],["0000:10:00.0",0]]'
  rm -r p
  on_own_cluster --nodes 1 --constrain-devices -- srun -n2 --gpus-per-task=1 --gpu-profile-output=p sim-script kernels=1
  assert_json p/summary.json '[.ranks[] | [.gpus[0].pci, .placement.gpus[], .cpus[]]]' \
    '[["0000:10:00.0","0000:10:00.0",0],["0000:20:00.0","0000:20:00.0",1]]'
}
