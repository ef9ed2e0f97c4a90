#!/usr/bin/env bats
# gpu-profile export, read back with Python and jq. tests/large/readers.bats has the formats' own readers.
# shellcheck disable=SC2016

# bats file_tags=untimed

load helpers

formats=(perfetto kineto sqlite csv otf2 pprof folded)

# Usage: model FOLDER MODEL-JOB-OPTION...
model() {
  model-job "$@"
  gpu-profile report "$1" >/dev/null
}

# Usage: real NAME   Makes the profile p of a real GPU's recordings.
real() {
  gpu-profile report "$CLUSTER_ROOT/tests/fixtures/format-1/$1" -o p >/dev/null
}

# Usage: export_all PROFILE [OPTION...]   Into files that are named as their formats.
export_all() {
  local format
  for format in "${formats[@]}"; do gpu-profile export "$@" --format="$format" -o "$format"; done
}

# Usage: query FILE SQL   Of a database, or of a file named csv as the table 'events'.
query() {
  python3 - "$@" <<'PYTHON'
import csv, sqlite3, sys
path, sql = sys.argv[1:]
database = sqlite3.connect(":memory:" if path.endswith("csv") else path)
if path.endswith("csv"):
    header, *rows = csv.reader(open(path, encoding="utf-8", newline=""), strict=True)
    database.execute(f"CREATE TABLE events ({', '.join(name + ' NUMERIC' for name in header)})")
    database.executemany(f"INSERT INTO events VALUES ({', '.join('?' * len(header))})", [[v or None for v in r] for r in rows])
sys.stdout.reconfigure(encoding="utf-8")
for row in database.execute(sql):
    print(*row, sep="|")
PYTHON
}

# Usage: assert_kernel_tables PROFILE   After export_all.
assert_kernel_tables() {
  local expected
  expected=$(jq -r '.rank as $rank | .kernel_table[] | "\($rank)|\(.full_name)|\(.calls)|\(.total_ns)"' "$1"/ranks/*.json | sort)
  assert [ -n "$expected" ]
  assert_equal "$(query csv "SELECT rank, name, count(*), sum(duration_ns) FROM events WHERE kind = 'kernel' GROUP BY 1, 2" | sort)" "$expected"
  assert_equal "$(query sqlite "SELECT rank, value, count(*), sum(end - start) FROM CUPTI_ACTIVITY_KIND_KERNEL
    JOIN RANKS USING (globalPid) JOIN StringIds ON id = demangledName GROUP BY 1, 2" | sort)" "$expected"
  assert_equal "$(jq -r '.distributedInfo.rank as $rank | .traceEvents | map(select(.cat == "kernel")) | group_by(.name)[] |
    "\($rank)|\(.[0].name)|\(length)|\(map(.dur * 1000 | round) | add)"' kineto/*.json | sort)" "$expected"
}

# Usage: assert_round_trip PROFILE JQ-FILTER   The folder kineto, imported, has the same in its summary.
assert_round_trip() {
  rm -rf back
  gpu-profile import kineto -o back >/dev/null
  assert_json back/summary.json "$2" "$(jq -c "$2" "$1/summary.json")"
}

figures='[.ranks[] | [.rank, .host, .kernels, .span_ns, .compute_ns, .comm_ns, .overlap_ns, .copy_ns, .idle_ns]]'

@test "exports have the kernels, launches and waits of a modelled job" {
  model p --data 4 --stages 2 --steps 6 --slow-cause host --slow-rank 3 --slow-ms 10
  export_all p
  assert_kernel_tables p
  local waits
  waits=$(jq '[.collectives[].wait_ns] | add' p/summary.json)
  assert_equal "$(query csv 'SELECT sum(wait_ns) FROM events')" "$waits"
  assert_equal "$(query sqlite 'SELECT sum(waitNs) FROM COLLECTIVES')" "$waits"
  assert_equal "$(query sqlite 'SELECT count(*), count(DISTINCT deviceId), sum(globalTid >> 24 != globalPid >> 24)
    FROM CUPTI_ACTIVITY_KIND_KERNEL JOIN CUPTI_ACTIVITY_KIND_RUNTIME USING (correlationId)')" \
    "$(jq '[.ranks[].kernels] | add' p/summary.json)|8|0"
  assert_round_trip p "$figures"
}

@test "exports have the kernels and copies of a real GPU" {
  local name
  for name in cuda-kernels pytorch-ddp; do
    rm -rf p "${formats[@]}"
    real "$name"
    export_all p
    assert_kernel_tables p
    assert_round_trip p "$figures"
    assert_equal "$(query csv "SELECT count(*), sum(bytes) FROM events WHERE kind = 'copy'")" \
      "$(query sqlite 'SELECT count(*), sum(bytes) FROM CUPTI_ACTIVITY_KIND_MEMCPY')"
  done
}

@test "a kineto export has the steps and the straggler, with ranges or without" {
  local nvtx
  for nvtx in "" --no-nvtx; do
    rm -rf p kineto
    model p --data 4 --steps 20 --slow-cause gpu --slow-rank 2 --slow-ms 10 $nvtx
    gpu-profile export p --format=KINETO -o kineto/
    assert_true kineto/rank-00002.json '[.traceEvents[].name | select(startswith("ProfilerStep#"))] | length >= 18 and .[1] == "ProfilerStep#1"'
    assert_round_trip p '[.findings[] | select(.kind == "straggler") | [.ranks, .cause]]'
    assert_round_trip p '[.collectives[] | [.name, .ranks, .calls, .bytes, .unmatched]]'
    assert_round_trip p .steps.count
    assert_true back/summary.json "(.steps.median_ns / $(jq .steps.median_ns p/summary.json) - 1 | fabs) < 0.001"
  done
  gpu-profile export back --format=kineto -o again
  assert_equal "$(grep -c ProfilerStep again/rank-00002.json)" "$(grep -c ProfilerStep kineto/rank-00002.json)"
}

@test "a kineto export has a real job's stacks and memory, and the report's findings" {
  gpu-profile report "$CLUSTER_ROOT/tests/fixtures/causes/saving_on_one_rank" -o p >/dev/null
  gpu-profile export p --format=kineto -o kineto
  assert_true kineto/rank-00000.json "any(.traceEvents[]; .cat == \"python\" and .name == \"causes.py:$(jq '.findings[0].where.line' p/summary.json) in save\")"
  assert_json kineto/rank-00000.json '[.traceEvents[] | select(.cat == "finding") | [.name, (.args.text | sub("^Save [^:]+: r"; "R"))]]' \
    "$(jq -c '[.findings[] | ["1. straggler", .text]]' p/summary.json)"

  rm -r p kineto
  gpu-profile report "$CLUSTER_ROOT/tests/fixtures/shared-gpu" -o p >/dev/null
  gpu-profile export p --format=kineto -o kineto
  assert_json kineto/rank-00000.json '[.traceEvents[] | select(.name == "[memory]").args["Total Allocated"]] | max' 1403676160
  assert_round_trip p '.memory | [.peak_allocated_bytes, .peak_reserved_bytes]'
}

@test "exporting twice gives the same bytes" {
  model-job p --data 12 --steps 3
  export_all p
  mkdir first
  mv "${formats[@]}" first
  export_all p
  diff -r --exclude=sqlite --exclude=traces.otf2 first . --exclude=first --exclude=p
  assert_equal "$(tail -n +2 csv | cut -d, -f1 | uniq | xargs)" "$(seq 0 11 | xargs)"
  assert_equal "$(gpu-profile export p --format=csv -o - | sort | cksum)" "$(sort csv | cksum)"
}

@test "--ranks, --from and --to select whole events, with their launches" {
  model p --data 4 --steps 20
  gpu-profile export p --format=csv -o all.csv
  local from
  from=$(jq '.ranks[1].first_ns / 1e6 + 100 | floor' p/summary.json)
  export_all p --ranks 1,3 --from "${from}ms" --to "$((from + 50))ms"
  local sums="SELECT rank, count(*), sum(duration_ns) FROM events WHERE kind = 'kernel'" expected
  expected=$(query all.csv "$sums AND rank IN (1, 3) AND start_ns < ($from + 50) * 1e6 AND start_ns + duration_ns > $from * 1e6 GROUP BY 1")
  assert_equal "$(query csv "$sums GROUP BY 1")" "$expected"
  assert_equal "$(query sqlite 'SELECT deviceId, count(*), sum(k.end - k.start) FROM CUPTI_ACTIVITY_KIND_KERNEL k
    JOIN CUPTI_ACTIVITY_KIND_RUNTIME USING (correlationId) GROUP BY 1')" "$expected"
  assert_equal "$(echo kineto/*)" "kineto/rank-00001.json kineto/rank-00003.json"
  gpu-profile export p --format=csv --from 0 --to 1h -o - --ranks 2 | diff - <(grep -E '^(rank|2),' all.csv)
}

@test "export takes the latest window and attempt unless told otherwise" {
  profile --gpu-profile-start=profiler-api sim-script start kernels=2 sync stop sleep-ms=50 start kernels=3 sync stop
  assert_equal "$(gpu-profile export p --format=csv -o - | grep -c ,kernel,)" 3
  assert_equal "$(gpu-profile export p --format=csv -o - --window 1 | grep -c ,kernel,)" 2
  rm -r p
  profile env RANK=0 sh -c 'sim-script kernels=3 sync sleep-ms=20; sim-script kernels=5'
  run -0 --separate-stderr gpu-profile export p --format=csv -o -
  assert_equal "$(grep -c ,kernel, <<<"$output")" 5
  assert_says "rank 0: earlier attempts are left out"
  run -0 --separate-stderr gpu-profile export p --format=csv -o - --to "$(jq '.ranks[0].last_ns / 1e6 + 1 | floor' p/summary.json)ms"
  assert_equal "$(grep -c ,kernel, <<<"$output")" 3
  assert_says "rank 0: this is an earlier attempt"
}

@test "export says which ranks have their kernels merged" {
  profile -N2 --gpu-profile-ranks=0 sim-train --steps 5
  run -0 --separate-stderr gpu-profile export p --format=csv -o csv
  assert_says "rank 1: computing kernels are merged into runs named [kernels]"
  assert_equal "$(query csv 'SELECT sum(kernels) FROM events GROUP BY rank')" "$(jq '.ranks[].kernels' p/summary.json)"
}

@test "the user's names stay text in every export" {
  local shown="a\"b\\,'); DROP TABLE RANKS;--é\\x0a\\x1b[2J\\xff"
  profile --job-name=$'"job\xff' sim-script push=$'a"b\\,\'); DROP TABLE RANKS;--é\n\e[2J\xff' push=' @SUM(1)' \
    'name==cmd|x' kernels=1 sync pop pop
  export_all p
  assert_equal "$(query csv "SELECT name FROM events WHERE kind NOT IN ('call', 'counter')")" "$shown"$'\n'"' @SUM(1)"$'\n'"'=cmd|x"
  assert_equal "$(query sqlite 'SELECT text FROM NVTX_EVENTS')" "$shown"$'\n @SUM(1)'
  assert_equal "$(query sqlite "SELECT value FROM META_DATA_EXPORT WHERE name = 'JOB_NAME'")" '"job\xff'
  assert_equal "$(jq -r '.traceName, (.traceEvents[] | select(.cat == "user_annotation" or .cat == "kernel").name)' kineto/*)" \
    '"job\xff'$'\n'"$shown"$'\n @SUM(1)\n=cmd|x'
  grep -qaF -- "$shown" perfetto
  grep -qaF -- "$shown" otf2/traces.def
}

@test "export refuses wrong usage, and says what is not there" {
  model-job p --steps 3
  local wrong
  for wrong in "--format=json" "--format=csv --from 5" "--format=csv --to=-1s" "--format=csv --from 2s --to 2000ms" \
    "--format=csv --to 0" "--format=csv --ranks a"; do
    # shellcheck disable=SC2086
    run -2 gpu-profile export p $wrong -o out
  done
  run -2 gpu-profile export p --format=sqlite -o -
  run -2 gpu-profile export p --format=csv -o out/
  run -1 gpu-profile export p --format=csv --ranks 1-3 -o out
  assert_output "gpu-profile: p has no recording of ranks 2-3; it has ranks 0-1"
  run -1 gpu-profile export p --format=kineto --from 1h -o out
  assert_output --partial "p has no events of ranks 0-1 in that time. Its window 1 runs from"
  run -1 gpu-profile export p --format=csv --window 4 -o out
  run -1 gpu-profile export missing --format=csv -o out
  run -1 gpu-profile export p --format=csv -o missing/out
  assert_output "gpu-profile: cannot create missing/out: No such file or directory"
  assert_equal "$(ls -A)" p
}

@test "export overwrites nothing, and leaves nothing when the disk is full" {
  model-job p --data 4
  mkdir folder small
  echo kept >file
  ln -s nowhere link
  local format taken used
  for format in "${formats[@]}"; do
    for taken in folder file link; do
      run -1 gpu-profile export p --format="$format" -o "$taken"
      assert_output "gpu-profile: $taken exists; remove it, or give -o another name"
    done
    # Sums of stacks are small, so for them the disk is full from the start.
    [[ $format == pprof || $format == folded ]] && used=64k || used=0
    run -1 unshare -rm sh -c 'mount -t tmpfs -o size=64k none small && head -c $1 /dev/zero >small/used && gpu-profile export p --format=$0 -o small/out ||
      { ls -A --ignore=used small; exit 1; }' "$format" "$used"
    assert_output --regexp '^gpu-profile: cannot write small/out: (No space left on device|database or disk is full)$'
  done
  assert_equal "$(cat file)" kept
  run -1 sh -c 'gpu-profile export p --format=csv -o - >/dev/full'
}

@test "an export that is stopped leaves nothing" {
  model-job p --data 8 --steps 300 --layers 100
  mkdir out
  gpu-profile export p --format=kineto -o out/traces &
  await compgen -G 'out/.gpu-profile-export-*/result/*'
  kill "$!"
  local ended=0
  wait "$!" || ended=$?
  assert_equal "$ended $(ls -A out)" "143 "
}
