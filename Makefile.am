# One make for the whole tree; each folder has a fragment.

AM_CPPFLAGS = -I$(srcdir) -DPKGLIBDIR='"$(pkglibdir)"' -DCUDA_PREFIX='"$(CUDA_PREFIX)"' \
  -DSRUN_PATH='"$(SRUN)"' -DMPIRUN_PATH='"$(MPIRUN)"' \
  $(CUDA_CFLAGS) $(SLURM_CFLAGS) $(MPI_CFLAGS) $(HWLOC_CFLAGS) $(FMT_CFLAGS) $(ZSTD_CFLAGS)
AM_CXXFLAGS = $(WARNING_FLAGS) -pthread -fPIC -fvisibility=hidden -ffunction-sections -fdata-sections
AM_LDFLAGS = -pthread -Wl,--gc-sections
ARFLAGS = cr

# The plugin and the collector are loaded by path and never linked against, so they are built as
# programs with -shared, and need no libtool. They find their helpers beside themselves.
privatedir = $(pkglibdir)
private_PROGRAMS =
bin_PROGRAMS =
check_PROGRAMS =
noinst_LIBRARIES =
CLEANFILES =
EXTRA_DIST = LICENSE README.md docs scripts

include core/Makefile.inc
include core/interchange/Makefile.inc
include core/sampler/Makefile.inc
include spank/Makefile.inc
include mpi_sync/Makefile.inc
include man/Makefile.inc
include tests/Makefile.inc

# For clang-tidy, one to a line.
.PHONY: print-compiler-flags
print-compiler-flags:
	@printf '%s\n' -std=c++20 -I$(abs_srcdir) -I$(abs_builddir) $(DEFS) $(AM_CPPFLAGS) -Wall -Wextra

# Last, and through eval, since it changes the lists of objects that Automake has made.
load_units := $(eval include $(srcdir)/units.mk)
EXTRA_DIST += units.mk
CLEANFILES += $(units) $(unit_dependencies)
