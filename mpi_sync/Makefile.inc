private_PROGRAMS += gpu-profile-agent
gpu_profile_agent_LDADD = libwatch.a $(core_libraries) $(core_LIBS) $(MPI_LIBS)
gpu_profile_agent_SOURCES = \
  mpi_sync/agent.cpp mpi_sync/agent.hpp \
  mpi_sync/agent_tree.cpp mpi_sync/agent_tree.hpp \
  mpi_sync/clock_sync.cpp mpi_sync/clock_sync.hpp \
  mpi_sync/container_reader.cpp mpi_sync/container_reader.hpp \
  mpi_sync/heartbeat.cpp mpi_sync/heartbeat.hpp \
  mpi_sync/held_task.cpp mpi_sync/held_task.hpp \
  mpi_sync/main.cpp \
  mpi_sync/node_server.cpp mpi_sync/node_server.hpp \
  mpi_sync/node_stacks.cpp mpi_sync/node_stacks.hpp \
  mpi_sync/process_watch.cpp mpi_sync/process_watch.hpp \
  mpi_sync/run_watcher.cpp mpi_sync/run_watcher.hpp \
  mpi_sync/stack_inquiry.cpp mpi_sync/stack_inquiry.hpp \
  mpi_sync/stoppable_sleep.hpp \
  mpi_sync/tree_exchange.cpp mpi_sync/tree_exchange.hpp \
  mpi_sync/watchdog.cpp mpi_sync/watchdog.hpp \
  mpi_sync/window_coordinator.cpp mpi_sync/window_coordinator.hpp \
  mpi_sync/window_reports.cpp mpi_sync/window_reports.hpp
