#!/usr/bin/env bats
# What the reports say of PyTorch on a real GPU.

load ../cluster/helpers

@test "ResNet-18: every kernel of the iteration is in forward, loss, backward or optimizer" {
  profile -c2 python3 "$BATS_TEST_DIRNAME/resnet.py"
  assert_json p/ranks/rank-00000.json '[.ranges[].path | join("/")]' \
    '["iteration","iteration/forward","iteration/loss","iteration/backward","iteration/optimizer",""]'
  assert_true p/ranks/rank-00000.json '.ranges | .[0].kernels == (.[1:5] | map(.kernels) | add) and .[3].helper_kernels > .[1].kernels'
  # All that is in no range is the making of the images and the labels.
  assert_json p/ranks/rank-00000.json '[.ranges[-1].kernels, .steps.count]' '[2,30]'
}

@test "DDP: a sleep in one rank's data loading names that rank and its host, with NVTX and without" {
  local found='.findings[0] | .kind == "straggler" and .ranks == [1] and .cause == "host" and (.cost_per_step_ns / 1e8 - 1 | fabs) < 0.15'
  profile -N2 python3 "$BATS_TEST_DIRNAME/ddp.py" --steps 25 --sleep-ms 100
  assert_true p/summary.json "$found and .range == \"load_batch\""
  mv p with-nvtx
  profile -N2 python3 "$BATS_TEST_DIRNAME/ddp.py" --steps 25 --sleep-ms 100 --no-nvtx
  assert_true p/summary.json "$found"
  assert_true p/summary.json '.steps | .source == "kernels" and .count >= 24 and .count <= 25'
}

@test "DDP: sends, receives and a split group are matched, and a rank that never joins an all-reduce is named" {
  run srun -N2 --gpu-profile-output=p python3 "$BATS_TEST_DIRNAME/ddp.py" --steps 5 --hang
  assert_json p/summary.json '.findings[0] | [.kind, .ranks, .waiting_ranks, .range]' '["hang",[1],[0],"stuck"]'
  assert_json p/summary.json '[.collectives[] | select(.name | test("Send|Recv")) | [.name, .calls, .unmatched]] | sort' \
    '[["Recv",1,0],["Send",1,0],["Send+Recv",2,0]]'
}
