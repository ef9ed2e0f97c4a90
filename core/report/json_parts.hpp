// What the JSON documents are made of.
#pragma once

#include <nlohmann/json.hpp>

#include "core/analysis/results.hpp"

namespace gpu_profile {

using Json = nlohmann::ordered_json;

inline constexpr int json_format = 1;

// Bytes that are not UTF-8 become U+FFFD.
inline std::string to_text(const Json& document) {
  return document.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

template <class Items, class Convert>
Json array_of(const Items& items, Convert convert) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(convert(item));
  return array;
}

inline Json or_null(const std::optional<Time>& time) {
  return time ? Json(time->count()) : Json();
}

inline Json or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

Json summary_document(const Summary& summary);

}  // namespace gpu_profile
