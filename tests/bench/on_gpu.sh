# shellcheck shell=bash
# The measurements of scripts/bench that need a GPU.

export FLOOR_LIBRARY=$build/tests/bin/libcupti-floor.so

# Usage: compare_on_gpu WORKLOADS VARIANT...   As compare_steps.
compare_on_gpu() {
  [[ -e /dev/nvidiactl ]] || die "this measurement needs an NVIDIA GPU, and this machine has none"
  [[ -e gpu-loops.so ]] || nvcc -shared -Xcompiler -fPIC -std=c++20 -arch=native -o gpu-loops.so "$root/tests/bench/loops.cu"
  compare_steps gpu-loops.so "$@"
}

measure_overhead() {
  compare_on_gpu "resnet launch-bound" plain gpu-profile "gpu-profile @window"
}

# Usage: turn_on_and_off MODEL EXTRAS OPTION...
turn_on_and_off() {
  echo -n "$1: "
  gpu-profile run ${2:+"--with=$2"} -o "$1" -- \
    python3 "$root/tests/bench/defaults.py" "$1" "${DURATION:-60}" ${PARTS:+--parts} "${@:3}" 2>log || tail log
}

measure_defaults() {
  local model plain
  for model in ${WORKLOADS:-resnet small_transformer}; do
    plain=$(python3 "$root/tests/bench/defaults.py" "$model" 3)
    echo "$model, unprofiled: ${plain%%,*}"
    turn_on_and_off "$model" "" --unprofiled-ms="${plain%% *}"
    # About half, if the switch works.
    jq -r '[(.framework_ranges, .ranges) | map(select(.path[-1] // "" | test("^(Optimizer.step|optimizer$)")).calls) | add] |
      "  \(.[0]) of \(.[1]) steps have the ranges of PyTorch"' "$model/ranks/rank-00000.json"
  done
}

measure_watch() {
  local model
  for model in ${WORKLOADS:-resnet small_transformer}; do turn_on_and_off "$model" watch --watch; done
}

measure_peers() {
  compare_on_gpu "resnet launch-bound compiled gpu-bound empty-kernels nvtx-threads nvtx-pairs ddp" \
    plain floor gpu-profile nsys "nsys --python-sampling=true --pytorch=functions-trace" "plain @torch-profiler"
}

measure_extras() {
  compare_on_gpu "resnet launch-bound" plain gpu-profile "gpu-profile --with="{operators,memory,libraries} \
    "plain @torch-profiler-detail"
}

measure_graphs() {
  compare_on_gpu "graph decoding decoding-ahead" plain gpu-profile "gpu-profile --with=whole-graphs" \
    "nsys --cuda-graph-trace="{node,graph}
}

measure_floor() {
  compare_on_gpu "resnet launch-bound empty-kernels graph" floor plain gpu-profile \
    "floor "{no-calls,driver-calls,"no-calls queued",small-buffers,zeroed,device-buffers,pinned,one-buffer}
}

measure_counters() {
  apart=1 compare_on_gpu resnet gpu-profile "gpu-profile --with=counters"
}

# Usage: per_kernel PROFILE COLLECTOR-NS
per_kernel() {
  jq -r --argjson bytes "$(cat "$1"/recordings/*[0-9].gpurec | wc -c)" --argjson ns "$2" '.ranks[0] |
    "\(.kernels) kernels, \(.dropped) dropped; for each \($bytes / .kernels * 100 | round / 100) bytes, " +
    "and \($ns / .kernels | round) ns of the recording thread"' "$1/summary.json"
}

measure_size() {
  local workload cpu
  for workload in resnet small_transformer; do
    cpu=$(gpu-profile run -o "$workload" -- python3 "$root/tests/bench/worker.py" --alone "$workload" "${STEPS:-200}" 2>/dev/null)
    echo "$workload: $(per_kernel "$workload" "$cpu")"
    echo "$workload: $(added-bytes "$workload"/recordings/*[0-9].gpurec)"
  done
}

# Usage: watch_flood NAME KERNELS [LAUNCHER...]   Prints its resident MB each second, and sets $cpu.
watch_flood() {
  # shellcheck disable=SC2016
  "${@:3}" sh -c 'echo $$ >pid; exec ./kernels flood $0' "$2" 2>/dev/null &
  local megabytes thread
  printf '%s, MB each second:' "$1"
  while sleep 1 && megabytes=$(awk '/^VmRSS/ { printf "%.1f", $2 / 1024 }' "/proc/$(cat pid)/status" 2>/dev/null); do
    printf ' %s' "$megabytes"
    if thread=$(grep -lx gpu-profile "/proc/$(cat pid)"/task/*/comm 2>/dev/null); then
      read -r cpu _ <"${thread%comm}schedstat" || true
    fi
  done
  echo
  wait $!
}

measure_collector() {
  local cpu=0
  nvcc -O1 -arch=native -I"$root" -o kernels "$root/tests/gpu/kernels.cu" -ldl
  watch_flood plain 1000000
  watch_flood floor 1000000 env FLOOR=small-buffers CUDA_INJECTION64_PATH="$FLOOR_LIBRARY"
  watch_flood gpu-profile 4000000 gpu-profile run -o flood --
  per_kernel flood "$cpu"
}

measure_sampler() {
  local program=(python3 "$root/tests/gpu/resnet.py" --steps "${STEPS:-19000}") job sampler
  gpu-profile run -o sampled --with=counters -- "${program[@]}" &
  job=$!
  echo "seconds, the sampler's seconds of CPU and its MB, the program's MB"
  while sleep 15 && kill -0 "$job" 2>/dev/null; do
    sampler=$(pgrep -f "^$build/gpu-profile-sampler") || continue
    awk -v now="$SECONDS" -v tick="$(getconf CLK_TCK)" 'NR == 1 { printf "%d %.2f %.1f ", now, ($14 + $15) / tick, $24 / 256 }
      NR == 2 { print $24 / 256 }' "/proc/$sampler/stat" "/proc/$(pgrep -f "^${program[*]}")/stat" || true
  done
  wait "$job"
  du -sh sampled/recordings
  time_report 0 sampled
}

measure_windows() {
  gpu-profile run -o steps --start=profiler-api -- python3 "$root/tests/gpu/resnet.py" --steps 360 --windows 30 2>/dev/null
  for window in $(seq 12); do gpu-profile report steps --window "$window" --range 'iteration*' --json; done |
    jq -sr 'map(.calls | map(.cpu_ns / 1e6)) | (map(.[0]) | add / length) as $first | (map(.[1:][]) | add / length) as $others |
      "first step \($first) ms, others \($others) ms, ratio \($first / $others)"'
  compare_on_gpu "launch-bound kernels-among-calls" plain gpu-profile "gpu-profile @"{before,late,after}
}

measure_finalize() {
  local library trial
  nvcc -std=c++20 -arch=native -I"$(dirname "$(command -v nvcc)")/../extras/CUPTI/include" -o finalize "$root/tests/bench/finalize.cu" -ldl
  for library in ${CUPTIS:?must name the CUPTI libraries}; do
    for trial in {kernels,graphs}' '{disable,in-call,at-rest}' '{1,4}; do
      echo -n "$library, $trial:"
      # shellcheck disable=SC2016
      seq "${ROUNDS:-8}" | xargs -P 8 -n 1 sh -c 'timeout 30 ./finalize "$0" $1; echo $?' "$library" "$trial" 2>>finalize.log |
        sort -n | uniq -c | awk '{ printf " %d ended with %d;", $1, $2 } END { print "" }'
    done
  done
  sort finalize.log | uniq -c
}
