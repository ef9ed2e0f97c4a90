# shellcheck shell=bash
# Builds with clang's sanitizers, in folders of their own inside the ordinary build's.
# shellcheck source=scripts/lib/dependencies.sh
source "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/dependencies.sh"

# Usage: wrap_slurm KIND FOLDER   Writes the programs of Slurm that load the plugin. They get ASan's runtime
# before any other library, and pass the sanitizers' options on to the agents, whose environment is new.
wrap_slurm() {
  local name real runtime loader start log="log_path=$2/reports/report"
  runtime=$(clang++-14 -print-file-name="libclang_rt.asan-$(uname -m).so")
  loader=$(ldd /bin/sh | grep -o '/[^ ]*/ld-[^ ]*')
  mkdir -p "$2/bin"
  for name in srun sbatch salloc slurmd; do
    real=$(PATH=$PATH:/usr/sbin command -v "$name")
    # Only slurmstepd is to inherit the runtime: pgrep, for one, hangs with it.
    start=("$loader" --preload "$runtime")
    [[ $name != slurmd ]] || start=(LD_PRELOAD="$runtime")
    [[ $1 == address ]] || start=()
    printf '#!/bin/bash\nexec env%s "$@"\n' "$(printf ' %q' ASAN_OPTIONS="$log detect_leaks=0" TSAN_OPTIONS="$log" \
      UBSAN_OPTIONS="$log print_stacktrace=1" "${start[@]}" "$real")" >"$2/bin/$name"
    chmod +x "$2/bin/$name"
  done
}

# Usage: build_sanitized address|thread   Sets $sanitized to the folder.
# The first also has UBSan, the C++ library's assertions, and the counters that guide libFuzzer.
build_sanitized() {
  local flags="-O1 -gline-tables-only -fno-omit-frame-pointer -w -fsanitize=$1" options=() cuda runtimes
  install_packages clang-14 libclang-rt-14-dev lld llvm-14
  sanitized=$build/$1-sanitizer
  if [[ $1 == address ]]; then
    # Slurm's programs load the plugin, and can be given only a shared runtime.
    flags+=",undefined,fuzzer-no-link -fno-sanitize=vptr,function -shared-libsan"
    flags+=" -D_GLIBCXX_ASSERTIONS"
  fi
  install_build_packages
  wrap_slurm "$1" "$sanitized/slurm"
  runtimes=$(clang++-14 -print-runtime-dir)
  # A sanitizer cannot see into a C++ runtime of the collector's own.
  [[ -e $sanitized/Makefile ]] || options=(--disable-werror --with-slurm="$sanitized/slurm" CXX=clang++-14 CXXFLAGS="$flags"
    LDFLAGS="-fuse-ld=lld -Wl,-z,undefs -Wl,-rpath,$runtimes" LIBS=-l:libstdc++.so.6)
  cuda=$(find_cuda)
  CUDA_HOME=$cuda GPU_PROFILE_BUILD=$sanitized "$root/scripts/build" "${options[@]}"
}
