#!/usr/bin/env bats
# Windows that the program or its owner opens and closes.
# shellcheck disable=SC2016

load helpers

# Usage: assert_steps PROFILE WINDOW STEP...   Every rank has just those steps of sim-train, each whole.
assert_steps() {
  local count=$(($# - 2)) names
  names=$(printf 'iteration%s=18\n' "${@:3}" | xargs)
  assert_equal "$(gpu-profile report "$1" --window "$2" --range 'iteration*' --json |
    jq -r '.calls | group_by(.rank) | map(map("\(.name)=\(.kernels)") | join(" ")) | unique[]')" "$names"
  assert_equal "$(gpu-profile report "$1" --window "$2" --json | jq -c '[.complete, .steps.count, ([.ranks[].kernels] | unique)]')" \
    "[true,$count,[$((18 * count))]]"
}

# Usage: assert_no_step_lacks_a_kernel PROFILE   But for the two at the window's edges.
assert_no_step_lacks_a_kernel() {
  gpu-profile report "$1" --range 'iteration*' --json >calls.json
  assert_true calls.json '.calls | group_by(.rank) | length == 4 and all(.[1:-1] | length > 0 and all(.kernels == 18))'
}

status_says() { gpu-profile status "$1" 2>&1 | grep -q "$2"; }

@test "step: exactly the 11th to the 15th step on every rank" {
  profile -N2 --gpu-profile-start=step:11 --gpu-profile-stop=step:5 sim-train --steps 20
  assert_steps p 1 10 11 12 13 14
}

@test "step: five steps' kernels with no NVTX, and a step that never comes is named" {
  profile -N2 --gpu-profile-start=step:11 --gpu-profile-stop=step:5 sim-train --steps 20 --no-nvtx
  assert_json p/summary.json '[.ranks[].kernels]' '[90,90]'
  rm -r p
  profile --gpu-profile-start=step:900 sim-train --steps 6
  assert_says "The program made 6 steps, and the window was to open at step 900."
}

@test "under watch CUPTI is loaded only when a window opens" {
  SIM_WITHOUT_CUPTI=1 GPU_PROFILE_CUPTI=$(dirname "$(realpath "$(command -v sim-script)")")/../lib/libcupti.so.13 \
    profile --gpu-profile=watch --gpu-profile-start=nvtx:open99 \
    sim-script kernels=3 sync await-recording=p lacks=libcupti push=open99 kernels=2 sync pop
  assert_json p/summary.json '[.complete, .ranks[].kernels]' '[true,2]'
}

@test "nvtx: exactly steps 10 to 14 on every rank" {
  profile -N4 --gpu-profile-start=nvtx:iteration10 --gpu-profile-stop='nvtx:iteration*@5' sim-train --steps 20
  assert_json p/summary.json '.ranks | length' 4
  assert_equal "$(jq -c .window p/ranks/*.json | sort -u)" "$(jq -c .window p/summary.json)"
  assert_steps p 1 10 11 12 13 14
}

@test "profiler-api: the same from rank 0's calls alone, also with no NVTX" {
  profile -N4 --gpu-profile-start=profiler-api sim-train --steps 20 --step-ms 50 --profiler-api 10:15
  assert_steps p 1 10 11 12 13 14
  assert [ ! -e p/windows ]
  rm -r p
  profile -N4 --gpu-profile-start=profiler-api sim-train --steps 20 --step-ms 50 --profiler-api 10:15 --no-nvtx
  assert_json p/summary.json '[.complete, .steps.count, .ranks[].kernels]' '[true,5,90,90,90,90]'
}

@test "profiler-api: the only rank is not traced before its call, nor are ranks that all make it" {
  local script=(kernels=5 sync await-recording=p print-enabled name=inside start kernels=7 stop name=late kernels=9 sync)
  profile --gpu-profile-start=profiler-api sim-script "${script[@]}"
  assert_output "0 enabled"
  assert_json p/summary.json '[.complete, .problems, .ranks[].kernels]' '[true,[],7]'
  assert_one_launch_each p
  rm -r p
  profile -N2 --gpu-profile-start=profiler-api:all sim-script "${script[@]}"
  assert_line --index 0 "0 enabled"
  assert_json p/summary.json '[.complete, .problems, .ranks[].kernels]' '[true,[],7,7]'
}

@test "profiler-api: a worker that no variable tells of is traced when the other makes the call" {
  profile --gpu-profile-start=profiler-api sh -c '
    sim-script kernels=1 await-kind=10 touch=ready await=started kernels=3 sync touch=done await=stopped &
    sim-script kernels=1 await=ready start touch=started kernels=7 await=done stop touch=stopped; wait'
  assert_json p/summary.json '[.complete, ([.ranks[].kernels] | sort)]' '[true,[3,7]]'
}

@test "a window that opens late has each launch once, without CUPTI's records of all calls" {
  local version
  for version in 24 130300; do
    SIM_CUPTI_VERSION=$version profile --gpu-profile-start=nvtx:open99 --gpu-profile-stop=nvtx:open99 \
      sim-script kernels=5 sync await-recording=p push=open99 print-kind=5 kernels=7 graphs=2 sync pop
    assert_output "kind 5 is off"
    assert_equal "$(rows p call 2 | tally | xargs)" "1 cudaDeviceSynchronize 2 cudaGraphLaunch 7 cudaLaunchKernel"
    assert_one_launch_each p
    assert_json p/summary.json '[.complete, .ranks[].kernels]' '[true,13]'
    rm -r p
  done
}

@test "an old CUPTI ties a late window's kernels to their launches, and the graphs that it misses are named" {
  local script=(capture=1000 await-recording=p start push=open99 kernels=3 replay=1000 sync)
  SIM_CUPTI_VERSION=18 profile --gpu-profile-start=nvtx:open99 sim-script "${script[@]}"
  assert_one_launch_each p
  assert_json p/summary.json '[.complete, .ranks[0].kernels, .problems[].kind]' '[false,3,"older-graphs-not-traced"]'
  rm -r p
  SIM_CUPTI_VERSION=18 profile --gpu-profile-start=profiler-api sim-script "${script[@]}"
  assert_true p/summary.json '.ranks[0].kernels > 3 and all(.problems[]; .kind != "older-graphs-not-traced")'
}

@test "a graph's loop has all its turns, or the report says that it is older than the tracing" {
  kernels_and_problems() { assert_json p/summary.json '[.ranks[0].kernels, .problems[].kind]' "$1" && rm -r p; }
  local late=(--gpu-profile-start=nvtx:open99 --gpu-profile-stop=nvtx:open99 sim-script) launch=(replay=turns sync pop)
  profile "${late[@]}" device=0 capture-turns=5 await-recording=p push=open99 "${launch[@]}"
  kernels_and_problems '[1,"older-graphs-not-traced"]'
  profile "${late[@]}" device=0 await-recording=p push=open99 capture-turns=5 "${launch[@]}"
  kernels_and_problems '[5]'
  profile "${late[@]}" device=0 capture-turns=1 await-recording=p push=open99 "${launch[@]}"
  kernels_and_problems '[1]'
  profile --gpu-profile-start=profiler-api sim-script device=0 capture-turns=5 start replay=turns sync
  kernels_and_problems '[5]'
}

@test "a second profiler that comes in a late window gets CUPTI's subscription, and both get everything" {
  profile --gpu-profile-start=nvtx:open99 sim-script kernels=5 sync await-recording=p push=open99 kernels=3 sync \
    guest=start kernel-ms=50 sync guest=stop kernels=2 sync
  assert_output --regexp '^guest: 1 kernels, 50 ms, [1-9] calls, 0 outside$'
  assert_json p/summary.json '[.complete, .ranks[].kernels]' '[true,6]'
  assert_one_launch_each p
}

@test "a range on one rank alone arms and opens the window for the others" {
  profile -N3 --gpu-profile-start=nvtx:iteration40 --gpu-profile-stop='nvtx:iteration*@4' \
    sh -c 'exec sim-train --steps 48 --step-ms 50 $([ $SLURM_PROCID = 1 ] || echo --no-nvtx)'
  assert_json p/summary.json '[.complete, .ranks[].kernels]' '[true,72,72,72]'
}

@test "what is traced while waiting is not written" {
  profile --gpu-profile-start=profiler-api --gpu-profile-windows=1 sim-script name=early kernels=5 sleep-ms=1200 kernels=1 sleep-ms=3500 \
    name=inside start kernels=7 stop name=late sleep-ms=3000 kernels=9 sleep-ms=300
  assert_equal "$(rows p kernel 2 | tally)" "7 inside"
}

@test "work that was launched in a program's window belongs to it, whenever it runs" {
  profile --gpu-profile-start=nvtx:wanted --gpu-profile-stop=nvtx:wanted sim-script device=0 name=before kernel-ms=300 \
    push=wanted name=inside kernel-ms=200 kernel-ms=100 pop name=after kernel-ms=50 sync
  assert_json p/ranks/rank-00000.json '[.kernel_table[].name, .kernels, (.compute_ns / 1e6 | round)]' '["inside",2,300]'
}

@test "a trigger matches registered strings in any domain, and ranges with a start and an end" {
  local name
  for name in registered second; do
    profile --gpu-profile-start="nvtx:$name" --gpu-profile-stop="nvtx:$name" sim-script device=0 nvtx-forms
  done
  assert_equal "$(jq -c '[.window.index, .problems]' p/summary.json p-2/summary.json | xargs)" "[1,[]] [1,[]]"
}

@test "several windows have a folder each, and are announced while the job runs" {
  srun -N2 --gpu-profile-output=p --gpu-profile-start=profiler-api sim-script start kernels=3 stop kernels=50 await=next \
    start kernels=4 stop await=end 2>log &
  await has_text "report: p/windows/001" log
  assert_json p/summary.json '[.complete, .window.index, .ranks[].kernels]' '[true,1,3,3]'
  touch next
  await has_text "report: p/windows/002" log
  touch end
  wait $!
  assert_equal "$(jq -c '[.window.index, .ranks[].kernels]' p/windows/*/summary.json p/summary.json | xargs)" "[1,3,3] [2,4,4] [2,4,4]"
  run -1 gpu-profile report p --window 3
  assert_output "gpu-profile: p has no window 3; it has 1-2"
}

@test "--gpu-profile-windows repeats a range's trigger, and a delay" {
  profile -N2 --gpu-profile-start='nvtx:iteration*@4' --gpu-profile-stop='nvtx:iteration*@2' --gpu-profile-windows=3 sim-train --steps 24
  assert_steps p 1 3 4
  assert_steps p 2 8 9
  assert_steps p 3 13 14
  assert [ ! -e p/windows/004 ]
  rm -r p
  profile -N4 --gpu-profile-start=700ms --gpu-profile-stop=500ms --gpu-profile-windows=2 sim-train --steps 140
  assert_equal "$(jq -c '[.window.start_ns, .window.stop_ns]' p/windows/*/summary.json | xargs)" "[700000000,1200000000] [1900000000,2400000000]"
  assert_no_step_lacks_a_kernel p
}

@test "tracing that began inside cuInit records launches again in a second window" {
  profile --gpu-profile-start=1500ms --gpu-profile-stop=300ms --gpu-profile-windows=2 sh -c 'sleep 0.7; exec sim-train --steps 200'
  assert_true p/windows/002/ranks/rank-00000.json '.kernels > 0 and .ranges[0].path == ["iteration"] and .ranges[0].kernels > 0.8 * .kernels'
}

@test "manual: start, status and stop from the login node, for a task of an array" {
  local array
  array=$(sbatch --parsable --array=7 -N4 --output=log --gpu-profile-output=p --gpu-profile-start=manual --wrap 'srun sim-train --steps 9000')
  await status_says "${array}_7" "no window has opened, and the next waits for 'gpu-profile start'"
  run -1 gpu-profile stop "${array}_7"
  assert_output --partial "nothing to stop"
  run -0 gpu-profile start "${array}_7.0"
  assert_output --regexp "^[0-9]+\.0: window 1 opens in 1\.20 s$"
  run -1 gpu-profile start "${array}_7"
  await status_says "${array}_7" "has been open for [1-9][.0-9]* s"
  run -0 gpu-profile stop "${array}_7"
  await has_text "window 1 has closed, and the job runs on" log
  assert_true p/summary.json '.complete and .steps.count > 5'
  assert_no_step_lacks_a_kernel p
  run -1 gpu-profile status "${array}_7.5"
  assert_output --partial "has no running profile"
}

@test "stop closes any window, also under gpu-profile run, and wrong jobs are explained" {
  gpu-profile run -o p -- sim-script kernels=2 await=next kernels=5 2>log &
  await status_says local "has been open"
  gpu-profile stop local
  await has_text "report: p/" log
  assert_problems p
  touch next
  wait $!
  assert_json p/summary.json '.ranks[0].kernels' 2
  run -2 gpu-profile start nonsense
  run -1 gpu-profile start 999999
  assert_output --partial "cannot find job 999999"
  job=$(sbatch --parsable --hold --wrap true)
  run -1 gpu-profile status "$job"
  assert_output --partial "is pending, not running"
}

@test "a rank that exits before the window, a stop with no start, and triggers that never fire" {
  profile -N2 --gpu-profile-start=1s sh -c 'exec sim-script kernels=1 sleep-ms=$((SLURM_PROCID ? 100 : 1500)) kernels=1'
  assert_says "Rank 1 on n2: The process had exited when the window opened at 1.00 s"
  profile --gpu-profile-start=profiler-api sim-script kernels=1 stop
  assert_says "cudaProfilerStop was called before any window had opened"
  assert_says "No rank called cudaProfilerStart"
  profile --gpu-profile-start=manual sim-script kernels=1 sleep-ms=100
  assert_says "Run 'gpu-profile start JOB' while the job runs"
  profile --gpu-profile-stop=nvtx:never sim-train --steps 2
  assert_says "'never' did not end 1 time in it"
}

@test "without agents, ranks that raise the triggers still have their steps" {
  on_own_cluster --plugin-args agent-env.OMPI_MCA_pml=missing -- \
    srun -N2 --gpu-profile-output=p --gpu-profile-start=nvtx:iteration5 --gpu-profile-stop=nvtx:iteration6 sim-train --steps 9
  assert_steps p 1 5 6
}
