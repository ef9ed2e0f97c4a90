#!/usr/bin/env bats
# From real Python's stacks to the lines and reasons of findings.
# shellcheck disable=SC2016

load helpers

program=$CLUSTER_ROOT/tests/programs/host_causes.py

# On a loaded machine, waiting for a CPU may cost more than what was planted.
without_contention() {
  jq '.findings |= map(select(.reason != "cpu-contention"))' p/summary.json >"$1"
}

@test "the first finding names the planted line and its reason" {
  local cause
  for cause in compute stall garbage gil server; do
    profile python3 "$program" "$cause"
    mkdir "$cause"
    without_contention "$cause/summary.json"
    rm -r p
  done
  run "$CLUSTER_ROOT/tests/gpu/score-causes" . "$program"
  assert_output "5 of 5 right"
}

@test "the table of the host's lines adds up to the idle time" {
  profile python3 "$program" server
  assert_says 'host_causes.py:'
  assert_true p/ranks/rank-00000.json '.host_table[0] | .function == "ask" and .reason == "io" and .samples >= 5'
  assert_true p/ranks/rank-00000.json '([.host_table[] | .idle_ns + .other_idle_ns] | add) / .idle_ns | . > 0.8 and . < 1.15'
  assert grep -q 'What the host did while the GPU waited for it' p/summary.txt
  assert_json p/summary.json '.findings[0].where.stack | map(.function)' '["<module>","server","train","ask"]'
  gpu-profile report p --user-code nosuch
  assert_problems p user-code-not-found
}

@test "with no-stacks a finding names no line" {
  profile --gpu-profile=no-stacks python3 "$program" server
  assert_json p/summary.json '.findings[0] | [.kind, .reason, .where]' '["idle-gap",null,null]'
  assert_json p/ranks/rank-00000.json .host_table null
}

@test "PyTorch programs that a real GPU ran get their lines, reasons and advice" {
  cp -r "$CLUSTER_ROOT"/tests/fixtures/causes/* .
  chmod -R u+w .
  local name ranks reason line words
  while read -r name ranks reason line words; do
    gpu-profile report "$name" >/dev/null
    assert_json "$name/summary.json" ".findings[0] | [.ranks, .reason, .where.line, (.text | contains(\"$words\"))]" \
      "[$ranks,\"$reason\",$line,true]"
  done <<'END'
few_workers [0] data-loader 41 Its 2 workers are busy all the time
few_cpus [0] data-loader 41 more workers would not help
background_encoder [0] gil 100 holds in json.dumps, from causes.py:100 in upload
late_at_barrier [1] code 189 in torch.distributed.barrier
saving_on_one_rank [0] checkpoint 202 in torch.save, from causes.py:202 in save
END
  assert_json few_workers/ranks/rank-00000.json '.host_table[0] | [.function, .line, .reason]' '["train",25,"data-loader"]'
}
