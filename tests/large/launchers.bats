#!/usr/bin/env bats
# The real launchers, with workers on the simulated GPU.
# shellcheck disable=SC2016

load ../cluster/helpers

setup_file() {
  export PATH=$PATH:$LARGE_BIN WORKER=$BATS_TEST_DIRNAME/worker.py OMP_NUM_THREADS=1 DS_ACCELERATOR=cpu
  SIM=$(command -v sim-train)
  export SIM
}

# Usage: assert_true_ranks PROFILE SOURCE RANK@HOST...
assert_true_ranks() {
  assert_ranks "$@"
  assert_true "$1/summary.json" '.ranks | all(.kernels == 10 + .rank)'
}

@test "srun torchrun, on 2 nodes with 2 workers each, under #SBATCH" {
  batch -N2 -c2 <<'SCRIPT'
#SBATCH --gpu-profile-output=p
srun torchrun --nnodes=2 --nproc-per-node=2 --rdzv-backend=c10d --rdzv-endpoint=n1:29400 --no-python sim-train --steps 20
SCRIPT
  assert_ranks p RANK 0@n1 1@n1 2@n2 3@n2
  assert_json p/summary.json '[.ranks[] | [.kernels, .gpus[0].device, .cpus[]]]' '[[360,0,0],[360,1,1],[360,0,0],[360,1,1]]'
}

@test "torchrun's restarts are attempts" {
  profile torchrun --standalone --nproc-per-node=1 --max-restarts=1 "$WORKER" fail-once "$SIM"
  assert_json p/summary.json '[.complete, (.ranks[] | [.rank, .attempt, .kernels])]' '[true,[0,0,10],[0,1,10]]'
}

@test "DeepSpeed's default launcher, over sshd and pdsh, under #SBATCH" {
  printf 'n1 slots=2\nn2 slots=2\n' >hostfile
  printf '#!/bin/sh\necho $OWN_VARIABLE >own-$RANK\nexec %s --steps 20\n' "$SIM" >train
  chmod +x train
  cat >job <<'SCRIPT'
#!/bin/bash
#SBATCH -N2 --exclusive --gpu-profile-output=p --output=log
printf 'DS_ACCELERATOR=cpu\nOWN_VARIABLE=kept\n' >.deepspeed_env
deepspeed --hostfile hostfile --no_python --no_local_rank ./train
SCRIPT
  on_own_cluster --sshd -- sbatch --wait job
  cat log
  assert_ranks p RANK 0@n1 1@n1 2@n2 3@n2
  assert [ -s p/ranks/rank-00003.txt ]
  assert_equal "$(cat own-*| xargs)" "kept kept kept kept"
  assert_true p/summary.json '.clocks[1] | (.offset_ns - 1e12 | fabs) <= .error_ns'
  assert_json p/summary.json '[.ranks[] | [.gpus[0].device, .cpus[]]]' '[[0,0],[1,1],[0,0],[1,1]]'
}

@test "DeepSpeed with a host file and no Slurm at all, under gpu-profile run" {
  printf 'n1 slots=2\nn2 slots=2\n' >hostfile
  echo DS_ACCELERATOR=cpu >.deepspeed_env
  on_own_cluster --sshd -- env -u SLURM_CONF gpu-profile run -o p -- deepspeed --hostfile hostfile "$WORKER" environment "$SIM"
  assert_success
  assert_true_ranks p RANK 0@n1 1@n1 2@n2 3@n2
  assert_problems p wall-clocks
}

@test "DeepSpeed over srun and over mpirun" {
  printf 'n1 slots=2\nn2 slots=2\n' >hostfile
  batch -N2 --ntasks-per-node=2 --gpus-per-node=2 --gpu-profile-output=p-%s <<'SCRIPT'
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
echo "import os; os.execv('$SIM', ['sim-train', '--steps', '10'])" >train.py
deepspeed --hostfile hostfile --launcher slurm --no_ssh_check --master_addr n1 train.py
deepspeed --hostfile hostfile --launcher openmpi --no_ssh_check --master_addr n1 train.py
SCRIPT
  echo "$output"
  assert_ranks p-0 nccl 0@n1 1@n1 2@n2 3@n2
  assert_ranks p-batch mpi 0@n1 1@n1 2@n2 3@n2
}

@test "mp.spawn, and forked workers" {
  local method
  for method in spawn fork; do
    rm -rf p
    profile -c2 "$LARGE_BIN/python" "$WORKER" "$method" "$SIM"
    assert_true_ranks p order 0@n1 1@n1
  done
}

@test "Lightning's own launcher, with data loader processes" {
  profile -c2 --job-name=bash "$LARGE_BIN/python" "$WORKER" lightning "$SIM"
  assert_true_ranks p lightning 0@n1 1@n1
}

@test "accelerate" {
  profile -c2 accelerate launch --multi_gpu --num_processes 2 --num_machines 1 "$WORKER" environment "$SIM"
  assert_true_ranks p RANK 0@n1 1@n1
}

@test "the mpi extra under MPICH and its own mpiexec" {
  mpicxx.mpich -std=c++20 -I"$CLUSTER_ROOT" -o program "$CLUSTER_ROOT/tests/programs/mpi_program.cpp" \
    -Wl,--no-as-needed,--disable-new-dtags,-rpath,"$CLUSTER_BUILD/tests/lib" "$CLUSTER_BUILD"/tests/lib/libcu{da.so.1,pti.so.13}
  batch -N2 --gpu-profile=mpi --gpu-profile-output=p <<<'UCX_TLS=tcp,self mpiexec.mpich -n 2 ./program'
  assert_output --partial "2 ranks, sum 1"
  assert_ranks p mpi 0@n1 1@n2
  assert_true p/summary.json '.ranks | all(.comm_ns > 0 and .wait_ns != null)'
}

@test "MPICH's messages are matched too" {
  mpicxx.mpich -std=c++20 -I"$CLUSTER_ROOT" -o program "$CLUSTER_ROOT/tests/programs/mpi_messages.cpp" \
    -Wl,--no-as-needed,--disable-new-dtags,-rpath,"$CLUSTER_BUILD/tests/lib" "$CLUSTER_BUILD"/tests/lib/libcu{da.so.1,pti.so.13}
  batch -N2 --gpu-profile=mpi --gpu-profile-output=p <<<'UCX_TLS=tcp,self mpiexec.mpich -n 2 ./program forms'
  assert_output --partial "done"
  assert_every_message_matched p
}
