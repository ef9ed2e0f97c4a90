AM_CPPFLAGS += $(ZLIB_CFLAGS) $(SQLITE_CFLAGS) $(OTF2_CFLAGS)

noinst_LIBRARIES += libcommands.a
libcommands_a_SOURCES = \
  core/export/arguments.cpp core/export/arguments.hpp \
  core/export/claims.cpp core/export/claims.hpp \
  core/export/formats.cpp core/export/formats.hpp \
  core/export/json_text.cpp core/export/json_text.hpp \
  core/export/marks.cpp core/export/marks.hpp \
  core/export/meeting_part.hpp \
  core/export/meetings.cpp core/export/meetings.hpp \
  core/export/memory_counters.cpp core/export/memory_counters.hpp \
  core/export/notes.cpp core/export/notes.hpp \
  core/export/output.cpp core/export/output.hpp \
  core/export/profile_reader.cpp core/export/profile_reader.hpp \
  core/export/selection.cpp core/export/selection.hpp \
  core/export/sink.hpp \
  core/export/walker.cpp core/export/walker.hpp \
  core/export/csv/csv.cpp core/export/csv/csv.hpp \
  core/export/csv/csv_field.hpp \
  core/export/csv/report_tables.cpp core/export/csv/report_tables.hpp \
  core/export/csv/table_csv.cpp core/export/csv/table_csv.hpp \
  core/export/csv/table_export.cpp core/export/csv/table_export.hpp \
  core/export/folded/folded.cpp core/export/folded/folded.hpp \
  core/export/kineto/events.cpp core/export/kineto/events.hpp \
  core/export/kineto/input_lists.cpp core/export/kineto/input_lists.hpp \
  core/export/kineto/kineto.cpp core/export/kineto/kineto.hpp \
  core/export/perfetto/perfetto.hpp \
  core/export/otf2/otf2.hpp \
  core/export/pprof/pprof.hpp \
  core/export/stacks/contexts.cpp core/export/stacks/contexts.hpp \
  core/export/stacks/launch_stacks.cpp core/export/stacks/launch_stacks.hpp \
  core/export/stacks/stack_exporter.cpp core/export/stacks/stack_exporter.hpp \
  core/export/stacks/stack_sums.cpp core/export/stacks/stack_sums.hpp \
  core/export/stacks/stack_tree.cpp core/export/stacks/stack_tree.hpp \
  core/export/sqlite/database.cpp core/export/sqlite/database.hpp \
  core/export/sqlite/rank_facts.cpp core/export/sqlite/rank_facts.hpp \
  core/export/sqlite/tables.hpp \
  core/export/sqlite/sqlite.cpp core/export/sqlite/sqlite.hpp

if WITH_PROTOZERO
libcommands_a_SOURCES += \
  core/export/perfetto/counters.cpp core/export/perfetto/counters.hpp \
  core/export/perfetto/lanes.hpp \
  core/export/perfetto/packets.cpp core/export/perfetto/packets.hpp \
  core/export/perfetto/perfetto.cpp \
  core/export/pprof/pprof.cpp
PROTOZERO_DEFINES = -DWITH_PROTOZERO
endif
core/export/%.o tests/unit/%.o: AM_CPPFLAGS += $(PROTOZERO_DEFINES)

if WITH_OTF2
libcommands_a_SOURCES += \
  core/export/otf2/archive.cpp core/export/otf2/archive.hpp \
  core/export/otf2/definitions.cpp core/export/otf2/definitions.hpp \
  core/export/otf2/operations.cpp core/export/otf2/operations.hpp \
  core/export/otf2/visits.cpp core/export/otf2/visits.hpp \
  core/export/otf2/otf2.cpp
OTF2_DEFINES = -DWITH_OTF2
endif
core/export/%.o: AM_CPPFLAGS += $(OTF2_DEFINES)
