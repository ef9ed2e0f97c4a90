#!/usr/bin/env bats
# MPI's point-to-point and non-blocking calls, with the mpi extra.

load helpers

@test "a halo exchange with one late rank names that rank, in a window that opens in mid-run" {
  needs_pmix
  profile -N4 --mpi=pmix --gpu-profile=mpi --gpu-profile-start=nvtx:step@4 mpi-messages halo 1 60 14 100
  assert_output "done"
  assert_json p/summary.json '[.findings[] | select(.kind == "straggler")][0] | [.ranks, .cause]' '[[1],"host"]'
  assert_true p/ranks/rank-00000.json '.collectives[0] | .name == "MPI_Waitall" and .ranks == 4 and .wait_ns > 3e8 and .transfer_ns > 0'
  assert_true p/ranks/rank-00002.json '[.collectives[] | select(.bytes) | [.name, .bytes / .calls]] | sort == [["MPI_Irecv", 800], ["MPI_Isend", 800]]'
}

@test "every form of sending and completing is matched, also by threads and on a split communicator" {
  needs_pmix
  profile -N2 --mpi=pmix --gpu-profile=mpi mpi-messages forms
  assert_output "done"
  assert_every_message_matched p
}

@test "an export to OTF2 has both ends of each message" {
  needs_pmix
  # Rank 1 has counted one message more than rank 0, and only the long waits for it show that.
  profile -N3 --mpi=pmix --gpu-profile=mpi mpi-messages halo 1 60 5 100
  gpu-profile export p --format=otf2 -o trace
  python3 "$CLUSTER_ROOT/tests/programs/read_otf2.py" trace >found
  assert_json found '.messages | map(select(.bytes == 800)) | group_by([.from, .to]) | map([.[0].from, .[0].to, length])' \
    '[[0,1,5],[1,0,5],[1,2,5],[2,1,5]]'
  assert_true found 'any(.regions[]; .name == "MPI_Waitall" and .paradigm == "MPI")'
}

@test "an export to OTF2 pairs every form of message, and its collectives are whole" {
  needs_pmix
  profile -N2 --mpi=pmix --gpu-profile=mpi mpi-messages forms
  gpu-profile export p --format=otf2 -o trace
  python3 "$CLUSTER_ROOT/tests/programs/read_otf2.py" trace >found
  assert_json found '.messages | length' 413
  assert_json found '.collectives | map(select(.operation != "BARRIER") | [.rank, .operation, .sent, .received]) | sort' \
    '[[0,"ALLREDUCE",8,8],[0,"GATHER",4,0],[1,"ALLREDUCE",8,8],[1,"GATHER",4,0]]'
}
