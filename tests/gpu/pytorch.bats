#!/usr/bin/env bats
# PyTorch DDP over NCCL on a real GPU. What torch.profiler counts when it is alone is the truth.

load ../cluster/helpers

setup_file() {
  export DDP=$BATS_TEST_DIRNAME/ddp.py ALONE=$CLUSTER_TEST_FOLDER/alone
  srun -N2 python3 "$DDP" --count "$ALONE"
}

# Usage: assert_kernels_as_alone PROFILE   By how often each kernel ran, since the tools spell names apart.
assert_kernels_as_alone() {
  local rank
  for rank in 0 1; do
    assert_json "$1/ranks/rank-0000$rank.json" '[.kernel_table[].calls] | sort' "$(jq -c '[.[]] | sort' "$ALONE.$rank")"
  done
}

@test "two-rank DDP has exactly the kernels that it launched, and NCCL's calls in step" {
  profile -N2 python3 "$DDP"
  assert_json p/summary.json '[.complete, (.ranks[] | [.rank, .rank_source, .host])]' '[true,[0,"nccl","n1"],[1,"nccl","n2"]]'
  assert_kernels_as_alone p
  assert_one_launch_each p
  assert_true p/summary.json '.ranks | all(.comm_ns > 0)'
  # Each call has the same communicator, number and size on both ranks.
  assert_equal "$(rows p nccl | tally | cut -d' ' -f1 | sort -u)" 2
  assert_equal "$(rows p nccl 2 | grep -c ncclAllReduce)" 40
  assert_equal "$(rows p range 4 | grep -cx backward)" 40
}

@test "PyTorch's own ranges hold the kernels of the optimizer, of DDP's forward pass and of NCCL" {
  profile -N2 python3 "$DDP" --no-nvtx
  assert_kernels_as_alone p
  assert_true p/summary.json '.complete and .steps.count == 20 and .steps.evidence == "optimizer"'
  local name
  for name in 'Optimizer.step#Adam.step' DistributedDataParallel.forward nccl:all_reduce; do
    assert_true p/ranks/rank-00000.json "[.framework_ranges[] | select(.path[-1] == \"$name\")]
      | (map(.calls) | add) == 20 and (map(.kernels) | add) >= 20"
  done
}

@test "the run has the command line, and the versions that PyTorch and nvidia-smi give" {
  profile -N2 python3 "$DDP"
  assert_true p/summary.json '.run | (.command | endswith("/ddp.py")) and .mixed_versions == {}'
  assert_equal "$(jq -r '.run.versions | "\(.torch) \(.nccl) \(.python)"' p/summary.json)" "$(python3 -c '
import importlib.metadata, platform, torch
print(importlib.metadata.version("torch"), "%d.%d.%d" % torch.cuda.nccl.version()[:3], platform.python_version())')"
  assert_equal "$(jq -r '.run.versions.cuda_runtime | split(".")[:2] | join(".")' p/summary.json)" \
    "$(python3 -c 'import torch; print(torch.version.cuda)')"
  assert_equal "$(jq -r '.run.versions | "\(.gpu), \(.driver)"' p/summary.json)" \
    "$(nvidia-smi --id=0 --query-gpu=name,driver_version --format=csv,noheader)"
}

@test "under srun torchrun and inside torch.profiler, both tools count what each counts alone" {
  profile -N2 torchrun --nnodes=2 --nproc-per-node=1 --rdzv-backend=c10d --rdzv-endpoint=n1:29400 "$DDP" --count shared
  assert_ranks p RANK 0@n1 1@n2
  assert_kernels_as_alone p
  assert_one_launch_each p
  assert_true p/ranks/rank-00000.json '.framework_ranges | any(.path == ["Optimizer.step#Adam.step"] and .calls == 20)'
  assert_equal "$(jq -S . shared.0 shared.1)" "$(jq -S . "$ALONE.0" "$ALONE.1")"
}
