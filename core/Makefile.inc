# The layers, from the bottom up. A file includes only from its own layer and those before it;
# tests/cluster/layout.bats reads the order from here.
include core/base/Makefile.inc
include core/options/Makefile.inc
include core/placement/Makefile.inc
include core/recording/Makefile.inc
include core/session/Makefile.inc
include core/vendor/Makefile.inc
include core/collector/Makefile.inc
include core/sampler/Makefile.inc
include core/model/Makefile.inc
include core/load/Makefile.inc
include core/analysis/Makefile.inc
include core/report/Makefile.inc
include core/pipeline/Makefile.inc
include core/export/Makefile.inc
include core/import/Makefile.inc
include core/supervisor/Makefile.inc
include core/cli/Makefile.inc

core_libraries = libsupervisor.a libreports.a libanalysis.a libkernel_names.a libplacement.a libbase.a
# The static libsupc++ has the demangler that can be stopped, and comes second so that it gives nothing else.
core_LIBS = $(HWLOC_LIBS) $(FMT_LIBS) $(ZSTD_LIBS) -lstdc++ -lsupc++

# A forged recording can hold times whose sums pass 292 years. Its figures are then wrong, and nothing else.
core/model/%.o: AM_CXXFLAGS += -fwrapv
core/load/%.o: AM_CXXFLAGS += -fwrapv
core/analysis/%.o: AM_CXXFLAGS += -fwrapv
core/report/%.o: AM_CXXFLAGS += -fwrapv
core/pipeline/%.o: AM_CXXFLAGS += -fwrapv
core/base/intervals.o core/base/libbase_a-unit.o: AM_CXXFLAGS += -fwrapv
