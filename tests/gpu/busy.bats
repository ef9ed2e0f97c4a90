#!/usr/bin/env bats
# A GPU that never idles: its kernels, its operators and its libraries.

load ../cluster/helpers

@test "turning on TF32, or aligning a size, saves what was foreseen to within a tenth of the step" {
  local program
  for program in fp32_language_model odd_vocabulary fp32_convolutions; do
    profile -c2 python3 "$BATS_TEST_DIRNAME/busy.py" "$program"
    mv p "$program"
    profile -c2 python3 "$BATS_TEST_DIRNAME/busy.py" "$program" fixed
    assert_json p/summary.json .findings '[]'
    assert_true "$program/summary.json" \
      "(.findings[0].saving_per_step_ns + $(jq .steps.mean_ns p/summary.json)) / .steps.mean_ns - 1 | fabs < 0.1"
    mv p "$program-fixed"
  done
}

@test "operators, FLOPs and the peak of memory are those of PyTorch's own tools" {
  local model
  for model in resnet transformer; do
    profile -c2 --gpu-profile=operators --gpu-profile-start=profiler-api python3 "$BATS_TEST_DIRNAME/operators.py" run "$model"
    run -0 python3 "$BATS_TEST_DIRNAME/operators.py" check p
    rm -r p
  done
}

@test "each product and convolution is in a call of cuBLAS or cuDNN, and no descriptor is listed" {
  profile -c2 --gpu-profile=libraries python3 "$BATS_TEST_DIRNAME/resnet.py" --steps 5
  assert_true p/ranks/rank-00000.json '[.library_table[].name] | any(. == "cudnnBackendExecute") and
    any(. == "cublasSgemm_v2") and all(test("Desc|Layout") | not)'
  assert_json p/ranks/rank-00000.json \
    '[.kernel_table[] | select(.class == "matmul" or .class == "convolution").name] - [.library_table[].kernels[].name]' '[]'
}
