#!/usr/bin/env bats
# The job is as it would be without the profiler.
# shellcheck disable=SC2016

load helpers

@test "without the option, nothing happens at all" {
  run --separate-stderr srun -N2 sh -c 'sim-script kernels=5 sync; env | grep -e INJECTION -e ^SLURM_GPU_PROFILE -e GPU_PROFILE_DEVICE; squeue -h -s -j $SLURM_JOB_ID -o %j'
  assert_output $'sh\nsh'
  assert_equal "$stderr" ""
  assert_equal "$(ls -A)" ""
}

@test "stdin, stdout and the exit code pass through" {
  head -c 300000 /dev/urandom >input
  local code=0
  srun --gpu-profile-output=p sh -c 'sim-script kernels=5 sync; cat; exit 42' <input >output || code=$?
  assert_equal "$code" 42
  cmp input output
  assert_json p/summary.json '.ranks[0].kernels' 5
}

@test "a program's own MPI runs unchanged" {
  needs_pmix
  profile -N2 -n4 --mpi=pmix mpi-program
  assert_output "4 ranks, sum 6"
  assert_json p/summary.json '[.ranks[].kernels]' '[10,10,10,10]'
}

@test "a bad value is refused before there is a job" {
  local command
  for command in "srun touch ran" "salloc touch ran" "sbatch --wrap=true"; do
    # shellcheck disable=SC2086
    run --separate-stderr ${command%% *} --gpu-profile-start=90 ${command#* }
    assert_failure
    assert_says "--gpu-profile-start=90 is not valid: it accepts launch, "
  done
  run --separate-stderr sbatch <<<$'#!/bin/sh\n#SBATCH --gpu-profile=everything\ntouch ran'
  assert_failure
  assert_says "--gpu-profile=everything is not valid"
  assert_equal "$(ls -A)" ""
}

@test "an unwritable folder gives one message, and the job runs" {
  touch file
  run --separate-stderr srun -N2 --gpu-profile-output=file/p sim-train --steps 2
  assert_success
  assert_equal "${#lines[@]}" 2
  assert_equal "$stderr" "gpu-profile: cannot create the folder $PWD/file/p: Not a directory; the job runs unprofiled. Choose another folder with --gpu-profile-output."

  local launcher
  for launcher in srun env; do
    # Slurm may not have freed the first step's CPUs yet, and would say so in the log.
    batch --gpu-profile-output=file/p <<<"srun true; SLURM_OVERLAP=1 $launcher sim-train --steps 2"
    assert_output --partial "launched 36 kernels"
    assert_equal "$(grep -c '^gpu-profile: cannot create the folder' log) $(wc -l <log)" "1 2"
  done
}

@test "a job that uses no GPU is told so" {
  profile -N2 true
  assert_says "No process used a GPU: none initialised CUDA"
  assert_json p/summary.json '[.complete, .ranks, .problems[].kind]' '[false,[],"no-gpu-use"]'

  profile sim-script init sleep-ms=100
  assert_says "CUDA was initialised, but no GPU was opened"

  batch --gpu-profile <<<'srun true'
  assert_output "gpu-profile: No process of this job used a GPU, so there is no profile."
  assert_equal "$(ls -A)" $'log\np\np-2'
}

@test "a signal to all steps does not end the agents" {
  srun -N2 --job-name=signalled --gpu-profile-output=p sh -c 'trap "" USR1; exec sim-script kernels=5 touch=up-$SLURM_PROCID await=go' 2>log &
  await test -e up-0 -a -e up-1
  scancel --signal=USR1 "$(squeue -h -n signalled -o %i)"
  sleep 0.5
  touch go
  wait $!
  assert_problems p
}

@test "a failing task ends the step at once under --kill-on-bad-exit" {
  run srun -N3 -K --gpu-profile-output=p sh -c '[ $SLURM_PROCID = 1 ] && exec sim-script kernels=5 sync exit=3; exec sim-script kernels=5 await=never'
  assert_failure
  assert_json p/summary.json '.ranks[] | select(.rank == 1) | .kernels' 5
}

@test "no process of ours outlives the job" {
  profile -N4 sim-train --steps 2
  run pgrep -f 'gpu-profile-(agent|supervisor)'
  assert_output ""
  assert_equal "$(LC_ALL=C ls -A p)" $'ranks\nrecordings\nreport.html\nsummary.json\nsummary.txt'
}

@test "the plugin exports its hooks alone, and the collector needs only an old glibc" {
  run nm -D --defined-only --format=just-symbols "$CLUSTER_BUILD/spank_gpu_profile.so"
  assert_line slurm_spank_task_init
  assert_equal "$(grep -Ev '^(slurm_spank_|plugin_|spank_plugin_version)' <<<"$output")" ""
  assert_equal "$(ldd "$CLUSTER_BUILD/spank_gpu_profile.so" | grep -Ei 'mpi|cuda|cupti')" ""

  local collector=$CLUSTER_BUILD/libgpu-profile-collector.so
  assert_equal "$(nm -D --defined-only --format=just-symbols "$collector" | xargs)" \
    "InitializeInjection InitializeInjectionNvtx2 InitializeInjectionNvtxExtension"
  assert_equal "$(objdump -p "$collector" | awk '/NEEDED/ && !/lib(c|m|dl|pthread)\.so|ld-linux/')" ""
  assert_equal "$(objdump -T "$collector" | grep -o 'GLIBC_[0-9.]*' | sort -V | tail -n 1)" GLIBC_2.17
}

@test "a job that outlives a SIGTERM is recorded to its end" {
  srun -N2 --job-name=stubborn --gpu-profile-output=p sh -c 'trap "" TERM; exec sim-script kernels=5 touch=up-$SLURM_PROCID await=go kernels=7' 2>log &
  await test -e up-0 -a -e up-1
  scancel --signal=TERM "$(squeue -h -n stubborn -o %i)"
  await test -e p/summary.json
  touch go
  wait $!
  assert_json p/summary.json '[.complete, .ranks[].kernels]' '[true,12,12]'
}

@test "a cancelled batch job gets its step's summary, and no word of having used no GPU" {
  job=$(sbatch --parsable -N2 --output=log --gpu-profile-output=p --wrap 'srun sim-script kernels=5 sleep-ms=1000 touch=up await=never')
  await test -e up
  scancel "$job"
  await job_is_gone "$job"
  assert_json p/summary.json '[.ranks[].kernels]' '[5,5]'
  run -1 grep "No process" log
}

@test "a step that is refused its folder is not profiled into the script's, and no working folder is made" {
  batch --gpu-profile <<<'srun --gpu-profile-output=/proc/p sim-script kernels=1; srun -D typo --gpu-profile-output=p true'
  assert_equal "$(ls -A)" $'log\np'
}

@test "a program that closes all its descriptors and opens its own keeps those, and is recorded whole" {
  local extras
  for extras in mpi counters; do
    rm -rf p own-*
    profile --gpu-profile=$extras sim-script kernels=10 sync await-recording=p reopen=40 kernels=5 sync sleep-ms=600 fork write-own=40
    assert_equal "$(cat own-* | tally)" "40 own"
    assert_json p/summary.json '[.complete, .ranks[].kernels]' '[true,15]'
  done
}

@test "a pipe that the program closes is closed" {
  run -0 timeout 60 gpu-profile run -o p -- sh -c 'sim-script kernels=1 sync reopen=3 await=go 2>&1 | (cat; touch go)'
  assert_json p/summary.json '.ranks[0].kernels' 1
}

@test "under a tight limit on memory the collector stays off and says so, and under a wide one it records" {
  local limit
  for limit in v d; do
    profile bash -c "ulimit -$limit 700000; exec sim-script push=early kernels=5 sync reserve-mb=500"
    assert_says "Nothing is recorded: the limit of 'ulimit -$limit', 683 MiB, leaves the process less than 1024 MiB"
    assert_problems p memory-limit
    rm -r p
  done
  run -0 --separate-stderr gpu-profile run -o p -- bash -c "ulimit -v 700000; exec sim-script kernels=5 sync reserve-mb=500"
  assert_problems p memory-limit
  rm -r p
  profile bash -c "ulimit -v 2000000; exec sim-script kernels=5 sync reserve-mb=500"
  assert_json p/summary.json '[.complete, .ranks[].kernels, .problems]' '[true,5,[]]'
  run -1 --separate-stderr srun --gpu-profile-output=p bash -c "ulimit -v 2000000; exec sim-script kernels=5 sync reserve-mb=2000"
  assert_says "failed under 'ulimit -v', of which the collector took up to 330 MB"
}
