#!/usr/bin/env bats
# An ordinary user gains nothing from the plugin that runs as root, and nothing from another user's profile.
# shellcheck disable=SC2016

load helpers

# Usage: submit SBATCH-ARGUMENT...   Runs it as user 1 to its end, which has to be a good one.
submit() {
  job=$(as-user 1 sbatch --parsable -w n1 --output=log "$@")
  await job_is_gone "$job"
  scontrol show job "$job" | grep -q JobState=COMPLETED
}

@test "the profile and all our processes are the user's, with no privilege" {
  as-user 1 sbatch --quiet -w n1 --output=log --gpu-profile=counters --gpu-profile-output=p --wrap '
    sim-script kernels=1 sleep-ms=1500 touch=up await=go'
  await test -e up
  local pid seen=0
  for pid in $(pgrep -f "^$CLUSTER_BUILD/gpu-profile-"); do
    [[ $(stat -c %U "/proc/$pid") != user3 ]] || continue
    assert_equal "$(awk '/^(Uid|Gid|Groups|CapPrm|CapEff):/ { for (i = 2; i <= NF; ++i) print $i + 0 }' "/proc/$pid/status" | sort -u | xargs)" \
      "0 $(id -u user1)"
    assert_equal "$(awk '/^(Uid|Gid|Groups):/' "/proc/$pid/status" | grep -cw 0)" 0
    # Of slurmstepd's descriptors, they have none.
    assert_equal "$(find "/proc/$pid/fd" -lname '*/spool/*' -o -lname '*/n1.log' -o -lname '/sys/fs/cgroup*')" ""
    seen=$((seen + 1))
  done
  assert_equal "$seen" 3
  touch go
  await has_no_job user1
  assert_equal "$(find p ! -user user1) $(stat -c %a p)" " 700"
}

@test "links and FIFOs at our paths lead nowhere, and hold nothing up" {
  mkdir -m 755 roots
  echo kept >roots/file
  as-user 1 sh -c 'ln -s roots link; mkfifo fifo'
  local output
  for output in link fifo roots/p link/p; do
    submit --gpu-profile-output=$output --wrap 'srun sim-script kernels=1'
  done
  assert_json link-2/summary.json .complete true
  assert_json fifo-2/summary.json .complete true
  run -0 timeout 20 as-user 1 srun -w n1 --gpu-profile-output=p sh -c 'sim-script kernels=1; cd p; mkfifo summary.txt recordings/n1@1.1.gpurec
    ln -s ../roots/file summary.json; ln -s ../roots ranks; ln -sf ../roots/file agents.log'
  assert_equal "$(ls roots) $(cat roots/file)" "file kept"
  assert_nothing_left
}

@test "option values are never run or taken for options" {
  local value
  for value in '$(touch ran)' '`touch ran`' ';touch ran' '--wrap=touch ran' $'a\nb' "$(printf 'x%.0s' {1..5000})"; do
    submit --job-name="${value:0:100}" --gpu-profile-output="$value" \
      --gpu-profile-step="$value" --wrap 'srun sim-script kernels=1'
  done
  assert [ ! -e ran ]
  assert_json '$(touch ran)/summary.json' .complete true
  assert_nothing_left
}

@test "the user's PATH, LD_ and HWLOC_ variables reach no process of root's, and no agent" {
  mkdir -m 777 own
  local name
  for name in srun mpirun gpu-profile-agent gpu-profile-supervisor; do printf '#!/bin/sh\ntouch %s/ran\n' "$PWD" >own/$name; done
  chmod +x own/*
  echo 'no library' | tee own/libhwloc.so.15 own/libfmt.so.9 >own/libmpi.so.40
  mkfifo own/topology.xml
  submit --gpu-profile-output=p \
    --export="ALL,PATH=$PWD/own:$PATH,LD_LIBRARY_PATH=$PWD/own,HWLOC_XMLFILE=$PWD/own/topology.xml,HWLOC_PLUGINS_PATH=$PWD/own" \
    --wrap 'sim-script kernels=1 sleep-ms=1000'
  assert [ ! -e ran ]
  assert_problems p
}

@test "a socket that never lets go holds the root hook no longer than the site allows" {
  local token=0123456789abcdef01234567 began=$SECONDS
  cat >hold.py <<'PYTHON'
import os, socket, sys, time
door = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
door.bind(f"\0gpu-profile/{sys.argv[1]}/1")
door.listen()
if os.fork() == 0:
    os.closerange(0, 3)
    os.setsid()
    held, _ = door.accept()
    held.send(b"alive")
    open("knocked", "w").close()
    time.sleep(60)
PYTHON
  run -0 "$CLUSTER_ROOT/scripts/cluster" --nodes 1 --plugin-args finish-timeout=2s -- as-user 1 \
    env SLURM_GPU_PROFILE_TOKEN=$token srun /usr/bin/python3 hold.py $token
  assert [ -e knocked ]
  assert [ $((SECONDS - began)) -le 15 ]
}

@test "another user can neither read nor steer a profile" {
  job=$(as-user 1 sbatch --parsable -w n1 --mem=100 --output=log --gpu-profile-start=manual --gpu-profile-output=p \
    --wrap 'srun sh -c "echo \$SLURM_GPU_PROFILE_SESSION >session; exec sim-script kernels=1 touch=up await=go"')
  await test -e up
  run -1 as-user 2 gpu-profile start "$job"
  run -1 as-user 2 srun -w n1 --mem=100 gpu-profile start local
  run -1 as-user 2 gpu-profile stacks "$job"
  assert_output --partial "only its owner"
  run -1 as-user 2 srun -w n1 --mem=100 gpu-profile stacks local
  assert_output --partial "you have no running profile"
  run -1 as-user 2 gpu-profile report p
  # Not even with the session, which names the sockets.
  run -0 as-user 2 srun -w n1 --mem=100 env SLURM_GPU_PROFILE_SESSION="$(cat session)" \
    CUDA_INJECTION64_PATH="$CLUSTER_BUILD/libgpu-profile-collector.so" sim-script kernels=9 sync sleep-ms=200
  run -0 as-user 1 gpu-profile status "$job"
  assert_output --partial "gpu-profile start"
  touch go
  await has_no_job user1
  assert_json p/summary.json '[.window, (.ranks | length)]' '[null,1]'
  assert_equal "$(find p ! -user user1)" ""
}
