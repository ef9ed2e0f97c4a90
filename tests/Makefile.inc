# Nothing here is installed. 'make test-programs' builds it; scripts/test runs it.
.PHONY: test-programs
# The longest units come first, so that no core is idle at the end.
test-programs: $(BUILT_SOURCES)
	@$(MAKE) $(AM_MAKEFLAGS) libanalysis.a tests/bin/unit-tests all-am $(check_PROGRAMS)

EXTRA_DIST += tests/admin tests/bench tests/cluster tests/fixtures tests/gpu tests/large tests/page tests/sim/mount-devices
EXTRA_DIST += tests/programs/sim_gpu.py tests/programs/churn.py tests/programs/forbid.py tests/programs/sampled.py
EXTRA_DIST += tests/programs/stuck_rank.py tests/programs/host_causes.py tests/programs/watched.py
EXTRA_DIST += tests/programs/on_terminal.py tests/programs/read_otf2.py tests/programs/press_tab.py

# An RPATH, not a RUNPATH, so that the simulated GPU comes before a real one on LD_LIBRARY_PATH.
sim_link_flags = $(AM_LDFLAGS) -Wl,--no-as-needed -Wl,--disable-new-dtags -Wl,-rpath,'$$ORIGIN/../lib'
# Like PyTorch, these programs have their own CUPTI mapped from the start.
sim_libraries = tests/lib/libcuda.so.1 tests/lib/libcupti.so.13

check_PROGRAMS += tests/lib/libcuda.so.1
tests_lib_libcuda_so_1_SOURCES = tests/sim/driver.cpp tests/sim/driver.hpp tests/sim/gpu.cpp tests/sim/gpu.hpp \
  tests/sim/graphs.cpp tests/sim/memory.cpp tests/sim/modules.cpp tests/sim/work_log.hpp
tests_lib_libcuda_so_1_LDFLAGS = $(AM_LDFLAGS) -shared -Wl,-soname,libcuda.so.1

check_PROGRAMS += tests/lib/libcupti.so.13
tests_lib_libcupti_so_13_SOURCES = tests/sim/activity.cpp tests/sim/activity.hpp tests/sim/counters.cpp \
  tests/sim/cupti.cpp tests/sim/subscribers.cpp tests/sim/subscribers.hpp
tests_lib_libcupti_so_13_LDFLAGS = $(sim_link_flags) -shared -Wl,-soname,libcupti.so.13
tests_lib_libcupti_so_13_LDADD = tests/lib/libcuda.so.1

check_PROGRAMS += tests/lib/libsim-runtime.so
tests_lib_libsim_runtime_so_SOURCES = tests/sim/runtime.cpp
tests_lib_libsim_runtime_so_LDFLAGS = $(sim_link_flags) -shared -Wl,-soname,libsim-runtime.so
tests_lib_libsim_runtime_so_LDADD = tests/lib/libcuda.so.1

check_PROGRAMS += tests/lib/libnvidia-ml.so.1
tests_lib_libnvidia_ml_so_1_SOURCES = tests/sim/nvml.cpp
tests_lib_libnvidia_ml_so_1_LDFLAGS = $(AM_LDFLAGS) -shared -Wl,-soname,libnvidia-ml.so.1

# In a folder of its own, so that no real program finds it in the place of NCCL.
check_PROGRAMS += tests/lib/preloaded/libnccl.so.2
tests_lib_preloaded_libnccl_so_2_SOURCES = tests/sim/versions.cpp
tests_lib_preloaded_libnccl_so_2_LDFLAGS = $(AM_LDFLAGS) -shared -Wl,-soname,libnccl.so.2

check_PROGRAMS += tests/bin/sim-train
tests_bin_sim_train_SOURCES = tests/sim/nccl.cpp tests/sim/nccl.hpp tests/sim/sim_train.cpp
tests_bin_sim_train_LDFLAGS = $(sim_link_flags)
tests_bin_sim_train_LDADD = $(sim_libraries)

check_PROGRAMS += tests/bin/sim-script
tests_bin_sim_script_SOURCES = tests/programs/nvtx_forms.hpp tests/programs/sim_script.cpp \
  tests/sim/nccl.cpp tests/sim/nccl.hpp
tests_bin_sim_script_LDFLAGS = $(sim_link_flags)
tests_bin_sim_script_LDADD = tests/lib/libsim-runtime.so tests/lib/libcuda.so.1

check_PROGRAMS += tests/lib/libsim-guest.so
tests_lib_libsim_guest_so_SOURCES = tests/programs/sim_guest.cpp
tests_lib_libsim_guest_so_LDFLAGS = $(sim_link_flags) -shared -Wl,-z,now -Wl,-z,relro
tests_lib_libsim_guest_so_LDADD = $(sim_libraries)

check_PROGRAMS += tests/bin/mpi-program
tests_bin_mpi_program_SOURCES = tests/programs/mpi_program.cpp
tests_bin_mpi_program_LDFLAGS = $(sim_link_flags)
tests_bin_mpi_program_LDADD = $(sim_libraries) $(MPI_LIBS)

tests/programs/mpi_messages.o: CXXFLAGS += -O0
check_PROGRAMS += tests/bin/mpi-messages
tests_bin_mpi_messages_SOURCES = tests/programs/mpi_messages.cpp
tests_bin_mpi_messages_LDFLAGS = $(sim_link_flags)
tests_bin_mpi_messages_LDADD = $(sim_libraries) $(MPI_LIBS)

check_PROGRAMS += tests/bin/libcupti-floor.so
tests_bin_libcupti_floor_so_SOURCES = tests/bench/floor.cpp
tests_bin_libcupti_floor_so_LDFLAGS = $(AM_LDFLAGS) -shared
tests_bin_libcupti_floor_so_LDADD = libvendor.a libwriter.a libbase.a $(ZSTD_LIBS)

check_PROGRAMS += tests/bin/dump-recording
tests_bin_dump_recording_SOURCES = tests/programs/dump_recording.cpp
tests_bin_dump_recording_LDADD = $(recording_libraries) $(core_LIBS)

check_PROGRAMS += tests/bin/added-bytes
tests_bin_added_bytes_SOURCES = tests/bench/added_bytes.cpp
tests_bin_added_bytes_LDADD = $(recording_libraries) $(core_LIBS)

tests/bench/root_bytes.o: CXXFLAGS += -O0
check_PROGRAMS += tests/bin/root-bytes
tests_bin_root_bytes_SOURCES = tests/bench/root_bytes.cpp
tests_bin_root_bytes_LDADD = $(core_libraries) $(core_LIBS)

check_PROGRAMS += tests/bin/libown-stacks.so
tests_bin_libown_stacks_so_SOURCES = tests/programs/own_stacks.cpp
tests_bin_libown_stacks_so_LDFLAGS = $(AM_LDFLAGS) -shared
tests_bin_libown_stacks_so_LDADD = libcollector.a libvendor.a libwriter.a libbase.a $(ZSTD_LIBS)
EXTRA_DIST += tests/programs/own_stacks.py

check_PROGRAMS += tests/lib/container-plugin.so
tests_lib_container_plugin_so_SOURCES = tests/programs/container_plugin.cpp
tests_lib_container_plugin_so_LDFLAGS = $(AM_LDFLAGS) -shared

check_PROGRAMS += tests/bin/libagent-faults.so
tests_bin_libagent_faults_so_SOURCES = tests/programs/agent_faults.cpp
tests_bin_libagent_faults_so_LDFLAGS = $(AM_LDFLAGS) -shared

check_PROGRAMS += tests/bin/dump-stacks
tests_bin_dump_stacks_SOURCES = tests/programs/dump_stacks.cpp
tests_bin_dump_stacks_LDADD = $(core_libraries) $(core_LIBS)

# The tests build these themselves, as a user would.
EXTRA_DIST += tests/programs/native

check_LIBRARIES = libmodel.a
libmodel_a_SOURCES = tests/jobs/model.cpp tests/jobs/model.hpp tests/jobs/recordings.cpp \
  tests/jobs/alert_trials.cpp tests/jobs/watched_job.cpp tests/jobs/watched_job.hpp

# Most of the time to build these two would go into optimising the parser of their options.
tests/jobs/tests_bin_model_job-unit.o tests/sim/sim_train.o: CXXFLAGS += -O0
check_PROGRAMS += tests/bin/model-job
tests_bin_model_job_SOURCES = tests/jobs/model_job.cpp tests/jobs/trials.cpp tests/jobs/trials.hpp \
  tests/jobs/saving_trials.cpp tests/jobs/saving_trials.hpp
tests_bin_model_job_LDADD = libmodel.a libwatch.a $(core_libraries) $(core_LIBS)

# Test code is not optimised, which halves the time to build it.
tests/unit/%.o: CXXFLAGS += -O0
check_PROGRAMS += tests/bin/unit-tests
TESTS = tests/bin/unit-tests
AM_TESTS_ENVIRONMENT = export GPU_PROFILE_SOURCE=$(abs_srcdir);
tests_bin_unit_tests_LDADD = libmodel.a libwatch.a libsampler.a libcollector.a $(command_libraries) $(CHECK_LIBS)
tests_bin_unit_tests_SOURCES = \
  tests/unit/account_test.cpp \
  tests/unit/analysis_test.cpp \
  tests/unit/charts_test.cpp tests/unit/evidence_test.cpp \
  tests/unit/collector_test.cpp \
  tests/unit/copies_and_calls_test.cpp \
  tests/unit/counters_test.cpp \
  tests/unit/cupti_broker_test.cpp \
  tests/unit/difference_test.cpp \
  tests/unit/efficiency_test.cpp \
  tests/unit/export_test.cpp \
  tests/unit/findings_test.cpp \
  tests/unit/kernel_classes_test.cpp \
  tests/unit/large_job_text_test.cpp \
  tests/unit/lines_test.cpp \
  tests/unit/own_code_test.cpp \
  tests/unit/parallelism_test.cpp tests/unit/scripted_job.hpp \
  tests/unit/pulse_test.cpp \
  tests/unit/replay_test.cpp \
  tests/unit/summaries.hpp \
  tests/unit/growth_test.cpp \
  tests/unit/hang_stacks_test.cpp \
  tests/unit/job_stacks_test.cpp \
  tests/unit/main.cpp \
  tests/unit/matching_test.cpp \
  tests/unit/memory_test.cpp tests/unit/memory_job.hpp \
  tests/unit/memory_source_test.cpp \
  tests/unit/messages_test.cpp \
  tests/unit/native_names_test.cpp \
  tests/unit/nccl_test.cpp \
  tests/unit/operators_test.cpp \
  tests/unit/options_test.cpp \
  tests/unit/passes_test.cpp \
  tests/unit/pieces_test.cpp \
  tests/unit/placement_test.cpp \
  tests/unit/python_stacks_test.cpp \
  tests/unit/python_test.cpp \
  tests/unit/ranges_test.cpp \
  tests/unit/ranks_test.cpp \
  tests/unit/recorded.hpp \
  tests/unit/recorder_test.cpp \
  tests/unit/recording_test.cpp \
  tests/unit/released_test.cpp \
  tests/unit/run_test.cpp \
  tests/unit/sites_test.cpp tests/jobs/troubled_watch.hpp \
  tests/unit/slices_test.cpp \
  tests/unit/sources_test.cpp \
  tests/unit/steps_test.cpp \
  tests/unit/stragglers_test.cpp \
  tests/unit/survey_test.cpp \
  tests/unit/tables_test.cpp \
  tests/unit/threads_test.cpp \
  tests/unit/timelines.hpp \
  tests/unit/unit.hpp \
  tests/unit/torch_operators_test.cpp \
  tests/unit/torch_test.cpp \
  tests/unit/unwinder_test.cpp \
  tests/unit/watch_test.cpp tests/unit/false_alarms_test.cpp tests/unit/told_alerts.hpp \
  tests/unit/watch_report_test.cpp tests/unit/reported_job.hpp \
  tests/unit/window_gate_test.cpp \
  tests/unit/windows_test.cpp

include tests/fuzz/Makefile.inc
