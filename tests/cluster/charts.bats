#!/usr/bin/env bats
# The charts of report.html, and diff's page, in a real browser. tests/page/charts.py has the checks.
# shellcheck disable=SC2016  # jq's variables

# bats file_tags=untimed

load helpers

attack='<img src=x onerror=window.injected=1><!--<b>'

# Usage: import_steps PROFILE GPU PAUSE...   Each rank pauses for its microseconds in each of 12 steps, and
# then multiplies matrices. Its memory grows, and the last rank's runs out.
import_steps() {
  local profile=$1 gpu=$2 rank=0 pause
  shift 2
  mkdir traces
  for pause; do
    jq -n --arg name "</script>$attack" --arg gpu "$gpu" --argjson rank $rank --argjson ranks $# --argjson pause "$pause" '
      def event(cat; name; ts; dur; args): {ph: "X", cat: cat, name: name, pid: 40, tid: 40, ts: ts, dur: dur, args: args};
      def memory(name; ts; bytes; held): event("cpu_instant_event"; name; ts; 0; {"Device Type": 1, "Device Id": 0,
        Bytes: bytes, "Total Allocated": held, "Total Reserved": 14000000000}) + {ph: "i"};
      def kernel(ts; dur): event("cuda_runtime"; "cudaLaunchKernel"; ts - 2; 2; {correlation: ts}),
        event("kernel"; "gemm \($name)"; ts; dur; {correlation: ts, device: 0}) + {tid: 7};
      def step($step; $start; $length):
        event("user_annotation"; "ProfilerStep#\($step)"; $start; $length; {}),
        event("python_function"; "train.py(3): \($name)"; $start; $length; {}),
        event("cpu_op"; "aten::mm"; $start + $pause - 5; 8;
          {"Input Dims": [[4096, 2048], [2048, 1024]], "Input type": ["c10::Half", "c10::Half"]}),
        memory("[memory]"; $start + 10; 1000000000; 1e9 * ($step + 1 + $rank)),
        kernel($start + $pause; 100), kernel($start + $pause + 100; $length - $pause - 100);
      ($ARGS.positional | map(tonumber) | max + 2000) as $length |
      {deviceProperties: [{id: 0, name: $gpu, totalGlobalMem: 80000000000}], distributedInfo: {rank: $rank, world_size: $ranks},
       traceEvents: [(range(12) | step(.; 1000 + . * $length; $length)),
         (select($rank == $ranks - 1) | memory("[OutOfMemory]"; 999 + 12 * $length; 70000000000; 1e9 * (12 + $rank)))]}' \
      --args "$@" >"traces/$rank.json"
    rank=$((rank + 1))
  done
  gpu-profile import traces/*.json -o "$profile" >/dev/null
  rm -r traces
}

@test "the steps have their lengths, phases and stalls, and lead to the timeline" {
  model-job p --data 2 --steps 24 --start-up-ms 200 --evaluate-every 8 --stall-every 11 --stall-ms 400
  gpu-profile report p
  in_browser charts step_times,idle_total,clear_labels p
}

@test "the heat map follows the layout, and marks the straggler" {
  model-job p --stages 2 --data 4 --tensor 2 --steps 12 --slow-cause host --slow-rank 5 --slow-ms 20
  gpu-profile report p
  in_browser charts heat_map,idle_total,clear_labels p
}

@test "real jobs: the flame graphs have the report's idle time and its line, and a server has its iterations" {
  cp -r --no-preserve=mode "$CLUSTER_ROOT"/tests/fixtures/{causes/late_at_barrier,ordinary/server} .
  gpu-profile report late_at_barrier
  in_browser charts idle_total,flame,clear_labels late_at_barrier
  gpu-profile report server
  in_browser charts iterations,clear_labels server
}

@test "memory and the roofline have the trace's figures, names stay text, and no roof is guessed" {
  import_steps p "NVIDIA A100-SXM4-80GB" 2000 6000
  in_browser charts traced_charts,clear_labels p "</script>$attack"
  import_steps q "</script>$attack" 2000
  in_browser charts no_roofs q "</script>$attack"
}

@test "diff's page opens on the answer, and has the figures of --json" {
  import_steps "$attack" "NVIDIA A100-SXM4-80GB" 6000
  import_steps b "</script>$attack" 20
  gpu-profile diff "$attack" b --json --page diff.html >diff.json
  in_browser charts comparison,clear_labels diff.html "$attack" diff.json
  run -3 gpu-profile diff b "$attack" --fail-above=5% --page slower.html
  assert grep -q 'which is above 5%' slower.html
}

@test "diff refuses a page that would replace something else, or has no folder" {
  echo kept >notes.txt
  run -2 gpu-profile diff a b --page notes.txt
  assert_output --partial "would replace notes.txt, which is not a page"
  assert_equal "$(cat notes.txt)" kept
  run -2 gpu-profile diff a b --page nowhere/diff.html
  assert_output --partial "there is no folder nowhere"
}
