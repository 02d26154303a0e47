// The library's messages name a setting by its field. A front end may spell it another way, such as --bs.
#pragma once

#include <string>
#include <string_view>

namespace mlptrain {

// If a front end sets this, it does so once, before it does any work.
inline std::string (*setting_speller)(std::string_view field, std::string_view value) = nullptr;

// For a message: "batch_size", or with a value, "batch_size = 256".
inline std::string setting(std::string_view field, std::string_view value = {}) {
  if (setting_speller != nullptr) return setting_speller(field, value);
  if (field == "status" || field == "state") return field == "status" ? "predict_with_status" : "stream()";
  return std::string(field).append(value.empty() ? "" : " = ").append(value);
}

}  // namespace mlptrain
