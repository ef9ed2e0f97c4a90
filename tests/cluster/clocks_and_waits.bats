#!/usr/bin/env bats
# What every profile has of NVML, and of the waits between streams.

load helpers

@test "a default profile has clocks, throttling and limits, and no counters" {
  SIM_HOT_HOST=n2 profile -N2 sim-script kernel-ms=500 sync fork
  assert_problems p
  assert_json p/summary.json '[.ranks[].clocks | [.sm_clock / 1e6, .throttled_by_heat, .throttled_by_power] | map(round)]' '[[1980,0,0],[1200,100,0]]'
  assert_json p/summary.json '.ranks[1].gpus[0].limits | [.max_sm_clock_hz, .pcie_generation, .pcie_width, .nvlinks]' '[1980000000,5,16,null]'
  assert_json p/ranks/rank-00001.json '[.counters, .counter_list, .ranges[].counters | values]' '[]'
  run ! grep -ri 'counters\|while the GPU worked' p --include='*.txt'
}

@test "an NVML that refuses or stalls leaves the profile whole, and goes unmentioned" {
  # shellcheck disable=SC2016
  profile -N2 sh -c 'SIM_NVML=$([ $SLURM_PROCID = 0 ] && echo refuses || echo stalls) exec sim-script kernel-ms=300 sync fork'
  assert_problems p
  assert_json p/summary.json '[.complete, (.ranks[] | .kernels, .clocks, .gpus[0].limits)]' '[true,1,null,null,1,null,null]'
}

@test "a fork waits for an NVML that is slow to start" {
  SIM_NVML=slow profile sim-script kernels=1 sync await=nvml-starts fork touch=forked
  assert [ -e forked ]
}

@test "waits between streams are recorded, except by a CUPTI that would time the events on the GPU" {
  # shellcheck disable=SC2016
  profile -N2 sh -c 'SIM_CUPTI_VERSION=$([ $SLURM_PROCID = 0 ] && echo 130001 || echo 28) exec sim-script kernels=1 side-waits side-kernels=1 sync'
  assert_equal "$(rows p event-mark 2,3; rows p event-wait 2,3)" $'1\t7\n1\t20'
  assert_equal "$(rows p call 2 | tally)" $'2 cudaDeviceSynchronize\n4 cudaLaunchKernel'
}
