#!/usr/bin/env bats
# MPI's point-to-point and non-blocking calls, with the mpi extra.

load helpers

@test "a halo exchange with one late rank names that rank, in a window that opens in mid-run" {
  profile -N4 --mpi=pmix --gpu-profile=mpi --gpu-profile-start=nvtx:step@4 mpi-messages halo 1 60 14 100
  assert_output "done"
  assert_json p/summary.json '[.findings[] | select(.kind == "straggler")][0] | [.ranks, .cause]' '[[1],"host"]'
  assert_true p/ranks/rank-00000.json '.collectives[0] | .name == "MPI_Waitall" and .ranks == 4 and .wait_ns > 3e8 and .transfer_ns > 0'
  assert_true p/ranks/rank-00002.json '[.collectives[] | select(.bytes) | [.name, .bytes / .calls]] | sort == [["MPI_Irecv", 800], ["MPI_Isend", 800]]'
}

@test "every form of sending and completing is matched, also by threads and on a split communicator" {
  profile -N2 --mpi=pmix --gpu-profile=mpi mpi-messages forms
  assert_output "done"
  assert_every_message_matched p
}
