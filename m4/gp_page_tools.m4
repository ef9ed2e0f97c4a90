# GP_PAGE_TOOLS: can the pages' scripts be bundled? Sets ESBUILD and NODE_PATH.
# A release's tarball has the bundles, so it builds without these.
AC_DEFUN([GP_PAGE_TOOLS], [
  AC_ARG_VAR([ESBUILD], [the bundler of the pages' scripts])
  AC_ARG_VAR([NODE_PATH], [the folder with d3-array and d3-scale (default: /usr/share/nodejs)])
  AC_PATH_PROG([ESBUILD], [esbuild], [esbuild])
  : "${NODE_PATH:=/usr/share/nodejs}"
  AS_IF([test ! -e "$srcdir/report-page.inc"], [
    AC_MSG_CHECKING([whether esbuild finds d3-array and d3-scale])
    AS_IF([echo 'export * as a from "d3-array"; export * as s from "d3-scale"' |
        NODE_PATH=$NODE_PATH "$ESBUILD" --bundle --main-fields=module >/dev/null 2>&AS_MESSAGE_LOG_FD],
      [AC_MSG_RESULT([yes])],
      [AC_MSG_ERROR([the pages need esbuild, node-d3-array and node-d3-scale; install them, or build a release's tarball])])
  ])
])
