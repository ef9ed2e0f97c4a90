# The targets are linked with libFuzzer in a build that has its counters, and else with driver.cpp.
has_libfuzzer := $(findstring fuzzer-no-link,$(CXXFLAGS))
tests/fuzz/%.o: CXXFLAGS += $(if $(has_libfuzzer),-DWITH_LIBFUZZER -fno-sanitize=fuzzer-no-link,-O0)

check_PROGRAMS += tests/bin/fuzz
tests_bin_fuzz_LDFLAGS = $(AM_LDFLAGS) $(if $(has_libfuzzer),-fsanitize=fuzzer -nostdlib++)
tests_bin_fuzz_LDADD = libcollector.a $(command_libraries)
tests_bin_fuzz_SOURCES = \
  tests/fuzz/driver.cpp \
  tests/fuzz/frames.cpp tests/fuzz/python_image.hpp \
  tests/fuzz/nsys.cpp \
  tests/fuzz/options.cpp \
  tests/fuzz/recording.cpp \
  tests/fuzz/target.cpp tests/fuzz/target.hpp \
  tests/fuzz/trace.cpp \
  tests/fuzz/unpacked.cpp tests/fuzz/unpacked.hpp

check_PROGRAMS += tests/bin/unpack-profile
tests_bin_unpack_profile_SOURCES = tests/fuzz/unpack_profile.cpp tests/fuzz/unpacked.cpp
tests_bin_unpack_profile_LDADD = $(recording_libraries) $(core_LIBS)

EXTRA_DIST += tests/fuzz/make-seeds tests/fuzz/seeds
