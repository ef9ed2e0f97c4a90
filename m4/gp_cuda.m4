# GP_CUDA: where are the headers of CUDA, CUPTI and NVTX3? Sets CUDA_PREFIX and CUDA_CFLAGS.
# Nothing is linked against them: the collector finds CUPTI when it runs.
AC_DEFUN([GP_CUDA], [
  AC_ARG_WITH([cuda], [AS_HELP_STRING([--with-cuda=PREFIX], [the CUDA toolkit, 12.9 or later (default: /usr/local/cuda)])])
  CUDA_PREFIX=${with_cuda:-${CUDA_HOME:-/usr/local/cuda}}
  CUDA_CFLAGS="-isystem $CUDA_PREFIX/include -isystem $CUDA_PREFIX/extras/CUPTI/include"
  GP_REQUIRE_HEADER([cupti.h], [the CUDA toolkit; give --with-cuda, or use scripts/build], [$CUDA_CFLAGS])
  GP_REQUIRE_HEADER([nvtx3/nvToolsExtPayload.h], [CUDA 12.9 and later; scripts/build fetches it], [$CUDA_CFLAGS])
  AC_SUBST([CUDA_PREFIX])
  AC_SUBST([CUDA_CFLAGS])
])
