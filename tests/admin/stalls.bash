# shellcheck shell=bash disable=SC2016
# Stalls of the agents; tests/programs/agent_faults.cpp says what the cases mean.

# Usage: assert_stalls_cost_seconds [--without-pmix] STAGE.HOST.HOW...   Runs a step of two nodes for each, all at once.
# A stall that nothing notices would cost the finish timeout of 60 s, or the agents' two minutes to start.
assert_stalls_cost_seconds() {
  local options=() case
  if [[ $1 == --* ]]; then options=("$1") && shift; fi
  cat >job <<'SCRIPT'
for case; do
  {
    began=$SECONDS
    srun --overlap --gpu-profile-output="fault.$case" sim-script kernels=3 sleep-ms=300 exit=7 2>"$case.log"
    echo "$? $((SECONDS - began))" >"$case.result"
  } &
done
wait
SCRIPT
  on_own_cluster "${options[@]}" --plugin-args "finish-timeout=60s agent-env.LD_PRELOAD=$CLUSTER_BUILD/tests/bin/libagent-faults.so" -- \
    salloc -N2 bash job "$@"
  for case; do
    local code seconds
    read -r code seconds <"$case.result"
    echo "# $case: $seconds s" >>costs
    assert_equal "$case $code" "$case 7"
    ((seconds <= 25)) || fail "$case took $seconds s: $(cat "$case.log")"
    assert_json "fault.$case/summary.json" '[.ranks[].kernels]' '[3,3]'
    # Once the reports are written, a stall takes nothing from them.
    [[ $case == *finalize* ]] || assert_true "fault.$case/summary.json" 'any(.problems[]; .kind == "agents-failed")'
  done
}
