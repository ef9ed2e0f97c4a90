AM_CPPFLAGS += $(SIMDJSON_CFLAGS)

libcommands_a_SOURCES += \
  core/import/files.cpp core/import/files.hpp \
  core/import/gzip_file.cpp core/import/gzip_file.hpp \
  core/import/names.cpp core/import/names.hpp \
  core/import/recordings.cpp core/import/recordings.hpp \
  core/import/refusal.hpp \
  core/import/times.cpp core/import/times.hpp \
  core/import/wall_clocks.cpp core/import/wall_clocks.hpp \
  core/import/kineto/collectives.cpp core/import/kineto/collectives.hpp \
  core/import/kineto/events.cpp core/import/kineto/events.hpp \
  core/import/kineto/json_syntax.hpp \
  core/import/kineto/limits.cpp core/import/kineto/limits.hpp \
  core/import/kineto/loose_json.cpp core/import/kineto/loose_json.hpp \
  core/import/kineto/meetings.cpp core/import/kineto/meetings.hpp \
  core/import/kineto/memory_events.cpp core/import/kineto/memory_events.hpp \
  core/import/kineto/operator_arguments.cpp core/import/kineto/operator_arguments.hpp \
  core/import/kineto/operators.cpp core/import/kineto/operators.hpp \
  core/import/kineto/python_names.cpp core/import/kineto/python_names.hpp \
  core/import/kineto/python_stacks.cpp core/import/kineto/python_stacks.hpp \
  core/import/kineto/quotes.cpp core/import/kineto/quotes.hpp \
  core/import/kineto/ranks.cpp core/import/kineto/ranks.hpp \
  core/import/kineto/recording.cpp core/import/kineto/recording.hpp \
  core/import/kineto/replicas.cpp core/import/kineto/replicas.hpp \
  core/import/kineto/splitter.cpp core/import/kineto/splitter.hpp \
  core/import/kineto/trace.cpp core/import/kineto/trace.hpp \
  core/import/kineto/traces.cpp core/import/kineto/traces.hpp \
  core/import/kineto/values.cpp core/import/kineto/values.hpp \
  core/import/nsys/capture.cpp core/import/nsys/capture.hpp \
  core/import/nsys/captures.cpp core/import/nsys/captures.hpp \
  core/import/nsys/cuda_feeds.cpp \
  core/import/nsys/database.cpp core/import/nsys/database.hpp \
  core/import/nsys/exports.cpp core/import/nsys/exports.hpp \
  core/import/nsys/feeds.cpp core/import/nsys/feeds.hpp \
  core/import/nsys/memory_feeds.cpp \
  core/import/nsys/mpi_feeds.cpp \
  core/import/nsys/nvtx.cpp core/import/nsys/nvtx.hpp \
  core/import/nsys/nvtx_feeds.cpp \
  core/import/nsys/own_export.cpp core/import/nsys/own_export.hpp \
  core/import/nsys/payloads.cpp core/import/nsys/payloads.hpp \
  core/import/nsys/process_writer.cpp core/import/nsys/process_writer.hpp \
  core/import/nsys/ranks.cpp core/import/nsys/ranks.hpp \
  core/import/nsys/samples.cpp core/import/nsys/samples.hpp \
  core/import/nsys/target.cpp core/import/nsys/target.hpp
