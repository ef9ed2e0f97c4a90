libbase_a_SOURCES += \
  core/options/choices.cpp core/options/choices.hpp \
  core/options/labels.cpp core/options/labels.hpp \
  core/options/options.cpp core/options/options.hpp \
  core/options/output_pattern.cpp core/options/output_pattern.hpp \
  core/options/quantities.cpp core/options/quantities.hpp \
  core/options/site.cpp core/options/site.hpp
