#!/usr/bin/env bats
# Collectives in graphs, and on communicators that the real NCCL does not describe.

load ../cluster/helpers

# Usage: assert_collectives EXPECTED   For each row: its name, ranks, calls, bytes a call and unmatched calls.
assert_collectives() {
  assert_json p/summary.json '[.collectives[] | [.name, .ranks, .calls, (.bytes // 0) / .calls, .unmatched]] | sort' "$1"
}

@test "graphs that were captured before the window have their sizes, and are matched among eager calls" {
  profile -N2 --gpu-profile-start=nvtx:step30 --gpu-profile-stop='nvtx:step*@20' python3 "$BATS_TEST_DIRNAME/communication.py" graphs
  assert_collectives '[["AllReduce",2,40,1024,0],["AllReduce",2,40,16384,0],["AllReduce",2,40,262144,0],["AllReduce",2,40,1048576,0]]'
  assert_true p/summary.json '.ranks[0].wait_ns > .ranks[1].wait_ns + 20 * 5e6'
}

@test "a split communicator has its size and its sends, and one of a single rank shifts nothing" {
  profile -N2 python3 "$BATS_TEST_DIRNAME/communication.py" split
  # NCCL says nothing of the split, or the test would show nothing.
  assert_equal "$(rows p communicator 2 | grep -c ncclCommSplit)" 0
  assert [ "$(rows p range 4 | grep -cx ncclCommSplit)" -ge 2 ]
  assert_collectives '[["AllReduce",2,20,1048576,0],["Recv",2,10,65536,0],["Send",2,10,65536,0]]'
}

@test "the calls of several threads for one GPU are numbered together, and each tells its GPU" {
  profile -N2 python3 "$BATS_TEST_DIRNAME/communication.py" threads
  assert_collectives '[["AllReduce",2,20,1048576,0]]'
  assert_equal "$(rows p nccl 7 | sort -u)" 1
}

@test "a program with the runtime linked in, whose communicator is made inside a group" {
  nvcc -O1 -arch=native -o nccl-graph "$BATS_TEST_DIRNAME/nccl_graph.cu" -l:libnccl.so.2
  profile -N2 ./nccl-graph
  assert_collectives '[["AllReduce",2,2,1024,0],["AllReduce",2,20,16384,0],["Send+Recv",2,20,8192,0]]'
}
