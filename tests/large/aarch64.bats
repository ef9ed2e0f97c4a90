#!/usr/bin/env bats
# What scripts/build-aarch64 has built, under emulation.
# shellcheck disable=SC2016

load ../cluster/helpers

# shellcheck disable=SC2034
BATS_TEST_TIMEOUT=3600

# The unit tests of these files need calls that qemu-aarch64 lacks, or measure memory, which it adds to.
needs_kernel=(growth threads unwinder)

setup_file() {
  export CROSS=$CLUSTER_BUILD/aarch64 SYSROOT=$CLUSTER_BUILD/aarch64-sysroot PYTHONDONTWRITEBYTECODE=1
  [[ -x $CROSS/gpu-profile ]] || fail "run scripts/build-aarch64 first"
}

# Usage: emulated PROGRAM ARGUMENT...   With pages of 64 kB, as Grace has.
emulated() { qemu-aarch64 -L "$SYSROOT" -cpu neoverse-n1 -p 65536 "$@"; }

# Usage: compile ARGUMENT...
compile() { aarch64-linux-gnu-g++ -std=c++20 -O2 -g -mbranch-protection=standard "$@"; }

booted() { "$CLUSTER_ROOT/tests/large/boot" aarch64 "$@"; }

# Usage: write_all PROFILE FOLDER COMMAND...   The reports and the exports, by that gpu-profile.
write_all() {
  local profile=$1 folder=$2 format
  shift 2
  # A report names its folder.
  rm -rf built
  mkdir built
  cp -r "$profile/recordings" built
  "$@" report built >built/printed
  for format in csv folded; do "$@" export --format=$format -o built/export.$format built 2>/dev/null; done
  mv built "$folder"
}

# Usage: assert_same_reports PROFILE
assert_same_reports() {
  rm -rf by-x86-64 by-aarch64
  write_all "$1" by-x86-64 gpu-profile
  write_all "$1" by-aarch64 emulated "$CROSS/gpu-profile"
  assert_true by-aarch64/summary.json '.ranks[0].kernels > 0'
  diff -r by-x86-64 by-aarch64 | cut -c 1-300 >differences
  assert_equal "$(head -n 40 differences)" ""
}

@test "the collector needs only glibc 2.17" {
  local collector=$CROSS/libgpu-profile-collector.so
  assert_equal "$(aarch64-linux-gnu-objdump -p "$collector" | awk '/NEEDED/ && !/lib(c|m|dl|pthread)\.so|ld-linux/')" ""
  assert_equal "$(aarch64-linux-gnu-objdump -T "$collector" | grep -o 'GLIBC_[0-9.]*' | sort -uV)" GLIBC_2.17
}

@test "no multiplication is fused with an addition, which would round differently" {
  aarch64-linux-gnu-objdump -d "$CROSS/gpu-profile" >code
  grep -qw fmul code
  run -1 grep -m 5 -wE 'fn?m(add|sub)|fml[as]' code
}

@test "the unit tests pass with pages of 64 kB" {
  assert_equal "$(emulated "$SYSROOT/usr/bin/python3" -c 'import mmap; print(mmap.PAGESIZE)')" 65536
  for file in "$CLUSTER_ROOT"/tests/unit/*_test.cpp; do
    name=$(basename "$file" _test.cpp)
    [[ " ${needs_kernel[*]} " != *" $name "* ]] || continue
    CUDA_HOME=$SYSROOT/cuda/nvidia/cu13 CK_RUN_CASE=$name CK_TIMEOUT_MULTIPLIER=10 run -0 emulated "$CROSS/tests/bin/unit-tests"
    assert_output --regexp 'Checks: [1-9]'
  done
}

@test "the unit tests that read threads and memory pass on an arm64 kernel" {
  run -0 booted sh -c 'for name; do CK_RUN_CASE=$name unit-tests || exit; done' - "${needs_kernel[@]}"
  assert_equal "$(grep -c '^100%: Checks: [1-9]' <<<"$output")" "${#needs_kernel[@]}"
}

@test "each Python that does not describe itself has the same layout as on x86-64" {
  for include in "$PYTHONS"/3.{9,10,11,12}/include/python3.*; do
    cc -I"$include" -I"$include/internal" "$CLUSTER_ROOT/tests/large/python_offsets.c" -o here
    aarch64-linux-gnu-gcc -I"$include" -I"$include/internal" "$CLUSTER_ROOT/tests/large/python_offsets.c" -o there
    # The GIL has two mutexes, which are larger there. The collector takes their size from the C library.
    assert_equal "$(emulated ./there)" "$(./here | sed 's/^gil.size=208$/gil.size=224/')"
  done
}

@test "a redirected library still has its branches checked" {
  # Debian 12's start files would take away the library's mark.
  compile -shared -fPIC -nostdlib -x c++ -o libmarked.so - <<<'extern "C" int answer() { return 1; }'
  compile -I"$CLUSTER_ROOT" -x c++ -o redirects - -x none "$CROSS"/lib{vendor,base}.a -Wl,--gc-sections <<'END'
#include <dlfcn.h>
#include <fstream>
#include <iostream>
#include "core/vendor/redirect.hpp"
int ours() { return 2; }
int main() {
  void* library = dlopen("./libmarked.so", RTLD_NOW);
  gpu_profile::redirect_export({"answer", ours}, dlsym(library, "answer"));
  std::cout << reinterpret_cast<int (*)()>(dlsym(library, "answer"))() << '\n' << std::ifstream("/proc/self/smaps").rdbuf();
}
END
  run -0 booted ./redirects
  assert_line --index 0 2
  assert_regex "$(sed -n '/r-xp.*libmarked/,/^VmFlags/p' <<<"$output" | grep ^VmFlags)" '^VmFlags:[a-z ]* bt $'
}

@test "a C++ program's call sites, sleeps and computing have their lines" {
  compile -o solver "$CLUSTER_ROOT/tests/programs/native/solver.cpp" \
    -Wl,--no-as-needed,--disable-new-dtags,-rpath,"$CROSS/tests/lib" "$CROSS"/tests/lib/{libcuda.so.1,libcupti.so.13}
  run -0 booted gpu-profile run -o p -- ./solver
  assert_problems p
  dump-stacks p/recordings/*.gpurec >stacks
  at='solver.cpp:[0-9]+ in'
  for stack in "call:advance" "sample:rest" "sample:Mesh::refine > $at solver::Mesh::smooth"; do
    grep -qP "^${stack%%:*}\t.*whole\t.* > $at main > $at solve > $at solver::${stack#*:}" stacks ||
      fail "no stack is $stack:"$'\n'"$(cut -f 1,3- stacks | tally)"
  done
  assert_same_reports p
}

@test "Python's stacks and states are read" {
  run -0 booted python3 "$CLUSTER_ROOT/tests/programs/own_stacks.py"
  assert_output 1311
  # The shared folder can hold no FIFO.
  run -0 booted sh -c 'cd /tmp && gpu-profile run -o "$OLDPWD/p" -- python3 "$0" states 2>"$OLDPWD/log"' "$CLUSTER_ROOT/tests/programs/sampled.py"
  assert_problems p
  assert_sampled_states p "$output"
}

@test "a job that is recorded on aarch64 has the same reports on x86-64" {
  run -0 booted gpu-profile run -o p -- sim-train --steps 20 --slow-rank 0 --slow-ms 10
  assert_json p/summary.json '[.complete, .ranks[].kernels]' '[true,360]'
  assert_one_launch_each p
  assert_same_reports p
}

@test "jobs that are recorded on x86-64 have the same reports on aarch64" {
  profile -N2 -n4 sim-train --steps 20 --slow-rank 2 --slow-ms 10
  model-job modelled --data 2 --tensor 2 --stages 2 --steps 12 --noise 0.05 --slow-cause gpu --slow-rank 3 --slow-ms 9
  for profile in p modelled "$CLUSTER_ROOT"/tests/fixtures/{format-1/{counters,pytorch-ddp},causes/few_workers,hangs/absent}; do
    echo "$profile"
    assert_same_reports "$profile"
  done
}
