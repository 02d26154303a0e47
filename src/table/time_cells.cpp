#include "table/time_cells.hpp"

#include <fmt/chrono.h>

#include <cmath>

#include "table/time_zone.hpp"
#include "table/timestamp.hpp"

namespace mlptrain {

std::string time_text(double instant, double utc_offset) {
  const bool has_zone = !std::isnan(utc_offset);
  if (!has_zone) utc_offset = 0;
  constexpr double kFarthest = 2.5e11;  // In seconds. Beyond it, a year has more than four digits.
  if (!(std::abs(instant + utc_offset) < kFarthest)) return "";
  const std::int64_t microseconds = std::llround((instant + utc_offset) * 1e6);
  const std::int64_t part = (microseconds % 1'000'000 + 1'000'000) % 1'000'000;
  const std::tm fields = fmt::gmtime(static_cast<std::time_t>((microseconds - part) / 1'000'000));
  if (!has_zone && std::fmod(instant, kSecondsPerDay) == 0) return fmt::format("{:%Y-%m-%d}", fields);
  return fmt::format("{:%Y-%m-%d %H:%M:%S}{}{}", fields, part > 0 ? fmt::format(".{:06}", part) : "",
                     has_zone ? offset_text(utc_offset) : "");
}

void TimeCells::resize(std::size_t rows) { typed.empty() ? text.resize(rows) : typed.resize(rows, {NAN, NAN}); }

void TimeCells::append(const TimeCells& more) {
  if (zone.empty()) zone = more.zone;
  if (text.empty() && more.text.empty()) {
    typed.insert(typed.end(), more.typed.begin(), more.typed.end());
    return;
  }
  for (const auto& [instant, utc_offset] : typed) text.push_back(time_text(instant, utc_offset));
  typed = {};
  for (std::size_t row = 0; row < more.size(); ++row) text.push_back(more[row]);
}

}  // namespace mlptrain
