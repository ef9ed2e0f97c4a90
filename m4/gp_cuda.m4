# GP_CUDA: where are the headers of CUDA, CUPTI and NVTX3? Sets CUDA_PREFIX, CUDA_CFLAGS and gp_cuda_choice.
# Nothing is linked against them: the collector finds CUPTI when it runs.
AC_DEFUN([GP_CUDA], [
  AC_ARG_WITH([cuda],
    [AS_HELP_STRING([--with-cuda=PREFIX], [the CUDA toolkit, 12.9 or later (default: CUDA_HOME, or /usr/local/cuda)])])
  AS_IF([test "$with_cuda" = yes], [with_cuda=])
  CUDA_PREFIX=GP_PREFIX_OF([${with_cuda:-${CUDA_HOME:-/usr/local/cuda}}])
  gp_folders="$CUDA_PREFIX/include $CUDA_PREFIX/extras/CUPTI/include"
  # Where include is no link into targets, as in a toolkit for another processor.
  AS_CASE([$($CXX -dumpmachine)], [aarch64*], [gp_targets="sbsa-linux aarch64-linux"], [gp_targets=x86_64-linux])
  for gp_target in $gp_targets; do
    gp_folder=$CUDA_PREFIX/targets/$gp_target/include
    AS_IF([test -d "$gp_folder" && test ! "$gp_folder" -ef "$CUDA_PREFIX/include"], [gp_folders="$gp_folder $gp_folders"; break])
  done

  # The files themselves are looked for, since the compiler would go on to the headers of the system's CUDA.
  AC_MSG_CHECKING([for CUDA's headers in $CUDA_PREFIX])
  gp_absent=
  for gp_header in cupti.h cuda_runtime_api.h crt/host_defines.h nvtx3/nvToolsExtPayload.h cuda.h; do
    gp_found=$(for gp_folder in $gp_folders; do ls "$gp_folder/$gp_header" 2>/dev/null && break; done)
    test -n "$gp_found" || gp_absent="${gp_absent:+$gp_absent, }$gp_header"
  done
  AS_IF([test -z "$gp_absent"], [
    AC_MSG_RESULT([yes])
    gp_number=$(sed -n 's/^#define CUDA_VERSION  *//p' "$gp_found")
    gp_cuda_choice="$((gp_number / 1000)).$((gp_number % 1000 / 10)) in $(dirname "$gp_found")"
  ], [
    AC_MSG_RESULT([no])
    GP_REFUSES([${with_cuda:+--with-cuda=}${with_cuda:-$CUDA_PREFIX} holds no CUDA 12.9 or later: it lacks $gp_absent.])
    test -n "$with_cuda" || GP_LACKS([CUDA 12.9 (--with-cuda)], [NVIDIA's cuda-toolkit], [NVIDIA's cuda-toolkit])
  ])
  CUDA_CFLAGS=
  for gp_folder in $gp_folders; do
    # That one would come before the C++ library's own headers, and break them.
    test "$gp_folder" = /usr/include || CUDA_CFLAGS="${CUDA_CFLAGS:+$CUDA_CFLAGS }-isystem $gp_folder"
  done
  AC_SUBST([CUDA_PREFIX])
  AC_SUBST([CUDA_CFLAGS])
])
