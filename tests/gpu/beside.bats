#!/usr/bin/env bats
# Other profilers and forked workers, on a real GPU.

load ../cluster/helpers

workloads=$BATS_TEST_DIRNAME/workloads.py

setup_file() {
  export DRIVER_API=$CLUSTER_TEST_FOLDER/driver-api
  nvcc -o "$DRIVER_API" "$BATS_TEST_DIRNAME/driver_api.cpp" -lcuda -cudart none
}

# Runs the cycles of torch.profiler beside us, and holds them against the file "alone".
assert_cycles_as_alone() {
  rm -rf p
  srun -c2 --gpu-profile-output=p python3 "$workloads" cycles >shared
  assert_json shared 'map([.kernels, .linked])' "$(jq -c 'map([.kernels, .linked])' alone)"
  assert_true shared "all(.least_delay_us > -50 and .least_delay_us < 200 and (.longest_us / $(jq '.[0].longest_us' alone) - 1 | fabs) < 0.1)"
  assert_json p/summary.json '[.complete, .ranks[0].kernels]' "[true,$((17 * 101))]"
  assert_true p/ranks/rank-00000.json "(.kernel_table[0].median_ns / 1000 / $(jq '.[0].longest_us' alone) - 1 | fabs) < 0.1"
  assert_one_launch_each p
}

@test "torch.profiler's cycles, with a schedule and without, are as when it is alone" {
  srun -c2 python3 "$workloads" cycles >alone
  assert_json alone 'map(.kernels)' '[202,202,202,101,101]'
  assert_cycles_as_alone
  TEARDOWN_CUPTI=1 assert_cycles_as_alone
}

@test "record_function has the kernels of autograd's thread, once, also under emit_nvtx" {
  profile -c2 python3 "$workloads" marked
  local rank=p/ranks/rank-00000.json
  assert_json p/summary.json '[.complete, .steps.count, .steps.evidence]' '[true,20,"optimizer"]'
  assert_true "$rank" '.framework_ranges | any(.path == ["backward"] and .calls == 20 and .helper_kernels >= 20)'
  assert_true "$rank" '.framework_ranges | any(.path == ["Optimizer.step#SGD.step"] and .calls == 20)'
  assert_true "$rank" '.ranges | any(.path == ["Optimizer.step#SGD.step"] and .calls == 10)'
  assert_true "$rank" '([.framework_ranges[] | select(.path | length <= 1) | .kernels] | add) == .kernels'
}

@test "JAX's profiler gets its kernels, and we get ours" {
  python3 -c 'import importlib.util, sys; sys.exit(not importlib.util.find_spec("jax"))' || skip "there is no JAX"
  XLA_PYTHON_CLIENT_PREALLOCATE=false profile -c2 python3 "$workloads" jax
  assert_output 50
  assert_true p/summary.json .complete
  assert_json p/ranks/rank-00000.json '[.kernel_table[].calls] | max' 150
}

@test "a forked worker that ends in os._exit loses no kernel" {
  profile -c2 python3 "$workloads" forked
  assert_output 0
  assert_json p/summary.json '[.complete, .ranks[].kernels]' '[true,500]'
}

@test "a program that cannot see the collector runs as usual" {
  profile env CUDA_INJECTION64_PATH=/nowhere/libgpu-profile-collector.so "$DRIVER_API"
  assert_json p/summary.json .ranks '[]'
}

@test "ncu and nsys work as without us, also from a script, and we say why there is no profile" {
  local nsys
  nsys=$(command -v nsys || find /opt/nvidia -name nsys -type f -print -quit)
  command -v ncu && [[ -n $nsys ]] || skip "needs ncu and nsys"
  profile ncu --clock-control none --metrics gpu__time_duration.sum -c 1 "$DRIVER_API"
  assert_output --partial gpu__time_duration.sum
  assert_says "runs under Nsight Compute"
  profile sh -c "ncu --clock-control none --metrics gpu__time_duration.sum -c 40 $DRIVER_API"
  assert_output --partial gpu__time_duration.sum
  assert_says "runs under Nsight Compute"
  run --separate-stderr srun --gpu-profile-output=p sh -c "$nsys profile -t cuda -s none -o trace $DRIVER_API"
  assert [ -s trace.* ]
  assert_says "runs under Nsight Systems"
}
