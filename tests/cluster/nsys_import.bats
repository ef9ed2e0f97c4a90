#!/usr/bin/env bats
# gpu-profile import of Nsight Systems' SQLite: made-up exports, a real one, and our own.
# shellcheck disable=SC2016  # jq's variables

# bats file_tags=untimed

load helpers

# Usage: export_of FILE SCRIPT...   tests/fixtures/nsys/job.sql describes the job.
export_of() { "$CLUSTER_ROOT/tests/fixtures/nsys/make-export" "$@"; }

# Usage: only PID   SQL that leaves the GPU work of one process.
only() { printf "DELETE FROM CUPTI_ACTIVITY_KIND_%s WHERE globalPid >> 24 & 16777215 != $1;" KERNEL MEMCPY; }
on_host() { echo "UPDATE TARGET_INFO_SYSTEM_ENV SET value = '$1' WHERE name = 'Hostname'"; }
variables() { printf "INSERT INTO META_DATA_CAPTURE VALUES ('PROCESS_0:ENVIRONMENT_VARIABLE', '%s');" "$@"; }
later_by() { echo "UPDATE TARGET_INFO_SESSION_START_TIME SET utcEpochNs = utcEpochNs + $1"; }

# Usage: import PATH...   Imports into the folder p, and expects success.
import() {
  rm -rf p
  run --separate-stderr gpu-profile import "$@" -o p
  [[ $status -eq 0 ]] || fail "import exited with $status:"$'\n'"$stderr"
}

# Usage: refuses TEXT PATH...
refuses() {
  run -1 --separate-stderr gpu-profile import -o made/p -- "${@:2}"
  assert_says "$1"
  [[ ! -e made ]]
}

# Usage: assert_job_figures   The first process waits 4 ms in each of 8 all-reduces, which transfer for 1 ms.
assert_job_figures() {
  assert_json p/summary.json '[.ranks[] | [.pid, .kernels, .compute_ns, .wait_ns, .transfer_ns, .copy_ns]] | sort' \
    '[[100,16,24000000,32000000,8000000,80000],[101,16,24000000,0,8000000,80000]]'
}

# Usage: assert_round_trip PROFILE
assert_round_trip() {
  local file figures='{ranks: [.ranks[]? | del(.placement, .ending, .rank_source, .clocks, .gpus)], clocks: [.clocks | arrays[] | .host],
    window, steps, step_table, shares, ranges, framework_ranges, collectives, kernel_table, copy_table, call_table}'
  rm -rf before out.sqlite
  gpu-profile report "$1" -o before >/dev/null
  gpu-profile export "$1" --format=sqlite -o out.sqlite
  import out.sqlite
  for file in before/summary.json before/ranks/*.json; do
    diff <(jq "$figures" "$file") <(jq "$figures" "p/${file#before/}")
  done
}

@test "a real export of two GPUs has the figures that were worked out for it, and its ranges" {
  local data=$CLUSTER_ROOT/../shared/data/nsys
  [[ -d $data ]] || skip "no ../shared/data"
  import "$data"
  assert_equal "$(jq -cs '[.[].kernel_table[]] | [(map(.calls) | add), (map(.total_ns) | add)]' p/ranks/*.json)" '[3442,44829522]'
  assert_equal "$(jq -s '[.[].ranges[].calls] | add' p/ranks/*.json)" 16782
  assert_json p/summary.json '[.ranks[] | [.host, .pid, .gpus[0].device]]' '[["modal",111,0],["modal",112,1]]'
  assert_true p/ranks/rank-00000.json 'any(.ranges[]; .path == ["aten::linear", "aten::matmul", "aten::mm"] and .kernels > 0)'
  assert_true p/ranks/rank-00000.json 'all(.ranges[].path[]; contains("op_id") | not)'
}

@test "the processes of one file become ranks, with their steps, collectives, ranges, operators and GPUs" {
  export_of job.sqlite job
  import job.sqlite
  assert_says "numbered by their GPUs"
  assert_job_figures
  assert_problems p
  assert_json p/summary.json '[.steps.median_ns, .findings[0].kind, .findings[0].ranks, .findings[0].range]' '[10000000,"straggler",[1],"load"]'
  assert_json p/summary.json '[.ranks[].gpus[] | [.pci, .uuid]]' '[["0000:1a:00.0","GPU-aaaa"],["0000:2b:00.0","GPU-bbbb"]]'
  assert_json p/ranks/rank-00001.json '[.collectives[] | [.name, .ranks, .calls, .bytes]]' '[["AllReduce",2,8,8000000]]'
  assert_json p/ranks/rank-00001.json '[.ranges[] | select(.kernels > 0) | .path[-1]] | any(startswith("aten::mm, sizes"))' true
  assert_json p/ranks/rank-00001.json '.operator_table[0] | [.name, .calls, .flops]' '["aten::mm",8,524288]'
  assert_equal "$(rows p kernel 2,8 | grep gemm | tally)" "16 _Z4gemmILi4EEvPf 8x128"
  assert_equal "$(rows p call 2 | tally | xargs)" "32 cudaLaunchKernel 16 cudaMemcpyAsync 16 cudaStreamSynchronize"
  assert_equal "$(rows p event-wait 3 | tally)" "16 9"
  assert_json p/summary.json .run.command '"torchrun train.py --api-key REDACTED"'
  run -1 grep -q hunter <(dump-recording p/recordings/*.gpurec) p/summary.json p/report.html
}

@test "a file for each rank is numbered by its environment or its name, and put on one clock" {
  mkdir job
  export_of job/a.sqlite job "$(only 101)" "$(on_host n2)" "$(variables 'SLURM_PROCID="1"' 'SLURM_NTASKS="3"')"
  export_of job/b.sqlite job "$(only 100)" "$(variables 'SLURM_PROCID="0"' 'SLURM_NTASKS="3"')"
  gzip job/b.sqlite
  import job
  assert_job_figures
  assert_json p/summary.json '[.ranks[] | [.rank, .host]]' '[[0,"n1"],[1,"n2"]]'
  assert_problems p missing-ranks wall-clocks

  export_of rank1.db job "$(only 100)"
  export_of rank0.db job "$(only 101)" "$(on_host n2)" "$(later_by 700000000)"
  import rank1.db rank0.db
  assert_job_figures
  assert_json p/summary.json '[.ranks[].pid]' '[101,100]'
  assert_true p/summary.json '.problems[] | select(.kind == "clocks-shifted") | .text | contains("700 ms")'

  mv rank0.db first.db
  refuses "rank1.db and first.db are not ranks of one job" rank1.db first.db
  import job/a.sqlite job/../job/a.sqlite "$(cp job/a.sqlite copy.sqlite && echo copy.sqlite)"
  assert_says "copy.sqlite is the same export as job/a.sqlite"
}

@test "what differs among the versions and the options of an export changes no figure" {
  local blob="x'0100000000000000''0500000100000000''1000000000000000''2000000000000000''1032547698badcfe''40420f0000000000'"
  export_of old.sqlite job "ALTER TABLE META_DATA_EXPORT RENAME TO EXPORT_META_DATA; DROP TABLE META_DATA_CAPTURE;
    DROP TABLE TARGET_INFO_CUDA_DEVICE; ALTER TABLE CUPTI_ACTIVITY_KIND_KERNEL DROP mangledName;
    CREATE TABLE s AS SELECT * FROM StringIds; DROP TABLE StringIds; ALTER TABLE s RENAME TO StringIds;
    UPDATE NVTX_EVENTS SET jsonText = NULL"
  import old.sqlite
  assert_job_figures
  assert_says "--include-json=true"
  assert_json p/summary.json '[.ranks[].gpus[] | [.name, .pci]] | unique' '[["NVIDIA H100 80GB HBM3",null]]'

  export_of blobs.sqlite job "CREATE TABLE NVTX_PAYLOAD_SCHEMA_ENTRIES (schemaId, idx, type, name, offset);
    INSERT INTO NVTX_PAYLOAD_SCHEMA_ENTRIES VALUES (16777221, 0, 18, 'NCCL communicator ID', NULL), (16777221, 1, 22, 'Message size [bytes]', 8);
    UPDATE NVTX_EVENTS SET jsonText = NULL, binaryData = ${blob//\'\'/} WHERE textId = 10"
  import blobs.sqlite
  assert_equal "$(rows p nccl 2,3,5 | tally)" "16 ncclAllReduce fedcba9876543210 1000000"
}

@test "a trimmed export keeps its matches, its clock and its imported ranges" {
  # The second process has lost one call more than the first, and both have kept the making of their communicator.
  local from='CASE global%s >> 24 & 1 WHEN 0 THEN 1010000000 ELSE 1020000000 END'
  export_of cut.sqlite job "DELETE FROM CUPTI_ACTIVITY_KIND_RUNTIME WHERE start < ${from/\%s/Tid};
    DELETE FROM NVTX_EVENTS WHERE start BETWEEN 1000000000 AND ${from/\%s/Tid};
    DELETE FROM CUPTI_ACTIVITY_KIND_KERNEL WHERE start < 1010000000; DELETE FROM CUPTI_ACTIVITY_KIND_MEMCPY"
  import cut.sqlite
  # Six all-reduces have their calls in both.
  assert_json p/summary.json '[.ranks[] | [.wait_ns, .unmatched_ns]]' '[[24000000,5000000],[0,1000000]]'

  local table shifts=()
  for table in CUPTI_ACTIVITY_KIND_{KERNEL,MEMCPY,RUNTIME,SYNCHRONIZATION} NVTX_EVENTS; do
    shifts+=("UPDATE $table SET start = start + 1750000000000000000, end = end + 1750000000000000000")
  done
  export_of rank0.sqlite job "$(only 100)"
  export_of rank1.sqlite job "$(only 101)" "${shifts[@]}" "DROP TABLE META_DATA_EXPORT;
    UPDATE NVTX_EVENTS SET eventType = eventType + 11 WHERE eventType IN (59, 60)"
  import rank0.sqlite rank1.sqlite
  assert_job_figures
  assert_json p/ranks/rank-00001.json '[.ranges[] | select(.path[-1] | test("^(step|load)")) | .calls]' '[8,8]'
}

@test "ranges that never ended, graphs, and events with no valid time" {
  export_of job.sqlite job "INSERT INTO NVTX_EVENTS (start, end, eventType, text, globalTid)
      SELECT column1, column2, 59, column3, tid FROM processes, (VALUES (1000000001, NULL, 'open'),
        (1000000002, 3000000000, 'to the end'), (501000000003, 502000000000, 'on the other clock')) WHERE r = 0;
    CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE AS SELECT 1079000000 AS start, 1079500000 AS end, pid AS globalPid, 4 AS graphId FROM processes;
    INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL (start, end, globalPid)
      SELECT column1, column2, pid FROM processes, (VALUES (5, 4), (1e9, 9223372036854775807), (-9e18, 1e9), (NULL, 1), (1e17, 1e17))"
  import job.sqlite
  assert_true p/summary.json '.window.stop_ns < 81000000 and (.problems[] | select(.kind == "unreadable-recording") | .text | contains("5 in job.sqlite"))'
  assert_json p/ranks/rank-00000.json '[.ranges[] | select(.path[-1] == "on the other clock") | .path[-3:]]' '[["open","to the end","on the other clock"]]'
  assert_json p/ranks/rank-00000.json '[.kernels, (.kernel_table[] | select(.name == "[CUDA graph 4]") | .total_ns)]' '[17,500000]'
}

@test "samples of Python name the line, and those of a C program the function" {
  export_of python.sqlite job python
  import python.sqlite
  assert_json p/summary.json '.findings[0].where | [.function, .file, .line]' '["tokenize","/home/ann/data.py",88]'
  assert_json p/summary.json '.findings[0].where.stack[0].function' '"<module>"'
  export_of native.sqlite job native
  import native.sqlite
  assert_json p/summary.json '.findings[0] | [.reason, .where.function]' '["io","load_mesh"]'
  assert_equal "$(rows p allocation 2,4 | tally | xargs)" "16 device -3000000 16 device 3000000"
}

@test "MPI gives the ranks, and its collectives and messages are matched" {
  export_of job.sqlite job mpi
  import job.sqlite
  assert_json p/summary.json '[.ranks[].pid]' '[101,100]'
  assert_json p/ranks/rank-00001.json '[.collectives[] | select(.name | test("MPI_(Allr|Wait|Sendr)")) | [.name, .bytes, .wait_ns]] | sort' \
    '[["MPI_Allreduce",256,1600000],["MPI_Sendrecv",2048,0],["MPI_Waitall",null,800000]]'
}

@test "a report gets the command that converts it" {
  mkdir job
  echo 'NVIDIA Tegra Profiler Report 1.' | tee "it's 1.nsys-rep" job/0.nsys-rep job/1.nsys-rep >-renamed
  refuses "nsys export --type sqlite --include-json=true --output 'it'\\''s 1.sqlite' 'it'\\''s 1.nsys-rep'" "it's 1.nsys-rep"
  refuses "--output ./-renamed.sqlite ./-renamed" -renamed
  refuses "--output job/0.sqlite job/0.nsys-rep" job
  export_of job/0.sqlite job
  import job
  assert_says "--output job/1.sqlite job/1.nsys-rep"
  [[ $stderr != *0.nsys-rep* ]]
  assert_problems p unreadable-recording
}

@test "a file that cannot be used is refused with its cause" {
  export_of job.sqlite job
  touch empty.sqlite
  refuses "empty.sqlite is empty" empty.sqlite
  head -c 9000 job.sqlite >cut.sqlite
  refuses "cut.sqlite is cut short: it has 9000 of" cut.sqlite
  gzip <job.sqlite | head -c 1000 >cut.gz
  refuses "cut.gz is cut short: its gzip data ends early" cut.gz
  echo hello >text.sqlite
  refuses "text.sqlite is not an export of Nsight Systems: it is no SQLite database" text.sqlite
  printf 'PK\3\4' >job.zip
  refuses "or nsys export --type sqlite wrote, as they are or compressed with gzip" job.zip
  rm job.zip
  export_of other.db 'CREATE TABLE runs (id)'
  refuses "other.db is not an export of Nsight Systems: it has none of its tables" other.db
  export_of idle.sqlite job "$(only 0)"
  refuses "idle.sqlite has no GPU work" idle.sqlite
  export_of nameless.sqlite job 'DROP TABLE StringIds'
  refuses "nameless.sqlite has kernels without their names" nameless.sqlite
  export_of joined.sqlite job "INSERT INTO StringIds VALUES (0, 'other'); UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET shortName = 'gemm'"
  refuses "joined.sqlite has kernels without their names" joined.sqlite
  refuses "One profile cannot have both" job.sqlite "$CLUSTER_ROOT/tests/fixtures/kineto/new.json"
  import .
  assert_says "passed over 1 file with no trace: ./other.db"
  assert_job_figures
}

@test "nothing that a file defines is run, and nothing is written to it or beside it" {
  local table=CUPTI_ACTIVITY_KIND_MEMSET
  export_of view.sqlite job "CREATE VIEW $table AS WITH RECURSIVE n (start) AS (SELECT 1 UNION ALL SELECT start FROM n) SELECT * FROM n"
  refuses "its $table is a view or a virtual table" view.sqlite
  export_of virtual.sqlite job "CREATE VIRTUAL TABLE $table USING fts4 (start)"
  refuses "its $table is a view or a virtual table" virtual.sqlite
  export_of generated.sqlite job "CREATE TABLE $table (end, start AS (length(zeroblob(end))))"
  refuses "its $table has a generated column" generated.sqlite
  # Each sample would read a whole table that has lost its key.
  export_of slow.sqlite job native "ALTER TABLE SAMPLING_CALLCHAINS RENAME TO old; CREATE TABLE SAMPLING_CALLCHAINS AS SELECT * FROM old;
    WITH RECURSIVE n (i) AS (SELECT 1000 UNION ALL SELECT i + 1 FROM n WHERE i < 6000) INSERT INTO SAMPLING_CALLCHAINS SELECT i, 24, 23, 1 FROM n;
    INSERT INTO COMPOSITE_EVENTS SELECT id, 1005000000 + id, tid FROM SAMPLING_CALLCHAINS, processes"
  refuses "far more work to read than a real file of its size" slow.sqlite

  mkdir 'a?b#c%41'
  export_of job.sqlite job 'CREATE VIEW harmless AS SELECT 1; PRAGMA journal_mode = WAL'
  cp job.sqlite 'a?b#c%41/file:x'
  import 'a?b#c%41'
  assert_job_figures
  assert_equal "$(ls -A 'a?b#c%41')" file:x
  cmp job.sqlite 'a?b#c%41/file:x'
}

@test "our own export imports back to the same figures" {
  export_of job.sqlite job
  gpu-profile import job.sqlite -o imported >/dev/null
  assert_round_trip imported
  assert_round_trip "$CLUSTER_ROOT/tests/fixtures/format-1/cuda-kernels"
}

@test "our own export still says what its recordings lacked" {
  local filter='[.complete, [.problems[] | .kind, .ranks], .findings[0].cost_total_ns, .ranks[].ending]' hang
  for hang in absent differ; do
    assert_round_trip "$CLUSTER_ROOT/tests/fixtures/hangs/$hang"
    assert_json p/summary.json "$filter" "$(jq -c "$filter" before/summary.json)"
    assert_json p/summary.json '.findings[0].kind' '"hang"'
  done
  SIM_CUPTI_DROP=7 gpu-profile run -o dropping -- sim-script kernels=10
  assert_round_trip dropping
  assert_json p/summary.json '[.complete, .ranks[0].dropped, .problems[].kind]' '[false,7,"records-dropped"]'
}
