#!/usr/bin/env bats
# PyTorch's own ranges, with the oldest and the newest real PyTorch that we hook, on the simulated GPU.
# shellcheck disable=SC2016,SC2030,SC2031,SC2317  # jq's variables, and what with_each sets and calls

load ../cluster/helpers
load pytorch

program=$BATS_TEST_DIRNAME/torch_program.py
rank=p/ranks/rank-00000.json
loader='enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__'

setup_file() { export OMP_NUM_THREADS=1; }

# Usage: assert_calls NAME CALLS KERNELS
assert_calls() {
  assert_equal "$(jq -c --arg name "$1" '[.framework_ranges[] | select(.path[-1] == $name) | .calls, .kernels]' "$rank")" "[$2,$3]"
}

# Usage: assert_output_as_alone PROGRAM
assert_output_as_alone() {
  profile "$python" "$program" "$1"
  assert_output "$(srun "$python" "$program" "$1" 2>/dev/null)"
}

@test "step:N counts the optimizer's steps" {
  check() {
    profile --gpu-profile=watch --gpu-profile-start=step:101 --gpu-profile-stop=step:5 "$python" "$program" slow
    assert_calls 'Optimizer.step#SGD.step' 5 5
    assert_calls forward 11 22
  }
  with_each check
}

@test "an unchanged program has PyTorch's ranges, and steps from them" {
  check() {
    assert_output_as_alone train
    assert_problems p
    assert_calls "$loader" 26 0
    assert_calls forward 26 52
    assert_calls 'Optimizer.step#SGD.step' 12 12
    assert_calls 'Optimizer.zero_grad#SGD.zero_grad' 12 0
    assert_json "$rank" '[.ranges[] | [.path, .calls, .kernels]]' '[[["model"],26,52],[[],0,12]]'
    assert_json p/summary.json '.steps | [.count, .evidence, .source]' '[12,"optimizer","framework:Optimizer.step#SGD.step"]'
    assert_json p/summary.json '.framework_ranges | length' 4
    assert grep -q "^PyTorch's ranges" p/ranks/rank-00000.txt
    assert grep -q 'Optimizer.zero_grad' p/report.html
    gpu-profile export p --format=csv -o p/all.csv
    assert_equal "$(grep -c 'framework.*Optimizer.step' p/all.csv)" 12
    gpu-profile diff p p --json | jq -e '.host_framework_ranges | length == 4'
    gpu-profile report p --step='forw*' >/dev/null
    assert_json p/summary.json '.steps | [.count, .evidence, .source]' '[26,"glob","framework:forward"]'
  }
  with_each check
}

@test "ranges are recorded with no callback left registered, which would slow each node of autograd" {
  check() {
    profile "$python" "$program" callbacks
    assert_output "False False"
    assert_calls asks 1 1
  }
  with_each check
}

@test "PyTorch may be imported after cuInit, and may fork workers" {
  check() {
    profile "$python" "$program" late
    assert_calls 'Optimizer.step#SGD.step' 12 12
    rm -r p
    profile -c2 "$python" "$program" forked
    assert_problems p
    assert_calls "${loader/SingleProcess/MultiProcessing}" 26 0
  }
  with_each check
}

@test "exceptions, other threads, forks and an exit inside a range do no harm" {
  check() {
    run -3 srun --gpu-profile-output=p "$python" "$program" awkward
    assert_calls fails 20 20
    assert_calls 'handed over' 20 0
    assert_calls exits 1 0
    assert_calls 'until the end' 1 0
    assert_true "$rank" '[.framework_ranges[].path[]] | all(. != "in a child" and length <= 256)'
  }
  with_each check
}

@test "torch.profiler, torch.compile and TorchScript give what they give alone" {
  check() {
    assert_output_as_alone profiled
    assert_output --partial "('Optimizer.step#SGD.step', 12)"
    assert_calls 'Optimizer.step#SGD.step' 12 12
    rm -r p
    assert_output_as_alone compiled
    assert_calls call 3 3
  }
  with_each check
}

@test "DDP has its forward pass and its collectives" {
  check() {
    GLOO_SOCKET_IFNAME=lo profile "$python" "$program" distributed
    assert_calls DistributedDataParallel.forward 5 5
    assert_calls gloo:all_reduce 5 0
  }
  with_each check
}

@test "a flood of ranges is cut and counted, and costs no other range" {
  python=$NEWEST_PYTORCH
  profile "$python" "$program" flood
  assert_problems p framework-ranges-dropped
  assert_calls rare 10 10
  assert_json "$rank" '.ranges[0].calls' 10
  assert_true p/summary.json '.complete and
    (.problems[0].text | capture("(?<n>[0-9,]+) calls").n | gsub(","; "") | tonumber) + .framework_ranges[1].calls == 200000'
}

@test "the ranges follow windows and keep, and no-framework leaves them out" {
  python=$NEWEST_PYTORCH
  for option in start=nvtx:model@100 keep=1s; do
    profile "--gpu-profile-$option" "$python" "$program" slow
    assert_true "$rank" '(.framework_ranges[] | select(.path == ["forward"]) | .calls) as $calls
      | $calls > 0 and $calls < 300 and ($calls - .ranges[0].calls | fabs) <= 1'
    rm -r p
  done
  profile --gpu-profile=no-framework "$python" "$program" train
  assert_json "$rank" '[.framework_ranges, .kernels]' '[[],64]'
  refute grep -q torch <(rows p range 3)
}

@test "a PyTorch of an unknown version is left alone, and a problem says so" {
  installed=$(echo "$(dirname "$NEWEST_PYTORCH")"/../lib/python3*/site-packages)
  mkdir site
  ln -s "$installed/nvidia" site/
  cp -rs "$(readlink -f "$installed/torch")" site/
  cp --remove-destination "$installed/torch/lib/libtorch_cpu.so" site/torch/lib/
  sed -i "s/^__version__ = .*/__version__ = '2.99.0'/" site/torch/version.py
  PYTHONPATH=$PWD/site profile --gpu-profile=operators "$NEWEST_PYTORCH" "$program" train
  rm -r site
  assert_problems p framework-unsupported operators-unavailable
  assert_says "this is PyTorch 2.99"
  assert_json "$rank" '[.framework_ranges, .kernels]' '[null,64]'
}

@test "the Python frames of a real trace are imported, with the line of each def" {
  check() {
    "$python" "$program" traced
    # The simulated GPU has no part in PyTorch's trace, so each product gets a kernel.
    jq '.traceEvents += [.traceEvents[] | select(.name == "aten::linear") | {ph, pid, tid, ts, dur: 1, args: {correlation: .args["Ev Idx"]}}
      | . + {cat: "cuda_runtime", name: "cudaLaunchKernel"}, . + {cat: "kernel", name: "gemm", pid: 0, tid: 7}]' t.json >gpu.json
    gpu-profile import gpu.json -o p
    line=$(grep -n 'def tokenize' "$program" | cut -d: -f1)
    assert_equal "$(rows p sample 11 | grep -c "traced@torch_program.py:0;tokenize@torch_program.py:$line;sleep@<built-in>:0$")" 4
  }
  with_each check
}
