# shellcheck shell=bash
# Builds with clang's sanitizers, in folders of their own inside the ordinary build's.
# shellcheck source=scripts/lib/dependencies.sh
source "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/dependencies.sh"

# Usage: prepare_slurm   Sets $cluster_environment, and writes an srun that passes it on to the agents.
# ASan's runtime comes into Slurm's programs only with the plugin: loaded first, it makes them hang at times.
# slurmstepd does not find its options in the environment then, so a library has them. Slurm and Open MPI leak.
prepare_slurm() {
  local folder=${sanitized:?}/slurm log asan
  log=log_path=$folder/reports/report
  asan="$log detect_leaks=0 verify_asan_link_order=0"
  mkdir -p "$folder/bin"
  printf 'const char* __%s_default_options(void) { return "%s"; }\n' asan "$asan" ubsan "$log print_stacktrace=1" |
    clang-14 -shared -fPIC -x c -o "$folder/options.so" -
  cluster_environment=(LD_PRELOAD="$folder/options.so" ASAN_OPTIONS="$asan"
    TSAN_OPTIONS="$log suppressions=$root/scripts/lib/tsan-suppressions")
  printf '#!/bin/bash\nexec env%s "$@"\n' "$(printf ' %q' "${cluster_environment[@]}" "$(command -v srun)")" >"$folder/bin/srun"
  chmod +x "$folder/bin/srun"
}

# Usage: write_inlining_header FILE   The linker keeps one copy of an inline function. So unless the operators of
# a time are inlined, a folder with -fwrapv may get UBSan's check for overflow, and one without may lose it.
write_inlining_header() {
  [[ -e $1 ]] || cat >"$1" <<'END'
#include <sstream>
#pragma clang attribute push(__attribute__((always_inline)), apply_to = function)
#include <chrono>
#pragma clang attribute pop
END
}

# Usage: build_sanitized address|thread   Sets $sanitized to the folder, and $cluster_environment.
# The first also has UBSan, the C++ library's assertions, and the counters that guide libFuzzer.
build_sanitized() {
  local flags="-O1 -gline-tables-only -fno-omit-frame-pointer -w -fsanitize=$1" options=() cuda runtimes
  install_packages clang-14 libclang-rt-14-dev lld llvm-14
  sanitized=$build/$1-sanitizer
  # Without it our sized operator delete is hidden, and the C++ library frees our blocks with the sanitizer's.
  flags+=" -fsized-deallocation"
  # As g++ defines it, and clang 14 does not.
  [[ $1 != thread ]] || flags+=" -D__SANITIZE_THREAD__"
  if [[ $1 == address ]]; then
    # Slurm's programs load the plugin, and can be given only a shared runtime.
    flags+=",undefined,fuzzer-no-link -fno-sanitize=vptr,function -shared-libsan"
    flags+=" -D_GLIBCXX_ASSERTIONS -include $sanitized/inlining.hpp"
    mkdir -p "$sanitized"
    write_inlining_header "$sanitized/inlining.hpp"
  fi
  install_build_packages
  prepare_slurm
  runtimes=$(clang++-14 -print-runtime-dir)
  # A sanitizer cannot see into a C++ runtime of the collector's own.
  [[ -e $sanitized/Makefile ]] || options=(--disable-werror --with-slurm="$sanitized/slurm" CXX=clang++-14 CXXFLAGS="$flags"
    LDFLAGS="-fuse-ld=lld -Wl,-z,undefs -Wl,-rpath,$runtimes" LIBS=-l:libstdc++.so.6)
  cuda=$(find_cuda)
  CUDA_HOME=$cuda GPU_PROFILE_BUILD=$sanitized "$root/scripts/build" "${options[@]}"
}
