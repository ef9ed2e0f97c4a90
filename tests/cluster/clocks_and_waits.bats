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

@test "waits between streams are recorded in their place among the launches, also with an older CUPTI" {
  local version
  for version in 130001 28; do
    SIM_CUPTI_VERSION=$version profile sim-script kernels=1 side-waits side-kernels=1 sync
    assert_equal "$(rows p event-mark 2)" "$(rows p event-wait 2)"
    assert_equal "$({ rows p call 2,4 | awk '{ print $2, $1 }'; rows p event-mark 3,4 | awk '{ print $2, "mark", $1 }'
      rows p event-wait 3,4 | awk '{ print $2, "wait", $1 }'; } | sort -n | cut -d' ' -f2- | xargs)" \
      "cudaLaunchKernel mark 7 wait 20 cudaLaunchKernel cudaDeviceSynchronize"
    rm -r p
  done
}

@test "waits between streams are recorded from the first call of a window, and not before it" {
  profile --gpu-profile-start=nvtx:open99 sim-script kernels=1 side-waits sync push=open99 kernels=1 side-waits side-kernels=1 sync pop
  assert_equal "$(rows p event-mark 3; rows p event-wait 3)" $'7\n20'
}
