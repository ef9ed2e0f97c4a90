# GP_STATIC_ZSTD: can zstd go inside the collector, which must bring all that it needs into any
# container? Sets ZSTD_CFLAGS, ZSTD_LIBS and COLLECTOR_ZSTD_LIBS.
AC_DEFUN([GP_STATIC_ZSTD], [
  GP_NEED_LIBRARY([ZSTD], [libzstd >= 1.4], [zstd 1.4], [libzstd-dev], [libzstd-devel])
  AC_MSG_CHECKING([whether libzstd.a links into a shared object])
  gp_saved_LIBS=$LIBS gp_saved_CPPFLAGS=$CPPFLAGS
  CPPFLAGS="$CPPFLAGS $ZSTD_CFLAGS"
  COLLECTOR_ZSTD_LIBS="-Wl,-Bstatic $ZSTD_LIBS -Wl,-Bdynamic"
  LIBS="-fPIC -shared -Wl,--exclude-libs,ALL $COLLECTOR_ZSTD_LIBS"
  AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <zstd.h>]], [[return !ZSTD_createCCtx();]])],
    [AC_MSG_RESULT([yes])],
    [AC_MSG_RESULT([no])
     GP_LEAVES_OUT([zstd inside the collector (profiled containers will need libzstd.so.1)], [libzstd.a], [libzstd-dev], [none])
     COLLECTOR_ZSTD_LIBS=$ZSTD_LIBS])
  LIBS=$gp_saved_LIBS CPPFLAGS=$gp_saved_CPPFLAGS
  AC_SUBST([COLLECTOR_ZSTD_LIBS])
])
