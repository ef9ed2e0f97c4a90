# GP_SLURM: which Slurm is the plugin for? Sets SLURM_PREFIX, SLURM_CFLAGS and SRUN.
AC_DEFUN([GP_SLURM], [
  AC_ARG_WITH([slurm], [AS_HELP_STRING([--with-slurm=PREFIX], [where Slurm is installed (default: where srun is)])])
  AS_IF([test -n "$with_slurm"], [SRUN=$with_slurm/bin/srun], [AC_PATH_PROG([SRUN], [srun], [/usr/bin/srun])])
  SLURM_PREFIX=$(dirname "$(dirname "$SRUN")")
  AS_CASE([$SLURM_PREFIX], [/usr|/], [], [SLURM_CFLAGS="-isystem $SLURM_PREFIX/include"])
  GP_REQUIRE_HEADER([slurm/spank.h], [libslurm-dev; or give --with-slurm], [$SLURM_CFLAGS])
  AC_SUBST([SLURM_PREFIX])
  AC_SUBST([SLURM_CFLAGS])
])
