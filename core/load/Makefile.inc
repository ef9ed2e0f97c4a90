libanalysis_a_SOURCES += \
  core/load/clock_map.cpp core/load/clock_map.hpp \
  core/load/description.cpp core/load/description.hpp \
  core/load/load_timeline.cpp core/load/load_timeline.hpp \
  core/load/nccl_launches.cpp core/load/nccl_launches.hpp \
  core/load/outline.cpp core/load/outline.hpp \
  core/load/process_endings.cpp core/load/process_endings.hpp \
  core/load/recordings.cpp core/load/recordings.hpp \
  core/load/stack_loader.cpp core/load/stack_loader.hpp \
  core/load/timeline_pieces.cpp core/load/timeline_pieces.hpp
