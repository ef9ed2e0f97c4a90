private_PROGRAMS += spank_gpu_profile.so
spank_gpu_profile_so_LDFLAGS = $(AM_LDFLAGS) -shared -Wl,--version-script=$(srcdir)/spank/exports.map -Wl,-z,nodelete
spank_gpu_profile_so_LDADD = liblaunch.a libbase.a $(HWLOC_LIBS) $(FMT_LIBS)
EXTRA_DIST += spank/exports.map spank/plugstack.conf.in
spank_gpu_profile_so_SOURCES = \
  spank/allocator.cpp \
  spank/contexts.hpp \
  spank/local.cpp \
  spank/options.cpp \
  spank/plugin.cpp \
  spank/remote.cpp \
  spank/spank_api.cpp spank/spank_api.hpp \
  spank/step_layout.cpp spank/step_layout.hpp \
  spank/task_binding.cpp spank/task_binding.hpp

# Installed beside the other data, not into Slurm's configuration: when jobs load it is the admin's choice.
pkgdata_DATA += gpu-profile.conf
gpu-profile.conf: spank/plugstack.conf.in Makefile
	$(AM_V_GEN)sed 's|@pkglibdir[@]|$(pkglibdir)|g' $< >$@
