# GP_REQUIRE_HEADER(HEADER, DEBIAN-PACKAGE, [CPPFLAGS]): is the header there? Stops if not.
AC_DEFUN([GP_REQUIRE_HEADER], [
  AC_MSG_CHECKING([for $1])
  gp_saved_CPPFLAGS=$CPPFLAGS
  CPPFLAGS="$CPPFLAGS $3"
  AC_PREPROC_IFELSE([AC_LANG_SOURCE([[#include <$1>]])],
    [AC_MSG_RESULT([yes])],
    [AC_MSG_ERROR([$1 was not found; it comes with $2])])
  CPPFLAGS=$gp_saved_CPPFLAGS
])
