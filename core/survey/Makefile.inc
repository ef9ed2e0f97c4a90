libreports_a_SOURCES += \
  core/survey/metrics.cpp core/survey/metrics.hpp \
  core/survey/publish.cpp core/survey/publish.hpp \
  core/survey/spool.cpp core/survey/spool.hpp
