// The local clock that a model's calendar follows. Named zones come from the system's time zone database.
#pragma once

#include <optional>
#include <span>
#include <string>

namespace date {
class time_zone;
}

namespace mlptrain {

inline constexpr const char* kAsWritten = "as-written";  // In place of a zone: each time keeps its own offset.

class TimeZone {
 public:
  // `name` is such as "Europe/Berlin", "UTC" or "-07:00". Throws InputError for any other.
  explicit TimeZone(const std::string& name);

  [[nodiscard]] double offset_at(double instant) const;  // In seconds, east of UTC.

 private:
  const date::time_zone* zone_ = nullptr;
  double fixed_offset_ = 0;
};

std::string offset_text(double offset);  // "+02:00"

// The name of a zone in which these instants have these offsets: `proposed` if that fits, or else the one offset that
// they all have, or else a zone of the database. Rows whose offset is NaN do not count.
std::optional<std::string> fitting_zone(std::span<const double> instants, std::span<const double> offsets,
                                        const std::string& proposed);

}  // namespace mlptrain
