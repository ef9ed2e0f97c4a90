#!/usr/bin/env bats
# However a worker was started, it gets its rank. The real Python launchers are in tests/large.
# shellcheck disable=SC2016

load helpers

@test "workers of one task get their RANK and the CPU of their own GPU, and the launcher is no rank" {
  cat >launch <<'SCRIPT'
sim-script init
export WORLD_SIZE=4 LOCAL_WORLD_SIZE=2
for local in 0 1; do RANK=$((SLURM_PROCID * 2 + local)) LOCAL_RANK=$local sim-train --steps 10 & done
wait
SCRIPT
  profile -N2 -c2 bash launch
  assert_ranks p RANK 0@n1 1@n1 2@n2 3@n2
  [[ -e /dev/nvidiactl ]] || assert_json p/summary.json '[.ranks[] | [.gpus[0].device, .cpus[]]]' '[[0,0],[1,1],[0,0],[1,1]]'
}

@test "a RANK that is set inside the running process counts" {
  profile -N2 sh -c 'exec sim-script kernels=1 setenv=RANK=$((1 - SLURM_PROCID))'
  assert_ranks p RANK 0@n2 1@n1
}

@test "replicas that all claim rank 0 are told apart" {
  profile -N3 env RANK=0 WORLD_SIZE=1 sim-train --steps 25
  assert_ranks p slurm 0@n1 1@n2 2@n3
}

@test "a restarted worker is another attempt of its rank" {
  profile env RANK=0 sh -c 'sim-script kernels=3; sim-script kernels=5'
  assert_json p/summary.json '[.ranks[] | [.rank, .attempt, .kernels]]' '[[0,0,3],[0,1,5]]'
  assert_json p/ranks/rank-00000.json .kernels 5
  assert_json p/ranks/rank-00000-attempt-0.json .kernels 3
}

@test "a forked worker that ends in _exit loses nothing" {
  run srun --gpu-profile-output=p sim-script push=parent fork kernels=100 _exit=9
  assert_failure 9
  assert_json p/summary.json '[.complete, .ranks[].kernels]' '[true,100]'
  assert_equal "$(rows p range)" ""
}

@test "mpirun in a batch script gives one profile of all its ranks" {
  batch -N2 --ntasks-per-node=2 --gpu-profile-output=p <<<'mpirun --allow-run-as-root sim-train --steps 10'
  assert_ranks p mpi 0@n1 1@n1 2@n2 3@n2
  assert_equal "$(ls -A)" $'log\np'
  assert_true p/summary.json '.clocks[1].error_ns != null'
}

@test "the mpi extra shows the time in the program's MPI calls" {
  needs_pmix
  profile -N2 --mpi=pmix --gpu-profile=mpi mpi-program
  assert_output "2 ranks, sum 1"
  assert_problems p
  assert_equal "$(rows p range 2-4 | grep push | tally)" "20 push MPI MPI_Allreduce"
  assert_true p/summary.json '.ranks | all(.comm_ns > 0 and .wait_ns + .transfer_ns == .comm_ns)'
}

@test "a thread that left a call of MPI by a longjmp is still traced" {
  needs_pmix
  profile -N2 --mpi=pmix --gpu-profile=mpi mpi-program escape
  assert_output "2 ranks, sum 1"
  assert_equal "$(rows p range 2-4 | grep push | tally)" $'20 push MPI MPI_Allreduce\n2 push MPI MPI_Bcast'
  assert_equal "$(rows p range 2-3 | grep pop | tally)" "22 pop MPI"
}

@test "the wrapper of ssh passes the profile to the job's hosts, and leaves all else alone" {
  mkdir bin
  printf '#!/bin/sh\nprintf "[%%s]" "$@" | sed "s/export [^]]*/EXPORTS/"; echo\n' >bin/ssh
  chmod +x bin/ssh
  PATH=$PWD/bin:$PATH batch -N2 --gpu-profile <<'SCRIPT'
ssh -p 22 -oA=b me@n2 -x python 'a b'
ssh -2 n2 -- run
ssh elsewhere run
ssh n2
ssh n2 rsync --server
ssh -s n2 sftp
cp /bin/sh pdsh
./pdsh -c 'ssh elsewhere run; true'
SCRIPT
  assert_equal "$(head -n 7 log)" "[-p][22][-oA=b][me@n2][-x][EXPORTS][python][a b]
[-2][n2][--][EXPORTS][run]
[elsewhere][run]
[n2]
[n2][rsync][--server]
[-s][n2][sftp]
[elsewhere][EXPORTS][run]"
}

@test "an environment that a launcher saved does not take a later job into the profile" {
  profile sh -c 'sim-script kernels=1; export -p | grep -e INJECTION -e SLURM_GPU_PROFILE >saved'
  local before
  before=$(ls p/recordings)
  srun sh -c '. ./saved; sim-script kernels=1'
  sh -c '. ./saved; sim-script kernels=1'
  assert_equal "$(ls p/recordings)" "$before"
}
