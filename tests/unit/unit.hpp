// What every unit test includes, last: check.h defines a `fail` macro that breaks the stream headers.
#pragma once

#include <fmt/chrono.h>
#include <fmt/ranges.h>

#include <optional>
#include <sstream>
#include <string>
#include <utility>

// clang-format off
#include <check.h>
#undef fail
// clang-format on

namespace unit {

// Adds a test to the suite of its file.
bool add_test(const char* file, const TTest* test);

// A new empty folder, which goes when all tests have run.
std::string scratch_folder();

// The path of a file of outside test data. Tests that need it are left out where there is none.
std::string outside_data(const std::string& name);
bool add_test_with_outside_data(const char* file, const TTest* test);

template <class Value>
std::string show(const Value& value) {
  if constexpr (requires { value.has_value(); }) {
    return value ? show(*value) : "nothing";
  } else if constexpr (std::is_enum_v<Value>) {
    return std::to_string(static_cast<int>(value));
  } else {
    return fmt::format("{}", value);
  }
}

template <class Actual, class Expected>
void expect_equal(const Actual& actual, const Expected& expected, const char* text, int line) {
  bool equal = false;
  if constexpr (std::is_integral_v<Actual> && std::is_integral_v<Expected>) {
    equal = std::cmp_equal(actual, expected);
  } else {
    equal = actual == expected;
  }
  ck_assert_msg(equal, "line %d: %s is %.1500s, not %.1500s", line, text, show(actual).c_str(),
                show(expected).c_str());
}

// The text of the exception that `action` throws; empty if it throws none.
std::string error_of(const auto& action) {
  try {
    action();
  } catch (const std::exception& error) {
    return error.what();
  }
  return {};
}

}  // namespace unit

#define UNIT_TEST(name, add)                                               \
  static void name##_body();                                               \
  START_TEST(name) {                                                       \
    name##_body();                                                         \
  }                                                                        \
  END_TEST                                                                 \
  [[maybe_unused]] static const bool name##_added = add(__FILE__, (name)); \
  static void name##_body()

#define TEST(name) UNIT_TEST(name, unit::add_test)
#define TEST_WITH_OUTSIDE_DATA(name) UNIT_TEST(name, unit::add_test_with_outside_data)

// The expected value is last, so that it may have commas.
#define EXPECT_EQ(actual, ...) unit::expect_equal((actual), (__VA_ARGS__), #actual, __LINE__)
#define EXPECT(...) ck_assert_msg(static_cast<bool>(__VA_ARGS__), "not true: %s", #__VA_ARGS__)
#define EXPECT_HAS(text, part)                                                           \
  ck_assert_msg(std::string(text).find(part) != std::string::npos, "'%.2000s' lacks %s", \
                std::string(text).c_str(), #part)
