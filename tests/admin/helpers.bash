# shellcheck shell=bash
# For tests that run as root inside scripts/cluster, and start jobs as its ordinary users.

load ../cluster/helpers

PATH=$CLUSTER_ROOT/scripts/lib:$PATH

setup() {
  [[ $EUID -eq 0 ]] || skip "needs root"
  as-user 1 test -x "$CLUSTER_BUILD/gpu-profile" || skip "ordinary users cannot read the build"
  export SLURM_TIMELIMIT=3
  mkdir -m 1777 "$CLUSTER_TEST_FOLDER/admin-$BATS_SUITE_TEST_NUMBER"
  cd "$CLUSTER_TEST_FOLDER/admin-$BATS_SUITE_TEST_NUMBER" || return
}

teardown() {
  [[ $EUID -eq 0 ]] || return 0
  local node user
  for node in n1 n2 n3; do ip link set $node up; done
  on_node n2 ip rule delete pref 1 2>/dev/null || true
  for user in root user1 user2; do scancel --quiet --user=$user; done
}

slurmd_of() { pgrep -xf "slurmd -D -N $1"; }

# Usage: on_node NODE COMMAND...
on_node() { nsenter --target "$(slurmd_of "$1")" --net --uts --mount --ipc --time --wd="$PWD" "${@:2}"; }

# Usage: ours_on NODE PROGRAM   The id of user 1's process there.
ours_on() { pgrep --ns "$(slurmd_of "$1")" --nslist net -u user1 -f "^$CLUSTER_BUILD/$2"; }

has_no_job() { [[ -z $(squeue --noheader --user="$1") ]]; }
has_no_process() { ! pgrep -u "$1" >/dev/null; }

# Nothing of user 1 is left, and every node can take the next job.
assert_nothing_left() {
  await has_no_job user1
  await has_no_process user1
  assert_equal "$(sinfo --noheader --states=drain,down --format=%N)" ""
  local node
  # Slurm 24.11 leaves its own folder for PMIx when a step's task is killed.
  for node in n1 n2 n3; do
    assert_equal "$(on_node $node find /dev/shm /tmp -xdev -user user1 ! -path "$CLUSTER_ROOT/*" ! -path '/tmp/spmix_appdir_*')" ""
  done
}
