# GP_OPEN_MPI: which Open MPI do the agents use? Sets MPI_CFLAGS, MPI_LIBS, MPIRUN and gp_mpi_choice.
AC_DEFUN([GP_OPEN_MPI], [
  AC_ARG_WITH([mpi], [AS_HELP_STRING([--with-mpi=PREFIX], [where Open MPI is installed (default: where pkg-config finds it)])])
  AS_IF([test "$with_mpi" = yes], [with_mpi=])
  gp_saved_path=$PKG_CONFIG_PATH
  AS_IF([test -n "$with_mpi"], [
    gp_prefix=GP_PREFIX_OF([$with_mpi])
    gp_folder=$(find "$gp_prefix"/lib*/pkgconfig "$gp_prefix"/lib/*/pkgconfig -name ompi-c.pc -printf '%h\n' 2>/dev/null | head -n 1)
    test -n "$gp_folder" || GP_REFUSES([--with-mpi=$with_mpi holds no Open MPI: there is no $gp_prefix/lib/pkgconfig/ompi-c.pc.])
    PKG_CONFIG_PATH=$gp_folder${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}
  ], [
    # RHEL keeps its own out of the default paths.
    PKG_CONFIG_PATH=${PKG_CONFIG_PATH:+$PKG_CONFIG_PATH:}/usr/lib64/openmpi/lib/pkgconfig
  ])
  export PKG_CONFIG_PATH
  GP_NEED_LIBRARY([MPI], [ompi-c >= 4], [Open MPI 4], [libopenmpi-dev], [openmpi-devel])
  gp_prefix=$($PKG_CONFIG --variable=prefix ompi-c 2>/dev/null)
  gp_mpi_choice="$($PKG_CONFIG --modversion ompi-c 2>/dev/null) in $gp_prefix"
  PKG_CONFIG_PATH=$gp_saved_path
  MPI_CFLAGS="$(echo " $MPI_CFLAGS" | sed 's/ -I/ -isystem /g') -DOMPI_SKIP_MPICXX"
  # The prefix comes first under either name, so that a site's Open MPI is not started by Debian's mpirun.
  AC_PATH_PROGS([MPIRUN], [mpirun.openmpi mpirun], [], [$gp_prefix/bin])
  AS_UNSET([ac_cv_path_MPIRUN])
  test -n "$MPIRUN" || { AC_PATH_PROGS([MPIRUN], [mpirun.openmpi mpirun], [mpirun]) }
  gp_mpi_choice="$gp_mpi_choice, with $MPIRUN"
  gp_mpi_settings=$("$(dirname "$MPIRUN")/ompi_info" --path sysconfdir --parsable 2>/dev/null | sed -n 's/^path:sysconfdir://p')
  AC_DEFINE_UNQUOTED([MPI_SYSCONFDIR], ["$gp_mpi_settings"], [Where the site's settings for Open MPI are.])
])
