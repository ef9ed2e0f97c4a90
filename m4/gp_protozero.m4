# GP_PROTOZERO: can the exports for Perfetto and pprof be built? Sets the conditional WITH_PROTOZERO.
AC_DEFUN([GP_PROTOZERO], [
  GP_HAS_HEADER([protozero/version.hpp], [PROTOZERO_VERSION_CODE >= 10700], [], [gp_has_protozero=yes], [
    gp_has_protozero=no
    GP_LEAVES_OUT([export --format=perfetto and pprof], [protozero 1.7], [libprotozero-dev], [--with-headers])])
  AM_CONDITIONAL([WITH_PROTOZERO], [test "$gp_has_protozero" = yes])
])
