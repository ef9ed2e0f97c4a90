# shellcheck shell=bash
# The measurements of scripts/bench that need a GPU.

export FLOOR_LIBRARY=$build/tests/bin/libcupti-floor.so

build_loops() {
  [[ -e /dev/nvidiactl ]] || die "this measurement needs an NVIDIA GPU, and this machine has none"
  [[ -e loops.so ]] || nvcc -shared -Xcompiler -fPIC -std=c++20 -arch=native -o loops.so "$root/tests/bench/loops.cu"
}

# Usage: compare BASELINE TURNS-ARGUMENT...
compare() {
  build_loops
  python3 "$root/tests/bench/turns.py" --rounds "${ROUNDS:-5}" "${@:2}" | tee -a "${TIMES:-/dev/null}" |
    python3 "$root/tests/bench/table.py" "$1"
}

measure_peers() {
  compare plain plain {floor,gpu-profile,nsys}{,+whole-graphs} gpu-profile+waiting torch-profiler
}

measure_floor() {
  compare floor --workloads resnet launch-bound empty-kernels graph -- plain floor gpu-profile \
    floor+{no-calls,driver-calls,no-calls-queued,small-buffers,zeroed,device-buffers,pinned,one-buffer}
}

measure_counters() {
  compare gpu-profile --apart --workloads resnet -- gpu-profile gpu-profile+counters
}

# Usage: per_kernel PROFILE COLLECTOR-NS
per_kernel() {
  jq -r --argjson bytes "$(cat "$1"/recordings/*[0-9].gpurec | wc -c)" --argjson ns "$2" '.ranks[0] |
    "\(.kernels) kernels, \(.dropped) dropped; for each \($bytes / .kernels * 100 | round / 100) bytes, " +
    "and \($ns / .kernels | round) ns of the recording thread"' "$1/summary.json"
}

measure_size() {
  local workload cpu
  for workload in resnet small-transformer; do
    cpu=$(gpu-profile run -o "$workload" -- python3 "$root/tests/bench/worker.py" --alone "$workload" 200 2>/dev/null)
    echo "$workload: $(per_kernel "$workload" "$cpu")"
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
  time_report 1 0 sampled
}

measure_windows() {
  gpu-profile run -o steps --start=profiler-api -- python3 "$root/tests/gpu/resnet.py" --steps 360 --windows 30 2>/dev/null
  for window in $(seq 12); do gpu-profile report steps --window "$window" --range 'iteration*' --json; done |
    jq -sr 'map(.calls | map(.cpu_ns / 1e6)) | (map(.[0]) | add / length) as $first | (map(.[1:][]) | add / length) as $others |
      "first step \($first) ms, others \($others) ms, ratio \($first / $others)"'

  # The variants take turns on two CPUs, since processes differ by a few percent. The loop opens its own window.
  nvcc -O1 -arch=native -o loop "$root/tests/gpu/launch_loop.cu"
  local loop=(taskset -c "$(($(nproc) - 2))-$(($(nproc) - 1))" ./loop time 1.3 1.7) variant
  for _ in $(seq "${ROUNDS:-7}"); do
    echo "plain $("${loop[@]}")"
    for variant in --start=manual "--start=profiler-api --stop=100ms --windows=1"; do
      # shellcheck disable=SC2086
      echo "${variant// /,} $(gpu-profile run -o idle --bind=none $variant -- "${loop[@]}" 2>/dev/null)"
    done
  done | sort -k1,1 -k2n | awk '{ times[$1] = times[$1] " " $2 } END { for (name in times) print name, "us a launch:" times[name] }'
}
