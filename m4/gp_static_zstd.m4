# GP_STATIC_ZSTD: can zstd go inside the collector, which must bring all that it needs into any
# container? Sets ZSTD_CFLAGS, ZSTD_LIBS and COLLECTOR_ZSTD_LIBS.
AC_DEFUN([GP_STATIC_ZSTD], [
  PKG_CHECK_MODULES([ZSTD], [libzstd >= 1.4])
  AC_MSG_CHECKING([whether libzstd.a links into a shared object])
  gp_saved_LIBS=$LIBS
  COLLECTOR_ZSTD_LIBS="-Wl,-Bstatic $ZSTD_LIBS -Wl,-Bdynamic"
  LIBS="-fPIC -shared -Wl,--exclude-libs,ALL $COLLECTOR_ZSTD_LIBS"
  AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <zstd.h>]], [[return !ZSTD_createCCtx();]])],
    [AC_MSG_RESULT([yes])],
    [AC_MSG_RESULT([no; profiled containers will need libzstd.so])
     COLLECTOR_ZSTD_LIBS=$ZSTD_LIBS])
  LIBS=$gp_saved_LIBS
  AC_SUBST([COLLECTOR_ZSTD_LIBS])
])
