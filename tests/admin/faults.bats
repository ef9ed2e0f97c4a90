#!/usr/bin/env bats
# Whatever goes wrong, the job ends as it would without the profiler, and what was recorded is reported.
# shellcheck disable=SC2016,SC2034,SC2317

load helpers
load stalls

# Each rank runs 5 kernels, is held for over a second and until go-RANK exists, and runs 2 more.
ranks=(sh -c 'echo $$ >pid-$SLURM_PROCID
  exec sim-script kernels=5 sync sleep-ms=${SLURM_GPU_PROFILE_SESSION:+1}000 touch=up-$SLURM_PROCID await=go-$SLURM_PROCID kernels=2 sync')

# Slurm takes over a minute to enforce a time limit, so that job runs beside the other tests.
setup_file() {
  [[ $EUID -eq 0 ]] || return 0
  mkdir -m 1777 "$CLUSTER_TEST_FOLDER/time-limit"
  as-user 3 sbatch --quiet --chdir="$CLUSTER_TEST_FOLDER/time-limit" --output=log --nodelist=n4 --time=1 --gpu-profile-output=p \
    --wrap 'srun sim-script push=stuck kernels=5 sync await=never' || true
}

# Usage: run_with FAULT SRUN-OPTION...   Sets $code and $took, which counts from the fault.
run_with() {
  rm -f up-? go-? pid-?
  env --default-signal=INT as-user 1 srun --nodelist=n1,n2 --nodes=2 "${@:2}" "${ranks[@]}" 2>log 3>&- &
  srun=$!
  await test -e up-0 -a -e up-1
  job=$(squeue --noheader --user=user1 --states=running --format=%i)
  local began=$SECONDS
  "$1"
  code=0
  wait "$srun" || code=$?
  took=$((SECONDS - began))
  stderr=$(cat log)
  if declare -F "after_$1" >/dev/null; then "after_$1"; fi
  assert_nothing_left
}

# Usage: survives FAULT [FOLDER]   The function FAULT strikes a plain job, and then a profiled one.
survives() {
  run_with "$1"
  local plain_code=$code plain_took=$took
  run_with "$1" --gpu-profile-output="${2:-p}"
  assert_equal "$code" "$plain_code"
  assert [ "$took" -le $((plain_took + 10)) ]
}

# Usage: assert_kept KERNELS-OF-EACH-RANK PROBLEM...
assert_kept() {
  assert_json p/summary.json '[.ranks[].kernels]' "$1"
  assert_problems p "${@:2}"
}

go() { touch go-0 go-1; }

@test "scancel of the job" {
  fault() { scancel "$job"; }
  survives fault
  assert_kept '[5,5]' recording-cut
}

@test "scancel of the step" {
  fault() { scancel "$(squeue --noheader --steps --jobs="$job" --format='%i %j' | awk '$2 == "sh" { print $1 }')"; }
  survives fault
  assert_kept '[5,5]' recording-cut
}

@test "a checkpoint signal to all steps, which ends the ranks" {
  fault() { scancel --signal=USR1 "$job"; }
  survives fault
  assert_kept '[5,5]' recording-cut
}

@test "Ctrl-C" {
  fault() { kill -INT "$srun" && sleep 0.2 && kill -INT "$srun"; }
  survives fault
  assert_kept '[5,5]' recording-cut
}

@test "SIGKILL of srun" {
  fault() { kill -KILL "$srun"; }
  after_fault() {
    await sh -c '! pgrep -u user1 -f gpu-profile-superviso[r]'
    scancel "$job"
  }
  survives fault
  assert_json p/summary.json '[.ranks[].kernels, .problems[0].kind]' '[5,5,"srun-killed"]'
}

@test "SIGKILL of a rank, and a segfault" {
  local signal
  for signal in KILL SEGV; do
    rm -rf p
    fault() { kill -"$signal" "$(cat pid-1)" && go; }
    survives fault
    assert_kept '[7,5]' recording-cut
    assert_json p/summary.json '.problems[0].ranks' '[1]'
  done
}

@test "a rank that runs out of the host's memory" {
  local group=/sys/fs/cgroup/memory/gpu-profile-test-$$
  mkdir "$group" 2>/dev/null || skip "needs the memory controller of cgroup v1"
  echo 200M | tee "$group/memory.limit_in_bytes" "$group/memory.memsw.limit_in_bytes" >/dev/null || true
  chmod a+w "$group/cgroup.procs"
  run --separate-stderr as-user 1 srun -w n1 --gpu-profile-output=p sh -c \
    "echo \$\$ >$group/cgroup.procs; exec sim-script kernels=5 sync await-recording=p use-mb=2000"
  await rmdir "$group"
  assert_failure 137
  assert_says "The process ran out of host memory, and was killed for that"
  assert_json p/summary.json '.ranks[0].ending | [.how, .signal]' '["out-of-memory",9]'
}

@test "SIGKILL of the first agent, and of another" {
  local node
  for node in n1 n2; do
    rm -rf p
    fault() { ours_on "$node" gpu-profile-agent | xargs -r kill -KILL && go; }
    survives fault
    assert_kept '[7,7]' agents-failed
  done
}

@test "an agent that hangs" {
  local node
  for node in n1 n2; do
    rm -rf p
    fault() { ours_on "$node" gpu-profile-agent | xargs -r kill -STOP && go; }
    survives fault
    # Slurm wakes it as the job ends, so the agents may yet finish.
    assert_json p/summary.json '[.ranks[].kernels]' '[7,7]'
  done
}

@test "an agent that never leaves MPI's start, or freezes while the reports are built" {
  assert_stalls_cost_seconds before-init.n2.stuck data-2.n1.frozen data-3.n2.frozen
}

@test "agents that cannot reach each other, and so never finish starting" {
  on_node n2 ip rule add to "$(getent hosts n1 | cut -d' ' -f1)" uidrange 61001-61001 blackhole pref 1
  local began=$SECONDS
  fault() { began=$SECONDS && go; }
  survives fault
  assert_kept '[7,7]' agents-failed wall-clocks
  # An agent that sat out Slurm's SIGTERM would keep the nodes from the next job.
  assert [ $((SECONDS - began)) -le 15 ]
}

@test "an agent that answers a collector too late leaves no false problem" {
  as-user 1 srun -w n1 --gpu-profile-output=p sh -c \
    'touch launched; until [ -e go ]; do sleep 0.1; done; exec sim-script kernels=5 sync touch=up await=end' 3>&- &
  await test -e launched
  local agent
  agent=$(ours_on n1 gpu-profile-agent)
  kill -STOP "$agent"
  touch go
  await sh -c 'ls p/recordings/*[0-9].gpurec'
  kill -CONT "$agent"
  await sh -c 'find p/recordings -empty -name "*.gpurec" | grep .'
  touch end
  wait $!
  assert_kept '[5]'
}

@test "SIGKILL of a slurmd" {
  fault() {
    # Its namespaces have to outlive it.
    on_node n2 sh -c 'echo $$ >holder; exec sleep 60' 3>&- &
    await test -s holder
    kill -KILL "$(slurmd_of n2)"
    go
  }
  after_fault() {
    nsenter --target "$(cat holder)" --net --uts --mount --ipc --time --wd=/ setsid --fork slurmd -D -N n2 &>/dev/null 3>&-
    await slurmd_of n2
    kill "$(cat holder)"
    rm holder
  }
  survives fault
  assert_kept '[7,7]'
}

@test "a node that is cut off for a while" {
  fault() { ip link set n2 down && sleep 2 && ip link set n2 up && go; }
  survives fault
  assert_kept '[7,7]'
}

@test "the first node, or another, is cut off after its task has ended" {
  local rank
  for rank in 0 1; do
    rm -rf p
    fault() {
      touch "go-$rank"
      await test ! -e "/proc/$(cat "pid-$rank")"
      sleep 0.5
      ip link set "n$((rank + 1))" down
      go
    }
    after_fault() { ip link set "n$((rank + 1))" up; }
    survives fault
    assert_says "the reports were built without them"
    assert_json p/summary.json '[.ranks[].kernels]' '[7,7]'
  done
}

@test "a batch job's unused node is cut off" {
  job=$(as-user 1 sbatch --parsable --nodelist=n1,n2 --nodes=2 --output=log --gpu-profile-output=p \
    --wrap 'sim-script kernels=5 sync touch=up await=go')
  await test -e up
  await sh -c 'dump-recording p/recordings/n2@*.agent.gpurec 2>/dev/null | grep -q ^clock'
  ip link set n2 down
  local began=$SECONDS
  touch go
  await sh -c "scontrol show job $job | grep -q JobState=COMPLET"
  assert [ $((SECONDS - began)) -le 10 ]
  ip link set n2 up
  assert_nothing_left
  run -0 scontrol show job "$job"
  assert_output --partial JobState=COMPLETED
  assert_kept '[5]' agents-failed
}

@test "a child that outlives its task holds nothing up" {
  run -0 timeout 15 as-user 1 srun -w n1 --gpu-profile-output=p sh -c \
    'sim-script kernels=5 sync touch=up await=go </dev/null >/dev/null 2>&1 & until [ -e up ]; do sleep 0.1; done'
  assert_kept '[5]'
  touch go
  assert_nothing_left
}

# Usage: mount_disk   As the folder 'disk', on all hosts.
mount_disk() {
  disk=$(mktemp -d "$CLUSTER_STATE/disk.XXXX")
  mount -t tmpfs -o size=1m tmpfs "$disk"
  ln -s "$disk/p" p
}

@test "the disk fills up" {
  mount_disk
  fault() { [[ ! -e p/recordings ]] || cat /dev/zero >"$disk/filler" || true; go; }
  survives fault "$disk/p"
  assert_says "No space left on device"
  gpu-profile report p -o copy
  assert_true copy/summary.json '[.ranks[].kernels >= 5] == [true, true]'
}

@test "a recording that the disk had no room for is not blamed on its process, now or later" {
  mount_disk
  as-user 1 srun -w n1 --gpu-profile-output="$disk/p" sim-script kernels=5 sync "await-recording=$disk/p" touch=up await=full \
    kernels=20000 sync sleep-ms=1500 touch=failed await=go 2>log 3>&- &
  await test -e up
  cat /dev/zero >"$disk/filler" || true
  touch full
  await test -e failed
  rm "$disk/filler"
  touch go
  wait $!
  stderr=$(cat log)
  assert_says "The process exited with code 0 at "
  assert_says "because the recording could not be written"
  gpu-profile report p -o copy
  assert_problems copy write-failed recording-cut
  assert_json copy/summary.json '.ranks[0].ending | [.how, .exit_code]' '["exited",0]'
}

@test "the folder becomes read-only, or vanishes" {
  fault() { [[ ! -e p ]] || chmod -R a-w p; go; }
  survives fault
  assert_says "2 of 2 ranks"
  assert_says "Not all reports were saved"
  rm -r p
  fault() { rm -rf p && go; }
  survives fault
  assert_says "has been removed"
}

@test "the disk stalls" {
  disk=$(mktemp -d "$CLUSTER_STATE/disk.XXXX")
  mkdir -m 1777 behind
  bindfs -f behind "$disk" 3>&- &
  local server=$!
  await mountpoint -q "$disk"
  stand_still() { [[ -z $(ps -L -o state= "$@" | tr -d 'TZ \n') ]]; }
  stop_user() { pkill -STOP -u user1 && stand_still -u user1; }
  # Linux cannot kill a thread whose request the server has already taken, so none may be under way as it stops.
  fault() {
    await stop_user
    kill -STOP "$server"
    await stand_still -p "$server"
    pkill -CONT -u user1
    go
  }
  after_fault() { kill -CONT "$server"; }
  survives fault "$disk/p"
  kill "$server"
  assert_says "build the reports with: gpu-profile report $disk/p"
  gpu-profile report behind/p -o p
  assert_true p/summary.json '[.ranks[].kernels >= 5] == [true, true]'
}

@test "an agent's write that stalls while it holds the last task does not hold the job until the finish timeout" {
  local began=$SECONDS
  on_own_cluster --plugin-args "finish-timeout=60s agent-env.LD_PRELOAD=$CLUSTER_BUILD/tests/bin/libagent-faults.so" -- \
    srun -w n1 --gpu-profile-output=fault.journal.n1.stuck sim-script kernels=3 sleep-ms=300 exit=7
  assert_failure 7
  assert [ $((SECONDS - began)) -le 25 ]
  assert_json fault.journal.n1.stuck/summary.json '[.ranks[].kernels, any(.problems[]; .kind == "agents-failed")]' '[3,true]'
}

@test "the wall clock is stepped" {
  echo +0 >offset
  local faked
  faked=(LD_PRELOAD="$(echo /usr/lib/*/faketime/libfaketimeMT.so.1)" FAKETIME_TIMESTAMP_FILE="$PWD/offset" FAKETIME_NO_CACHE=1
    FAKETIME_DONT_FAKE_MONOTONIC=1)
  "$CLUSTER_ROOT/scripts/cluster" --plugin-args "${faked[*]/#/agent-env.}" -- srun -N2 --gpu-profile-output=p env "${faked[@]}" \
    sh -c 'sim-script kernel-ms=20 sync sleep-ms=400 touch=up-$SLURM_PROCID await=go kernel-ms=20 sync; date +%s >date' 3>&- &
  await test -e up-0 -a -e up-1
  echo -1h >offset
  touch go
  wait $!
  assert [ $(($(date +%s) - $(cat date))) -ge 3600 ]
  assert_kept '[2,2]'
  assert_true p/summary.json '.ranks | all((.compute_ns / 4e7 - 1 | fabs) < 0.01 and .span_ns < 3e10)'
}

@test "two jobs of one user, and those of two users, share a node" {
  local other
  for other in 1 2; do
    rm -f up-? go
    as-user 1 srun -w n1 --mem=100 --gpu-profile-output="a$other" sim-script kernels=3 touch=up-a await=go 3>&- &
    local first=$!
    as-user $other srun -w n1 --mem=100 --gpu-profile-output="b$other" sim-script kernels=4 touch=up-b await=go 3>&- &
    await test -e up-a -a -e up-b
    touch go
    wait $first $!
    assert_json "a$other/summary.json" '[.complete, .ranks[].kernels]' '[true,3]'
    assert_json "b$other/summary.json" '[.complete, .ranks[].kernels]' '[true,4]'
  done
  assert_nothing_left
}

@test "a rank hangs until the time limit" {
  cd "$CLUSTER_TEST_FOLDER/time-limit"
  await has_no_job user3 || await has_no_job user3
  grep -q "DUE TO TIME LIMIT" log
  assert_kept '[5]' recording-cut
  assert_json p/summary.json '[.ranges[0].path, .job.ended_by, .findings[0].kind]' '[["stuck"],"time-limit","hang"]'
  stderr=$(cat log)
  assert_says "was killed by SIGTERM (signal 15) when the job reached its time limit"
  await has_no_process user3
}
