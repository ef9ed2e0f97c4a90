AC_PREREQ([2.69])
AC_INIT([slurm-gpu-profile], [0.1.0])
AC_CONFIG_SRCDIR([spank/plugin.cpp])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AM_INIT_AUTOMAKE([1.15 foreign subdir-objects tar-ustar -Wall -Wno-portability -Werror])
AM_SILENT_RULES([yes])

AC_PROG_CXX
AC_LANG([C++])
AM_PROG_AR
AC_PROG_RANLIB
PKG_PROG_PKG_CONFIG

GP_CXX20
GP_WARNINGS
GP_SLURM
GP_OPEN_MPI
GP_CUDA
GP_STATIC_ZSTD
GP_OTF2
GP_PAGE_TOOLS
PKG_CHECK_MODULES([HWLOC], [hwloc >= 2.0])
PKG_CHECK_MODULES([FMT], [fmt >= 8])
PKG_CHECK_MODULES([SIMDJSON], [simdjson >= 3])
PKG_CHECK_MODULES([ZLIB], [zlib])
PKG_CHECK_MODULES([DW], [libdw >= 0.175 libelf])
PKG_CHECK_MODULES([SQLITE], [sqlite3])
GP_REQUIRE_HEADER([protozero/pbf_writer.hpp], [libprotozero-dev])
GP_REQUIRE_HEADER([xxhash.h], [libxxhash-dev])
GP_REQUIRE_HEADER([cereal/cereal.hpp], [libcereal-dev])
GP_REQUIRE_HEADER([nlohmann/json.hpp], [nlohmann-json3-dev])
GP_REQUIRE_HEADER([CLI/CLI.hpp], [libcli11-dev])

AC_PATH_PROG([SCDOC], [scdoc])
AS_IF([test -z "$SCDOC"], [AC_MSG_ERROR([scdoc, which builds the manual, was not found])])
PKG_CHECK_MODULES([CHECK], [check >= 0.15], [], [AC_MSG_WARN([without Check, 'make check' will fail])])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
