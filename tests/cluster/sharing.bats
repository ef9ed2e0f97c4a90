#!/usr/bin/env bats
# Beside another client of CUPTI. tests/programs/sim_guest.cpp is that client.
# shellcheck disable=SC2016

load helpers

cycle=(guest=start kernels=999 kernel-ms=49 copy-ms=1 sync sleep-ms=300 guest=stop)
guest_says="guest: 1000 kernels, 50 ms, 2004 calls, 0 outside"

@test "alone, the guest sees its cycle" {
  run sim-script kernels=5 sync "${cycle[@]}"
  assert_output "$guest_says"
}

@test "under watch a guest that came after cuInit, and traces as the window opens, keeps its records" {
  SIM_WITHOUT_CUPTI=1 profile --gpu-profile=watch --gpu-profile-start=nvtx:open99 \
    sim-script kernels=5 sync guest=start push=open99 "${cycle[@]:1}" pop
  assert_output "$guest_says"
  assert_true p/summary.json 'any(.problems[]; .kind == "cupti-busy")'
}

@test "over several cycles both get every kernel, whenever the guest is loaded and whatever its clock" {
  local prelude
  for prelude in "guest=load init guest=counter" "init guest=counter" init; do
    rm -rf p
    # shellcheck disable=SC2086
    profile sim-script $prelude kernels=5 sync "${cycle[@]}" kernels=7 sync "${cycle[@]}" kernels=11 sync
    assert_output "$guest_says"$'\n'"$guest_says"
    assert_json p/summary.json '[.complete, .ranks[0].kernels]' '[true,2023]'
    assert_one_launch_each p
    assert_equal "$(rows p call 2 | grep -c cudaGetDevice)" 0
  done
}

@test "a guest that detaches CUPTI does not detach it for us, and can come back" {
  profile sim-script init "${cycle[@]}" guest=finalize kernels=3 sync "${cycle[@]}"
  assert_output "$guest_says"$'\n'"$guest_says"
  assert_json p/summary.json '[.complete, .ranks[0].kernels]' '[true,2003]'
}

@test "our window closes in the middle of the guest's cycle" {
  profile --gpu-profile-stop=500ms sim-script device=0 guest=start kernel-ms=20 sleep-ms=1000 kernel-ms=30 sync guest=stop
  assert_output "guest: 2 kernels, 50 ms, 6 calls, 0 outside"
  assert_equal "$(rows p kernel | wc -l)" 1
}

@test "a guest that we cannot share with keeps working, and is named" {
  profile sim-script kernels=5 sync sleep-ms=100 guest=start-serial kernel-ms=50 sync sleep-ms=100 guest=stop
  assert_output "guest: 1 kernels, 50 ms, 4 calls, 0 outside"
  assert_says "libsim-guest.so uses CUPTI in a way that cannot be shared"
  assert_json p/summary.json '[.ranks[0].kernels, .problems[].kind]' '[5,"cupti-busy"]'
}

@test "a guest that was there before CUDA started is left alone, and is named" {
  profile sim-script "${cycle[@]}"
  assert_output "$guest_says"
  assert_says "The program runs under libsim-guest.so"
  assert_json p/summary.json '[.ranks[0].kernels, .problems[].kind]' '[null,"cupti-busy"]'
}

@test "a guest with the _v2 calls gets what it gets alone, over several cycles and on either clock" {
  local prelude
  run sim-script guest=v2 kernels=5 sync "${cycle[@]}"
  assert_output "$guest_says"
  for prelude in "guest=v2 guest=counter init" "init guest=v2"; do
    rm -rf p
    # shellcheck disable=SC2086
    profile sim-script $prelude kernels=5 sync "${cycle[@]}" kernels=7 sync "${cycle[@]}" kernels=11 sync guest=callbacks
    assert_output "$guest_says"$'\n'"$guest_says"$'\n'"guest: 2004 callbacks"
    assert_json p/summary.json '[.complete, .ranks[0].kernels]' '[true,2023]'
    assert_one_launch_each p
  done
}

@test "with a CUPTI that stops all tracing when a guest unsubscribes, we go on, or say that we cannot" {
  local calls
  export SIM_CUPTI_VERSION=130301
  for calls in guest=v2 guest=load; do
    rm -rf p
    profile sim-script init $calls guest=start kernels=2 sync guest=stop guest=finalize kernels=7 sync \
      guest=start kernels=3 sync guest=stop kernels=11 sync
    assert_line --index 1 --partial "guest: 3 kernels"
    assert_json p/summary.json '[.complete, .ranks[0].kernels]' '[true,23]'
  done
  rm -r p
  profile sim-script guest=subscribe kernels=5 sync guest=leave kernels=7 sync
  assert_problems p cupti-busy
}

@test "a _v2 guest's choice of calls holds, and what it has enabled ends with its subscription" {
  profile sim-script init guest=v2-few-calls guest=start kernel-ms=50 sync guest=stop \
    guest=v2 guest=start guest=leave kernels=3 sync
  assert_output "guest: 1 kernels, 50 ms, 2 calls, 0 outside"
  assert_json p/summary.json '[.complete, .ranks[0].kernels]' '[true,4]'
  assert_one_launch_each p
  rm -r p
  profile --gpu-profile-start=1h sim-script init guest=v2 guest=start print-enabled guest=leave print-enabled
  assert_line --index 0 --regexp '^[1-9][0-9]* enabled'
  assert_line --index 1 "0 enabled"
}

@test "a _v2 guest that we cannot share with keeps working, and we keep what came before" {
  local mode
  for mode in "guest=v2-fields guest=start" "guest=v2 guest=start-serial"; do
    rm -rf p
    # shellcheck disable=SC2086
    profile sim-script kernels=5 sync $mode kernels=2 sync guest=stop guest=start kernels=3 sync guest=stop guest=callbacks
    assert_output $'guest: 2 kernels, 0 ms, 6 calls, 0 outside\nguest: 3 kernels, 0 ms, 8 calls, 0 outside\nguest: 7 callbacks'
    assert_says "the v2 guest uses CUPTI in a way that cannot be shared"
    assert_json p/summary.json '[.ranks[0].kernels, .problems[].kind]' '[5,"cupti-busy"]'
  done
}

@test "a _v2 guest that subscribed before CUDA started is left alone" {
  profile sim-script guest=v2 "${cycle[@]}"
  assert_output "$guest_says"
  assert_says "another profiler had subscribed to CUPTI"
  assert_problems p cupti-busy
}

@test "dropped records that a guest asks about count for us too" {
  SIM_CUPTI_DROP=7 profile sim-script init guest=v2 guest=start kernels=1 sync guest=stop
  assert_json p/summary.json '.ranks[0].dropped' 7
}

@test "under nsys or ncu we step aside, and say so" {
  printf '#!/bin/sh\necho "injection: $CUDA_INJECTION64_PATH"\n' >nsys
  chmod +x nsys
  profile ./nsys profile program
  assert_output "injection: "
  assert_says "runs under Nsight Systems"
  assert [ ! -e p ]

  profile env NV_COMPUTE_PROFILER_PERFWORKS_DIR=/opt sim-script kernels=1
  assert_says "runs under Nsight Compute"
  rm -r p
  profile env CUDA_INJECTION64_PATH=/opt/libother.so sim-script kernels=1 sleep-ms=1000
  assert_says "On n1: The program runs under /opt/libother.so"
  assert_problems p cupti-busy
}

@test "ncu in a script finds nothing injected, which it would refuse" {
  mkdir tools
  printf '#!/bin/sh\necho "injection: $CUDA_INJECTION64_PATH, $*"\n' >tools/ncu
  chmod +x tools/ncu
  PATH=$PWD/tools:$PATH profile sh -c 'ncu "two words"; true'
  assert_output "injection: , two words"
  assert_says "runs under Nsight Compute"
}

@test "a tool that replaces or clears only CUDA's variable is named, though NVTX loads the collector" {
  profile env CUDA_INJECTION64_PATH=/opt/libother.so sim-script push=step kernels=1 sleep-ms=1000
  assert_says "On n1: The program runs under /opt/libother.so"
  profile env -u CUDA_INJECTION64_PATH sim-script push=step kernels=1 sleep-ms=1000
  assert_says "On n1: The collector never loaded into sim-script: CUDA_INJECTION64_PATH was taken out of its environment"
}

@test "a tool that has only NVTX's variable keeps it, and the report says that the ranges are missing" {
  NVTX_INJECTION64_PATH=/opt/libother.so profile -N2 sh -c '[ $SLURM_PROCID = 0 ] || unset NVTX_INJECTION64_PATH
    exec sim-script push=step kernels=3 pop'
  assert_says "Rank 0 on n1: NVTX ranges and NCCL's calls are not recorded: NVTX_INJECTION64_PATH sends them to /opt/libother.so"
  assert_says "Rank 1 on n2: NVTX ranges and NCCL's calls are not recorded: NVTX_INJECTION64_PATH was taken out"
  assert_json p/summary.json '[.complete, .ranks[].kernels, .problems[].kind]' '[false,3,3,"nvtx-not-traced","nvtx-not-traced"]'
}
