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

measure_nvtx() {
  local start
  for start in launch manual; do
    gpu-profile run -o "nvtx-$start" --start=$start -- sim-script kernels=1 sleep-ms=200 time-ranges=300 2>/dev/null | sort -n |
      awk -v start=$start '{ ns[NR] = $1 } END { printf "--start=%s: %s ns a pair (%s to %s in 80%% of the bursts)\n", start, ns[150], ns[30], ns[270] }'
  done
}

# The bytes that have reached the first node.
first_nodes_bytes() { ip -json -statistics link show n1 | jq '.[0].stats64.tx.bytes'; }

# Usage: time_start NAME SRUN-ARGUMENT...
time_start() {
  local before taken
  before=$(first_nodes_bytes)
  taken=$(timed srun -N "$CLUSTER_NODES" --gpus-per-node=1 "${@:2}")
  echo "$1 $taken $(($(first_nodes_bytes) - before))"
}

time_starts() {
  local round
  for ((round = 0; round < ${ROUNDS:-5}; round++)); do
    time_start plain sim-script kernels=1 sync
    time_start plain-MPI --mpi=pmix mpi-program
    time_start gpu-profile --gpu-profile-output="start-$CLUSTER_NODES-$round" sim-script kernels=1 sync
    jq -e '.complete and .problems == []' "start-$CLUSTER_NODES-$round/summary.json" >/dev/null || echo "the profile has problems" >&2
  done
}

measure_start() {
  local nodes
  export -f timed first_nodes_bytes time_start time_starts
  for nodes in ${NODES:-4 16 64}; do
    "$root/scripts/cluster" --nodes "$nodes" -- bash -c time_starts | sort -k1,1 -k2n | awk -v nodes="$nodes" '
      { times[$1, ++count[$1]] = $2; bytes[$1] += $5 }
      END { for (name in count) printf "%d nodes, %s: %s s (%s to %s), %d kB to the first node\n", nodes, name,
        times[name, int((count[name] + 1) / 2)], times[name, 1], times[name, count[name]], bytes[name] / count[name] / 1000 }' | sort
  done
}

# Usage: time_report RUNS CPUS PROFILE
time_report() {
  local seconds cpu megabytes spread
  median_run "$1" timed taskset -c "$2" gpu-profile report "$3"
  jq -r --argjson cpu "$cpu" --arg taken "$seconds s ($spread), $megabytes MB" '(.ranks | map(.kernels) | add) as $kernels |
    "\(.ranks | length) ranks, \($kernels) kernels: \($taken); \($kernels / $cpu / 1e5 | round / 10) million a second of CPU"' \
    "$3/summary.json"
}

# Usage: time_model RUNS CPUS MODEL-JOB-OPTION...
time_model() {
  model-job job "${@:3}"
  time_report "$1" "$2" job
  rm -r job
}

measure_analysis() {
  local profile
  time_model 5 0 --data 2 --steps 100 --pieces 750
  time_model 3 0 --data 2 --steps 1000 --pieces 750
  time_model 3 0 --data 20 --steps 100 --pieces 750
  # As many kernels as a real recording of 1 GB has.
  time_model 1 0 --data 1 --steps 11000 --pieces 750
  for profile in ${PROFILES:-}; do time_report 5 0 "$profile"; done
}

measure_report() {
  time_model 3 0,1 --data 4096 --steps 25 --pieces 76
  time_model 1 0,1 --data 16384 --steps 25
}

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
