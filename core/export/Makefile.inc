AM_CPPFLAGS += $(ZLIB_CFLAGS) $(SQLITE_CFLAGS) $(OTF2_CFLAGS)

noinst_LIBRARIES += libcommands.a
libcommands_a_SOURCES = \
  core/export/formats.cpp core/export/formats.hpp \
  core/export/json_text.cpp core/export/json_text.hpp \
  core/export/memory_counters.cpp core/export/memory_counters.hpp \
  core/export/output.cpp core/export/output.hpp \
  core/export/selection.cpp core/export/selection.hpp \
  core/export/sink.hpp \
  core/export/walker.cpp core/export/walker.hpp \
  core/export/csv/csv.cpp core/export/csv/csv.hpp \
  core/export/kineto/input_lists.cpp core/export/kineto/input_lists.hpp \
  core/export/kineto/kineto.cpp core/export/kineto/kineto.hpp \
  core/export/perfetto/counters.cpp core/export/perfetto/counters.hpp \
  core/export/perfetto/packets.cpp core/export/perfetto/packets.hpp \
  core/export/perfetto/perfetto.cpp core/export/perfetto/perfetto.hpp \
  core/export/sqlite/database.cpp core/export/sqlite/database.hpp \
  core/export/sqlite/sqlite.cpp core/export/sqlite/sqlite.hpp
