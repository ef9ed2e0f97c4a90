AC_PREREQ([2.69])
AC_INIT([slurm-gpu-profile], [0.1.0])
AC_CONFIG_SRCDIR([spank/plugin.cpp])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
GP_SPARE_CORE
AM_INIT_AUTOMAKE([1.15 foreign subdir-objects tar-ustar -Wall -Wno-portability -Werror])
AM_SILENT_RULES([yes])

GP_ANY_COMPILER
AC_PROG_CXX
AC_LANG([C++])
AM_PROG_AR
AC_PROG_RANLIB
PKG_PROG_PKG_CONFIG
AS_IF([test -z "$PKG_CONFIG"], [GP_LACKS([pkg-config], [pkgconf], [pkgconf-pkg-config])])

# docs/building.md, debian/control and the recipes in packaging/ name the same things.
GP_CXX20
GP_WARNINGS
GP_SLURM
GP_OPEN_MPI
GP_CUDA
GP_UNPACKED_HEADERS
GP_STATIC_ZSTD
GP_FMT
GP_SIMDJSON
GP_NEED_LIBRARY([HWLOC], [hwloc >= 2.0], [hwloc 2.0], [libhwloc-dev], [hwloc-devel])
GP_NEED_LIBRARY([ZLIB], [zlib], [zlib], [zlib1g-dev], [zlib-devel])
GP_NEED_LIBRARY([DW], [libdw >= 0.175 libelf], [elfutils 0.175], [libdw-dev], [elfutils-devel])
GP_NEED_LIBRARY([SQLITE], [sqlite3 >= 3.26], [SQLite 3.26], [libsqlite3-dev], [sqlite-devel])
GP_NEED_HEADER([xxhash.h], [XXH_VERSION_NUMBER >= 800], [xxHash 0.8], [libxxhash-dev], [xxhash-devel])
GP_NEED_HEADER([cereal/version.hpp], [CEREAL_VERSION >= 10300], [cereal 1.3], [libcereal-dev], [cereal-devel])
GP_NEED_HEADER([nlohmann/json.hpp], [NLOHMANN_JSON_VERSION_MAJOR * 100 + NLOHMANN_JSON_VERSION_MINOR >= 310],
  [nlohmann json 3.10], [nlohmann-json3-dev], [json-devel (RHEL 8: --with-headers)])
GP_NEED_HEADER([CLI/Version.hpp], [CLI11_VERSION_MAJOR * 100 + CLI11_VERSION_MINOR >= 201],
  [CLI11 2.1], [libcli11-dev], [cli11-devel (RHEL 8: --with-headers)])
# It is in the C library itself only from glibc 2.34 on.
AC_SEARCH_LIBS([dladdr1], [dl])
GP_PAGE_TOOLS
GP_MANUAL_TOOLS
GP_PROTOZERO
GP_OTF2
PKG_CHECK_MODULES([CHECK], [check >= 0.15], [],
  [GP_LEAVES_OUT([make check], [Check 0.15], [check], [check-devel (not RHEL 8's)])])
GP_STOP_IF_LACKING

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

AS_IF([test "$silent" != yes], [cat <<END

$PACKAGE_STRING is configured for:
  Slurm     $gp_slurm_choice
  Open MPI  $gp_mpi_choice
  CUDA      $gp_cuda_choice
  compiler  $CXX $($CXX -dumpfullversion -dumpversion)
  prefix    $prefix
END
])
AS_IF([test -n "$gp_left_out"], [AS_ECHO(["It is built without:$gp_left_out"]) >&2])
