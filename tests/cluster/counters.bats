#!/usr/bin/env bats
# The counters extra. tests/sim/counters.cpp says what the simulated GPU counts.
# shellcheck disable=SC2016

load helpers

export SIM_WORK_LOG=work-log
tensor=sm__pipe_tensor_cycles_active_realtime.avg.pct_of_peak_sustained_elapsed
# A product of 20 ms and a copy of 1 MiB in 5 ms, with an idle GPU between them.
ranges=(push=product name=gemm kernel-ms=20 sync pop sleep-ms=5 push=copy copy-ms=5 sync pop)
near='def near($wanted): (. / $wanted - 1 | fabs) < 0.02;'

# Usage: assert_counters PROFILE RANGE JQ-FILTER   Of that range's values on rank 0.
assert_counters() {
  assert_true "$1/ranks/rank-00000.json" "$near .ranges[] | select(.path[-1] == \"$2\") | .counters.values | $3"
}

@test "each range has its own counters, from a program's first work to its last" {
  profile --gpu-profile=counters sim-script "${ranges[@]}"
  assert_problems p
  assert_counters p product "(.\"$tensor\" | near(90)) and (.\"gpu__cycles_elapsed.avg\" | near(4e7)) and .\"dram__bytes_write.sum\" == 0"
  assert_counters p copy ".\"$tensor\" == 0 and (.\"dram__bytes_write.sum\" | near(1048576)) and (.power | near(400))"
  assert_json p/ranks/rank-00000.json '[.counter_period_ns / 1e6 | round] + [.kernel_counters[] | .name]' '[1,"gemm","[copy pageable to device]"]'
  assert_json p/ranks/rank-00000.json '[.ranges[].counters | .too_short or .shared] | unique' '[false]'
  run -0 gpu-profile report p --range 'c*'
  assert_line --regexp '  copy +5\.00 ms +0% +0% +1\.0. MB '
  run -0 gpu-profile report p --range product --json
  assert_true <(echo "$output") "$near .calls[0].counters.values.\"$tensor\" | near(90)"
  await sh -c '! pgrep -f gpu-profile-sample[r]'
}

@test "a range that is too short for the rate, or shares its samples, says so" {
  profile --gpu-profile-counter-period=10ms sim-script push=first name=gemm kernel-ms=1 pop push=second name=add kernel-ms=60 pop sync
  assert_json p/ranks/rank-00000.json '[.ranges[].counters.too_short]' '[true,false]'
  run -0 cat p/ranks/rank-00000.txt
  assert_line --regexp '^  first .* short'
  assert_line --partial "short: its work lasts less than two samples"
  rm -r p
  profile --gpu-profile=counters sim-train --steps 10 --step-ms 40
  assert_true p/ranks/rank-00000.json '.step_counters | length == 10 and all(.counters.values."gpu__cycles_elapsed.avg" > 0)'
  assert_counters p backward ".\"$tensor\" > 20"
}

@test "processes on one GPU share one sampler, and one on another GPU has its own" {
  profile -c2 --gpus-per-node=2 --gpu-profile=counters bash -c '
    for rank in 0 1 2; do RANK=$rank sim-script device=$((rank / 2)) sleep-ms=1200 kernel-ms=20 sync touch=ran-$rank await=counted & done
    until [[ -e ran-0 && -e ran-1 && -e ran-2 ]]; do sleep 0.05; done
    pgrep -cf "gpu-profile-sample[r] [01]" >samplers; touch counted; wait'
  assert_equal "$(cat samplers)" 2
  assert_problems p
  assert_json p/summary.json '[.ranks[].counters | [.sampled_ns > 19e6, .shared]]' '[[true,true],[true,true],[true,false]]'
}

@test "counters cover a window that the program raises, and rest outside a timed one" {
  profile -N2 --gpu-profile=counters --gpu-profile-start=nvtx:iteration10 --gpu-profile-stop='nvtx:iteration*@5' \
    sim-train --steps 20 --step-ms 20
  assert_problems p
  assert_true p/summary.json '.ranges[0] | .calls == 10 and .counters.sampled_ns == .gpu_ns'
  rm -r p
  profile --gpu-profile=counters --gpu-profile-start=2s --gpu-profile-stop=200ms sim-train --steps 180 --step-ms 20
  assert_true p/summary.json '.ranges[0] | .gpu_ns > 0 and .counters.sampled_ns == .gpu_ns'
  # The window, and the second before it.
  assert [ "$(rows p counter 2 | grep -c gpu__cycles)" -lt 2000 ]
}

@test "an unknown metric gets near names, and too many get a set that fits; the rest is sampled" {
  profile --gpu-profile-counters=gpu__cycles_elapsed,dram__byte_write,sm__cycles_active,sm__warps_active.sum,"$tensor" \
    sim-script "${ranges[@]}"
  assert_problems p counters-left-out
  assert_says "cannot sample 'dram__byte_write'. Near names are dram__bytes_write, "
  assert_says "no room for $tensor. This set fits, and was sampled: gpu__cycles_elapsed.avg,sm__cycles_active.avg,sm__warps_active.sum."
  assert_counters p product '."sm__cycles_active.avg" | near(4e7)'
  run ! srun --gpu-profile-counters='a b' true
  assert_output --partial "--gpu-profile-counters=a b is not valid"
}

@test "where counters are denied, busy or unsupported, tracing goes on and the report says which" {
  local code kind fix
  while read -r code kind fix; do
    rm -rf p
    SIM_COUNTERS_REFUSE=$code profile --gpu-profile=counters sim-script "${ranges[@]}" </dev/null
    assert_problems p "counters-$kind"
    assert_says "$fix"
    assert_json p/summary.json '[.complete, .ranks[0].kernels, (.ranks[0].counters.values | has("gpu__cycles_elapsed.avg"), has("power"))]' \
      '[true,1,false,true]'
  done <<<$'35 denied NVreg_RestrictProfilingToAdminUsers=0\n26 busy dcgmi profile --pause\n27 unsupported not one under MIG'
}

@test "a GPU that another job uses, or that is shared out, is refused" {
  profile --gpu-profile=counters env SIM_GPU_PROCESS=1 sim-script "${ranges[@]}"
  assert_problems p counters-shared-gpu
  assert_equal "$(rows p counter 2 | grep -c __)" 0
  rm -r p
  profile --gpu-profile=counters env SLURM_SHARDS_ON_NODE=1 sim-script "${ranges[@]}"
  assert_problems p counters-shared-gpu
  rm -r p
  profile --gpu-profile=counters sh -c 'SIM_GPU_PROCESS=$$ sim-script kernel-ms=5 sync; true'
  assert_problems p
}

@test "a program that adopts orphans gets no sampler for a child" {
  profile --gpu-profile=counters python3 -c 'import ctypes, os, sys; ctypes.CDLL(None).prctl(36, 1); os.execvp(sys.argv[1], sys.argv[1:])' \
    sim-script kernels=1
  assert_problems p counters-failed
  assert_says "would become its child"
}

@test "work on another GPU than the likely one lacks its first samples, and that is said" {
  profile --gpus-per-node=2 --gpu-profile=counters sim-script device=1 kernel-ms=5 sync
  # Only on a host with no real GPU does sysfs say which CPUs the simulated ones are near.
  if [[ -e /dev/nvidiactl ]]; then assert_problems p counters-partial; else assert_problems p far-from-gpu counters-partial; fi
}

@test "a site can forbid counters" {
  on_own_cluster --nodes 1 --plugin-args allow.counters=no -- srun --gpu-profile=counters,mpi --gpu-profile-output=p sim-script kernels=1
  assert_says "this site does not allow counters"
  assert_equal "$(rows p counter)" ""
}

@test "a sampler that is killed is replaced, and that is said" {
  profile --gpu-profile=counters bash -c '
    sim-script kernels=1 touch=began await=killed sleep-ms=1000 push=late kernel-ms=5 sync pop &
    until [[ -e began ]]; do sleep 0.05; done
    kill -KILL "$(pgrep -f "^$CLUSTER_BUILD/gpu-profile-sampler")"; touch killed; wait'
  assert_problems p counters-failed
  assert_counters p late '."gpu__cycles_elapsed.avg" | near(1e7)'
}

@test "a straggler's finding says that its GPU was throttled" {
  SIM_HOT_HOST=n2 profile -N2 --gpu-profile=counters sim-train --steps 20 --slow-rank 1 --slow-cause gpu --slow-ms 20
  assert_says "it was throttled by heat for 100% of its work, and ran at 1200 MHz, and another at 1980 MHz."
  in_browser sections figures,counters p
}

@test "the exports have the samples" {
  profile --gpu-profile=counters sim-script "${ranges[@]}"
  local format
  for format in perfetto kineto sqlite csv; do gpu-profile export p --format=$format -o $format; done
  assert_true <(awk -F, '$3 == "counter" && $4 == "dram__bytes_write.sum" { sum += $25 } END { print sum }' csv) "$near near(1048576)"
  assert_true <(python3 -c "import sqlite3; print(*sqlite3.connect('sqlite').execute(
    'SELECT sum(value) FROM COUNTERS WHERE name = ?', ['dram__bytes_write.sum']).fetchone())") "$near near(1048576)"
  assert_true kineto/rank-00000.json "$near [.traceEvents[] | select(.name == \"dram__bytes_write.sum\").args.value] | add | near(1048576)"
  assert_equal "$(awk -F, '{ print NF }' csv | uniq)" 26
  gpu-profile import kineto -o back
  assert_json back/summary.json '.ranks[0].kernels' 1
}

@test "a real GPU's recording has the cycles that Nsight Compute read, and the copy's bytes" {
  gpu-profile report "$CLUSTER_ROOT/tests/fixtures/format-1/counters" -o p
  assert_counters p product "(.\"gpu__cycles_elapsed.avg\" / 47418293 - 1 | fabs) < 0.001 and (.\"$tensor\" | round) == 95"
  assert_counters p copy "(.\"dram__bytes_write.sum\" / (3 * 8589934592) * 100 | round) == 93 and .\"$tensor\" < 0.5"
}

@test "the oldest CUPTI that has counters gives them, though it knows less than our headers" {
  SIM_CUPTI_VERSION=24 profile --gpu-profile-counters=gpu__cycles_elapsed,dram__bytes_write sim-script "${ranges[@]}"
  assert_problems p
  assert_counters p copy '(."gpu__cycles_elapsed.avg" | near(1e7)) and (."dram__bytes_write.sum" | near(1048576))'
}
