libanalysis_a_SOURCES += \
  core/load/clock_map.cpp core/load/clock_map.hpp \
  core/load/communicator_rows.cpp core/load/communicator_rows.hpp \
  core/load/container_files.cpp core/load/container_files.hpp \
  core/load/debug_info.cpp core/load/debug_info.hpp \
  core/load/description.cpp core/load/description.hpp \
  core/load/description_cache.cpp core/load/description_cache.hpp \
  core/load/elf_file.cpp core/load/elf_file.hpp \
  core/load/function_names.cpp core/load/function_names.hpp \
  core/load/heap.cpp \
  core/load/load_timeline.cpp core/load/load_timeline.hpp \
  core/load/memory_limit.cpp core/load/memory_limit.hpp \
  core/load/memory_rows.cpp core/load/memory_rows.hpp \
  core/load/native_names.cpp core/load/native_names.hpp \
  core/load/nccl_groups.cpp core/load/nccl_groups.hpp \
  core/load/nccl_launches.cpp core/load/nccl_launches.hpp \
  core/load/nccl_members.cpp core/load/nccl_members.hpp \
  core/load/outline.cpp core/load/outline.hpp \
  core/load/process_endings.cpp core/load/process_endings.hpp \
  core/load/recordings.cpp core/load/recordings.hpp \
  core/load/spill.cpp core/load/spill.hpp \
  core/load/stack_loader.cpp core/load/stack_loader.hpp \
  core/load/stream_waits.cpp core/load/stream_waits.hpp \
  core/load/timeline_pieces.cpp core/load/timeline_pieces.hpp
