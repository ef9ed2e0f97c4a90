noinst_LIBRARIES += libbase.a
libbase_a_SOURCES = \
  core/base/child.cpp core/base/child.hpp \
  core/base/clock.hpp \
  core/base/descriptor.cpp core/base/descriptor.hpp \
  core/base/disjoint_sets.hpp \
  core/base/disk_probe.hpp \
  core/base/fields.cpp core/base/fields.hpp \
  core/base/intervals.cpp core/base/intervals.hpp \
  core/base/near_order.hpp \
  core/base/parallel.hpp \
  core/base/progress.hpp \
  core/base/quiet.hpp \
  core/base/secret_signs.cpp core/base/secret_signs.hpp \
  core/base/secrets.cpp core/base/secrets.hpp \
  core/base/self.cpp core/base/self.hpp \
  core/base/short_list.cpp core/base/short_list.hpp \
  core/base/statistics.hpp \
  core/base/text.cpp core/base/text.hpp
