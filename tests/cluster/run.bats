#!/usr/bin/env bats
# gpu-profile run: the same profile with no plugin.
# shellcheck disable=SC2016

load helpers

@test "on a workstation with no Slurm" {
  run --separate-stderr env -u SLURM_CONF gpu-profile run -- sh -c 'cat; sim-train --steps 3; exit 4' <<<--hello
  assert_failure 4
  assert_output $'--hello\nsim-train: rank 0 of 1 launched 54 kernels in 3 steps'
  assert_regex "$(ls -A)" '^gpu-profile-20[0-9]{6}-[0-9]{6}\.[0-9]+$'
  assert_says "1 of 1 rank on 1 node"
  assert_json gpu-profile-*/summary.json '[.complete, .job.id, .problems, .ranks[].kernels]' '[true,null,[],54]'
}

@test "around mpirun on one host, with a window" {
  gpu-profile run -o p --start=1s --stop 200ms -- mpirun --allow-run-as-root --oversubscribe -n 2 sim-train --steps 75
  assert_ranks p mpi 0@login 1@login
  assert_json p/summary.json '.window | .stop_ns - .start_ns' 200000000
}

@test "around srun and mpirun in an allocation, on a cluster with no plugin" {
  on_own_cluster --slurm-conf PlugStackConfig=/dev/null -- salloc -N2 -n4 sh -c '
    srun --help | grep -c gpu-profile
    gpu-profile run -o with-srun -- srun sim-train --steps 10
    gpu-profile run -o with-mpirun -- mpirun --allow-run-as-root sim-train --steps 10'
  assert_line --index 0 0
  assert_ranks with-srun nccl 0@n1 1@n1 2@n2 3@n2
  assert_ranks with-mpirun mpi 0@n1 1@n1 2@n2 3@n2
  assert_true with-srun/summary.json '.clocks[1] | (.offset_ns - 1e12 | fabs) <= .error_ns'
}

@test "around an srun that makes its own allocation, on wall clocks" {
  gpu-profile run -o p -- srun -N2 sim-train --steps 3
  assert_ranks p nccl 0@n1 1@n2
  assert_problems p wall-clocks
}

@test "SIGTERM reaches the command, and the profile is still reported" {
  gpu-profile run -o p -- sim-script kernels=3 sleep-ms=1000 touch=up await=never 2>log &
  await test -e up
  kill -TERM $!
  local code=0
  wait $! || code=$?
  assert_equal "$code" 143
  assert_json p/summary.json '.ranks[0].kernels' 3
}

@test "wrong usage, a missing command, no GPU and an unwritable folder" {
  run -2 gpu-profile run --start=90 -- touch ran
  assert_output --partial "--start=90 is not valid"
  run -2 gpu-profile run touch ran
  assert_output --partial "put -- before the command"
  run -2 gpu-profile run --bind=single -- touch ran
  run -0 gpu-profile run --with=none -- sim-script kernels=1
  assert_equal "$output$(ls -A)" ""
  run -127 gpu-profile run -o p -- no-such-program
  assert_line "gpu-profile: cannot run no-such-program: No such file or directory"
  run -0 gpu-profile run -o p -- true
  assert_output --partial "No process used a GPU"
  run -0 gpu-profile run -o /proc/p -- sim-script kernels=1
  assert_output --regexp '^gpu-profile: cannot create the folder /proc/p: .*runs unprofiled[^\n]*'
}
