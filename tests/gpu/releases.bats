#!/usr/bin/env bats
# One build with the oldest and the newest CUPTI that NVIDIA has as a wheel, and some between, on a real GPU.
# shellcheck disable=SC2030,SC2031

load ../cluster/helpers

setup_file() {
  export DRIVER_API=$CLUSTER_TEST_FOLDER/driver-api
  nvcc -o "$DRIVER_API" "$BATS_TEST_DIRNAME/driver_api.cpp" -lcuda -cudart none
}

# Usage: profile_with RELEASE SRUN-ARGUMENT...
profile_with() {
  local library
  library=$(echo "$CLUSTER_BUILD/cupti/$1"/nvidia/*/lib/libcupti.so.1*)
  rm -rf p
  GPU_PROFILE_CUPTI=$library profile "${@:2}"
  assert_equal "$(rows p fact | grep cupti.path | cut -f2)" "$library"
}

# Usage: assert_exact_kernels RELEASE
assert_exact_kernels() {
  profile_with "$1" "$DRIVER_API"
  assert_json p/summary.json '[.complete, .ranks[0].kernels]' '[true,100]'
  assert_equal "$(rows p kernel 2,8 | tally)" "100 nothing 3x64"
  assert_true p/ranks/rank-00000.json '.kernel_table[0].median_ns | . > 300 and . < 5000'
  assert_one_launch_each p
}

# Usage: assert_counters RELEASE   Fills of 500 GiB keep the memory busy, and take cycles of a clock that is a little slower than the SMs'.
assert_counters() {
  profile_with "$1" --gpu-profile=counters "$DRIVER_API" fill
  assert_problems p
  assert_json p/summary.json '.ranks[0].kernels' 100
  jq '.ranges[0].counters | .values + {sampled_ns}' p/ranks/rank-00000.json >values
  assert_true values '."dram__throughput.avg.pct_of_peak_sustained_elapsed" > 50'
  assert_true values '."gpu__cycles_elapsed.avg" / .sampled_ns * 1e9 / .sm_clock | . > 0.7 and . < 1.05'
  # That release has no metric for the bytes.
  [[ $1 == 12.6.* ]] || assert_true values '."dram__bytes_write.sum" / (500 * 1073741824) - 1 | fabs < 0.05'
}

@test "CUPTI 11.7, which would miss every kernel, is refused" {
  GPU_PROFILE_CUPTI=$(echo "$CLUSTER_BUILD"/cupti/11.7.101/nvidia/*/lib/libcupti.so.1*) profile "$DRIVER_API"
  assert_problems p cupti-too-old
}

@test "CUPTI 11.8 gives every kernel" {
  assert_exact_kernels 11.8.87
}

@test "CUPTI 12.6 gives every kernel, and counters" {
  assert_exact_kernels 12.6.37
  assert_counters 12.6.37
}

@test "CUPTI 12.9 gives every kernel, and counters" {
  assert_exact_kernels 12.9.79
  assert_counters 12.9.79
}

@test "CUPTI 13.3 gives every kernel, and counters" {
  assert_exact_kernels 13.3.75
  assert_counters 13.3.75
}

@test "CUPTI 13.5 gives every kernel, and counters" {
  assert_exact_kernels 13.5.76
  assert_counters 13.5.76
}

# Usage: assert_shares_with_v2_guest RELEASE
assert_shares_with_v2_guest() {
  local libraries=$CLUSTER_BUILD/cupti/$1/nvidia/cu13/lib
  nvcc -std=c++20 -arch=native -I"$CLUSTER_ROOT" -I"$(dirname "$(command -v nvcc)")/../extras/CUPTI/include" -o script \
    "$BATS_TEST_DIRNAME/guest_script.cu" "$CLUSTER_ROOT/tests/programs/sim_guest.cpp" -Xlinker "$libraries/libcupti.so.13"
  # The guest's milliseconds differ from run to run.
  guest_says() { LD_LIBRARY_PATH=$libraries srun "$@" | sed 's/ [0-9]* ms,//'; }

  local cycles=(./script 5 v2 start 1000 stop 7 start 300 stop 11 callbacks)
  run -0 guest_says "${cycles[@]}"
  assert_line --index 0 --regexp '^guest: 1000 kernels, [0-9]{4} calls, 0 outside$'
  assert_equal "$(guest_says --gpu-profile-output=shared "${cycles[@]}")" "$output"
  assert_json shared/summary.json '[.complete, .ranks[0].kernels]' '[true,1323]'
  assert_one_launch_each shared

  run -0 guest_says --gpu-profile-output=older ./script 5 start 2 stop leave 7 start 3 stop finalize 11
  assert_output --partial 'guest: 3 kernels'
  assert_json older/summary.json '[.complete, .ranks[0].kernels]' '[true,28]'

  cycles=(./script 5 v2-fields start 2 stop start 3 stop)
  run -0 guest_says "${cycles[@]}"
  assert_line --index 1 --partial 'guest: 3 kernels'
  assert_equal "$(guest_says --gpu-profile-output=left "${cycles[@]}")" "$output"
  assert_json left/summary.json '[.ranks[0].kernels, .problems[].kind]' '[5,"cupti-busy"]'
}

@test "a guest with the _v2 calls of CUPTI 13.3 gets what it gets alone" {
  assert_shares_with_v2_guest 13.3.75
}

@test "so it does with CUPTI 13.5" {
  assert_shares_with_v2_guest 13.5.76
}

@test "doctor --job finds nothing to fix" {
  run -0 gpu-profile doctor --job
  assert_line "ok    On n1 and n2, CUPTI recorded 100 of 100 kernels"
  assert_line --partial "$(nvidia-smi --id=0 --query-gpu=driver_version --format=csv,noheader), CUDA"
}
