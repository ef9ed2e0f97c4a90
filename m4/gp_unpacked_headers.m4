# GP_UNPACKED_HEADERS: are there libraries that the admin has unpacked, for lack of a package? Puts their headers
# first in CPPFLAGS. Sets gp_has_unpacked_fmt.
AC_DEFUN([GP_UNPACKED_HEADERS], [
  AC_ARG_WITH([headers], [AS_HELP_STRING([--with-headers=FOLDER],
    [a folder with unpacked releases of fmt, CLI11, nlohmann json, cereal or protozero, to use before the system's])])
  gp_has_unpacked_fmt=no
  AS_IF([test -n "$with_headers" && test "$with_headers" != no], [
    gp_flags=
    for gp_folder in "GP_PREFIX_OF([$with_headers])"/*/include; do
      test ! -d "$gp_folder" || gp_flags="$gp_flags-isystem $gp_folder "
      test ! -e "$gp_folder/fmt/format.h" || gp_has_unpacked_fmt=yes
    done
    test -n "$gp_flags" || GP_REFUSES([--with-headers=$with_headers holds no unpacked library: there is no $with_headers/*/include.])
    CPPFLAGS=$gp_flags$CPPFLAGS
  ])
])
