#!/usr/bin/env bats
# NVML's readings and the waits between streams, on a real GPU.
# shellcheck disable=SC2016

load ../cluster/helpers

setup_file() {
  export KERNELS=$CLUSTER_TEST_FOLDER/waiting-kernels
  nvcc -O1 -arch=native -I"$CLUSTER_ROOT" -o "$KERNELS" "$BATS_TEST_DIRNAME/kernels.cu" -ldl
}

@test "a default profile has the GPU's clock, and the limits that nvidia-smi gives" {
  profile "$KERNELS" loop 2
  assert_problems p
  assert_equal "$(jq -r '.ranks[0].gpus[0].limits | "\(.max_sm_clock_hz / 1e6), \(.max_pcie_generation), \(.max_pcie_width)"' p/summary.json)" \
    "$(nvidia-smi --id=0 --query-gpu=clocks.max.sm,pcie.link.gen.max,pcie.link.width.max --format=csv,noheader,nounits)"
  assert_true p/summary.json '.ranks[0] | .counters == null and .clocks.sm_clock > 2e8 and .clocks.sm_clock <= 1.01 * .gpus[0].limits.max_sm_clock_hz'
}

@test "each wait between streams names the event that it is for, and polling fills no buffer" {
  profile "$KERNELS" waits 100
  assert_json p/summary.json '[.complete, .ranks[0].kernels, .ranks[0].dropped]' '[true,200,0]'
  assert_equal "$(rows p event-wait 2 | sort -u | wc -l)" 100
  assert_equal "$(rows p event-wait 2 | sort)" "$(rows p event-mark 2 | sort)"
  assert_equal "$({ rows p event-mark 3; rows p event-wait 3; } | tally | cut -d' ' -f1 | xargs)" "100 100"
  # An event's correlation id lies between those of its turn's two launches.
  assert_equal "$({ rows p call 2,3 | grep Launch | awk '{ print $2, "launch" }'; rows p event-mark 4 | sed 's/$/ mark/'; } |
    sort -n | cut -d' ' -f2 | paste - - - | tally)" "100 launch mark launch"
}

@test "a window that opens in mid-run has the waits too" {
  profile --gpu-profile-start=3s --gpu-profile-stop=500ms "$KERNELS" waits 900
  assert [ "$(comm -12 <(rows p event-wait 2 | sort) <(rows p event-mark 2 | sort) | wc -l)" -gt 50 ]
}
