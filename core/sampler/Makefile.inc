noinst_LIBRARIES += libsampler.a
libsampler_a_SOURCES = \
  core/sampler/counter.hpp \
  core/sampler/gauges.cpp core/sampler/gauges.hpp \
  core/sampler/metric_set.cpp core/sampler/metric_set.hpp \
  core/sampler/other_jobs.cpp core/sampler/other_jobs.hpp \
  core/sampler/pm_sampling.cpp core/sampler/pm_sampling.hpp \
  core/sampler/profiler_api.cpp core/sampler/profiler_api.hpp \
  core/sampler/sampler.cpp core/sampler/sampler.hpp

# It runs inside the job's container, which may have no C++ runtime.
private_PROGRAMS += gpu-profile-sampler
gpu_profile_sampler_SOURCES = core/sampler/main.cpp
gpu_profile_sampler_LDFLAGS = $(AM_LDFLAGS) -static-libstdc++ -static-libgcc
gpu_profile_sampler_LDADD = libsampler.a libvendor.a libbase.a
