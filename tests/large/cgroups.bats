#!/usr/bin/env bats
# Slurm on a kernel that has only version 2 of cgroups, as RHEL 9 and Ubuntu have.
# shellcheck disable=SC2016

load ../cluster/helpers
load ../cluster/image

# shellcheck disable=SC2034
BATS_TEST_TIMEOUT=1800

@test "tasks that cgroup v2 confines to their GPUs are profiled, in a job with a /tmp of its own" {
  # On the emulated machine, the agents may take longer to start than a launch waits for them.
  cat >task <<'SCRIPT'
sim-script kernels=$1 await=go-$2 &
until dump-recording "$2"/recordings/n2@*.agent.gpurec 2>/dev/null | grep -q ^clock; do sleep 1; done
touch "go-$2"
wait
SCRIPT
  cat >job <<'SCRIPT'
srun -N2 -n4 --gpus-per-task=1 --gpu-profile-output=step sh task 2 step
sbatch --quiet --output=log -N2 --gpus-per-node=1 --gpu-profile-output=batch --wrap 'sh task 3 batch'
while [ -n "$(squeue --noheader)" ]; do sleep 1; done
srun --gpus=1 sh -c 'cat /proc/self/cgroup $CLUSTER_STATE/devices/nvidia1' >confined 2>&1 || true
SCRIPT
  run -0 "$CLUSTER_ROOT/tests/large/boot" x86_64 "$CLUSTER_ROOT/scripts/cluster" --cgroup-v2 --constrain-devices --private-tmp -- sh -e job
  assert_regex "$(cat confined)" 'slurmstepd.scope/.*/step_0.*nvidia1: Operation not permitted'
  assert_equal "$(jq -c '[.complete, (.clocks | all(.error_ns != null)), .ranks[].kernels]' {step,batch}/summary.json | xargs)" \
    "[true,true,2,2,2,2] [true,true,3]"
  assert_own_gpus step
}
