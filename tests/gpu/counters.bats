#!/usr/bin/env bats
# Hardware counters of a real GPU, which has to allow them.
# shellcheck disable=SC2016

load ../cluster/helpers

tensor=sm__pipe_tensor_cycles_active_realtime.avg.pct_of_peak_sustained_elapsed

@test "a product has tensor activity and Nsight Compute's cycles, and a copy its bytes" {
  profile --gpu-profile=counters python3 "$BATS_TEST_DIRNAME/product_and_copy.py"
  assert_problems p
  jq '.ranges | map(select(.path != []) | {(.path[0]): .counters.values}) | add' p/ranks/rank-00000.json >values
  assert_true values ".product.\"$tensor\" > 80 and .copy.\"$tensor\" < 1"
  assert_true values '[.copies["dram__bytes_read.sum", "dram__bytes_write.sum"] / (12 * 8589934592) - 1 | fabs < 0.05] | all'
  ncu --clock-control none --cache-control none --metrics gpu__cycles_elapsed.avg --nvtx --nvtx-include product/ --csv \
    --print-units base python3 "$BATS_TEST_DIRNAME/product_and_copy.py" >ncu.csv
  local cycles
  cycles=$(awk -F'"' '/gpu__cycles_elapsed/ { gsub(",", "", $(NF - 1)); sum += $(NF - 1) } END { printf "%.0f", sum }' ncu.csv)
  assert_true values ".product.\"gpu__cycles_elapsed.avg\" / $cycles - 1 | fabs < 0.05"
}

@test "two ranks of DDP under torchrun have counters for every range" {
  profile --gpu-profile=counters python3 -m torch.distributed.run --nproc-per-node=2 "$BATS_TEST_DIRNAME/ddp.py"
  assert_true p/summary.json '[.problems[].kind | select(startswith("counters"))] == []'
  local rank
  for rank in 0 1; do
    assert_json "p/ranks/rank-0000$rank.json" \
      '[.ranges[] | select(.counters | .shared and .values."gpu__cycles_elapsed.avg" > 0).path[1] | values]' \
      '["load_batch","forward","loss","backward","optimizer"]'
  done
}
