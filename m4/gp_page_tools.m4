# GP_PAGE_TOOLS: can the pages' scripts be bundled? Sets ESBUILD and NODE_PATH.
# A release's tarball has the bundles, so it builds without these.
AC_DEFUN([GP_PAGE_TOOLS], [
  AC_ARG_VAR([ESBUILD], [the bundler of the pages' scripts])
  AC_ARG_VAR([NODE_PATH], [the folder with d3-array and d3-scale (default: /usr/share/nodejs)])
  AC_PATH_PROG([ESBUILD], [esbuild], [esbuild])
  : "${NODE_PATH:=/usr/share/nodejs}"
  AS_IF([test ! -e "$srcdir/report-page.inc"], [
    AC_MSG_CHECKING([whether esbuild and d3 make the page])
    AS_IF([NODE_PATH=$NODE_PATH $SHELL "$srcdir/core/report/page/assemble" "$ESBUILD" "$srcdir/core/report/page/report" \
        >/dev/null 2>&AS_MESSAGE_LOG_FD],
      [AC_MSG_RESULT([yes])],
      [AC_MSG_RESULT([no])
       command -v "$ESBUILD" >/dev/null || GP_LACKS([esbuild], [esbuild], [none; build a release's tarball])
       AS_IF([command -v "$ESBUILD" >/dev/null || test ! -d "$NODE_PATH/d3-scale"], [
         GP_LACKS([d3-array 3 and d3-scale], [node-d3-array node-d3-scale], [none; build a release's tarball])])])
  ])
])
