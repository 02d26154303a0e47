#include "table/time_zone.hpp"

#include <date/tz.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ctime>
#include <map>
#include <vector>

#include "mlptrain/error.hpp"
#include "table/words.hpp"

namespace mlptrain {
namespace {

double offset_in(const date::time_zone& zone, double instant) {
  constexpr double kFarthest = 1e11;
  const std::chrono::seconds since_1970(std::llround(std::floor(std::clamp(instant, -kFarthest, kFarthest))));
  return static_cast<double>(zone.get_info(date::sys_seconds(since_1970)).offset.count());
}

}  // namespace

TimeZone::TimeZone(const std::string& name) {
  if (name == "UTC") return;
  std::tm fields{};
  if (const char* end = strptime(name.c_str(), "%z", &fields); end != nullptr && *end == '\0') {
    fixed_offset_ = static_cast<double>(fields.tm_gmtoff);
    return;
  }
  try {
    zone_ = date::locate_zone(name);
  } catch (const std::runtime_error&) {
    throw InputError(fmt::format("this system's time zone database (the package tzdata) has no zone {}", quote(name)));
  }
}

double TimeZone::offset_at(double instant) const {
  return zone_ == nullptr || std::isnan(instant) ? fixed_offset_ : offset_in(*zone_, instant);
}

std::string offset_text(double offset) {
  const std::int64_t minutes = std::llround(std::abs(offset) / 60);
  return fmt::format("{}{:02}:{:02}", offset < 0 ? '-' : '+', minutes / 60, minutes % 60);
}

std::optional<std::string> fitting_zone(std::span<const double> instants, std::span<const double> offsets,
                                        const std::string& proposed) try {
  constexpr double kQuarterYear = 91 * 86'400;
  constexpr int kQuartersAhead = 8;
  std::map<double, std::vector<double>> by_offset;
  for (std::size_t row = 0; row < instants.size(); ++row) {
    if (!std::isnan(instants[row] + offsets[row])) by_offset[offsets[row]].push_back(instants[row]);
  }
  if (by_offset.empty()) return std::nullopt;
  const auto fits = [&](const date::time_zone& zone) {
    return std::ranges::all_of(by_offset, [&](const auto& each) {
      return std::ranges::all_of(each.second, [&](double instant) { return offset_in(zone, instant) == each.first; });
    });
  };
  const bool is_fixed = by_offset.size() == 1;
  if (is_fixed && proposed.find('/') == std::string::npos) return offset_text(by_offset.begin()->first);

  // The rows on both sides of each change of offset would do, and a thousand rows of each offset come close to that.
  constexpr std::size_t kMostRows = 1000;
  double last = -HUGE_VAL;
  for (auto& [offset, own] : by_offset) {
    std::ranges::sort(own);
    last = std::max(last, own.back());
    if (own.size() <= kMostRows) continue;
    for (std::size_t i = 0; i < kMostRows; ++i) own[i] = own[i * (own.size() - 1) / (kMostRows - 1)];
    own.resize(kMostRows);
  }
  // Many zones may fit, and a few of them change their rules later. So the future that most of them share wins.
  std::map<std::vector<double>, std::vector<std::string>> by_future;
  for (const date::time_zone& zone : date::get_tzdb().zones) {
    if (!fits(zone)) continue;
    if (zone.name() == proposed) return proposed;
    std::vector<double> future;
    for (int quarter = 1; quarter <= kQuartersAhead; ++quarter)
      future.push_back(offset_in(zone, last + quarter * kQuarterYear));
    if (zone.name().find('/') != std::string::npos) by_future[future].push_back(zone.name());
  }
  if (is_fixed) return offset_text(by_offset.begin()->first);
  if (by_future.empty()) return std::nullopt;
  return std::ranges::max_element(by_future, {}, [](const auto& each) { return each.second.size(); })->second.front();
} catch (const std::runtime_error&) {
  return std::nullopt;  // The system has no database.
}

}  // namespace mlptrain
