#!/usr/bin/env bats
# Stacks of C++ and Fortran programs, built with -O2 and no frame pointers, on the simulated GPU.

load helpers

sources=$BATS_TEST_DIRNAME/../programs/native

# Usage: compile COMPILER ARGUMENT...
compile() {
  "$@" -O2 -Wl,--no-as-needed,--disable-new-dtags,-rpath,"$CLUSTER_BUILD/tests/lib" \
    "$CLUSTER_BUILD"/tests/lib/{libcuda.so.1,libcupti.so.13}
}

setup_file() {
  command -v g++ >/dev/null || skip "there is no compiler"
  export SOLVER=$CLUSTER_TEST_FOLDER/solver WITHOUT_CALL=$CLUSTER_TEST_FOLDER/without-call
  compile g++ -g -o "$SOLVER" "$sources/solver.cpp"
  g++ -o "$WITHOUT_CALL" "$sources/without_call.cpp"
}

# Usage: at FILE MARK FUNCTION   The frame of the line that has that mark.
at() { echo "$1:$(grep -n "line: $2\$" "$sources/$1" | cut -d: -f1) in $3"; }

# Usage: stacks call|sample   Of the profile p.
stacks() { dump-stacks p/recordings/*.gpurec | awk -F'\t' -v kind="$1" '$1 == kind' | cut -f3-; }

# Usage: assert_stack call|sample FRAME...   Some stack has those frames in a row, and lacks no outer ones.
assert_stack() {
  local frames
  frames=$(printf ' > %s' "${@:2}")
  stacks "$1" | grep ^whole | grep -F "$frames" >/dev/null || fail "no $1 has$frames"$'\n'"$(stacks "$1" | tally)"
}

need_perf() { ! rows p fact | grep ^perf.refusal >/dev/null || skip "perf_event_open is forbidden here"; }

in_solve() { echo "$(at solver.cpp main main) > $(at solver.cpp "calls $1" solve)"; }

@test "a C++ program's call sites, sleeps and computing have function, file and line" {
  profile "$SOLVER"
  assert_problems p
  assert_stack call "$(in_solve advance)" "$(at solver.cpp advance solver::advance)"
  assert_equal "$(stacks call | grep -c 'libcupti\|collector')" 0
  assert_stack sample "$(in_solve rest)" "$(at solver.cpp rest solver::rest)"
  need_perf
  assert_stack sample "$(in_solve refine)" "$(at solver.cpp refine solver::Mesh::refine)" \
    "$(at solver.cpp smooth solver::Mesh::smooth)"
}

@test "without perf there are still call sites and blocked stacks, and the profile is complete" {
  profile "$WITHOUT_CALL" refuse perf_event_open "$SOLVER"
  assert_json p/summary.json '[.complete, .problems]' '[true,[]]'
  assert_regex "$(rows p fact | grep ^perf.refusal)" 'perf_event_(paranoid is|open failed: Operation not permitted)'
  assert_stack call "$(in_solve advance)" "$(at solver.cpp advance solver::advance)"
  assert_stack sample "$(in_solve rest)" "$(at solver.cpp rest solver::rest)"
  assert_equal "$(stacks sample | grep -c smooth)" 0
}

@test "a sandbox that kills for the calls that we need does not harm the job" {
  profile "$WITHOUT_CALL" kill perf_event_open "$SOLVER" briefly
  assert_problems p
  assert_regex "$(rows p fact)" perf.refusal
  rm -r p
  profile "$WITHOUT_CALL" kill process_vm_readv "$SOLVER" briefly
  assert_problems p stacks-no-native
  assert_json p/summary.json '[.complete, .ranks[0].kernels]' '[true,15]'
}

@test "no-stacks records no call sites either" {
  profile --gpu-profile=no-stacks "$SOLVER" briefly
  assert_equal "$(dump-stacks p/recordings/*.gpurec)" ""
}

@test "a Fortran program's procedures have the names that its author gave them" {
  command -v gfortran >/dev/null || skip "there is no gfortran"
  compile gfortran -g -o ocean "$sources/ocean.f90"
  profile ./ocean
  assert_stack call "$(at ocean.f90 'calls advect' ocean)" "$(at ocean.f90 advect advect)"
  need_perf
  assert_stack sample "$(at ocean.f90 'calls mix' ocean)" "$(at ocean.f90 mix mix_layers)"
}

@test "names come from a separate debug file, or from symbols, and never from another build" {
  cp "$SOLVER" solver
  profile ./solver briefly
  objcopy --only-keep-debug solver solver.debug
  objcopy --strip-all --add-gnu-debuglink=solver.debug solver
  assert_stack call "$(in_solve advance)" "$(at solver.cpp advance solver::advance)"

  objcopy --strip-debug "$SOLVER" solver
  assert_stack call "main (solver)" "solve (solver)" "solver::advance (solver)"

  has_only_addresses() { assert_equal "$(stacks call | grep -o '[^[:space:]]* (solver)\|solver.cpp' | cut -c1-2 | sort -u)" 0x; }
  objcopy --strip-all "$SOLVER" solver
  has_only_addresses
  compile g++ -g -fno-inline -o solver "$sources/solver.cpp"
  has_only_addresses
  rm solver
  mkfifo solver
  has_only_addresses
  gpu-profile report p
}

@test "a program with no build id is named until its file changes" {
  compile g++ -g -Wl,--build-id=none -no-pie -o solver "$sources/solver.cpp"
  profile ./solver briefly
  assert_stack call "$(in_solve advance)" "$(at solver.cpp advance solver::advance)"
  touch solver
  assert_equal "$(stacks call | grep -c solver.cpp)" 0
}

@test "with native-stacks, and only then, a library's frames follow those of Python" {
  compile g++ -g -shared -fPIC -o libsolver.so "$sources/solver.cpp"
  printf '%s\n' 'import ctypes' 'def train():' '    ctypes.CDLL("./libsolver.so").solve(30)' 'train()' >train.py
  profile python3 train.py
  assert_equal "$(dump-stacks p/recordings/*.gpurec | grep -c solver)" 0
  rm -r p
  profile --gpu-profile=native-stacks python3 train.py
  local stack
  stack=$(stacks sample | grep -F "$(at solver.cpp 'calls rest' solve) > $(at solver.cpp rest solver::rest)" | sort -u)
  assert_regex "$stack" $'^whole\ttrain.py:4 in <module> > train.py:3 in train > '
  refute_regex "$stack" 'PyEval|\((lib)?python'
}
