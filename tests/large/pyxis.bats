#!/usr/bin/env bats
# Real pyxis and enroot, which are in no distribution. GPU_PROFILE_TEST_PYXIS names a spank_pyxis.so for this Slurm, and
# GPU_PROFILE_TEST_ENROOT the prefix under which enroot is installed.
# shellcheck disable=SC2016

load ../cluster/helpers
load ../cluster/image

setup_file() {
  [[ -n ${GPU_PROFILE_TEST_PYXIS:-} && -n ${GPU_PROFILE_TEST_ENROOT:-} ]] ||
    skip "GPU_PROFILE_TEST_PYXIS and GPU_PROFILE_TEST_ENROOT are not set"
  [[ $EUID -eq 0 ]] || skip "pyxis needs a slurmd that is root"
  local root=$CLUSTER_TEST_FOLDER/pyxis-root
  export IMAGE=$root.sqsh ENROOT_BIN=$CLUSTER_TEST_FOLDER/enroot-bin
  make_image "$root" /usr/bin/python3
  cp -r "$(/usr/bin/python3 -c 'import os; print(os.path.dirname(os.__file__))')" "$root/usr/lib"
  ldd "$root"/usr/lib/python3*/lib-dynload/_ctypes.*.so | grep -Eo '\s(/usr)?/lib[^ ]*' | xargs cp --parents -t "$root"
  cp "$CLUSTER_ROOT"/tests/programs/{host_causes,sim_gpu}.py "$root/workspace"
  printf '#!/bin/sh\necho "ncu sees [${CUDA_INJECTION64_PATH:-}]"\n' | install /dev/stdin "$root/usr/bin/ncu"
  echo PATH=/usr/bin >"$root/etc/environment"
  echo 'exec "$@"' >"$root/etc/rc"
  mksquashfs "$root" "$IMAGE" -quiet -no-progress -noD -noF
  rm -r "$root"

  # pyxis passes on none of these, and finds enroot on slurmd's PATH.
  mkdir "$ENROOT_BIN"
  install /dev/stdin "$ENROOT_BIN/enroot" <<SCRIPT
#!/bin/sh
export ENROOT_SYSCONF_PATH=\$ENROOT_SETTINGS ENROOT_RUNTIME_PATH=/tmp/enroot/run ENROOT_DATA_PATH=/tmp/enroot/data
export ENROOT_CACHE_PATH=/tmp/enroot/cache PATH=$GPU_PROFILE_TEST_ENROOT/bin:\$PATH
exec enroot "\$@"
SCRIPT
}

# enroot's own settings with its hooks for Slurm, as most sites have them, and our two files.
set_up_enroot() {
  cp -r "$GPU_PROFILE_TEST_ENROOT/etc/enroot" .
  cp "$GPU_PROFILE_TEST_ENROOT"/share/enroot/hooks.d/50-slurm-*.sh enroot/hooks.d
  # The private cluster has no system log, and its host may have no message queues.
  sed -i '\#^/dev/\(log\|mqueue\) #d' enroot/hooks.d/10-devices.sh
  sed "s|@pkglibdir@|$CLUSTER_BUILD|g" "$CLUSTER_ROOT/core/supervisor/enroot.fstab.in" >enroot/mounts.d/50-gpu-profile.fstab
  sed "s|@pkglibdir@|$CLUSTER_BUILD|g" "$CLUSTER_ROOT/core/supervisor/enroot-hook.in" |
    install /dev/stdin enroot/hooks.d/50-gpu-profile.sh
}

# Usage: with_plugins FIRST SECOND <SCRIPT   Runs it as a user, on a cluster that has "ours" and "pyxis" in that order.
with_plugins() {
  local -A line_of=([ours]="optional $CLUSTER_STATE/spank_gpu_profile.so" [pyxis]="required $GPU_PROFILE_TEST_PYXIS")
  printf '%s\n' "${line_of[$1]}" "${line_of[$2]}" >plugstack.conf
  [[ -d enroot ]] || set_up_enroot
  chmod 777 .
  # A container may mount a new sysfs only if its node has one that the simulated GPUs do not cover.
  ENROOT_SETTINGS=$PWD/enroot ENROOT_SYSCONF_PATH=$PWD/enroot PATH=$ENROOT_BIN:$PATH \
    on_own_cluster --plugstack plugstack.conf -- sh -c 'mkdir /run/sysfs && mount -t sysfs none /run/sysfs && exec "$@"' - \
    "$CLUSTER_ROOT/scripts/lib/as-user" 1 bash -ec "$(cat)"
  [[ $status -eq 0 ]] || fail "it exited with $status:"$'\n'"$output"$'\n'"$stderr"
}

# Usage: assert_whole_profiles FIRST SECOND
assert_whole_profiles() {
  with_plugins "$@" <<'SCRIPT'
srun -N2 -n4 --gpus-per-node=2 --container-image="$IMAGE" --gpu-profile-output=native solver
srun -N2 --container-image="$IMAGE" --container-remap-root --gpu-profile-output=python python3 /workspace/host_causes.py server
srun --container-image="$IMAGE" --gpu-profile sh -c ncu
SCRIPT
  assert_line "ncu sees []"
  assert_own_gpus native
  assert_json native/summary.json '[.ranks[].kernels]' '[90,90,90,90]'
  assert_solver_is_named native
  assert grep -q 'usleep(10000); *// line: rest' native/report.html
  assert_ranks python slurm 0@n1 1@n2
  assert_json python/summary.json '.findings[0].where.file' '"/workspace/host_causes.py"'
  assert grep -qF 'ours.recv(1)' python/report.html
}

@test "before pyxis, jobs on two nodes have whole profiles, with the lines of the image's files" {
  assert_whole_profiles ours pyxis
}

@test "so they have after pyxis" {
  assert_whole_profiles pyxis ours
}

@test "a batch script in a container is profiled, and so are a script's steps in a named one" {
  with_plugins ours pyxis <<'SCRIPT'
sbatch --wait -o log --container-image="$IMAGE" --gpu-profile-output=script --wrap 'solver; solver; solver'
sbatch --wait -N2 -o log --gpu-profile=counters --gpu-profile-output=step-%s --wrap "
  srun --container-image=$IMAGE --container-name=kept sh -c true && srun --container-name=kept solver"
SCRIPT
  assert_json script/summary.json '[.complete, ([.ranks[].kernels] | unique[])]' '[true,90]'
  assert_solver_is_named script
  assert_ranks step-2 slurm 0@n1 1@n2
  assert_json step-2/summary.json '[.problems[].kind | select(startswith("counters"))]' '[]'
}

@test "after pyxis, such a script runs unprofiled and says why" {
  with_plugins pyxis ours <<<'sbatch --wait -o log --container-image="$IMAGE" --gpu-profile --wrap "solver briefly"'
  assert grep -q 'put gpu-profile before pyxis' log
}

@test "a container with its own network and /dev/shm is profiled, and shows its stacks while it runs" {
  grep -q ENROOT_UNSHARE_NET "$GPU_PROFILE_TEST_ENROOT/lib/enroot/runtime.sh" || skip "this enroot cannot unshare the network"
  set_up_enroot
  # That hook fails in such a container where the host has version 1 of cgroups.
  rm enroot/hooks.d/10-cgroups.sh
  with_plugins ours pyxis <<'SCRIPT'
unshared=(--container-image="$IMAGE" --container-unshare=net,ipc,uts)
srun -N2 "${unshared[@]}" --gpu-profile-output=p sh -c 'for time in 1 2 3 4 5; do solver; done' &
until gpu-profile stacks 1 2>&1 | grep 'solver.cpp:[0-9]'; do kill -0 $!; done
wait
sbatch --wait -o log "${unshared[@]}" --gpu-profile-output=script --wrap 'solver; solver'
srun -N2 ls /dev/shm >left
SCRIPT
  assert_json p/summary.json '[.complete, ([.ranks[].host] | unique[]), ([.ranks[].kernels] | unique[])]' '[true,"n1","n2",90]'
  assert_json script/summary.json '[.complete, ([.ranks[].kernels] | unique[])]' '[true,90]'
  assert_equal "$(cat left)" ""
  rm enroot/hooks.d/50-gpu-profile.sh
  with_plugins ours pyxis <<<'srun --container-image="$IMAGE" --container-unshare=net,ipc --gpu-profile sim-script kernels=1 sleep-ms=3000'
  assert_says "have 50-gpu-profile.sh put into enroot's hooks.d"
}

@test "doctor --job tries a container, and it and the report tell of missing mounts" {
  with_plugins ours pyxis <<<'gpu-profile doctor --job -- --container-image="$IMAGE"'
  assert_line "ok    On n1 and n2, CUPTI recorded 100 of 100 kernels"
  assert_line "ok    enroot has gpu-profile's hook"
  rm enroot/mounts.d/50-gpu-profile.fstab
  with_plugins ours pyxis <<'SCRIPT'
gpu-profile doctor --job -- --container-image="$IMAGE" >&2 || echo "status $?"
srun --container-image="$IMAGE" --gpu-profile sim-script kernels=1 sleep-ms=3000
srun --container-image="$IMAGE" --container-mounts="$CLUSTER_BUILD" --gpu-profile-output=p sim-script kernels=1
SCRIPT
  assert_line "status 1"
  assert_says "FAIL enroot's containers cannot see $CLUSTER_BUILD/libgpu-profile-collector.so"
  assert_says "FAIL The job cannot see $CLUSTER_BUILD/gpu-profile-trial"
  assert_says "For pyxis, add --container-mounts=$CLUSTER_BUILD/libgpu-profile-collector.so"
  assert_ranks p slurm 0@n1
}
