#!/usr/bin/env bats
# gpu-profile export --table, and the manual's example that reads it into pandas.
# shellcheck disable=SC2016  # jq's variables

# bats file_tags=untimed

load helpers

# Usage: table NAME [OPTION...]   That table of the profile p, as JSON objects of text in the file 'found'.
table() {
  gpu-profile export p --format=csv --table="$1" "${@:2}" -o - >table.csv
  python3 -c 'import csv, json, sys; json.dump(list(csv.DictReader(open("table.csv", newline=""), strict=True, restkey="!")), sys.stdout)' >found
}

@test "every table that a real profile lists can be written, and has the figures of the reports" {
  gpu-profile report "$CLUSTER_ROOT/tests/fixtures/causes/saving_on_one_rank" -o p >/dev/null
  run -2 gpu-profile export p --format=csv --table=nothing -o -
  local name names
  mapfile -t names < <(sed -E "s/.*The job's are //; s/\. Each rank's are /, /; s/;.*//; s/, /\n/g" <<<"$output")
  assert [ "${#names[@]}" -gt 30 ]
  for name in "${names[@]}"; do
    table "$name"
    assert_true found 'all(has("!") or any(.[]; . == null) | not)'
  done

  table kernel_table
  assert_json found 'map([.rank, .name, .calls, .total_ns])' \
    "$(jq -sc '[.[] | .rank as $rank | .kernel_table[] | [$rank, .name, .calls, .total_ns] | map(tostring)]' p/ranks/*.json)"
  table findings
  assert_json found 'map([.text, (.["where.line"] | tonumber), (.ranks | fromjson)])' "$(jq -c '.findings | map([.text, .where.line, .ranks])' p/summary.json)"
  table step_table --ranks 1
  assert_json found 'map(.idle_ns | tonumber)' "$(jq -c '.step_table | map(.idle_ns)' p/ranks/rank-00001.json)"
  table ranks --ranks 1
  assert_json found 'map(.host)' '["n2"]'
  run -1 gpu-profile export p --format=csv --table=operator_table -o -
  assert_output "gpu-profile: p has no table operator_table: what it is made from was not recorded"
}

@test "a table has no column that only draws or words another, and one with no rows has its header" {
  model-job p --steps 8
  table critical_path
  assert_json found '.[0] | keys_unsorted' '["rank","range_path","range","what","reason","length_ns"]'
  table ranges
  assert_true found '.[0] | has("path") and (has("name") | not)'
  assert_equal "$(gpu-profile export p --format=csv --table=steps.outliers -o -)" step,length_ns
}

@test "a job that was only watched has its tables" {
  model-job p --option with watch
  cp "$CLUSTER_ROOT"/tests/fixtures/watch-1/recordings/* p/recordings
  gpu-profile report p >/dev/null
  table watch.history
  assert_json found 'map(.steps | tonumber) | add' 1000
  table alerts
  assert_json found 'map(.text)' "$(jq -c '.alerts | map(.text | gsub("\n"; "\\x0a"))' p/summary.json)"
}

@test "a name stays text in a table, and wrong usage is refused" {
  profile sim-script $'name==cmd|"a",b' kernels=1 sync
  table kernel_table
  assert_json found '.[0].full_name' "\"'=cmd|\\\"a\\\",b\""
  run -2 gpu-profile export p --format=sqlite --table=ranks -o out
  assert_output --partial "--table is only for --format=csv"
  run -2 gpu-profile export p --format=csv --table=ranks --from=1s -o out
  assert_output --partial "a table is of the whole window"
}

@test "the manual's example reads the ranks, the kernels and the findings into pandas" {
  model-job p --slow-cause host --slow-rank 1 --slow-ms 8
  gpu-profile report p >/dev/null
  run -0 /usr/bin/python3 "$CLUSTER_ROOT/docs/read_into_pandas.py" p
  assert_line --regexp "^1 +$(jq '.ranks[1] | .compute_ns / .span_ns * 1000 | round / 1000' p/summary.json)0* "
  assert_line "straggler: $(jq -r '.findings[0].text' p/summary.json)"
  assert_equal "$(sed -n '/^```python/,/^```$/{//!p}' "$CLUSTER_ROOT/docs/export.md")" "$(sed -n '/^import io/,$p' "$CLUSTER_ROOT/docs/read_into_pandas.py")"
}
