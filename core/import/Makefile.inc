AM_CPPFLAGS += $(SIMDJSON_CFLAGS)

noinst_LIBRARIES += libimport.a
libimport_a_SOURCES = \
  core/import/json_syntax.hpp \
  core/import/kineto_annotations.cpp core/import/kineto_annotations.hpp \
  core/import/kineto_collectives.cpp core/import/kineto_collectives.hpp \
  core/import/kineto_events.cpp core/import/kineto_events.hpp \
  core/import/kineto_files.cpp core/import/kineto_files.hpp \
  core/import/kineto_limits.cpp core/import/kineto_limits.hpp \
  core/import/kineto_quotes.cpp core/import/kineto_quotes.hpp \
  core/import/kineto_ranks.cpp core/import/kineto_ranks.hpp \
  core/import/kineto_recording.cpp core/import/kineto_recording.hpp \
  core/import/kineto_replicas.cpp core/import/kineto_replicas.hpp \
  core/import/kineto_splitter.cpp core/import/kineto_splitter.hpp \
  core/import/kineto_times.cpp core/import/kineto_times.hpp \
  core/import/kineto_trace.cpp core/import/kineto_trace.hpp \
  core/import/kineto_values.cpp core/import/kineto_values.hpp \
  core/import/loose_json.cpp core/import/loose_json.hpp
