libreports_a_SOURCES += \
  core/supervisor/agent_commands.cpp core/supervisor/agent_commands.hpp \
  core/supervisor/agent_network.cpp core/supervisor/agent_network.hpp \
  core/supervisor/agents.cpp core/supervisor/agents.hpp \
  core/supervisor/alert_commands.cpp core/supervisor/alert_commands.hpp \
  core/supervisor/leavings.cpp core/supervisor/leavings.hpp \
  core/supervisor/supervisor.cpp core/supervisor/supervisor.hpp

private_PROGRAMS += gpu-profile-supervisor
gpu_profile_supervisor_SOURCES = core/supervisor/main.cpp
gpu_profile_supervisor_LDADD = $(core_libraries) $(core_LIBS)

# Each has a folder of its own, for a job's PATH. The empty file tells them not to look there.
wrappersdir = $(pkglibdir)
nobase_wrappers_SCRIPTS = wrappers/ssh/ssh wrappers/ncu/ncu
nobase_wrappers_DATA = wrappers/.gpu-profile-wrappers
wrappers/ssh/ssh: core/supervisor/wrappers/ssh
wrappers/ncu/ncu: core/supervisor/wrappers/ncu
$(nobase_wrappers_SCRIPTS):
	$(AM_V_GEN)$(MKDIR_P) $(@D) && cp $^ $@
wrappers/.gpu-profile-wrappers:
	$(AM_V_GEN)$(MKDIR_P) wrappers && touch $@

pkgdata_DATA = 50-gpu-profile.fstab
50-gpu-profile.fstab: core/supervisor/enroot.fstab.in Makefile
	$(AM_V_GEN)sed 's|@pkglibdir[@]|$(pkglibdir)|g' $< >$@
pkgdata_SCRIPTS = 50-gpu-profile.sh
50-gpu-profile.sh: core/supervisor/enroot-hook.in Makefile
	$(AM_V_GEN)sed 's|@pkglibdir[@]|$(pkglibdir)|g' $< >$@ && chmod +x $@

EXTRA_DIST += core/supervisor/wrappers core/supervisor/enroot.fstab.in core/supervisor/enroot-hook.in
CLEANFILES += $(pkgdata_SCRIPTS) $(nobase_wrappers_SCRIPTS) $(nobase_wrappers_DATA) $(pkgdata_DATA)
