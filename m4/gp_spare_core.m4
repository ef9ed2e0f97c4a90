# GP_SPARE_CORE: Autoconf removes a file named core after each check and at the end, and complains of our
# folder of that name. This rm passes over it.
AC_DEFUN([GP_SPARE_CORE], [
  rm() {
    for gp_argument; do
      shift
      test "$gp_argument" = core || set -- "$[@]" "$gp_argument"
    done
    command rm "$[@]"
  }
])
