# GP_SIMDJSON: where is simdjson? Sets SIMDJSON_CFLAGS and SIMDJSON_LIBS. Ubuntu 22.04's 1.0 has no file for pkg-config.
AC_DEFUN([GP_SIMDJSON], [
  PKG_CHECK_MODULES([SIMDJSON], [simdjson], [GP_RUN_PATH([SIMDJSON_LIBS])], [
    AC_MSG_CHECKING([for simdjson without pkg-config])
    SIMDJSON_LIBS=-lsimdjson
    gp_saved_LIBS=$LIBS
    LIBS=$SIMDJSON_LIBS
    AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <simdjson.h>]],
        [[static_assert(simdjson::SIMDJSON_VERSION_MAJOR >= 1);
          return simdjson::validate_utf8("", 0);]])],
      [AC_MSG_RESULT([yes])],
      [AC_MSG_RESULT([no])
       GP_LACKS([simdjson 1.0], [libsimdjson-dev], [simdjson-devel])])
    LIBS=$gp_saved_LIBS
  ])
])
