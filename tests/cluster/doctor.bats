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
    assert_doctor_says "Its line in plugstack.conf has to start 'optional "
    assert_doctor_says "Slurm says: srun: error:"
  done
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
