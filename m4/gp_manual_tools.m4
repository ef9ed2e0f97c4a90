# GP_MANUAL_TOOLS: can the manual be typeset? Sets SCDOC. A release's tarball has the result, so it builds without.
AC_DEFUN([GP_MANUAL_TOOLS], [
  AC_PATH_PROG([SCDOC], [scdoc], [scdoc])
  AS_IF([test ! -e "$srcdir/man/gpu-profile.1.roff" && ! command -v "$SCDOC" >/dev/null],
    [GP_LACKS([scdoc], [scdoc], [scdoc])])
])
