#!/usr/bin/env bats
# gpu-profile export --format=otf2, as otf2-print reads it. tests/programs/read_otf2.py also checks the trace's form.
# shellcheck disable=SC2016  # jq's variables

# bats file_tags=untimed

load helpers

# Usage: read_back PROFILE [OPTION...]   Into the file 'found'.
read_back() {
  rm -rf trace
  run -0 --separate-stderr gpu-profile export "$@" --format=otf2 -o trace
  python3 "$CLUSTER_ROOT/tests/programs/read_otf2.py" trace >found
}

# Usage: assert_kernels PROFILE
assert_kernels() {
  assert_json found '.regions | map(select(.kind == "kernel")) | group_by(.rank) | map([(map(.calls) | add), (map(.total_ns) | add)])' \
    "$(jq -sc 'map([.kernels, ([.kernel_table[].total_ns] | add)])' "$1"/ranks/*.json)"
}

@test "a pipeline's trace has its kernels, all-reduces and messages, and only whole ones with --ranks" {
  model-job p --data 2 --stages 2 --steps 6
  gpu-profile report p >/dev/null
  read_back p
  assert_kernels p
  assert_json found '.collectives | [length, (map(.operation) | unique), (map(.sent) | add)]' \
    "$(jq -c '.collectives[] | select(.name == "AllReduce") | [.calls, ["ALLREDUCE"], .bytes]' p/summary.json)"
  # In each step four micro-batches of 4 MB go forth and back in each replica.
  assert_json found '.messages | group_by([.from, .to]) | map([.[0].from, .[0].to, length, (map(.bytes) | add)])' \
    '[[0,2,24,96000000],[1,3,24,96000000],[2,0,24,96000000],[3,1,24,96000000]]'
  read_back p --ranks 0,1
  assert_json found '[(.messages | length), (.collectives | map(.rank) | unique)]' '[0,[0,1]]'
}

@test "a real GPU's trace has its kernels, copies and collectives" {
  gpu-profile report "$CLUSTER_ROOT/tests/fixtures/format-1/pytorch-ddp" -o p >/dev/null
  read_back p
  assert_kernels p
  assert_json found '.nodes' '["job 8","n1","n2"]'
  assert_json found '[.regions[] | select(.kind == "copy" or .kind == "memset") | .total_ns] | add' \
    "$(jq -s '[.[].copy_table[].total_ns] | add' p/ranks/*.json)"
  assert_json found '.collectives | length' "$(jq '[.collectives[].calls] | add' p/summary.json)"
}

@test "ranges that cross or never end still nest, and keep their times" {
  profile sim-script init nvtx-forms kernels=2 sync
  read_back p
  assert_json found '[.regions[] | select(.kind == "range")] | [(map(.calls) | add), (map(.total_ns) | add)]' \
    "$(gpu-profile export p --format=csv -o - | awk -F, '$3 == "range" { calls++; total += $6 } END { printf "[%d,%d]", calls, total }')"
}
