#!/usr/bin/env bats
# The shapes that Slurm jobs come in.
# shellcheck disable=SC2016

load helpers

@test "steps at once land where they do without the option, and each has its profile" {
  local script='for step in 0 1 2; do srun -N1 -n1 --overlap sh -c "hostname >$step.$1; sim-script kernels=$((step + 1)) await=go.$1" & sleep 0.7; done; touch go.$1; wait'
  batch -N3 <<<"set -- plain; $script"
  batch -N3 --gpu-profile-output=p-%s <<<"set -- profiled; $script"
  assert_equal "$(cat {0,1,2}.profiled)" "$(cat {0,1,2}.plain)"
  assert_equal "$(jq -c '[.complete, .ranks[].kernels]' p-*/summary.json | sort | xargs)" "[true,1] [true,2] [true,3]"
}

@test "each task of an array has its own profile" {
  batch --array=3-4 --gpu-profile-output=p-%A_%a <<<'srun sim-script kernels=$SLURM_ARRAY_TASK_ID'
  assert_json "p-${job}_3/summary.json" '.ranks[0].kernels' 3
  assert_json "p-${job}_4/summary.json" '.ranks[0].kernels' 4
}

@test "a requeued job keeps the profile of its first run" {
  job=$(sbatch --parsable --output=log --gpu-profile --wrap 'srun sim-script kernels=$((${SLURM_RESTART_COUNT:-0} + 1)); touch ran; [ -n "$SLURM_RESTART_COUNT" ] || sleep 60')
  await test -e ran
  scontrol requeue "$job"
    # Slurm holds it back for two minutes, from the moment at which its first run has ended,
  # and slurmd refuses a launch in that same second.
  restart() { sleep 2; scontrol update jobid="$job" starttime=now 2>/dev/null || true; [[ -e gpu-profile-$job.0-2 ]]; }
  await restart
await job_is_gone "$job"
  assert_json "gpu-profile-$job.0/summary.json" '.ranks[0].kernels' 1
  assert_json "gpu-profile-$job.0-2/summary.json" '.ranks[0].kernels' 2
}

@test "a heterogeneous step is one profile" {
  profile -N1 -n2 sim-script kernels=1 sleep-ms=300 : -N2 sim-script kernels=2 sleep-ms=300
  assert_json p/summary.json '[.complete, (.ranks[] | [.rank, .kernels])]' '[true,[0,1],[1,1],[2,2],[3,2]]'
  assert_true p/summary.json '.clocks | length == 3 and all(.error_ns != null)'
}

@test "in a heterogeneous job, a step may be in some of the components" {
  batch --gpu-profile-output=p-%s -N1 : -N2 <<'SCRIPT'
srun --het-group=1 sim-script kernels=2
srun --het-group=0,1 sim-script kernels=3
SCRIPT
  assert_equal "$(jq -c '[.complete, (.clocks | all(.error_ns != null)), .ranks[].kernels]' p-*/summary.json | sort | xargs)" \
    "[true,true,2,2] [true,true,3,3,3]"
}

@test "a step of several parts in a plain job is one profile" {
  batch -N3 --gpu-profile-output=p <<<'srun -N1 sim-script kernels=1 sleep-ms=300 : -N2 sim-script kernels=2 sleep-ms=300'
  assert_json p/summary.json '[.complete, .ranks[].kernels]' '[true,1,2,2]'
  assert_true p/summary.json '.clocks | length == 3 and all(.error_ns != null)'
}

@test "--export=NONE changes nothing" {
  profile -N2 --export=NONE "$(command -v sim-script)" kernels=2
  assert_ranks p slurm 0@n1 1@n2
}

@test "--pty works" {
  run script --quiet --return --command 'srun --pty --gpu-profile-output=p sh -c "test -t 0 && sim-script kernels=2 exit=5"' /dev/null
  assert_failure 5
  assert_output --partial "1 of 1 rank"
  assert_json p/summary.json '.ranks[0].kernels' 2
}

@test "salloc's shell on a node is profiled like a batch script" {
  on_own_cluster --slurm-conf LaunchParameters=use_interactive_step -- \
    env SHELL=/bin/sh script --quiet --command 'salloc -N2 --gpu-profile-output=p-%s' /dev/null \
    <<<$'sim-script kernels=4; srun sim-script kernels=2; exit'
  assert_json p-interactive/summary.json '[.complete, .ranks[].kernels]' '[true,4]'
  assert_json p-[0-9]/summary.json '[.complete, .ranks[].kernels]' '[true,2,2]'
}

@test "where Slurm lacks PMIx, mpirun starts the agents" {
  on_own_cluster --without-pmix -- sh -c 'srun --mpi=list >plugins 2>&1; srun -N2 --gpu-profile-output=p sim-train --steps 5'
  run -1 grep pmix plugins
  assert_problems p
  assert_true p/summary.json '.clocks[1] | (.offset_ns - 1e12 | fabs) <= .error_ns'
}

@test "mpirun's agents stay in the job, and on the nodes of the step" {
  on_own_cluster --nodes 4 --without-pmix -- sh -c \
    'salloc -N3 srun -N2 -w n2,n3 --gpu-profile-output=p sim-train --steps 5; squeue --noheader --states=all >queue'
  assert_equal "$(wc -l <queue)" 1
  assert_equal "$(find p -name '*.agent.gpurec' -printf '%f\n' | cut -d@ -f1 | sort | xargs)" "n2 n3"
  assert_problems p
}

@test "under mpirun, a heterogeneous step is one profile, and its agents outlive a signal to all steps" {
  on_own_cluster --nodes 3 --without-pmix -- srun --gpu-profile-output=p -N1 sim-script kernels=1 sleep-ms=300 : -N2 sim-script kernels=2 sleep-ms=300
  assert_json p/summary.json '[.complete, .problems[].kind, .ranks[].kernels, (.clocks | all(.error_ns != null))]' '[true,1,2,2,true]'
  on_own_cluster --without-pmix -- srun -N2 --gpu-profile-output=q sh -c \
    'trap "" USR1 HUP INT; touch up-$SLURM_PROCID; until [ -e up-0 ] && [ -e up-1 ]; do sleep 0.1; done
    for signal in USR1 HUP INT; do scancel --signal=$signal $SLURM_JOB_ID; done; sim-script kernels=3 sleep-ms=1000'
  assert_json q/summary.json '[.complete, .problems[].kind, .ranks[].kernels]' '[true,3,3]'
}

@test "under mpirun, the agents of a batch job's step report it when the job is cancelled" {
  on_own_cluster --without-pmix -- sh -ec '
    sbatch --quiet --output=log --gpu-profile-output=p --wrap "srun sim-script kernels=5 sync sleep-ms=1000 touch=up await=never"
    until [ -e up ]; do sleep 0.1; done
    scancel 1
    while [ -n "$(squeue --noheader)" ]; do sleep 0.1; done'
  assert_problems p recording-cut
}

@test "GPUs may be named by UUID" {
  [[ ! -e /dev/nvidiactl ]] || skip "needs the simulated GPU"
  profile --exclusive env CUDA_VISIBLE_DEVICES=GPU-51300001 sim-script kernels=1 sleep-ms=300
  assert_json p/summary.json '[.ranks[] | [.gpus[0].uuid[:12], .cpus[]]]' '[["GPU-51300001",1]]'
}
