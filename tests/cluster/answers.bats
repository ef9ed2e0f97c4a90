#!/usr/bin/env bats
# What the reports say of running programs: ranges, steps, stragglers, hangs and other findings.
# shellcheck disable=SC2016

load helpers

stragglers='[.findings[] | select(.kind == "straggler")]'

@test "ranges have their kernels, also those of the thread that runs backward" {
  profile -N2 sim-train --steps 10 --step-ms 40
  assert_json p/ranks/rank-00001.json '[.ranges[] | [(.path | join("/")), .calls, .kernels, .helper_kernels]]' \
    '[["iteration",10,180,90],["iteration/load_batch",10,0,0],["iteration/forward",10,80,0],["iteration/backward",10,90,90],["iteration/optimizer",10,10,0]]'
  assert_true p/ranks/rank-00001.json '.ranges[2] | (.gpu_ns - 96e6 | fabs) < 1e5 and .gpu_span_ns >= .gpu_ns and (.top_kernels[0].name | startswith("sm90"))'
  assert_json p/summary.json '.steps | [.count, .source]' '[10,"nvtx:iteration"]'
  assert_true p/summary.json '.ranks | all(.span_ns == .compute_ns + .wait_ns + .transfer_ns + .copy_ns + .idle_ns and .unmatched_ns == 0)'
  # 64 MiB in 3.2 ms.
  assert_true p/summary.json '.collectives[0] | .name == "AllReduce" and .ranks == 2 and .calls == 20 and (.bus_bytes_per_s / 20.97e9 - 1 | fabs) < 0.05'
  assert_equal "$(gpu-profile report p --range 'iteration[34]' --ranks 1 --json | jq -c '[.calls[] | [.rank, .name, .kernels]]')" \
    '[[1,"iteration3",18],[1,"iteration4",18]]'
  run -1 gpu-profile report p --range nothing
  assert_output --partial "The ranges are: iteration, load_batch, forward"
}

@test "a straggler is named in the job's log, with its range and cost" {
  profile -N3 sim-train --steps 12 --step-ms 20 --slow-rank 2 --slow-ms 80
  assert_says '1. Save '
  assert_says '%): rank 2 (n3, GPU 0) makes the others wait'
  assert_says 'Its GPU is idle in "load_batch"'
  assert_true p/summary.json '.findings[0] | .ranks == [2] and .cause == "host" and .range == "load_batch" and (.cost_per_step_ns / 80e6 - 1 | fabs) < 0.25'
}

@test "so is a slow GPU, with no NVTX, in a window that opens late" {
  profile -N3 --gpu-profile-start=1200ms sim-train --steps 25 --step-ms 20 --slow-rank 1 --slow-ms 80 --slow-cause gpu --no-nvtx
  assert_json p/summary.json "[.steps.source, (${stragglers}[0] | .ranks, .cause)]" '["kernels",[1],"gpu"]'
}

@test "--gpu-profile-step and --step choose the step" {
  profile --gpu-profile-step='forw*' sim-train --steps 6
  assert_json p/summary.json .steps.source '"nvtx:forward"'
  gpu-profile report p --step nothing
  assert_json p/summary.json '[.complete, .steps.source, .problems[].kind]' '[true,"nvtx:iteration","step-not-found"]'
}

@test "with the mpi extra, time in MPI is waiting, and names the straggler" {
  needs_pmix
  profile -N3 --mpi=pmix --gpu-profile=mpi mpi-program 2 60
  assert_json p/summary.json "${stragglers}[0] | [.ranks, .cause]" '[[2],"host"]'
  assert_true p/summary.json '.ranks[0].wait_ns > 4e8 and .ranks[2].wait_ns < 1e8 and .collectives[0].name == "MPI_Allreduce"'
}

@test "a job that is killed in a collective says who never entered it" {
  srun -N3 --gpu-profile-output=p sim-train --steps 900 --run-ahead --slow-rank 1 --hang-at 5 2>log &
  await test -e hung
  sleep 6
  scancel --user="$(id -un)"
  wait $! || true
  assert_json p/summary.json '.findings[0] | [.kind, .ranks, .waiting_ranks, .range_path]' '["hang",[1],[0,2],["iteration5","load_batch"]]'
  # shellcheck disable=SC2034
  stderr=$(cat log)
  assert_says "in ncclAllReduce (call 6 of its communicator, 67.1 MB). Ranks 0,2 entered it"
  assert_true p/summary.json '.findings[0] | .reason == "sleep" and .where.function == "hang"'
  assert_says 'rank 1 never did.'
  assert_says 'Rank 1 (n2, GPU 0) was alive in "iteration5 > load_batch"'
  assert_says "killed by SIGTERM (signal 15) when Slurm cancelled the job"
}

@test "a window that closes inside a call of MPI is no hang" {
  needs_pmix
  profile -N2 --mpi=pmix --gpu-profile=mpi --gpu-profile-stop=1500ms mpi-program 1 250
  assert_json p/summary.json '[.complete, (.findings[] | select(.kind == "hang" or .kind == "stall"))]' '[true]'
}

@test "so does one that is killed in MPI" {
  needs_pmix
  srun -N2 --mpi=pmix --gpu-profile=mpi --gpu-profile-output=p mpi-program 1 600000 &
  await test -e paused
  sleep 6
  scancel --user="$(id -un)"
  wait $! || true
  assert_json p/summary.json '.findings[0] | [.kind, .ranks, .waiting_ranks]' '["hang",[1],[0]]'
}

@test "long gaps, pageable copies and an idle GPU are findings" {
  local step=(push=step push=decode sleep-ms=30 pop push=upload copy-ms=10 pop kernel-ms=20 sync pop)
  profile sim-script device=1 device=0 "${step[@]}" "${step[@]}" "${step[@]}" "${step[@]}"
  assert_json p/summary.json '[.findings[] | [.kind, .range]] | sort' '[["idle-gap","decode"],["idle-gpu",null],["pageable-copies","upload"]]'
  assert_true p/summary.json '.findings[] | select(.kind == "pageable-copies") | (.cost_per_step_ns - 1e7 | fabs) < 1e5'
  assert_says "The host then sleeps"
}

@test "a straggler that alone runs a second profiler comes with a warning" {
  profile -N2 sh -c 'exec sim-train --steps 8 --slow-rank 1 --slow-ms 60 $([ $SLURM_PROCID = 0 ] || echo --guest)'
  assert_says "Careful: no other rank runs a second profiler"
}
