# GP_HAS_HEADER(HEADER, CONDITION, CPPFLAGS, IF-SO, IF-NOT, [QUESTION]): is the header there, with macros that meet
# the condition?
AC_DEFUN([GP_HAS_HEADER], [
  AC_MSG_CHECKING([m4_default([$6], [for $1])])
  gp_saved_CPPFLAGS=$CPPFLAGS
  CPPFLAGS="$3 $CPPFLAGS"
  AC_PREPROC_IFELSE([AC_LANG_SOURCE([[#include <$1>
#if !($2)
#error not the version that is needed
#endif]])], [gp_has_header=yes], [gp_has_header=no])
  CPPFLAGS=$gp_saved_CPPFLAGS
  AC_MSG_RESULT([$gp_has_header])
  AS_IF([test "$gp_has_header" = yes], [$4], [$5])
])

# GP_NEED_HEADER(HEADER, CONDITION, WHAT, DEBIAN-PACKAGE, RHEL-PACKAGE)
AC_DEFUN([GP_NEED_HEADER], [GP_HAS_HEADER([$1], [$2], [], [], [GP_LACKS([$3], [$4], [$5])])])

# GP_NEED_LIBRARY(NAME, MODULES, WHAT, DEBIAN-PACKAGE, RHEL-PACKAGE): sets NAME_CFLAGS and NAME_LIBS.
AC_DEFUN([GP_NEED_LIBRARY], [PKG_CHECK_MODULES([$1], [$2], [GP_RUN_PATH([$1_LIBS])], [GP_LACKS([$3], [$4], [$5])])])

# GP_RUN_PATH(VARIABLE): makes each -L in it hold at run time too. Slurm starts the plugin and the agents
# without the modules that were loaded for the build.
AC_DEFUN([GP_RUN_PATH], [
  test "$cross_compiling" = yes || for gp_flag in $$1; do
    AS_CASE([$gp_flag],
      [-L/usr/lib | -L/usr/lib64 | -L/usr/lib/*-linux-gnu*], [],
      [-L/*], [$1="$$1 -Wl,-rpath,$(echo "$gp_flag" | cut -c3-)"])
  done
])

# GP_PREFIX_OF(OPTION-VALUE): the folder as an absolute path, since the build runs elsewhere and keeps it.
AC_DEFUN([GP_PREFIX_OF], [$(realpath --canonicalize-missing --no-symlinks -- "$1")])
