#!/usr/bin/env bats
# Tasks that another plugin takes into a container, as pyxis does. tests/large/pyxis.bats has the real one.
# shellcheck disable=SC2016

load helpers
load image

setup_file() {
  command -v g++ >/dev/null || skip "there is no compiler"
  unshare -r true || skip "this user may not make namespaces"
  export IMAGE=$CLUSTER_TEST_FOLDER/container-image
  make_image "$IMAGE"
  mkdir -p "$IMAGE$CLUSTER_BUILD"
  touch "$IMAGE$CLUSTER_BUILD"/{libgpu-profile-collector.so,gpu-profile-trial}
}

# Usage: with_plugins FIRST SECOND <SCRIPT   Runs it on a cluster that has "ours" and "theirs" in that order.
with_plugins() {
  local -A line_of=([ours]="optional $CLUSTER_STATE/spank_gpu_profile.so"
    [theirs]="required $IMAGE/usr/lib/container-plugin.so $CLUSTER_BUILD/libgpu-profile-collector.so $CLUSTER_BUILD/gpu-profile-trial")
  printf '%s\n' "${line_of[$1]}" "${line_of[$2]}" >plugstack.conf
  on_own_cluster --plugstack plugstack.conf -- bash -ec "$(cat)"
  [[ $status -eq 0 ]] || fail "it exited with $status:"$'\n'"$stderr"
}

@test "before the containers' plugin, each task keeps its own placement" {
  with_plugins ours theirs <<'SCRIPT'
srun -N2 -n4 --gpus-per-node=2 --container-image="$IMAGE" --gpu-profile-output=p sim-script kernels=5
gpu-profile doctor >doctor || true
SCRIPT
  assert_own_gpus p
  run cat doctor
  assert_line "ok    The plugin comes before pyxis"
}

@test "after it, and with a network of their own, tasks are profiled, and their files' lines are shown" {
  with_plugins theirs ours <<'SCRIPT'
srun -N2 -n4 --gpus-per-node=2 --container-image="$IMAGE" --container-unshare=net --gpu-profile-output=p solver briefly
srun -N2 ls /dev/shm >left
sbatch -o log --container-image="$IMAGE" --gpu-profile --wrap true
until [[ -z $(squeue --noheader) ]]; do sleep 0.05; done
gpu-profile doctor >doctor || true
SCRIPT
  assert_own_gpus p
  assert_equal "$(cat left)" ""
  assert_solver_is_named p
  assert grep -q 'usleep(10000); *// line: rest' p/report.html
  stderr=$(cat log doctor)
  assert_says "this script runs unprofiled, because it is in its container before gpu-profile can start"
  assert_says "FAIL The plugin comes after pyxis"
}

@test "a process that makes a network of its own is told of, and the containers extra reaches it" {
  profile unshare -rn sim-script kernels=1 sleep-ms=700
  assert_problems p container-cut-off
  assert_says "Use --gpu-profile=containers"
  batch --gpu-profile=containers --gpu-profile-output=script <<'SCRIPT'
unshare -rnm sh -c 'mount -t tmpfs none "$PWD" && sim-script kernels=5 await=/dev/shm/asked' &
until gpu-profile stacks "$SLURM_JOB_ID" 2>&1 | grep -w main; do sleep 0.1; done
touch /dev/shm/asked
wait
rm /dev/shm/asked
SCRIPT
  assert_json script/summary.json '[.complete, .ranks[].kernels]' '[true,5]'
}

@test "enroot's hook puts back the wrappers of the programs that the image has, and mounts the sockets" {
  local token=0123456789abcdef0123$RANDOM$RANDOM$RANDOM$RANDOM
  token=${token:0:24}
  mkdir -p root/opt/bin "/dev/shm/gpu-profile-$token"
  install /dev/null root/opt/bin/ncu
  echo PATH=/usr/bin:/opt/bin >environment
  export ENROOT_ROOTFS=$PWD/root ENROOT_ENVIRON=environment ENROOT_MOUNTS=mounts
  "$CLUSTER_BUILD/50-gpu-profile.sh"
  assert_equal "$(ls) $(cat environment)" $'environment\nroot PATH=/usr/bin:/opt/bin'
  SLURM_GPU_PROFILE_SESSION=job:1+token:$token "$CLUSTER_BUILD/50-gpu-profile.sh"
  rmdir "/dev/shm/gpu-profile-$token"
  assert_regex "$(tail -n 1 environment)" '^PATH=[^:]*/wrappers/ncu:/usr/bin:/opt/bin$'
  assert_regex "$(cat mounts)" "^(/dev/shm/gpu-profile-$token ){2}none x-create=dir,bind"
}
