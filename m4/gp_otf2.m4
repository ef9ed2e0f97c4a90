# GP_OTF2: can 'export --format=otf2' be built? Sets OTF2_CFLAGS, OTF2_LIBS and the conditional WITH_OTF2.
AC_DEFUN([GP_OTF2], [
  AC_ARG_WITH([otf2],
    [AS_HELP_STRING([--without-otf2], [leave out the export to OTF2 @<:@default: build it if the library is found@:>@])],
    [], [with_otf2=check])
  gp_has_otf2=no
  AS_IF([test "$with_otf2" != no], [
    PKG_CHECK_MODULES([OTF2], [otf2 >= 3.0], [gp_has_otf2=yes; GP_RUN_PATH([OTF2_LIBS])], [
      AS_IF([test "$with_otf2" = check],
        [GP_LEAVES_OUT([export --format=otf2], [OTF2 3.0], [libotf2-trace-dev (not 22.04)], [none])],
        [GP_LACKS([OTF2 3.0], [libotf2-trace-dev (not 22.04)], [none; see PKG_CONFIG_PATH])])])])
  AM_CONDITIONAL([WITH_OTF2], [test "$gp_has_otf2" = yes])
])
