# What is missing is collected, so that one run names all of it.

# GP_LACKS(WHAT, DEBIAN-PACKAGE, RHEL-PACKAGE): the build cannot do without this.
AC_DEFUN([GP_LACKS], [gp_lacking="$gp_lacking
$(printf '  %-24s %-30s %s' "$1" "$2" "$3")"])

# GP_REFUSES(SENTENCE): an option is wrong.
AC_DEFUN([GP_REFUSES], [gp_refused="$gp_refused
$1"])

# GP_LEAVES_OUT(PART, WHAT, DEBIAN-PACKAGE, RHEL-PACKAGE): the build goes on without that part.
AC_DEFUN([GP_LEAVES_OUT], [gp_left_out="$gp_left_out
  $1, for lack of $2
    Debian, Ubuntu: $3; RHEL: $4"])

AC_DEFUN([GP_STOP_IF_LACKING], [
  AS_IF([test -n "$gp_lacking"], [gp_lacking="
These are missing, or older than the version given:
$(printf '  %-24s %-30s %s' '' 'Debian, Ubuntu' 'RHEL, with EPEL and CRB')$gp_lacking"])
  AS_IF([test -n "$gp_refused$gp_lacking"], [AC_MSG_ERROR([$PACKAGE_NAME cannot be built yet.$gp_refused$gp_lacking
$srcdir/docs/building.md says what to install on each system.])])
])
