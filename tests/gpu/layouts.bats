#!/usr/bin/env bats
# The layouts of real PyTorch jobs, whose ranks share the GPU.

load ../cluster/helpers

# Usage: assert_layout KIND RANKS HEADLINE GROUPS   GROUPS are those whose role is known, as JSON.
assert_layout() {
  [[ ! -e p ]] || mv p earlier
  profile -N2 -n"$2" python3 "$BATS_TEST_DIRNAME/layouts.py" "$1"
  assert_json p/summary.json '[.layout.groups[] | select(.role != "unknown") | [.role, .ranks]]' "$4"
  assert_regex "$(head -n1 p/summary.txt)" "on 2 nodes \($3\),"
}

@test "DDP is data parallel, and reduces in every micro-batch unless it has no_sync" {
  assert_layout always_sync 2 "2 data" '[["data",[0,1]]]'
  assert_true p/summary.json '.findings | any(.kind == "repeated-reduction" and (.text | test("each of 4 micro-batches.*no_sync")))'
  assert_layout no_sync 2 "2 data" '[["data",[0,1]]]'
  assert_true p/summary.json '.findings | all(.kind != "repeated-reduction" and .kind != "low-bandwidth")'
}

@test "FSDP is data parallel" {
  assert_layout fsdp 2 "2 data" '[["data",[0,1]]]'
}

@test "DTensor's layers are tensor parallel, and their all-reduces are no finding" {
  assert_layout tensor 2 "2 tensor" '[["tensor",[0,1]]]'
  assert_true p/summary.json '.findings | all(.cause != "communication")'
}

@test "a pipeline has its stages and micro-batches" {
  assert_layout pipeline 2 "2 pipeline" '[["pipeline",[0,1]]]'
  assert_json p/summary.json '.pipelines | map([.stages, .micro_batches, .least_bubble])' '[[2,4,0.2]]'
}

@test "all-to-alls around layers are expert parallel" {
  assert_layout experts 2 "2 expert" '[["expert",[0,1]]]'
}

@test "FSDP over DTensor's layers has both axes" {
  assert_layout mixed 4 "2 data x 2 tensor" '[["data",[0,2]],["data",[1,3]],["tensor",[0,1]],["tensor",[2,3]]]'
}
