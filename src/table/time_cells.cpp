#include "table/time_cells.hpp"

#include <fmt/chrono.h>

#include <cmath>

#include "table/timestamp.hpp"

namespace mlptrain {

std::string time_text(double instant, double utc_offset) {
  constexpr double kFarthest = 2.5e11;  // In seconds. Beyond it, a year has more than four digits.
  if (!(std::abs(instant + utc_offset) < kFarthest)) return "";
  const std::int64_t microseconds = std::llround((instant + utc_offset) * 1e6);
  const std::int64_t part = (microseconds % 1'000'000 + 1'000'000) % 1'000'000;
  const std::tm fields = fmt::gmtime(static_cast<std::time_t>((microseconds - part) / 1'000'000));
  if (utc_offset == 0 && std::fmod(instant, kSecondsPerDay) == 0) return fmt::format("{:%Y-%m-%d}", fields);
  const std::int64_t minutes = std::llround(std::abs(utc_offset) / 60);
  return fmt::format(
      "{:%Y-%m-%d %H:%M:%S}{}{}", fields, part > 0 ? fmt::format(".{:06}", part) : "",
      minutes > 0 ? fmt::format("{}{:02}:{:02}", utc_offset < 0 ? '-' : '+', minutes / 60, minutes % 60) : "");
}

void TimeCells::resize(std::size_t rows) { typed.empty() ? text.resize(rows) : typed.resize(rows, {NAN, 0}); }

void TimeCells::append(const TimeCells& more) {
  if (text.empty() && more.text.empty()) {
    typed.insert(typed.end(), more.typed.begin(), more.typed.end());
    return;
  }
  for (const auto& [instant, utc_offset] : typed) text.push_back(time_text(instant, utc_offset));
  typed = {};
  for (std::size_t row = 0; row < more.size(); ++row) text.push_back(more[row]);
}

}  // namespace mlptrain
