#!/usr/bin/env bats
# The agents stall at each stage of their start and their end. The job loses seconds, and its profile no rank.

load ../cluster/helpers
load ../admin/stalls

teardown() { [[ ! -e costs ]] || cat costs >&3; }

@test "agents that stall as they start" {
  assert_stalls_cost_seconds launcher.login.{frozen,stuck} {program,before-init}.n{1,2}.{frozen,stuck}
  assert_stalls_cost_seconds {after-init,clocks}.n{1,2}.{frozen,stuck} data-1.n2.{frozen,stuck}
}

@test "agents that stall as they build the reports" {
  assert_stalls_cost_seconds data-{1,2,3}.n1.{frozen,stuck}
  assert_stalls_cost_seconds data-{2,3,4,5}.n2.{frozen,stuck}
}

@test "agents that stall as they end" {
  assert_stalls_cost_seconds {before,after}-finalize.n{1,2}.{frozen,stuck}
}

@test "agents under mpirun that stall" {
  assert_stalls_cost_seconds --without-pmix launcher.login.frozen {program,before-init,data-3,before-finalize}.n2.frozen data-2.n1.frozen
}
