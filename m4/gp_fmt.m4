# GP_FMT: is fmt a library of the system's, or unpacked headers? Sets FMT_CFLAGS and FMT_LIBS.
AC_DEFUN([GP_FMT], [
  AS_IF([test "$gp_has_unpacked_fmt" = yes], [
    FMT_CFLAGS=-DFMT_HEADER_ONLY FMT_LIBS=
    GP_NEED_HEADER([fmt/format.h], [FMT_VERSION >= 80100], [fmt 8.1], [--with-headers has an older one], [the same])
  ], [
    GP_NEED_LIBRARY([FMT], [fmt >= 8.1], [fmt 8.1], [libfmt-dev], [fmt-devel (RHEL 8: --with-headers)])
  ])
  # fmt 8 refuses its format.h once a string has been formatted with core.h alone, as happens within a unit.
  GP_HAS_HEADER([fmt/core.h], [FMT_VERSION < 90000], [$FMT_CFLAGS], [FMT_CFLAGS="$FMT_CFLAGS -include fmt/format.h"], [],
    [whether fmt is older than 9])
])
