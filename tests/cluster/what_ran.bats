#!/usr/bin/env bats
# The field "run" of the summary: command line, labels and versions.
# shellcheck disable=SC2016

load helpers

lib=$CLUSTER_BUILD/tests/lib

# Usage: install_package FOLDER DISTRIBUTION-VERSION FILE   As pip lays one out, with some library for its code.
install_package() {
  mkdir -p "$1/$2.dist-info" "$(dirname "$1/$3")"
  cp "$lib/libnvidia-ml.so.1" "$1/$3"
}

@test "the command line and labels are in the summary, but not in the job's log" {
  profile -N2 --gpu-profile-label='batch=64, note=fast, I hope' --gpu-profile-label=gpus=0,1 \
    sim-script kernels=1 sync -- --max-tokens 128 "it's here" ''
  refute grep -E 'batch|max-tokens' <<<"$stderr"
  assert_json p/summary.json .run.labels '{"batch":"64","gpus":"0,1","note":"fast, I hope"}'
  eval "words=($(jq -r .run.command p/summary.json))"
  # shellcheck disable=SC2154
  assert_equal "$(printf '%s|' "${words[0]##*/}" "${words[@]:1}")" "sim-script|kernels=1|sync|--|--max-tokens|128|it's here||"
  assert grep -q '^  command:  .*sim-script kernels=1 ' p/summary.txt
  assert grep -qx '  labels:   batch=64, gpus=0,1, note=fast, I hope' p/summary.txt
}

@test "labels of sbatch and srun add up, and gpu-profile run takes them too" {
  batch --gpus=1 --gpu-profile-label=a=1,b=2 --gpu-profile-label=c=3 <<<'srun --gpu-profile-output=p --gpu-profile-label=b=4 sim-script kernels=1'
  assert_json p/summary.json .run.labels '{"a":"1","b":"4","c":"3"}'
  gpu-profile run -o q --label a=1 --label='b=x y' -- sim-script kernels=1
  assert_json q/summary.json .run.labels '{"a":"1","b":"x y"}'
  run ! --separate-stderr srun --gpu-profile-label=baseline true
  assert_says "--gpu-profile-label=baseline is not valid: it accepts KEY=VALUE"
}

@test "no secret reaches a recording, a report or an export" {
  profile --job-name='try token=hunter2' --gpu-profile-label=api_key=hunter2,data=s3://ada:hunter2@b/x \
    bash -c 'exec -a "worker --password hunter2" sim-script kernels=1 sync -- --hf_token hunter2 --key-dim 64'
  assert_json p/summary.json '[.job.name, .run.command, .run.labels]' \
    '["try token=REDACTED","'"'worker --password REDACTED'"' kernels=1 sync -- --hf_token REDACTED --key-dim 64",{"api_key":"REDACTED","data":"s3://REDACTED@b/x"}]'
  dump-recording p/recordings/*.gpurec >p/dump
  assert grep -qF 'hf_token\x1fREDACTED' p/dump
  for format in kineto sqlite; do gpu-profile export p --format=$format -o p/$format; done
  refute grep -r hunter2 p
}

@test "a worker that multiprocessing spawned has its parent's command line" {
  echo 'import subprocess; subprocess.run(["sim-script", "kernels=1", "--", "--multiprocessing-fork"])' >train.py
  profile /usr/bin/python3 train.py --lr 1
  assert_json p/summary.json .run.command '"/usr/bin/python3 train.py --lr 1"'
}

@test "a huge command line is cut" {
  mapfile -t numbers < <(seq 20000)
  profile sim-script kernels=1 -- "${numbers[@]}"
  assert_true p/summary.json '.complete and (.run.command | length > 8000 and length < 8200 and endswith("..."))'
  assert [ "$(wc -c <p/summary.txt)" -lt 4000 ]
}

@test "versions are those of what each rank loaded, also late, and differences between ranks are told" {
  install_package site0 torch-2.11.0+cu130 torch/lib/libtorch_cpu.so
  install_package site1 torch-2.10.0 torch/lib/libtorch_cpu.so
  install_package site0 triton-3.6.0 triton/_C/libtriton.so
  install_package site0 tensorflow-2.20.0 tensorflow/libtensorflow_cc.so.2
  cp "$lib/libcuda.so.1" libcuda.so.580.65.06
  profile -N2 sh -c 'SIM_CUPTI_VERSION=28 LD_PRELOAD="$PWD/libcuda.so.580.65.06 $0" exec sim-script \
    load=site$SLURM_PROCID/torch/lib/libtorch_cpu.so kernels=1 sync await-recording=p load=site0/triton/_C/libtriton.so' \
    "$lib/preloaded/libnccl.so.2"
  assert_json p/summary.json '.run.versions | del(.gpu, .gpu_profile)' \
    '{"driver":"580.65.06","cuda":"13.0","cupti":"28","nccl":"2.28.9","python":"3.12.11","torch":"2.11.0+cu130","triton":"3.6.0"}'
  assert_true p/summary.json '.run.versions.gpu == .ranks[0].gpus[0].name'
  assert_equal "gpu-profile $(jq -r .run.versions.gpu_profile p/summary.json)" "$(gpu-profile --version)"
  assert_json p/summary.json .run.mixed_versions '{"torch":[{"version":"2.11.0+cu130","ranks":[0]},{"version":"2.10.0","ranks":[1]}]}'
  assert grep -qx '  the ranks differ: torch 2.11.0+cu130 (rank 0) but 2.10.0 (rank 1)' p/summary.txt
}

@test "a killed process has its versions, and what it never loaded is null" {
  install_package site torch-2.11.0 torch/lib/libtorch_cpu.so
  run srun --gpu-profile-output=p sim-script load=site/torch/lib/libtorch_cpu.so kernels=1 await-recording=p sleep-ms=1500 kill
  assert_json p/summary.json '.run.versions | [.torch, .nccl, .python]' '["2.11.0",null,null]'
}

@test "an old recording has no command, and the versions that it always had" {
  cp -r --no-preserve=mode "$CLUSTER_ROOT/tests/fixtures/format-1/pytorch-ddp" p
  gpu-profile report p
  assert_json p/summary.json '.run | [.command, .labels, .versions.cuda, .versions.cupti]' '[null,{},null,"130001"]'
}

@test "an import takes labels, and from the trace's header only version numbers" {
  jq '. + {cuda_driver_version: 13000, cuda_runtime_version: 12090, cupti_version: 28, env: {HF_TOKEN: "hunter2"},
    torch_version: "hunter2"} | .distributedInfo.nccl_version = "2.27.5"' "$CLUSTER_ROOT/tests/fixtures/kineto/new.json" >t.json
  gpu-profile import --label from=torch t.json -o p
  assert_json p/summary.json '.run | [.command, .labels, (.versions | del(.gpu, .gpu_profile))]' \
    '[null,{"from":"torch"},{"driver":null,"cuda":"13.0","cupti":"28","nccl":"2.27.5","python":null,"cuda_runtime":"12.9"}]'
  refute grep hunter2 <(dump-recording p/recordings/*.gpurec)
  jq '.distributedInfo.nccl_version = "hunter2" | .cupti_version = {}' t.json >odd.json
  gpu-profile import odd.json -o q
  assert_json q/summary.json '.run.versions | [.nccl, .cupti]' '[null,null]'
  run -2 gpu-profile import t.json -o r --label torch
}

@test "the page shows the command and labels as text" {
  local attack='</script><img src=x onerror=window.injected=1><b>'
  profile --gpu-profile-label="note=label $attack" sim-script kernels=1 sync -- "word $attack"
  in_browser sections says p "What ran" "label $attack" "'word $attack'" "cuda 13.0"
}
