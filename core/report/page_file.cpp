#include "core/report/page_file.hpp"

#include "core/base/text.hpp"

namespace gpu_profile {
namespace {

// No name that people read is longer, and a program can make its ranges' names of any length.
constexpr size_t longest_page_text = 2000;

}  // namespace

void make_printable(Json& value) {
  if (value.is_string()) value = printable(abridged(value.get<std::string>(), longest_page_text));
  if (!value.is_structured()) return;
  for (Json& member : value) make_printable(member);
}

std::string page_with(std::string_view bundle, const Json& data) {
  constexpr std::string_view mark = "\"DATA\"";
  const size_t place = bundle.find(mark);
  std::string page(bundle.substr(0, place));
  // No name may end the element that holds the data.
  for (const char letter : data.dump(-1, ' ', false, Json::error_handler_t::replace))
    letter == '<' ? page += "\\u003c" : page += letter;
  return page.append(bundle.substr(place + mark.size()));
}

}  // namespace gpu_profile
