noinst_LIBRARIES += libcollector.a
libcollector_a_SOURCES = \
  core/collector/activity_decoder.cpp core/collector/activity_decoder.hpp \
  core/collector/agent_link.cpp core/collector/agent_link.hpp \
  core/collector/buffer_pool.cpp core/collector/buffer_pool.hpp \
  core/collector/collector.cpp core/collector/collector.hpp \
  core/collector/cupti_broker.cpp core/collector/cupti_broker.hpp \
  core/collector/cupti_guest.cpp core/collector/cupti_guest.hpp \
  core/collector/cupti_thread.cpp core/collector/cupti_thread.hpp \
  core/collector/doorbell.hpp \
  core/collector/event_pool.cpp core/collector/event_pool.hpp \
  core/collector/exit_hooks.cpp core/collector/exit_hooks.hpp \
  core/collector/gpu_follower.cpp core/collector/gpu_follower.hpp \
  core/collector/guest_calls.cpp \
  core/collector/headroom.cpp core/collector/headroom.hpp \
  core/collector/held_buffers.cpp core/collector/held_buffers.hpp \
  core/collector/kernel_runs.cpp core/collector/kernel_runs.hpp \
  core/collector/mpi_calls.cpp core/collector/mpi_calls.hpp \
  core/collector/nccl_payloads.cpp core/collector/nccl_payloads.hpp \
  core/collector/nvtx_api.hpp \
  core/collector/nvtx_events.cpp core/collector/nvtx_events.hpp \
  core/collector/nvtx_handlers.cpp core/collector/nvtx_handlers.hpp \
  core/collector/other_tools.cpp core/collector/other_tools.hpp \
  core/collector/own_threads.cpp core/collector/own_threads.hpp \
  core/collector/process_facts.cpp core/collector/process_facts.hpp \
  core/collector/program_triggers.cpp core/collector/program_triggers.hpp \
  core/collector/recorder.cpp core/collector/recorder.hpp \
  core/collector/registration_mutex.hpp \
  core/collector/sampler_links.cpp core/collector/sampler_links.hpp \
  core/collector/window_gate.cpp core/collector/window_gate.hpp

private_PROGRAMS += libgpu-profile-collector.so
libgpu_profile_collector_so_SOURCES = core/collector/injection.cpp core/collector/old_glibc.cpp
libgpu_profile_collector_so_LDFLAGS = $(AM_LDFLAGS) -shared -static-libstdc++ -static-libgcc \
  -Wl,--version-script=$(srcdir)/core/collector/exports.map -Wl,-z,nodelete -Wl,-z,defs -Wl,--no-as-needed
libgpu_profile_collector_so_LDADD = libcollector.a libvendor.a libwriter.a libbase.a \
  $(COLLECTOR_ZSTD_LIBS) -l:libdl.so.2 -l:libpthread.so.0
EXTRA_DIST += core/collector/exports.map
