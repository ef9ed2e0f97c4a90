libreports_a_SOURCES += \
  core/survey/blame.cpp \
  core/survey/digest.cpp core/survey/digest.hpp \
  core/survey/losses.cpp \
  core/survey/metrics.cpp core/survey/metrics.hpp \
  core/survey/publish.cpp core/survey/publish.hpp \
  core/survey/spool.cpp core/survey/spool.hpp \
  core/survey/summary_digest.cpp core/survey/summary_digest.hpp

libcommands_a_SOURCES += \
  core/survey/reader.cpp core/survey/reader.hpp \
  core/survey/search.cpp core/survey/search.hpp \
  core/survey/survey.cpp core/survey/survey.hpp \
  core/survey/survey_views.cpp
