#!/usr/bin/env bats
# Ways in which sites set Slurm up.
# shellcheck disable=SC2016

load helpers

needs_slurm() { printf '%s\n' "$1" "$(srun --version | sed 's/.* //')" | sort --version-sort --check=quiet || skip "needs Slurm $1"; }

# It is 38 in 22.05 and 40 in 23.11, and has since grown by one every six months.
protocol_version() { srun --version | awk -F'[ .]' '{ print ($2 == 22 ? 38 : 40 + int((($2 - 23) * 12 + $3 - 11) / 6)) * 256 }'; }

# A step on its own, and a batch script with a process and a step.
jobs='srun -N2 --gpu-profile-output=step sim-script kernels=2 sleep-ms=300
  sbatch --quiet --output=log -N2 --gpu-profile-output=batch-%s --wrap "sim-script kernels=3 sleep-ms=1500; srun sim-script kernels=4 sleep-ms=300"
  while [ -n "$(squeue --noheader)" ]; do sleep 0.1; done'

assert_jobs_profiled() {
  assert_success
  assert_equal "$(jq -c '[.complete, (.clocks | all(.error_ns != null)), .problems[].kind, .ranks[].kernels]' {step,batch-batch,batch-[0-9]}/summary.json | xargs)" \
    "[true,true,2,2] [true,true,3] [true,true,4,4]"
}

@test "auth/slurm" {
  needs_slurm 23.11
  on_own_cluster --slurm-conf AuthType=auth/slurm --slurm-conf CredType=cred/slurm -- sh -ec "$jobs"
  assert_jobs_profiled
}

@test "the agents' srun finds its credentials where the job's does" {
  local look='sim-script kernels=1 sleep-ms=1500; grep -zh ^SLURM_SACK /proc/$(pgrep -nf "^[^ ]*srun .*gpu-profile-agent")/environ >$0'
  on_own_cluster --nodes 1 -- env SLURM_SACK_SOCKET=/run/elsewhere sh -ec 'srun --gpu-profile sh -c "$0" step
    sbatch --quiet --gpu-profile --wrap "sh -c '\''$0'\'' batch"; while [ -n "$(squeue --noheader)" ]; do sleep 0.1; done' "$look"
  assert_equal "$(cat step batch | xargs -0)" "SLURM_SACK_SOCKET=/run/elsewhere SLURM_SACK_SOCKET=/run/elsewhere"
}

@test "a job with a /tmp and a /dev/shm of its own" {
  on_own_cluster --private-tmp -- sh -ec "$jobs; srun touch /tmp/mine; srun ls /tmp >seen"
  assert_jobs_profiled
  run -1 grep mine seen
}

@test "a job whose steps its first node manages" {
  needs_slurm 24.05
  on_own_cluster --slurm-conf SlurmctldParameters=enable_stepmgr --slurm-conf PrologFlags=contain -- sh -ec "$jobs"
  assert_jobs_profiled
}

@test "srun --async joins the profile of its script, and says so if there is none" {
  needs_slurm 26.05
  cat >script <<'SCRIPT'
#!/bin/sh
srun --async "$@" sh -c 'sim-script kernels=2 sleep-ms=1500; touch done-$SLURM_JOB_ID-$SLURM_PROCID'
until [ -e "done-$SLURM_JOB_ID-0" ] && [ -e "done-$SLURM_JOB_ID-1" ]; do sleep 0.1; done
SCRIPT
  on_own_cluster --slurm-conf SlurmctldParameters=enable_stepmgr --slurm-conf PrologFlags=contain -- sh -ec '
    sbatch --quiet -N2 --output=log --gpu-profile-output=p script
    sbatch --quiet -N2 --output=alone script --gpu-profile-output=q
    while [ -n "$(squeue --noheader)" ]; do sleep 0.1; done'
  assert_json p/summary.json '[.complete, .problems[].kind, (.ranks[] | [.rank, .host, .kernels])]' '[true,[0,"n1",2],[1,"n2",2]]'
  grep -q "a step with --async has no srun to run its profile" alone
  assert [ ! -e q ]
}

@test "a program's own --async is not srun's" {
  profile sh -c 'sim-script kernels=2' --async
  assert_json p/summary.json '.ranks[0].kernels' 2
}

@test "a job on another cluster than that of slurm.conf" {
  cat >job <<'SCRIPT'
mkdir local /run/munge
# Between clusters, Slurm uses munge's usual socket.
ln -s "$CLUSTER_STATE/munge.socket" /run/munge/munge.socket.2
{
  grep -v '^ClusterName\|^StateSave\|^SlurmctldPid' "$SLURM_CONF"
  printf '%s\n' ClusterName=local SlurmctldPort=16817 "StateSaveLocation=$PWD/local" "SlurmctldPidFile=$PWD/local/pid"
} >"$CLUSTER_STATE/local.conf"
export SLURM_CONF=$CLUSTER_STATE/local.conf
slurmctld -D -i 2>local/log &
until scontrol ping | grep -q UP; do sleep 0.1; done
SLURM_WORKING_CLUSTER=private:login:6817:$1 srun -N2 --gpu-profile-output=p sim-script kernels=2 sleep-ms=300
SCRIPT
  on_own_cluster -- salloc -N2 bash job "$(protocol_version)"
  assert_problems p
  assert_true p/summary.json '.clocks | length == 2 and all(.error_ns != null)'
}

@test "the agents' step asks Slingshot for no network of its own" {
  needs_pmix
  profile -N2 sh -c 'sim-script kernels=1; [ $SLURM_PROCID = 1 ] || scontrol --oneliner show step $SLURM_JOB_ID >steps'
  assert_equal "$(grep -c 'Network=no_vni' steps) $(grep 'Name=gpu-profile ' steps | grep -c Network=no_vni)" "1 1"
}
