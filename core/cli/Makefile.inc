libcommands_a_SOURCES += \
  core/cli/commands.cpp core/cli/commands.hpp \
  core/cli/completion.cpp core/cli/completion.hpp \
  core/cli/completion_values.cpp core/cli/completion_values.hpp \
  core/cli/control.cpp \
  core/cli/diff.cpp \
  core/cli/doctor.cpp core/cli/doctor.hpp \
  core/cli/doctor_containers.cpp \
  core/cli/doctor_job.cpp \
  core/cli/doctor_slurm.cpp \
  core/cli/doctor_verdicts.cpp \
  core/cli/export.cpp \
  core/cli/import.cpp \
  core/cli/placement.cpp \
  core/cli/report.cpp \
  core/cli/run.cpp \
  core/cli/stacks.cpp \
  core/cli/survey.cpp \
  core/cli/terminal_progress.cpp core/cli/terminal_progress.hpp \
  core/cli/typed_values.cpp core/cli/typed_values.hpp

bin_PROGRAMS += gpu-profile
gpu_profile_SOURCES = core/cli/main.cpp
gpu_profile_LDADD = $(command_libraries)
command_libraries = libcommands.a libvendor.a $(core_libraries) $(core_LIBS) \
  $(SIMDJSON_LIBS) $(SQLITE_LIBS) $(OTF2_LIBS)

# It runs inside the job's container, which may have no C++ runtime.
private_PROGRAMS += gpu-profile-trial
gpu_profile_trial_SOURCES = core/cli/trial_main.cpp core/cli/system_text.hpp core/cli/trial.hpp
gpu_profile_trial_LDFLAGS = $(AM_LDFLAGS) -static-libstdc++ -static-libgcc
gpu_profile_trial_LDADD = libvendor.a libbase.a
