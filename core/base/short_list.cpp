#include "core/base/short_list.hpp"

#include <algorithm>
#include <cstdint>

#include "core/base/text.hpp"

namespace gpu_profile {
namespace {

// Three of them are written out, and the dots stand for two at least.
constexpr size_t least_runs_at_stride = 5;

struct NumberRun {
  int64_t first, count;

  [[nodiscard]] std::string text() const {
    return std::to_string(first) + (count > 1 ? "-" + std::to_string(first + count - 1) : "");
  }
};

struct ListPart {
  std::string text;
  int64_t numbers;
};

std::vector<ListPart> parts_of_list(std::vector<int> numbers) {
  std::sort(numbers.begin(), numbers.end());
  std::vector<NumberRun> runs;
  for (const int number : numbers) {
    if (runs.empty() || number > runs.back().first + runs.back().count) runs.push_back({number, 0});
    runs.back().count = number - runs.back().first + 1;
  }
  std::vector<ListPart> parts;
  for (size_t first = 0, end = 0; first < runs.size(); first = end) {
    const NumberRun& run = runs[first];
    for (end = first + 1; end < runs.size() && runs[end].count == run.count &&
                          runs[end].first - runs[end - 1].first == runs[first + 1].first - run.first;)
      ++end;
    if (end - first < least_runs_at_stride) {
      end = first + 1;
      parts.push_back({run.text(), run.count});
    } else {
      parts.push_back({join({run.text(), runs[first + 1].text(), "...", runs[end - 1].text()}, ","),
                       run.count * static_cast<int64_t>(end - first)});
    }
  }
  return parts;
}

std::string list_within(std::vector<int> numbers, size_t plain_width, size_t width) {
  std::string text = format_ranges(numbers);
  if (text.size() <= plain_width) return text;
  text.clear();
  int64_t left_out = 0;
  for (const ListPart& part : parts_of_list(std::move(numbers))) {
    if (text.empty() || (left_out == 0 && text.size() + part.text.size() < width)) {
      text += (text.empty() ? "" : ",") + part.text;
    } else {
      left_out += part.numbers;
    }
  }
  return left_out == 0 ? text : text + " and " + std::to_string(left_out) + " more";
}

}  // namespace

std::string strided_list(std::vector<int> numbers, size_t width) {
  return list_within(std::move(numbers), width, SIZE_MAX);
}

std::string short_list(std::vector<int> numbers, size_t width) {
  return list_within(std::move(numbers), width, width);
}

}  // namespace gpu_profile
