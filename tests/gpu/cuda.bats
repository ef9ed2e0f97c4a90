#!/usr/bin/env bats
# A CUDA C++ program on a real GPU.

load ../cluster/helpers

setup_file() {
  export KERNELS=$CLUSTER_TEST_FOLDER/kernels
  nvcc -O1 -arch=native -I"$CLUSTER_ROOT" -o "$KERNELS" "$BATS_TEST_DIRNAME/kernels.cu" -ldl
}

@test "two ranks: every kernel, copy and NVTX call is recorded, and nothing else" {
  profile -N2 "$KERNELS"
  assert_output $'result 1000\nresult 1000'
  assert_says "2 of 2 ranks on 2 nodes"
  assert_json p/summary.json '[.complete, .ranks[].kernels]' '[true,1351,1351]'
  assert_json p/ranks/rank-00001.json '[.kernel_table[] | [.name, .calls]] | sort' \
    '[["axpy<float>",1000],["graph_node",150],["on_thread",200],["spin",1]]'
  assert_equal "$(rows p copy 2,4 | tally)" $'2 device-pageable 2048\n2 fill-device 2048\n2 pageable-device 2048'
  assert_equal "$(rows p kernel 6 | tally)" $'300 graph\n2402 stream'
  assert_one_launch_each p
  assert_nvtx_forms p/recordings/n1@*[0-9].gpurec
  assert_json p/summary.json '.ranks[0].gpus[0].uuid' "\"$(nvidia-smi --id=0 --query-gpu=uuid --format=csv,noheader)\""
}

@test "a kernel that times itself at 20 ms is recorded as 20 ms" {
  profile "$KERNELS"
  assert_true p/ranks/rank-00000.json '.kernel_table[0] | .name == "spin" and .total_ns > 19990000 and .total_ns < 20100000'
}

@test "a timed window turns tracing on and off in a running program" {
  profile -N2 --gpu-profile-start=3s --gpu-profile-stop=1s "$KERNELS" loop 5
  assert_json p/summary.json '[.complete, .window.start_ns, .window.stop_ns]' '[true,3000000000,4000000000]'
  assert_true p/summary.json '.ranks | length == 2 and all(.first_ns < 3100000000 and .last_ns > 3900000000)'
}

@test "nothing is dropped at the top launch rate" {
  profile "$KERNELS" flood 1000000
  assert_json p/summary.json '[.complete, .ranks[0].kernels, .ranks[0].dropped]' '[true,1000000,0]'
}

@test "a kernel that still runs at exit is recorded whole" {
  profile "$KERNELS" leave
  assert_true p/summary.json '.complete and .ranks[0].kernels == 1 and .ranks[0].compute_ns > 199000000'
}

@test "a killed rank ends its job as usual, and keeps what it had recorded" {
  local began=$SECONDS
  run -137 srun --gpu-profile-output=p timeout -s KILL 4 "$KERNELS" loop 60
  assert [ $((SECONDS - began)) -le 15 ]
  assert_problems p recording-cut
  assert_true p/summary.json '.ranks[0].kernels > 100'
}
