#!/usr/bin/env bats
# The less usual ways in which work reaches a real GPU. It has to be a Hopper or later.

load ../cluster/helpers

setup_file() {
  export LAUNCHES=$CLUSTER_TEST_FOLDER/launches
  nvcc -arch=native -rdc=true -o "$LAUNCHES" "$BATS_TEST_DIRNAME/launches.cu" -lcuda
}

kernels_of() { jq -c '[.kernel_table[] | [.name, .calls]] | sort' p/ranks/rank-00000.json; }

@test "kernels in clusters, cooperative and dependent ones, those of a green context and a batch of copies have their launches" {
  profile "$LAUNCHES" cluster cooperative dependent green batch
  assert_json p/summary.json .complete true
  assert_equal "$(kernels_of)" '[["cluster",10],["cooperative",10],["dependent",10],["green",10]]'
  assert_equal "$(rows p copy 4 | awk '{ bytes += $1 } END { print bytes }')" $((4 << 20))
  assert_one_launch_each p
}

@test "each turn of a graph's loop is recorded, also if the graph is older than the call of cudaProfilerStart" {
  profile "$LAUNCHES" make-loop loop
  assert_equal "$(kernels_of)" '[["loop",10]]'
  assert_problems p
  rm -r p
  profile --gpu-profile-start=profiler-api "$LAUNCHES" make-loop start loop
  assert_equal "$(kernels_of)" '[["loop",10]]'
  assert_problems p
}

@test "a window that opens late has the turns of a newer loop, and says that those of an older one are missing" {
  profile --gpu-profile-start=nvtx:open99 "$LAUNCHES" open make-loop loop
  assert_equal "$(kernels_of)" '[["loop",10]]'
  assert_problems p
  rm -r p
  profile --gpu-profile-start=nvtx:open99 "$LAUNCHES" make-loop open loop
  assert_equal "$(kernels_of)" '[["loop",2]]'
  assert_problems p older-graphs-not-traced
}

@test "a loop that is made between two windows has all its turns" {
  profile --gpu-profile-start=nvtx:open99 --gpu-profile-stop=nvtx:close --gpu-profile-windows=2 \
    "$LAUNCHES" open cluster close make-loop open loop close
  assert_json p/windows/002/summary.json '[.complete, .ranks[0].kernels]' '[true,10]'
}

@test "the report says that graphs which the GPU launches are missing" {
  profile "$LAUNCHES" from-device
  assert_equal "$(kernels_of)" '[["launcher",2]]'
  assert_problems p device-graphs-not-traced
}

@test "among whole graphs they are there" {
  profile --gpu-profile=whole-graphs "$LAUNCHES" from-device
  assert_json p/summary.json '[.complete, .ranks[0].kernels]' '[true,4]'
  assert_true p/ranks/rank-00000.json 'any(.kernel_table[]; .calls == 2 and .median_ns > 5e6 and .median_ns < 5.2e6)'
}
