# shellcheck shell=bash disable=SC2154
# The measurements of scripts/bench that need no GPU.

# Usage: timed COMMAND...   Prints its seconds, its seconds of CPU, and its peak in MB.
timed() {
  python3 -c 'import os, subprocess, sys, time
start = time.monotonic()
child = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL, stdout=open("timed.log", "w"), stderr=subprocess.STDOUT)
_, status, used = os.wait4(child.pid, 0)
if status: sys.exit(open("timed.log").read())
print(f"{time.monotonic() - start:.3f} {used.ru_utime + used.ru_stime:.3f} {used.ru_maxrss / 1024:.0f}")' "$@"
}

# Usage: median_run COUNT COMMAND...   Sets $seconds, $cpu and $megabytes, and $spread to the range of the seconds.
median_run() {
  local run runs
  runs=$(for ((run = 0; run < $1; run++)); do "${@:2}" || exit; done | sort -n)
  read -r seconds cpu megabytes < <(sed -n "$((($1 + 1) / 2))p" <<<"$runs")
  spread=$(awk 'NR == 1 { least = $1 } END { print least, "to", $1 }' <<<"$runs")
}

watch_agents() {
  srun -N4 --gpus-per-node=1 --gpu-profile-output=agent sim-train --steps 1400 --step-ms 50 >/dev/null 2>&1 &
  local agent
  cpu_ns() { cat "/proc/$1"/task/*/schedstat | awk '{ sum += $1 } END { printf "%.0f", sum }'; }
  sleep 5
  for agent in $(pgrep -f "^$CLUSTER_BUILD/gpu-profile-agent"); do
    (
      before=$(cpu_ns "$agent")
      sleep 60
      awk -v ns=$(($(cpu_ns "$agent") - before)) '/^VmRSS/ { printf "%.2f%% of a core, %.0f MB\n", ns / 6e8, $2 / 1024 }' \
        "/proc/$agent/status"
    ) &
  done
  wait
}

measure_agent() {
  export -f watch_agents
  "$root/scripts/cluster" --nodes 4 -- bash -c watch_agents
}

time_starts() {
  local round srun=(srun -N "$CLUSTER_NODES" --gpus-per-node=1) program=(sim-script kernels=1 sync)
  for ((round = 0; round < ${ROUNDS:-5}; round++)); do
    echo "plain $(timed "${srun[@]}" "${program[@]}")"
    echo "plain-MPI $(timed "${srun[@]}" --mpi=pmix mpi-program)"
    echo "gpu-profile $(timed "${srun[@]}" --gpu-profile-output="start-$CLUSTER_NODES-$round" "${program[@]}")"
    jq -e .complete "start-$CLUSTER_NODES-$round/summary.json" >/dev/null || echo "the profile is incomplete" >&2
  done
}

measure_start() {
  local nodes
  export -f timed time_starts
  for nodes in ${NODES:-4 16 64}; do
    "$root/scripts/cluster" --nodes "$nodes" -- bash -c time_starts | sort -k1,1 -k2n | awk -v nodes="$nodes" '
      { times[$1, ++count[$1]] = $2 }
      END { for (name in count) printf "%d nodes, %s: %s s (%s to %s)\n", nodes, name,
        times[name, int((count[name] + 1) / 2)], times[name, 1], times[name, count[name]] }' | sort
  done
}

# Usage: time_report RUNS CPUS MODEL-JOB-OPTION...
time_report() {
  local seconds cpu megabytes spread
  model-job job "${@:3}"
  median_run "$1" timed taskset -c "$2" gpu-profile report job
  jq -r --argjson s "$seconds" --argjson cpu "$cpu" --arg rest "($spread), $megabytes MB" --arg size "$(du -sm job/recordings | cut -f1)" '
    (.ranks | map(.kernels) | add) as $kernels |
    "\(.ranks | length) ranks, \($kernels) kernels, \($size) MB of recordings: \($s) s \($rest); " +
    "\($kernels / $cpu / 1e5 | round / 10) million kernels a second of CPU"' job/summary.json
  rm -r job
}

measure_analysis() {
  time_report 5 0 --data 2 --steps 100 --pieces 750
  time_report 5 0 --data 2 --steps 1000 --pieces 750
  time_report 5 0 --data 20 --steps 100 --pieces 750
}

measure_report() { time_report 3 0,1 --data 4096 --steps 25 --pieces 76; }

import_and_report() {
  rm -rf imported
  timed taskset -c 0,1 gpu-profile import "$1" -o imported
}

measure_import() {
  local seconds cpu megabytes spread folder own
  # shellcheck source=scripts/lib/large.sh
  source "$root/scripts/lib/large.sh"
  install_readers
  model-job modelled --data 2 --steps 100 --pieces 200
  gpu-profile export modelled --format=kineto -o modelled-traces 2>/dev/null
  for folder in ${TRACES:-} modelled-traces; do
    median_run 5 import_and_report "$folder"
    own=$seconds
    echo "$(basename "$folder"): $seconds s ($spread), $megabytes MB"
    median_run 3 timed taskset -c 0,1 "$READERS/bin/python" "$root/tests/large/read_export.py" hta "$folder"
    echo "  HolisticTraceAnalysis: $seconds s ($spread), $megabytes MB; $(jq -n "$seconds / $own | round") times as long"
  done
}
