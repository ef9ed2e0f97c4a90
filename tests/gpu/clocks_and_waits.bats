#!/usr/bin/env bats
# NVML's readings and the waits between streams, on a real GPU.
# shellcheck disable=SC2016

load ../cluster/helpers

setup_file() {
  export KERNELS=$CLUSTER_TEST_FOLDER/waiting-kernels
  nvcc -O1 -arch=native -I"$CLUSTER_ROOT" -o "$KERNELS" "$BATS_TEST_DIRNAME/kernels.cu" -ldl
}

# Of the profile p, in the order of their launches.
streams_of_kernels() {
  gpu-profile export p --format=sqlite -o p.sqlite 2>/dev/null
  python3 -c 'import sqlite3
for row in sqlite3.connect("p.sqlite").execute("select streamId from CUPTI_ACTIVITY_KIND_KERNEL order by correlationId"): print(*row)'
}

@test "a default profile has the GPU's clock, and the limits that nvidia-smi gives" {
  profile "$KERNELS" loop 2
  assert_problems p
  assert_equal "$(jq -r '.ranks[0].gpus[0].limits | "\(.max_sm_clock_hz / 1e6), \(.max_pcie_generation), \(.max_pcie_width)"' p/summary.json)" \
    "$(nvidia-smi --id=0 --query-gpu=clocks.max.sm,pcie.link.gen.max,pcie.link.width.max --format=csv,noheader,nounits)"
  assert_true p/summary.json '.ranks[0] | .counters == null and .clocks.sm_clock > 2e8 and .clocks.sm_clock <= 1.01 * .gpus[0].limits.max_sm_clock_hz'
}

@test "each wait between streams has the streams of its kernels and its place among their launches, and a capture has none" {
  nvcc -O1 -arch=native --default-stream=per-thread -I"$CLUSTER_ROOT" -o per-thread "$BATS_TEST_DIRNAME/kernels.cu" -ldl
  local program
  for program in "$KERNELS" ./per-thread; do
    profile "$program" waits 99
    assert_json p/summary.json '[.complete, .ranks[0].kernels, .ranks[0].dropped]' '[true,200,0]'
    assert_equal "$({ rows p event-mark 2; rows p event-wait 2; } | tally | cut -d' ' -f1)" 198
    assert_equal "$({ rows p call 2,4 | awk '/LaunchKernel/ { print $2, "launch" }'; rows p event-mark 4 | sed 's/$/ mark/'
      rows p event-wait 4 | sed 's/$/ wait/'; } | sort -n | cut -d' ' -f2 | head -396 | paste - - - - | tally)" "99 launch mark wait launch"
    assert_equal "$(paste -d'\n' <(rows p event-mark 3) <(rows p event-wait 3) | xargs)" "$(streams_of_kernels | head -198 | xargs)"
    rm -r p p.sqlite
  done
}

@test "a window that opens in mid-run has the waits too" {
  profile --gpu-profile-start=3s --gpu-profile-stop=500ms "$KERNELS" waits 900
  assert [ "$(rows p event-wait 2 | wc -l)" -gt 50 ]
  assert_equal "$({ rows p event-mark 3; rows p event-wait 3; } | sort -u | xargs)" "$(streams_of_kernels | sort -u | xargs)"
}

# CUPTI numbers each call that it looks at, and PyTorch makes some 18 calls for each launch.
@test "CUPTI looks at no call of PyTorch's but those that are recorded" {
  profile python3 "$BATS_TEST_DIRNAME/resnet.py" --steps 10
  assert [ "$(rows p call 3 | sort -n | tail -2000 | sed -n '1h; $ { G; s/\n/ - /p }' | xargs expr)" -lt 2200 ]
}
