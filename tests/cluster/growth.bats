#!/usr/bin/env bats
# The agents' memory while the job runs. tests/unit/growth_test.cpp has the rest.
# shellcheck disable=SC2016

load helpers

@test "a window that one agent has no room for is put off by all, and built at the end" {
  srun -N2 --gpu-profile-output=p --gpu-profile-start=profiler-api sh -c 'exec sim-script start kernels=3 stop await=next \
    start kernels=4 time-ranges=$((SLURM_PROCID ? 60 : 0)) stop await=end start kernels=5 sync' >/dev/null 2>log &
  await has_text "window 1 has closed, and the job runs on" log
  touch next
  await has_text "window 2 has closed" log
  assert has_text "would take more than 64 MB of the job's memory" log
  assert has_text "'gpu-profile report --window 2 p'" log
  assert_equal "$(find p -type f -path '*/002/*' -o -name '*.held')" ""
  assert_equal "$(jq .kernels p/ranks/*.json | xargs)" "3 3"
  local agent agents=0
  for agent in $(pgrep -f '^[^ ]*/gpu-profile-agent'); do
    grep -qaF "$PWD/p" "/proc/$agent/environ" || continue
    assert [ "$(awk '/VmHWM/ { print $2 }' "/proc/$agent/status")" -le 62500 ]
    agents=$((agents + 1))
  done
  assert_equal "$agents" 2
  touch end
  wait $!
  assert_equal "$(jq -c '[.window.index, .ranks[].kernels]' p/windows/*/summary.json | xargs)" "[1,3,3] [2,4,4] [3,5,5]"
}
