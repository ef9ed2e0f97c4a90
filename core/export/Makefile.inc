AM_CPPFLAGS += $(ZLIB_CFLAGS) $(SQLITE_CFLAGS)

noinst_LIBRARIES += libexport.a
libexport_a_SOURCES = \
  core/export/counters.cpp core/export/counters.hpp \
  core/export/csv.cpp \
  core/export/database.cpp core/export/database.hpp \
  core/export/formats.hpp \
  core/export/kineto.cpp \
  core/export/output.cpp core/export/output.hpp \
  core/export/packets.cpp core/export/packets.hpp \
  core/export/perfetto.cpp \
  core/export/selection.cpp core/export/selection.hpp \
  core/export/sqlite.cpp \
  core/export/steps.cpp core/export/steps.hpp
