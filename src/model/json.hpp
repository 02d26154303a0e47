// Helpers round the JSON library. Only the source files of stored formats include this header.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "mlptrain/error.hpp"

namespace mlptrain {

using Json = nlohmann::json;

// Copying or printing a value recurses, so text nested deeply enough to exhaust the stack is refused.
inline Json parse_json(std::string_view text) {
  constexpr int kMaxDepth = 16;
  int depth = 0;
  bool quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '\\') ++i;
    if (c == '"') quoted = !quoted;
    if (!quoted) depth += static_cast<int>(c == '[' || c == '{') - static_cast<int>(c == ']' || c == '}');
    if (depth > kMaxDepth) throw InputError("its JSON is nested too deeply");
  }
  Json value = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!value.is_object()) throw InputError("its JSON cannot be parsed");
  return value;
}

inline std::string dump_json(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

// Reads a whole number within [least, most]. The library alone would convert -1 or 2.5 without complaint.
inline std::uint64_t json_count(const Json& value, std::uint64_t least, std::uint64_t most, const std::string& what) {
  if (!value.is_number_unsigned() || value.get<std::uint64_t>() < least || value.get<std::uint64_t>() > most) {
    throw InputError(what + " is out of range");
  }
  return value.get<std::uint64_t>();
}

inline const Json::array_t& json_list(const Json& object, const char* key) {
  return object.at(key).get_ref<const Json::array_t&>();
}

}  // namespace mlptrain
