noinst_LIBRARIES += libanalysis.a
libanalysis_a_SOURCES = \
  core/model/arena.hpp \
  core/model/automatic_ranges.hpp \
  core/model/communicators.cpp core/model/communicators.hpp \
  core/model/gpu_time.hpp \
  core/model/imports.hpp \
  core/model/inventory.cpp core/model/inventory.hpp \
  core/model/layout.cpp core/model/layout.hpp \
  core/model/memory_events.hpp \
  core/model/pass_results.hpp \
  core/model/program.cpp core/model/program.hpp \
  core/model/programs.cpp core/model/programs.hpp \
  core/model/ranks.cpp core/model/ranks.hpp \
  core/model/remedy.hpp \
  core/model/replay.hpp \
  core/model/run.cpp core/model/run.hpp \
  core/model/samples.cpp core/model/samples.hpp \
  core/model/slices.hpp \
  core/model/stack.cpp core/model/stack.hpp \
  core/model/stack_json.hpp \
  core/model/standing.cpp core/model/standing.hpp \
  core/model/step_grid.cpp core/model/step_grid.hpp \
  core/model/summary.cpp core/model/summary.hpp \
  core/model/table.cpp core/model/table.hpp \
  core/model/timeline.cpp core/model/timeline.hpp \
  core/model/watch.hpp \
  core/model/wire.hpp \
  core/model/wording.cpp core/model/wording.hpp
