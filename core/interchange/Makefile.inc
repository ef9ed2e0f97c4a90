AM_CPPFLAGS += $(SIMDJSON_CFLAGS) $(ZLIB_CFLAGS) $(SQLITE_CFLAGS)
interchange_LIBS = $(SIMDJSON_LIBS) $(ZLIB_LIBS) $(SQLITE_LIBS)

noinst_LIBRARIES += libinterchange.a
libinterchange_a_SOURCES = \
  core/interchange/export_counters.cpp core/interchange/export_counters.hpp \
  core/interchange/export_csv.cpp \
  core/interchange/export_database.cpp core/interchange/export_database.hpp \
  core/interchange/export_formats.hpp \
  core/interchange/export_kineto.cpp \
  core/interchange/export_output.cpp core/interchange/export_output.hpp \
  core/interchange/export_packets.cpp core/interchange/export_packets.hpp \
  core/interchange/export_perfetto.cpp \
  core/interchange/export_selection.cpp core/interchange/export_selection.hpp \
  core/interchange/export_sqlite.cpp \
  core/interchange/export_steps.cpp core/interchange/export_steps.hpp \
  core/interchange/json_syntax.hpp \
  core/interchange/kineto_annotations.cpp core/interchange/kineto_annotations.hpp \
  core/interchange/kineto_collectives.cpp core/interchange/kineto_collectives.hpp \
  core/interchange/kineto_events.cpp core/interchange/kineto_events.hpp \
  core/interchange/kineto_files.cpp core/interchange/kineto_files.hpp \
  core/interchange/kineto_limits.cpp core/interchange/kineto_limits.hpp \
  core/interchange/kineto_quotes.cpp core/interchange/kineto_quotes.hpp \
  core/interchange/kineto_ranks.cpp core/interchange/kineto_ranks.hpp \
  core/interchange/kineto_recording.cpp core/interchange/kineto_recording.hpp \
  core/interchange/kineto_replicas.cpp core/interchange/kineto_replicas.hpp \
  core/interchange/kineto_splitter.cpp core/interchange/kineto_splitter.hpp \
  core/interchange/kineto_times.cpp core/interchange/kineto_times.hpp \
  core/interchange/kineto_trace.cpp core/interchange/kineto_trace.hpp \
  core/interchange/kineto_values.cpp core/interchange/kineto_values.hpp \
  core/interchange/loose_json.cpp core/interchange/loose_json.hpp
