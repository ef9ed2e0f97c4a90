# What the collector shares with the rest. It may use nothing beyond the C++ runtime, zstd and xxhash.
noinst_LIBRARIES += libbase.a
libbase_a_SOURCES = \
  core/control/control_block.cpp core/control/control_block.hpp \
  core/control/endings.cpp core/control/endings.hpp \
  core/control/injection.cpp core/control/injection.hpp \
  core/control/line_channel.cpp core/control/line_channel.hpp \
  core/control/placement_note.hpp \
  core/control/recording_service.cpp core/control/recording_service.hpp \
  core/control/remote_control.cpp core/control/remote_control.hpp \
  core/control/sampler_protocol.hpp \
  core/control/session.cpp core/control/session.hpp \
  core/control/socket.cpp core/control/socket.hpp \
  core/control/stray_watch.cpp core/control/stray_watch.hpp \
  core/control/window_plan.cpp core/control/window_plan.hpp \
  core/options/options.cpp core/options/options.hpp \
  core/options/output_pattern.cpp core/options/output_pattern.hpp \
  core/options/quantities.cpp core/options/quantities.hpp \
  core/options/site.cpp core/options/site.hpp \
  core/os/child.cpp core/os/child.hpp \
  core/os/clock.hpp \
  core/os/descriptor.cpp core/os/descriptor.hpp \
  core/os/disk_probe.hpp \
  core/os/fields.cpp core/os/fields.hpp \
  core/os/self.cpp core/os/self.hpp \
  core/os/text.cpp core/os/text.hpp \
  core/placement/cpu_list.hpp \
  core/placement/user_binding.cpp core/placement/user_binding.hpp \
  core/recording/counters.hpp \
  core/recording/dictionary.cpp core/recording/dictionary.hpp \
  core/recording/facts.hpp \
  core/recording/folder.cpp core/recording/folder.hpp \
  core/recording/format.hpp \
  core/recording/reader.cpp core/recording/reader.hpp \
  core/recording/records.hpp \
  core/recording/series.cpp core/recording/series.hpp \
  core/recording/tables.cpp core/recording/tables.hpp \
  core/recording/clock_line.hpp \
  core/recording/tick_converter.cpp core/recording/tick_converter.hpp \
  core/recording/writer.cpp core/recording/writer.hpp

noinst_LIBRARIES += libplacement.a
libplacement_a_SOURCES = \
  core/placement/machine.cpp core/placement/machine.hpp \
  core/placement/meeting.cpp core/placement/meeting.hpp \
  core/placement/plan.cpp core/placement/plan.hpp \
  core/placement/sharing.cpp core/placement/sharing.hpp \
  core/placement/task.cpp core/placement/task.hpp \
  core/placement/visible_gpus.cpp core/placement/visible_gpus.hpp

# A forged recording can hold times whose sums pass 292 years. Its figures are then wrong, and nothing else.
core/analysis/%.o: AM_CXXFLAGS += -fwrapv
core/profile/%.o: AM_CXXFLAGS += -fwrapv
core/report/%.o: AM_CXXFLAGS += -fwrapv
noinst_LIBRARIES += libreports.a
libreports_a_SOURCES = \
  core/analysis/advice.cpp core/analysis/advice.hpp \
  core/analysis/clock_map.cpp core/analysis/clock_map.hpp \
  core/analysis/close_up.cpp core/analysis/close_up.hpp \
  core/analysis/comm_launches.cpp core/analysis/comm_launches.hpp \
  core/analysis/communicators.cpp core/analysis/communicators.hpp \
  core/analysis/counters.cpp core/analysis/counters.hpp \
  core/analysis/difference.cpp core/analysis/difference.hpp \
  core/analysis/cut_recordings.cpp core/analysis/cut_recordings.hpp \
  core/analysis/excess.cpp core/analysis/excess.hpp \
  core/analysis/figures.cpp core/analysis/figures.hpp \
  core/analysis/findings.cpp core/analysis/findings.hpp \
  core/analysis/habits.cpp core/analysis/habits.hpp \
  core/analysis/hang_text.cpp core/analysis/hang_text.hpp \
  core/analysis/hangs.cpp core/analysis/hangs.hpp \
  core/analysis/helper_threads.cpp core/analysis/helper_threads.hpp \
  core/analysis/intervals.cpp core/analysis/intervals.hpp \
  core/analysis/inventory.cpp core/analysis/inventory.hpp \
  core/analysis/job_analysis.cpp core/analysis/job_analysis.hpp \
  core/analysis/kernel_names.cpp core/analysis/kernel_names.hpp \
  core/analysis/kernel_period.cpp core/analysis/kernel_period.hpp \
  core/analysis/kernel_table.cpp core/analysis/kernel_table.hpp \
  core/analysis/last_moments.cpp core/analysis/last_moments.hpp \
  core/analysis/matching.cpp core/analysis/matching.hpp \
  core/analysis/near_order.hpp \
  core/analysis/outline.cpp core/analysis/outline.hpp \
  core/analysis/operations.cpp core/analysis/operations.hpp \
  core/analysis/problem_list.cpp core/analysis/problem_list.hpp \
  core/analysis/problems.cpp core/analysis/problems.hpp \
  core/analysis/range_names.cpp core/analysis/range_names.hpp \
  core/analysis/range_table.cpp core/analysis/range_table.hpp \
  core/analysis/range_tree.cpp core/analysis/range_tree.hpp \
  core/analysis/rank_analysis.cpp core/analysis/rank_analysis.hpp \
  core/analysis/ranks.cpp core/analysis/ranks.hpp \
  core/analysis/results.cpp core/analysis/results.hpp \
  core/analysis/stalls.cpp core/analysis/stalls.hpp \
  core/analysis/statistics.hpp \
  core/analysis/steps.cpp core/analysis/steps.hpp \
  core/analysis/straggler_text.cpp core/analysis/straggler_text.hpp \
  core/analysis/stragglers.cpp core/analysis/stragglers.hpp \
  core/analysis/timeline.hpp \
  core/analysis/window_problems.cpp core/analysis/window_problems.hpp \
  core/analysis/windows.cpp core/analysis/windows.hpp \
  core/analysis/wording.cpp core/analysis/wording.hpp \
  core/analysis/workload.cpp core/analysis/workload.hpp \
  core/profile/build.cpp core/profile/build.hpp \
  core/profile/description.cpp core/profile/description.hpp \
  core/profile/exchange.hpp \
  core/profile/job_analyser.cpp core/profile/job_analyser.hpp \
  core/profile/load_timeline.cpp core/profile/load_timeline.hpp \
  core/profile/match_across.cpp core/profile/match_across.hpp \
  core/profile/node_journal.cpp core/profile/node_journal.hpp \
  core/profile/parallel.hpp \
  core/profile/process_endings.cpp core/profile/process_endings.hpp \
  core/profile/rank_events.cpp core/profile/rank_events.hpp \
  core/profile/recordings.cpp core/profile/recordings.hpp \
  core/profile/timeline_pieces.cpp core/profile/timeline_pieces.hpp \
  core/profile/wire.hpp \
  core/report/breakdown.hpp \
  core/report/counters.cpp core/report/counters.hpp \
  core/report/diff.cpp core/report/diff.hpp \
  core/report/json.cpp core/report/json.hpp \
  core/report/json_parts.hpp \
  core/report/page.cpp core/report/page.hpp \
  core/report/rank_text.cpp \
  core/report/sections.cpp core/report/sections.hpp \
  core/report/summary_text.cpp \
  core/report/table.cpp core/report/table.hpp \
  core/report/text.hpp

noinst_LIBRARIES += liblaunch.a
liblaunch_a_SOURCES = \
  core/launch/agent_commands.cpp core/launch/agent_commands.hpp \
  core/launch/agents.cpp core/launch/agents.hpp \
  core/launch/request.cpp core/launch/request.hpp \
  core/launch/supervisor.cpp core/launch/supervisor.hpp \
  core/launch/typed_path.cpp core/launch/typed_path.hpp

noinst_LIBRARIES += libcollector.a
libcollector_a_SOURCES = \
  core/collector/activity_decoder.cpp core/collector/activity_decoder.hpp \
  core/collector/agent_link.cpp core/collector/agent_link.hpp \
  core/collector/buffer_pool.cpp core/collector/buffer_pool.hpp \
  core/collector/collector.cpp core/collector/collector.hpp \
  core/collector/cupti_broker.cpp core/collector/cupti_broker.hpp \
  core/collector/cupti_guest.cpp core/collector/cupti_guest.hpp \
  core/collector/cupti_library.cpp core/collector/cupti_library.hpp \
  core/collector/cupti_thread.cpp core/collector/cupti_thread.hpp \
  core/collector/device_watch.cpp core/collector/device_watch.hpp \
  core/collector/doorbell.hpp \
  core/collector/event_pool.cpp core/collector/event_pool.hpp \
  core/collector/exit_hooks.cpp core/collector/exit_hooks.hpp \
  core/collector/registration_mutex.hpp \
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
  core/collector/problem.hpp \
  core/collector/process_facts.cpp core/collector/process_facts.hpp \
  core/collector/program_triggers.cpp core/collector/program_triggers.hpp \
  core/collector/recorder.cpp core/collector/recorder.hpp \
  core/collector/redirect.cpp core/collector/redirect.hpp \
  core/collector/sampler_links.cpp core/collector/sampler_links.hpp \
  core/collector/ticks.cpp core/collector/ticks.hpp \
  core/collector/traced_calls.cpp core/collector/traced_calls.hpp \
  core/collector/vendor_library.cpp core/collector/vendor_library.hpp \
  core/collector/window_gate.cpp core/collector/window_gate.hpp

core_libraries = liblaunch.a libreports.a libplacement.a libbase.a
# The static libsupc++ has the demangler that can be stopped, and comes second so that it gives nothing else.
core_LIBS = $(HWLOC_LIBS) $(FMT_LIBS) $(ZSTD_LIBS) -lstdc++ -lsupc++

private_PROGRAMS += libgpu-profile-collector.so
libgpu_profile_collector_so_SOURCES = core/collector/injection.cpp core/collector/old_glibc.cpp
libgpu_profile_collector_so_LDFLAGS = $(AM_LDFLAGS) -shared -static-libstdc++ -static-libgcc \
  -Wl,--version-script=$(srcdir)/core/collector/exports.map -Wl,-z,nodelete -Wl,-z,defs -Wl,--no-as-needed
libgpu_profile_collector_so_LDADD = libcollector.a libbase.a $(COLLECTOR_ZSTD_LIBS) -l:libdl.so.2 -l:libpthread.so.0
EXTRA_DIST += core/collector/exports.map

private_PROGRAMS += gpu-profile-supervisor
gpu_profile_supervisor_SOURCES = core/launch/main.cpp
gpu_profile_supervisor_LDADD = $(core_libraries) $(core_LIBS)

bin_PROGRAMS += gpu-profile
gpu_profile_SOURCES = core/cli/main.cpp
gpu_profile_LDADD = $(command_libraries)
command_libraries = libcommands.a libinterchange.a libcollector.a $(core_libraries) $(core_LIBS) $(interchange_LIBS) -ldl

noinst_LIBRARIES += libcommands.a
libcommands_a_SOURCES = \
  core/cli/commands.cpp core/cli/commands.hpp \
  core/cli/control.cpp \
  core/cli/diff.cpp \
  core/cli/doctor.cpp core/cli/doctor.hpp \
  core/cli/doctor_slurm.cpp \
  core/cli/export.cpp \
  core/cli/import.cpp \
  core/cli/placement.cpp \
  core/cli/report.cpp \
  core/cli/run.cpp \
  core/cli/typed_values.cpp core/cli/typed_values.hpp

# Each has a folder of its own, for a job's PATH. The empty file tells them not to look there.
wrappersdir = $(pkglibdir)
nobase_wrappers_SCRIPTS = wrappers/ssh/ssh wrappers/ncu/ncu
nobase_wrappers_DATA = wrappers/.gpu-profile-wrappers
wrappers/ssh/ssh: core/launch/wrappers/ssh
wrappers/ncu/ncu: core/launch/wrappers/ncu
$(nobase_wrappers_SCRIPTS):
	$(AM_V_GEN)$(MKDIR_P) $(@D) && cp $^ $@
wrappers/.gpu-profile-wrappers:
	$(AM_V_GEN)$(MKDIR_P) wrappers && touch $@

pkgdata_DATA = 50-gpu-profile.fstab
50-gpu-profile.fstab: core/launch/enroot.fstab.in Makefile
	$(AM_V_GEN)sed 's|@pkglibdir[@]|$(pkglibdir)|g' $< >$@

EXTRA_DIST += core/launch/wrappers core/launch/enroot.fstab.in
CLEANFILES += $(nobase_wrappers_SCRIPTS) $(nobase_wrappers_DATA) $(pkgdata_DATA)

page_sources = $(addprefix core/report/page/,assemble page.html page.css data.js parts.js timeline_rows.js \
  timeline.js heat_map.js tables.js main.js)
report-page.inc: $(page_sources)
	$(AM_V_GEN)$(SHELL) $(srcdir)/core/report/page/assemble $(srcdir)/core/report/page >$@.part && mv $@.part $@
core/report/page.$(OBJEXT): report-page.inc
BUILT_SOURCES = report-page.inc
CLEANFILES += report-page.inc
EXTRA_DIST += core/report/page
