#!/usr/bin/env bats
# The operators of imported traces, and their way through the exports.
# shellcheck disable=SC2016  # jq's variables

# bats file_tags=untimed

load helpers

rank=p/ranks/rank-00000.json

# Two threads use the same number for a node. The backward pass, on a third, is of the first.
write_trace() {
  jq -n 'def event(cat; name; tid; ts; dur; args): {ph: "X", cat: cat, name: name, pid: 40, tid: tid, ts: ts, dur: dur, args: args};
    def product(tid; ts; args): event("cpu_op"; "aten::mm"; tid; ts; 10;
        args + {"Input Dims": [[4096, 2048], [2048, 1024]], "Input type": ["c10::Half", "c10::Half"]}),
      event("cuda_runtime"; "cudaLaunchKernel"; tid; ts + 1; 2; {correlation: ts}),
      event("kernel"; "gemm"; 7; ts + 5; 90; {correlation: ts, device: 0});
    def node(ts; number): event("cpu_op"; "MmBackward0"; 42; ts - 1; 20; {"Sequence number": number, "Fwd thread id": 1}), product(42; ts; {});
    {deviceProperties: [{id: 0, name: "NVIDIA A100-SXM4-80GB"}], traceEvents: [
      product(40; 1000; {"Sequence number": 5, "Fwd thread id": 0}), product(40; 1100; {"Sequence number": 6, "Fwd thread id": 0}),
      product(41; 1200; {"Sequence number": 6, "Fwd thread id": 0}), node(1300; 6), node(1400; 5),
      event("python_function"; "train.py(3): first"; 40; 990; 30; {}), event("python_function"; "train.py(8): <b>"; 40; 1090; 30; {}),
      event("python_function"; "train.py(20): other"; 41; 1190; 30; {})]}' >t.json
}

@test "operators get their function, also in the backward pass, and the summary rates them" {
  write_trace
  gpu-profile import t.json -o p
  assert_json "$rank" '[.operator_table[] | select(.flops) | [.where.function, .backward, .calls, .gpu_ns, .flops]] | sort' \
    "$(jq -nc '[["<b>", false], ["<b>", true], ["first", false], ["first", true], ["other", false]] | map(. + [1, 90000, 17179869184])')"
  assert_json "$rank" '.operator_table[0] | [.shapes, .dtype, .precision, (.share_of_peak * 100 | round)]' '[[[4096,2048],[2048,1024]],"float16","fp16",61]'
  assert_json p/summary.json '[(.achieved | (.share_of_peak * 100 | round), .unknown_share), (.below_roofline | length, .[0].bound)]' '[56,0,3,"compute"]'
  assert grep -q 'The GPU achieves 175 TFLOP/s, 56% of the peak of the NVIDIA A100' p/summary.txt
  assert grep -q 'aten::mm on \[4096,2048\] \[2048,1024\]  first (defined at train.py:3)' p/summary.txt
  in_browser timeline has_row p "autograd: operators"
}

@test "diff compares operators and classes" {
  write_trace
  jq '(.traceEvents[] | select(.cat == "kernel").dur) = 30' t.json >quick.json
  gpu-profile import t.json -o a
  gpu-profile import quick.json -o b
  gpu-profile diff a b --json >diff.json
  assert_json diff.json '[.operators[], .classes[] | [.name, .a_ns / .b_ns]]' '[["aten::mm on [4096,2048] [2048,1024]",3],["matmul",3]]'
}

@test "sizes that a tool has rewritten as 4096.0 give the same FLOPs" {
  write_trace
  jq -c . t.json | sed -E 's/\[(4096|2048), ?(2048|1024)\]/[\1.0, \2.0]/g' >real.json
  assert grep -qF '[4096.0, 2048.0]' real.json
  gpu-profile import real.json -o p
  assert_json "$rank" '.operator_table[0] | [.shapes, .flops]' '[[[4096,2048],[2048,1024]],17179869184]'
}

@test "a trace with no shapes, or of an unknown GPU, has nulls" {
  write_trace
  jq 'del(.traceEvents[].args | .["Input Dims", "Input type"])' t.json >bare.json
  gpu-profile import bare.json -o p
  assert_json "$rank" '.operator_table[0] | [.name, .class, .shapes, .flops, .gpu_ns]' '["aten::mm","matmul",null,null,90000]'
  assert_json p/summary.json '.achieved | [.flops, .share_of_peak, .unknown_share]' '[null,null,1]'
  assert grep -q record_shapes=True p/summary.txt
  rm -r p
  jq '.deviceProperties[0].name = "NVIDIA Z1"' t.json >new.json
  gpu-profile import new.json -o p
  assert_json "$rank" '.operator_table[0] | [.flops, .share_of_peak, .roofline_ns]' '[17179869184,null,null]'
  assert_json p/summary.json '[.achieved.share_of_peak, .below_roofline]' '[null,[]]'
}

@test "every export has the operators, and importing Kineto's gives the same table" {
  write_trace
  gpu-profile import t.json -o p
  for format in kineto csv sqlite perfetto; do gpu-profile export p "--format=$format" -o "$format"; done
  assert_json kineto/rank-00000.json 'first(.traceEvents[] | select(.cat == "cpu_op")).args | [.["Input Dims", "Input type"]]' \
    '[[[4096,2048],[2048,1024]],["c10::Half","c10::Half"]]'
  for format in csv sqlite perfetto; do
    assert grep -qaF 'float16[4096,2048]; float16[2048,1024]' "$format"
    assert grep -qaF 'train.py(3): first' "$format"
  done
  gpu-profile import kineto -o again
  assert_equal "$(jq -c .operator_table again/ranks/rank-00000.json)" "$(jq -c .operator_table "$rank")"
}

@test "a real trace has TraceLens's FLOPs and kernel times" {
  local trace=$CLUSTER_ROOT/../shared/data/tracelens/qwen-h100.json.gz
  [[ -f $trace ]] || skip "no ../shared/data"
  gpu-profile import "$trace" -o p
  # TraceLens also counts the additions of a bias, and has 5,515.2 GFLOP.
  assert_json "$rank" '[("matmul", "attention") as $class | .operator_table | map(select(.class == $class))
    | (map(.flops) | add / 1e8 | round), (map(.gpu_ns) | add / 100 | round)]' '[55145,90013,2457,27227]'
}
