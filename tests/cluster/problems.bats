#!/usr/bin/env bats
# An empty or partial profile explains itself, and gpu-profile doctor looks ahead.
# shellcheck disable=SC2016

load helpers

@test "missing ranks are counted and named, with the node where the collector never loaded" {
  profile -N3 sh -c '[ $SLURM_PROCID = 1 ] || sim-script kernels=1'
  assert_says "2 of 3 ranks"
  assert_says "Rank 1: No recording, so 1 of 3 ranks is missing"
  assert_says "On n2: The collector never loaded."
  assert_json p/summary.json '[.problems[] | [.kind, .hosts, .ranks]]' '[["collector-not-loaded",["n2"],[]],["missing-ranks",[],[1]]]'
}

@test "a cleared environment is found out" {
  profile env -i "$(command -v sim-script)" kernels=1 sleep-ms=1000
  assert_says "On n1: The collector never loaded into sim-script: its environment was cleared. Pass on CUDA_INJECTION64_PATH"
  assert_problems p collector-not-loaded
}

@test "CUPTI that is not found, too old or held by another tool is named" {
  SIM_WITHOUT_CUPTI=1 GPU_PROFILE_CUPTI=/nowhere/libcupti.so profile sim-script kernels=1
  assert_says "Cannot load /nowhere/libcupti.so, which GPU_PROFILE_CUPTI names"
  assert_problems p cupti-not-found
  rm -r p
  SIM_CUPTI_VERSION=17 profile sim-script kernels=1
  assert_says "is too old. Run the program with CUDA 11.8 or later"
  assert_problems p cupti-too-old
  rm -r p
  SIM_CUPTI_REFUSE=39 profile sim-script kernels=1
  assert_says "Another profiler or a debugger holds it"
  assert_problems p cupti-busy
}

@test "a trigger that never fires lists the ranges that were seen" {
  profile -N2 --gpu-profile-start=nvtx:step10 sim-train --steps 3
  assert_says "No range is named 'step10'. Correct --gpu-profile-start; the ranges seen were: backward, forward, iteration0 ... iteration2, load_batch, "
  assert_problems p trigger-never-fired
  profile --gpu-profile-start='nvtx:iteration*@9' sim-train --steps 3
  assert_says "'iteration*' matched at most 3 times in a rank, not 9"
  profile --gpu-profile-start=nvtx:step sim-script kernels=1
  assert_says "The program has no NVTX ranges"
}

@test "a trigger that fires opens the window for every rank" {
  profile -N2 --gpu-profile-start='nvtx:go*@2' sh -c '
    [ $SLURM_PROCID = 0 ] && exec sim-script await=ready kernels=1 push=go1 kernels=2 sync push=go2 kernels=4 sleep-ms=1000 touch=fired
    exec sim-script kernels=8 sleep-ms=200 touch=ready await=fired kernels=16'
  assert_json p/summary.json '[.complete, .ranks[].kernels]' '[true,4,16]'
}

@test "dropped records are counted" {
  SIM_CUPTI_DROP=7 profile sim-script kernels=10
  assert_says "7 records came faster than they could be written"
  assert_json p/summary.json '[.complete, .ranks[0].dropped, .problems[].kind]' '[false,7,"records-dropped"]'
}

@test "ranks that crowd one GPU while another is idle are named" {
  profile -N1 -n2 --gpu-profile-bind=none sim-script device=0 kernels=1 sleep-ms=500
  assert_says "Ranks 0-1 on n1: Several ranks share one GPU while another on their node is idle"
}

@test "an MPI program without the mpi extra is told why its waits read as idle" {
  needs_pmix
  profile -N2 --mpi=pmix mpi-program
  assert_says "its waits for other ranks read as idle. Use --gpu-profile=mpi"
  assert_json p/summary.json '[.complete, .ranks[0].comm_ns, .problems[].kind]' '[true,0,"mpi-not-traced"]'
}

@test "doctor finds nothing to fix on the private cluster, and tries the agents in a job" {
  run salloc --quiet -N3 gpu-profile doctor
  assert_success
  assert_line --regexp '^ok +Slurm.* has loaded the plugin'
  assert_line --regexp '^ok +Agents start and report on all 3'
  assert_equal "$(ls -A)" ""
}

@test "doctor says what to fix" {
  sed '/^PlugStackConfig/d' "$SLURM_CONF" >slurm.conf
  run -1 env SLURM_CONF="$PWD/slurm.conf" CUDA_INJECTION64_PATH=/opt/libother.so LD_LIBRARY_PATH="$CLUSTER_BUILD/tests/lib" \
    GPU_PROFILE_CUPTI=/nowhere gpu-profile doctor
  assert_line --regexp '^FAIL +Slurm has not loaded the plugin'
  assert_line --regexp '^FAIL +The environment injects /opt/libother.so'
  assert_line --regexp '^FAIL +Cannot load /nowhere'
  assert_line "3 things to fix on login."

  on_own_cluster --plugin-args agent-env.OMPI_MCA_pml=missing -- salloc --quiet -N2 gpu-profile doctor
  assert_failure 1
  assert_output --partial "The agents failed to start"
}
