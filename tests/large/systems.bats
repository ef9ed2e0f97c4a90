#!/usr/bin/env bats
# A release's tarball, built with the compilers and libraries of other systems; scripts/lib/systems.sh installs those.
# shellcheck disable=SC2016

load ../cluster/helpers

systems=$CLUSTER_BUILD/systems

setup_file() {
  [[ -e $systems/.installed ]] || skip "needs scripts/test --all"
  # Each test compiles the product.
  export BATS_TEST_TIMEOUT=3600 CCACHE_DIR=${CCACHE_DIR:-$CLUSTER_BUILD/ccache}
  make --silent -C "$CLUSTER_BUILD" distdir distdir="$systems/source"
}

# Usage: build_on SYSTEM CONFIGURE-OPTION...   Installs into $prefix, and leaves what configure said in $output.
build_on() {
  local system=$systems/$1 folder=$systems/$1-build
  prefix=$systems/$1-installed
  rm -rf "$prefix"
  mkdir -p "$folder"
  # Only that system's libraries can be found, and the tools for the page and the manual fail.
  run -0 env -C "$folder" PKG_CONFIG_LIBDIR="$system/lib/pkgconfig" ../source/configure --prefix="$prefix" \
    --with-cuda="$(sed -n 's/^CUDA_PREFIX = //p' "$CLUSTER_BUILD/Makefile")" --with-mpi="$system" \
    CXX="ccache $system/bin/x86_64-conda-linux-gnu-g++" CXXFLAGS='-O0 -pipe' CPPFLAGS="-isystem $system/include" \
    ESBUILD=/bin/false SCDOC=/bin/false "${@:2}"
  make --silent -C "$folder" -j "${BUILD_JOBS:-$(nproc)}" install >/dev/null
}

# Usage: assert_profiles_a_job SYSTEM   With that system's Open MPI and libraries, and no LD_LIBRARY_PATH.
assert_profiles_a_job() {
  PATH=$prefix/bin:${PATH//"$CLUSTER_BUILD:"/} run -0 --separate-stderr "$CLUSTER_ROOT/scripts/cluster" \
    --plugstack "$prefix/share/slurm-gpu-profile/gpu-profile.conf" -- \
    srun -N2 --gpus-per-node=1 --gpu-profile --gpu-profile-output=p sim-train --steps 5 --step-ms 10
  assert_says "2 of 2 ranks on 2 nodes"
  assert_ranks p nccl 0@n1 1@n2
  assert_true p/summary.json '.steps.count == 5 and (.clocks | length) == 2 and .problems == []'
  run -0 ldd "$prefix/lib/slurm-gpu-profile/gpu-profile-agent"
  local library
  for library in mpi hwloc zstd dw; do assert_line --regexp "lib$library\.so.* => $systems/$1/"; done
  assert [ -s "$prefix/share/man/man1/gpu-profile.1" ]
}

# Usage: assert_reads_as_this_build FORMAT...   Reports, imports and those exports are the same, byte for byte.
assert_reads_as_this_build() {
  local program format fixtures=$CLUSTER_ROOT/tests/fixtures
  "$fixtures/nsys/make-export" job.sqlite job
  for program in "$(command -v gpu-profile)" "$prefix/bin/gpu-profile"; do
    mkdir out
    "$program" report p >out/job.txt
    "$program" import "$fixtures/kineto/new.json" -o kineto >/dev/null
    "$program" import job.sqlite -o nsys >/dev/null
    cp kineto/summary.json out/kineto.json
    cp nsys/summary.json out/nsys.json
    rm -r kineto nsys
    for format; do "$program" export --format="$format" -o "out/$format" p >/dev/null; done
    if [[ -e ours ]]; then mv out theirs; else mv out ours; fi
  done
  diff -r ours theirs
}

@test "with RHEL 9's versions it builds and profiles a job, and says which exports it lacks" {
  build_on rhel-9
  assert_line --regexp '^  compiler .* 11\.4\.0$'
  assert_line "  Open MPI  4.1.1 in $systems/rhel-9, with $systems/rhel-9/bin/mpirun"
  assert_line --partial "export --format=perfetto and pprof, for lack of protozero"
  assert_line --partial "containers will need libzstd.so.1"
  assert_profiles_a_job rhel-9
  assert_reads_as_this_build csv kineto folded
  run -1 --separate-stderr "$prefix/bin/gpu-profile" export --format=perfetto -o trace p
  assert_says "built without --format=perfetto. Install the headers of protozero"
  run -1 --separate-stderr "$prefix/bin/gpu-profile" export --format=otf2 -o trace p
  assert_says "built without --format=otf2. Install OTF2 3.0"
}

@test "with Ubuntu 22.04's versions it builds and profiles a job" {
  build_on ubuntu-22.04 LDFLAGS="-L$systems/ubuntu-22.04/lib"
  assert_line --regexp '^  compiler .* 11\.4\.0$'
  assert_line "checking for simdjson without pkg-config... yes"
  assert_profiles_a_job ubuntu-22.04
  assert_reads_as_this_build csv kineto folded perfetto
}

@test "with RHEL 8's versions and unpacked headers it builds and profiles a job" {
  build_on rhel-8 --with-headers="$systems/unpacked"
  assert_profiles_a_job rhel-8
  assert_reads_as_this_build csv kineto folded perfetto
  refute grep libfmt <(ldd "$prefix/bin/gpu-profile")
}
