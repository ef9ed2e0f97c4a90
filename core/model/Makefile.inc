noinst_LIBRARIES += libanalysis.a
libanalysis_a_SOURCES = \
  core/model/communicators.cpp core/model/communicators.hpp \
  core/model/inventory.cpp core/model/inventory.hpp \
  core/model/ranks.cpp core/model/ranks.hpp \
  core/model/slices.hpp \
  core/model/timeline.cpp core/model/timeline.hpp \
  core/model/wording.cpp core/model/wording.hpp
