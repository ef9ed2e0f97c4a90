#!/usr/bin/env bats
# scripts/cluster itself.
# shellcheck disable=SC2016

load helpers

@test "each node has its own name, /tmp, /dev/shm and clock" {
  srun -N2 sh -c 'touch /tmp/mark-$(hostname) /dev/shm/mark-$(hostname)'
  run srun -N1 -w n2 sh -c 'echo /tmp/mark-* /dev/shm/mark-* $(grep monotonic /proc/self/timens_offsets)'
  assert_output "/tmp/mark-n2 /dev/shm/mark-n2 monotonic 2000 0"
}

@test "stdio and the exit code are the command's, and nothing is left behind" {
  on_own_cluster --nodes 1 -- sh -c 'cat; sleep 9876 >/dev/null 2>&1 & exit 7' <<<hello
  assert_failure 7
  assert_output hello
  assert_equal "$stderr" ""
  run -1 pgrep -f 'sleep 9876'
}
