# GP_OPEN_MPI: which Open MPI do the agents use? Sets MPI_CFLAGS, MPI_LIBS and MPIRUN.
AC_DEFUN([GP_OPEN_MPI], [
  PKG_CHECK_MODULES([MPI], [ompi-c >= 4])
  MPI_CFLAGS="$(echo " $MPI_CFLAGS" | sed 's/ -I/ -isystem /g') -DOMPI_SKIP_MPICXX"
  gp_mpi_bin=$($PKG_CONFIG --variable=prefix ompi-c)/bin
  AC_PATH_PROGS([MPIRUN], [mpirun.openmpi mpirun], [mpirun], [$gp_mpi_bin$PATH_SEPARATOR$PATH])
])
