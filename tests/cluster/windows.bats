#!/usr/bin/env bats
# Clocks, and the window that all ranks share.
# shellcheck disable=SC2016

load helpers

@test "with clocks 1000 s apart, every rank has the same two seconds" {
  profile -N4 --gpu-profile-start=1s --gpu-profile-stop=2s sim-train --steps 175 --step-ms 20
  assert_json p/summary.json '[.complete, .window]' '[true,{"index":1,"start_ns":1000000000,"stop_ns":3000000000}]'
  # A GPU may be between two kernels at either edge, but the all-reduce keeps the ranks within a step.
  assert_true p/summary.json '.ranks | length == 4 and all(.first_ns >= 1e9 and .first_ns < 1.2e9 and .last_ns <= 3e9 and .last_ns > 2.8e9)'
  assert_true p/summary.json '[.ranks[].kernels] | max - min <= 18'
  assert_json p/summary.json '[.clocks[].host]' '["n1","n2","n3","n4"]'
  assert_true p/summary.json '.clocks | to_entries | all((.value.offset_ns - .key * 1e12 | fabs) <= .value.error_ns)'
}

measures_within_10_us() {
  rm -rf p
  # Only a poor measurement earns another try, and await would hide any other failure.
  profile -N4 sim-script kernels=1 || exit
  jq -e '.clocks | to_entries | length == 4 and all((.value.offset_ns - .key * 1e12 | fabs) <= 10000)' p/summary.json
}

# bats test_tags=alone
@test "clocks can be measured to within 10 us" {
  # That takes both ends of a ping on a CPU at once, which a busy machine does not grant every job.
  await measures_within_10_us
}

@test "an all-reduce ends at the same instant on every node's recording" {
  profile -N3 sim-train --steps 1
  # The optimizer's kernel and a memset follow it, equally long everywhere.
  assert_true p/summary.json '([.clocks[].error_ns] | max) as $bound | [.ranks[].last_ns] | max - min <= 2 * $bound + 1e6'
}

@test "clocks are measured while the job runs too" {
  profile -N2 sim-script kernels=1 sleep-ms=10500
  assert_equal "$(dump-recording p/recordings/n2@*.agent.gpurec | grep -c ^clock)" 3
}

@test "nothing is traced long before or after a timed window" {
  profile --gpu-profile-start=2s --gpu-profile-stop=200ms sim-script name=before kernels=1 sleep-ms=1500 \
    name=lead-in kernels=1 sleep-ms=1500 name=after kernels=1
  assert_equal "$(rows p kernel 2)" lead-in
  assert_says "no GPU work fell inside the window"
}

@test "a window that never opens is explained" {
  profile -N2 --gpu-profile-start=5m sim-train --steps 5
  assert_says "the window was to open 300 s after launch"
  assert_json p/summary.json '[.complete, .window]' '[false,null]'
}

@test "when one rank reaches the maximum size, the window closes for all" {
  profile -N2 --gpu-profile-max-size=30K sh -c 'exec sim-train --steps 100 --step-ms 25 --layers $((SLURM_PROCID ? 30 : 1))'
  assert_says "Rank 1 on n2: The recording reached its limit of 30K, so the window closed for all ranks"
  assert_true p/summary.json '.complete and .ranks[0].kernels < 500 and (.window.stop_ns as $stop | .ranks | all(.last_ns <= $stop and .last_ns > $stop - 2e8))'
  # The other rank stopped recording too, and was not just cut in the report.
  assert [ "$(dump-recording p/recordings/n1@*[0-9].gpurec | grep -c ^kernel)" -lt 550 ]
}

@test "the site's limit for a whole job closes the window" {
  on_own_cluster --plugin-args max.job-size=20K -- srun -N2 --gpu-profile-output=p sim-train --steps 100
  assert_says "this site's limit of 20K"
  assert_true p/summary.json '.ranks | all(.kernels > 0 and .kernels < 1800)'
}

@test "without agents the job is profiled on wall clocks, and says so" {
  on_own_cluster --plugin-args agent-env.OMPI_MCA_pml=missing -- \
    srun -N2 --gpu-profile-output=p --gpu-profile-start=200ms --gpu-profile-stop=500ms sim-train --steps 50
  assert_success
  assert_says "2 of 2 ranks on 2 nodes (2 data), 500 ms, wall clocks"
  assert_problems p agents-failed wall-clocks
  assert_true p/summary.json '.clocks[1] | .error_ns == null and (.offset_ns - 1e12 | fabs) < 1e7'
  assert [ -s p/agents.log ]
}

@test "past the site's finish-timeout, the log gives the report command" {
  on_own_cluster --plugin-args finish-timeout=0s -- srun -N2 --gpu-profile-output=p sim-train --steps 3
  assert_success
  assert_says "gpu-profile report p"
  run gpu-profile report p --json
  assert_equal "$(jq -c '[.ranks[].kernels]' <<<"$output")" '[54,54]'
}
