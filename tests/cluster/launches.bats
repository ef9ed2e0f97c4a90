#!/usr/bin/env bats
# Work that reaches the GPU in the newer ways. tests/gpu/launches.bats has those that a Hopper knows.
# bats file_tags=untimed

load helpers

graphs=(kernels=1 from-device-ms=20 sync)

@test "a decompression is a copy within the GPU, with its launch and its range" {
  profile sim-script push=load decompress-ms=20 pop kernels=1 sync
  assert_problems p
  assert_equal "$(rows p copy 2,4)" $'device-device\t1048576'
  assert_one_launch_each p
  assert_json p/ranks/rank-00000.json '.ranges[] | select(.path == ["load"]) | .gpu_ns / 1e6 | round' 20
}

@test "a graph that the GPU launches is one event among whole graphs" {
  profile --gpu-profile=whole-graphs sim-script "${graphs[@]}"
  assert_problems p
  assert_json p/ranks/rank-00000.json '.kernel_table | map([.name, (.total_ns / 1e6 | round)])' '[["[CUDA graph 2]",20],["work",0]]'
}

@test "tracing in hardware has that graph's kernels, also in a window that opens late" {
  SIM_BLACKWELL=1 GPU_PROFILE_HARDWARE_TRACE=1 profile --gpu-profile-start=nvtx:late sim-script kernels=5 sync push=late "${graphs[@]}" pop
  assert_problems p
  assert_json p/ranks/rank-00000.json '.kernel_table | map([.name, (.total_ns / 1e6 | round)])' '[["from_device",20],["work",0]]'
}

@test "where that graph is not traced, the report says so and what to do" {
  GPU_PROFILE_HARDWARE_TRACE=1 profile sim-script "${graphs[@]}"
  assert_says "The program has CUDA graphs that the GPU launches itself"
  assert_json p/summary.json '[.complete, .ranks[0].kernels, .problems[].kind]' '[false,1,"device-graphs-not-traced"]'
}
