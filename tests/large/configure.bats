#!/usr/bin/env bats
# What configure chooses, what it refuses, and how it says so.

load ../cluster/helpers

configure() { "$CLUSTER_ROOT/configure" --disable-dependency-tracking "$@"; }
setting() { sed -n "s/^$1 = *//p" "${2:-.}/Makefile" | xargs; }

setup_file() {
  CUDA_HOME=$(setting CUDA_PREFIX "$CLUSTER_BUILD")
  export CUDA_HOME
}

# Usage: site_slurm FOLDER NUMBER   This machine's Slurm under that prefix, with another version.
site_slurm() {
  mkdir -p "$1"/{bin,include}
  cp "$(command -v srun)" "$1/bin"
  cp -r "$(setting SLURM_PREFIX "$CLUSTER_BUILD")/include/slurm" "$1/include"
  sed -i "s/\(define SLURM_VERSION_NUMBER\) .*/\1 $2/" "$1/include/slurm/slurm_version.h"
}

@test "one run names all that is missing or too old, with its packages" {
  mkdir -p old/json/include/nlohmann old/cli/include/CLI
  printf '#define NLOHMANN_JSON_VERSION_%s\n' 'MAJOR 3' 'MINOR 6' >old/json/include/nlohmann/json.hpp
  printf '#define CLI11_VERSION_%s\n' 'MAJOR 1' 'MINOR 8' >old/cli/include/CLI/Version.hpp
  run -1 configure --quiet --with-headers=old --with-otf2 PKG_CONFIG_LIBDIR=/nowhere CXXFLAGS=-std=c++17 CUDA_HOME=/nowhere
  local row
  for row in 'g++ 11|g++|gcc-c++' 'Open MPI 4|libopenmpi-dev|openmpi-devel' 'zstd 1.4|libzstd-dev|libzstd-devel' \
    'fmt 8.1|libfmt-dev|fmt-devel' 'hwloc 2.0|libhwloc-dev|hwloc-devel' 'zlib|zlib1g-dev|zlib-devel' \
    'elfutils 0.175|libdw-dev|elfutils-devel' 'SQLite 3.26|libsqlite3-dev|sqlite-devel' \
    'nlohmann json 3.10|nlohmann-json3-dev|json-devel' 'CLI11 2.1|libcli11-dev|cli11-devel' \
    'OTF2 3.0|libotf2-trace-dev' "CUDA 12.9 (--with-cuda)|NVIDIA's cuda-toolkit"; do
    assert grep -qF "|$row" <(sed -E 's/  +/|/g' <<<"$output")
  done
  refute_output --regexp 'cereal|xxHash|Slurm'
  assert [ ! -e Makefile ]
}

@test "a checkout asks for the tools of the page and the manual" {
  [[ ! -e $CLUSTER_ROOT/report-page.inc ]] || skip "a tarball has what they make"
  mkdir empty
  run -1 configure --quiet ESBUILD=/nowhere SCDOC=/nowhere NODE_PATH="$PWD/empty"
  assert_line --regexp '^  esbuild +esbuild '
  assert_line --regexp '^  d3-array .* node-d3-array node-d3-scale '
  assert_line --regexp '^  scdoc +scdoc '
}

@test "a prefix that holds no such thing is refused, though the system has one" {
  mkdir empty
  run -1 configure --quiet --with-slurm=empty --with-cuda=empty --with-mpi=empty --with-headers=empty CPPFLAGS="-I$CUDA_HOME/include"
  assert_line "--with-slurm=empty holds no Slurm: its headers, such as spank.h, are not in $PWD/empty/include/slurm."
  assert_line --partial "--with-cuda=empty holds no CUDA 12.9 or later: it lacks cupti.h, "
  assert_line --partial "--with-mpi=empty holds no Open MPI"
  assert_line --partial "--with-headers=empty holds no unpacked library"
  refute_output --partial "These are missing"
}

@test "the srun on PATH is not matched with the headers of another Slurm" {
  site_slurm site 0x180b05
  run -1 configure --quiet --with-slurm=/usr CPPFLAGS="-I$PWD/site/include"
  assert_line --partial "The compiler finds the headers of another Slurm"
  rm -r site/include
  PATH=$PWD/site/bin:$PATH run -1 configure --quiet
  assert_line --partial "$PWD/site/bin/srun has no headers in $PWD/site/include/slurm."
}

@test "it ends by saying which Slurm, Open MPI and CUDA it chose" {
  site_slurm site 0x180b05
  mkdir -p cuda/targets/x86_64-linux cuda/targets/sbsa-linux core
  ln -s "$CUDA_HOME/include" cuda/targets/x86_64-linux
  ln -s "$CUDA_HOME/include" cuda/targets/sbsa-linux
  local target=x86_64-linux cuda
  [[ $(uname -m) != aarch64 ]] || target=sbsa-linux
  cuda=$(awk '$2 == "CUDA_VERSION" { print int($3 / 1000) "." $3 % 1000 / 10 }' "$CUDA_HOME/include/cuda.h")
  run -0 configure --with-slurm=site --with-cuda=cuda --prefix=/opt/profiler
  assert_line --index -5 "  Slurm     24.11.5 in $PWD/site"
  assert_line --index -4 --partial "  Open MPI  $(pkg-config --modversion ompi-c) in "
  assert_line --index -3 "  CUDA      $cuda in $PWD/cuda/targets/$target/include"
  assert_line --index -1 "  prefix    /opt/profiler"
  refute_output --partial "cannot remove"
  assert_equal "$(setting SRUN) $(setting SLURM_CFLAGS)" "$PWD/site/bin/srun -isystem $PWD/site/include"
}

@test "a compiler for Arm gets the headers in targets/sbsa-linux" {
  command -v aarch64-linux-gnu-g++ >/dev/null || skip "needs g++-aarch64-linux-gnu"
  mkdir -p cuda/targets/{x86_64,sbsa}-linux/include
  ln -s "$CUDA_HOME"/include/* cuda/targets/sbsa-linux/include
  # Libraries for Arm may be missing.
  run configure --host=aarch64-linux-gnu --with-cuda=cuda
  assert_line "checking for CUDA's headers in $PWD/cuda... yes"
  run -1 configure --quiet --with-cuda=cuda
  assert_line --partial "--with-cuda=cuda holds no CUDA"
}
