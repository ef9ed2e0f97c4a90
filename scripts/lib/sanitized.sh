# shellcheck shell=bash
# Builds with clang's sanitizers, in folders of their own inside the ordinary build's.
# shellcheck source=scripts/lib/dependencies.sh
source "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/dependencies.sh"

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
  runtimes=$(clang++-14 -print-runtime-dir)
  # A sanitizer cannot see into a C++ runtime of the collector's own.
  [[ -e $sanitized/Makefile ]] || options=(--disable-werror CXX=clang++-14 CXXFLAGS="$flags"
    LDFLAGS="-fuse-ld=lld -Wl,-z,undefs -Wl,-rpath,$runtimes" LIBS=-l:libstdc++.so.6)
  cuda=$(find_cuda)
  CUDA_HOME=$cuda GPU_PROFILE_BUILD=$sanitized "$root/scripts/build" "${options[@]}"
}
