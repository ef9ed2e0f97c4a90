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
include core/watch/Makefile.inc
include core/report/Makefile.inc
include core/pipeline/Makefile.inc
include core/export/Makefile.inc
include core/import/Makefile.inc
include core/survey/Makefile.inc
include core/supervisor/Makefile.inc
include core/cli/Makefile.inc

# A library is compiled as one unit, so a program gets all of each library that it uses. The layers below
# core/model are therefore divided by who needs the code, and tests/cluster/layout.bats checks the result:
#   libbase.a    everything links it, and it needs no other library
#   liblaunch.a  the plugin and our own programs: placing tasks, and starting a supervisor (hwloc, fmt)
#   libwriter.a  the collector and our own programs: writing recordings (zstd)
#   libvendor.a  the collector, the sampler and the command: loading NVIDIA's libraries
#   libtools.a   only our own programs: reading recordings, demangling, and serving a node
# Above that, each further unit would only add seconds to the build:
#   libanalysis.a  model, load and analysis
#   libwatch.a     watch, which only the agent links
#   libreports.a   report, pipeline, survey and supervisor
#   libcommands.a  export, import, the reading half of survey, and cli, which only gpu-profile links
recording_libraries = libtools.a libwriter.a libbase.a
core_libraries = libreports.a libanalysis.a liblaunch.a $(recording_libraries)
# The static libsupc++ has the demangler that can be stopped, and comes second so that it gives nothing else.
core_LIBS = $(HWLOC_LIBS) $(FMT_LIBS) $(ZSTD_LIBS) $(DW_LIBS) $(ZLIB_LIBS) -lstdc++ -lsupc++

# A forged recording can hold times whose sums pass 292 years. Its figures are then wrong, and nothing else.
core/recording/%.o: AM_CXXFLAGS += -fwrapv
core/model/%.o: AM_CXXFLAGS += -fwrapv
core/load/%.o: AM_CXXFLAGS += -fwrapv
core/analysis/%.o: AM_CXXFLAGS += -fwrapv
core/watch/%.o: AM_CXXFLAGS += -fwrapv
core/report/%.o: AM_CXXFLAGS += -fwrapv
core/pipeline/%.o: AM_CXXFLAGS += -fwrapv
core/base/intervals.o core/base/libbase_a-unit.o core/placement/liblaunch_a-unit.o: AM_CXXFLAGS += -fwrapv
