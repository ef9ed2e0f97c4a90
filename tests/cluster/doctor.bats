#!/usr/bin/env bats
# gpu-profile doctor and Slurm, and the steps that we start in jobs that ask for GPUs in any way.
# shellcheck disable=SC2016

load helpers

# Without the line breaks.
assert_doctor_says() { stderr=$output assert_says "$1"; }

@test "doctor's step and its agents start however the job asked for GPUs" {
  local request
  mkdir 100%
  cd 100% || return
  for request in '--gpus-per-node=1 --cpus-per-gpu=2' '--gpus=2 --ntasks-per-gpu=2' \
    '-n2 --gpus-per-task=1 --mem-per-gpu=100 --gpu-bind=closest' '--gpus-per-socket=1 --sockets-per-node=1'; do
    # shellcheck disable=SC2086
    run -0 salloc --quiet -N2 $request gpu-profile doctor
    assert_line --regexp '^ok +Agents start and report on all 2'
  done
  assert_equal "$(ls -A)" ""
}

@test "the agents and gpu-profile status take no request from a batch job's variables" {
  SBATCH_GPUS_PER_NODE=1 SBATCH_MEM_PER_GPU=100 batch -N2 --gpu-profile-output=p <<'SCRIPT'
srun sim-script kernels=1 await=go &
until gpu-profile status $SLURM_JOB_ID 2>/dev/null; do sleep 0.1; done
touch go
wait
SCRIPT
  assert_says "window 1 has been open"
  assert_problems p
}

@test "doctor tries the agents from the shell that salloc starts on a node" {
  run -0 salloc --quiet -N2 --gpus-per-node=1 srun --interactive --preserve-env gpu-profile doctor
  assert_line --regexp '^ok +Agents start and report on all 2'
}

@test "doctor shows why its step fails" {
  run -1 salloc --quiet -N1 env SLURM_JOB_NODELIST=n9 gpu-profile doctor
  assert_doctor_says "FAIL A profiled 'srun true' fails in this job: srun: error:"
}

# Usage: doctor_with LINE   On this host, with that plugstack.conf; PLUGIN stands for ours.
doctor_with() {
  printf '%b\n' "${1/PLUGIN/$CLUSTER_STATE/spank_gpu_profile.so}" >plugstack.conf
  sed "s|^PlugStackConfig=.*|PlugStackConfig=$PWD/plugstack.conf|" "$SLURM_CONF" >slurm.conf
  run env SLURM_CONF="$PWD/slurm.conf" gpu-profile doctor
}

@test "doctor names each setting that the plugin ignores, and passes those that it reads" {
  doctor_with 'optional PLUGIN max.job-size=lots default.bind=none alow.counters=no'
  assert_failure 1
  assert_doctor_says "FAIL A setting in plugstack.conf is ignored: max.job-size=lots is not valid"
  assert_doctor_says "FAIL A setting in plugstack.conf is ignored: alow.counters is not a setting"
  assert_line "2 things to fix on login."
  doctor_with 'optional PLUGIN default.output="my runs" Max.Size = 2G # no more\r'
  assert_success
  doctor_with 'optional PLUGIN allow.counters=no\r\n\r'
  assert_success
  assert_doctor_says "note Every srun complains of another line in plugstack.conf"
}

@test "doctor says why Slurm does not take the plugin's line" {
  local line
  for line in 'optional PLUGIN\r' 'required PLUGIN\r'; do
    doctor_with "$line"
    assert_failure 1
    assert_doctor_says "plugstack.conf has Windows line ends"
  done
  for line in 'optional "PLUGIN"' 'Optional PLUGIN'; do
    doctor_with "$line"
    assert_failure 1
    assert_doctor_says "with no quotes"
  done
  assert_doctor_says "Its line in plugstack.conf has to start 'optional "
  assert_doctor_says "Slurm says: srun: error:"
}

@test "doctor tells of always=watch, and of a spool in which users could spoil each other's files" {
  mkdir -m 777 spool
  doctor_with "optional PLUGIN always=watch spool=$PWD/spool"
  assert_line --regexp '^ok +Every step that has GPUs is watched'
  assert_doctor_says "FAIL The spool $PWD/spool is not sticky"
  chmod +t spool
  doctor_with "optional PLUGIN spool=$PWD/spool"
  assert_line --regexp '^ok +The spool'
}

@test "doctor finds what enroot's settings lack" {
  mkdir -p enroot/{mounts,hooks}.d
  export ENROOT_SYSCONF_PATH=$PWD/enroot
  local pyxis="required $CLUSTER_BUILD/tests/lib/container-plugin.so"
  echo "/old/libgpu-profile-collector.so /old/libgpu-profile-collector.so none bind" >enroot/mounts.d/old.fstab
  doctor_with "optional PLUGIN\n$pyxis"
  assert_failure 1
  assert_doctor_says "FAIL enroot's containers cannot see $CLUSTER_BUILD/libgpu-profile-collector.so"
  assert_doctor_says "to $PWD/enroot/mounts.d on every node"
  assert_doctor_says "note enroot lacks gpu-profile's hook"
  sed "s|@pkglibdir@|$CLUSTER_BUILD|g" "$CLUSTER_ROOT/core/supervisor/enroot.fstab.in" >enroot/mounts.d/ours.fstab
  sed "s|@pkglibdir@|$CLUSTER_BUILD|g" "$CLUSTER_ROOT/core/supervisor/enroot-hook.in" >enroot/hooks.d/ours.sh
  doctor_with "optional PLUGIN\n$pyxis"
  assert_line "ok    enroot mounts the collector into containers"
  assert_doctor_says "ours.sh, which is not executable"
  assert_line "1 thing to fix on login."
}

# Usage: doctor_job [ARGUMENT...]   On the simulated GPU.
doctor_job() { LD_LIBRARY_PATH=$CLUSTER_BUILD/tests/lib gpu-profile doctor --job "$@"; }

@test "doctor --job profiles kernels on two nodes, says what works, and leaves nothing" {
  run -0 doctor_job -- --partition=main --comment=api_key=hunter2
  assert_line --regexp '^Slurm +slurm.* [0-9]+\.[0-9]+'
  assert_line --regexp '^MPI +mpirun.* [0-9]\.[0-9]'
  assert_line --regexp "^system +.*, $(uname -m), Linux "
  assert_line "driver       CUDA 13.0, on n1 and n2"
  assert_line --regexp '^CUPTI +1[0-9]{5}$'
  assert_line "ok    On n1 and n2, the plugin runs and the collector loads"
  assert_line "ok    On n1 and n2, CUPTI recorded 100 of 100 kernels"
  assert_line --regexp '^ok +On n1 and n2, a task is pinned to CPUs [0-9]+ for GPU 0000:10:00.0$'
  assert_line "ok    The agents of 2 nodes met"
  assert_line --regexp '^ok +The nodes share one clock, to within [0-9.]+ [num]s$'
  assert_line "ok    Every node writes into the output folder that this host sees"
  assert_line "ok    The report is written"
  refute_line --regexp ^note
  assert_line "Nothing to fix."
  assert_output --partial "api_key=REDACTED"
  assert_equal "$(ls -A)" ""
}

@test "doctor --job works in an allocation of one node, and says when CUPTI is missing" {
  GPU_PROFILE_CUPTI=/nowhere LD_LIBRARY_PATH=$CLUSTER_BUILD/tests/lib \
    run -1 salloc --quiet -n2 -N1 --gpus-per-task=1 --mem-per-gpu=100 gpu-profile doctor --job
  assert_line --regexp '^note +It had only one node'
  assert_doctor_says "FAIL Rank 0 on n1: Cannot load /nowhere, which GPU_PROFILE_CUPTI names"
  assert_line "1 thing to fix. The job's profile is in $(ls)."
}

@test "doctor --job tells of nodes that lack the plugin, the driver or the agents' MPI" {
  [[ ! -e /dev/nvidiactl ]] || skip "the nodes have a driver"
  # Each node has its own /tmp.
  export OWN=/tmp/plugstack-$$
  echo "include $OWN*" >plugstack.conf
  on_own_cluster --plugstack plugstack.conf -- bash -ec '
    trap "rm $OWN" EXIT
    line="optional $CLUSTER_STATE/spank_gpu_profile.so"
    srun -w n1 sh -c "echo $line >$OWN"
    echo "$line agent-env.OMPI_MCA_pml=missing" >"$OWN"
    gpu-profile doctor --job'
  assert_failure 1
  assert_doctor_says "FAIL On n2, Slurm has not loaded the plugin"
  assert_doctor_says "FAIL On n1 and n2, CUDA does not work: libcuda.so.1: cannot open"
  assert_doctor_says "FAIL The agents failed to start"
}

@test "doctor --job tells of a folder that the nodes do not share" {
  local own
  own=$(mktemp -d -p /tmp)
  cd "$own" || return
  run -1 doctor_job
  srun -N4 --chdir=/ rm -rf "$own"
  rm -r "$own"
  assert_doctor_says "FAIL What n1 and n2 recorded is not in this host's output folder"
}

@test "doctor --job says why Slurm refuses, does not wait for ever, and refuses wrong usage" {
  run -1 doctor_job -- --partition=nowhere
  assert_doctor_says "FAIL Slurm refuses the job"
  assert_doctor_says "invalid partition specified: nowhere"
  run -3 doctor_job --wait=2s -- --begin=now+1hour
  assert_doctor_says "note The job did not start in time"
  assert_equal "$(squeue --noheader --states=pending)$(ls -A)" ""
  run -2 doctor_job --wait=soon
  assert_output --partial "--wait takes a time from 2s to 24h"
  run -2 doctor_job -p main
  assert_output --partial "put -- before the options for srun"
  run -2 gpu-profile doctor -- -p main
  assert_output --partial "need --job"
}
