# GP_SLURM: which Slurm is the plugin for? Sets SLURM_PREFIX, SLURM_CFLAGS, SRUN and gp_slurm_choice.
AC_DEFUN([GP_SLURM], [
  AC_ARG_WITH([slurm], [AS_HELP_STRING([--with-slurm=PREFIX], [where Slurm is installed (default: where srun is)])])
  AS_IF([test "$with_slurm" = yes], [with_slurm=])
  AS_IF([test -n "$with_slurm"], [
    SLURM_PREFIX=GP_PREFIX_OF([$with_slurm])
    SRUN=$SLURM_PREFIX/bin/srun
  ], [
    AC_PATH_PROG([SRUN], [srun], [/usr/bin/srun])
    SLURM_PREFIX=$(dirname "$(dirname "$SRUN")")
    # It may be a link, as /bin/srun is.
    test -e "$SLURM_PREFIX/include/slurm/spank.h" || SLURM_PREFIX=$(dirname "$(dirname "$(readlink -m "$SRUN")")")
  ])
  AS_IF([test "$SLURM_PREFIX" != /usr], [SLURM_CFLAGS="-isystem $SLURM_PREFIX/include"])

  # The files themselves are read, since the compiler would go on to the headers of the system's Slurm.
  gp_headers=$SLURM_PREFIX/include/slurm
  gp_number=$(sed -n 's/^#define SLURM_VERSION_NUMBER *//p' "$gp_headers/slurm_version.h" 2>/dev/null)
  AS_IF([test -e "$gp_headers/spank.h" && test -n "$gp_number"], [
    gp_slurm_choice="$(printf %d.%02d.%d $((gp_number >> 16)) $((gp_number >> 8 & 255)) $((gp_number & 255))) in $SLURM_PREFIX"
    GP_HAS_HEADER([slurm/slurm_version.h], [SLURM_VERSION_NUMBER == $gp_number], [$SLURM_CFLAGS], [], [
      GP_REFUSES([The compiler finds the headers of another Slurm before those of $gp_slurm_choice; see CPATH and CPPFLAGS.])])
    test $((gp_number >= 0x160500)) = 1 || gp_slurm_choice="$gp_slurm_choice; releases before 22.05 are untested"
    test -x "$SRUN" || gp_slurm_choice="$gp_slurm_choice; $SRUN is not there now, and jobs will need it"
  ], [test -e "$gp_headers/spank.h"], [
    GP_REFUSES([The Slurm in $SLURM_PREFIX is too old: it has no slurm_version.h. Releases from 22.05 on are supported.])
  ], [test -n "$with_slurm"], [
    GP_REFUSES([--with-slurm=$with_slurm holds no Slurm: its headers, such as spank.h, are not in $gp_headers.])
  ], [
    GP_LACKS([Slurm's headers], [libslurm-dev or slurm-smd-dev], [slurm-devel])
    test "$SLURM_PREFIX" = /usr || GP_REFUSES([$SRUN has no headers in $gp_headers. To use another Slurm, give --with-slurm.])
  ])
  AC_SUBST([SLURM_PREFIX])
  AC_SUBST([SLURM_CFLAGS])
])
