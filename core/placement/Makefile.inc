noinst_LIBRARIES += liblaunch.a
liblaunch_a_SOURCES = \
  core/placement/machine.cpp core/placement/machine.hpp \
  core/placement/plan.cpp core/placement/plan.hpp \
  core/placement/rendezvous.cpp core/placement/rendezvous.hpp \
  core/placement/task.cpp core/placement/task.hpp \
  core/placement/visible_gpus.cpp core/placement/visible_gpus.hpp

# These need no hwloc.
libbase_a_SOURCES += \
  core/placement/cpu_list.hpp \
  core/placement/user_binding.cpp core/placement/user_binding.hpp
