#include "features/row_status.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "features/pipeline.hpp"
#include "table/words.hpp"

namespace mlptrain {
namespace {

constexpr unsigned bit_of(Cause cause) { return 1U << cause; }

unsigned marks_of_cell(const RowExaminer& all, std::size_t feature, RowIndex row,
                       const std::pair<double, double>& range) {
  const TableColumn& source = all.table.columns[feature];
  const double cell = source.cells[row];
  if (all.schema.features[feature].kind == ColumnKind::kCategory) {
    if (is_missing_level(source, cell, all.schema.exact_levels)) return bit_of(kFilled);
    return all.levels[feature](cell) == LevelFinder::kUnseen ? bit_of(kUnseen) : 0;
  }
  if (std::isnan(cell) && all.levels[feature](cell) < 0) return bit_of(kFilled);
  const bool is_tracked = !all.track.cells.empty() && !all.track.cells[feature].empty();
  const LogTrack::Cell past = is_tracked ? all.track.cells[feature][row] : LogTrack::kPlain;
  return (cell < range.first || cell > range.second ? bit_of(kOutOfRange) : 0) |
         (past == LogTrack::kHeld       ? bit_of(kHeld)
          : past == LogTrack::kAfterGap ? bit_of(kFilledHistory)
                                        : 0);
}

// The marks that no single feature causes. Only the time can be filled here.
unsigned marks_of_row(const RowExaminer& all, RowIndex row) {
  const std::vector<double>& times = all.table.keys.wall_clock;
  const unsigned of_time = all.schema.has_calendar() && (times.empty() || std::isnan(times[row])) ? bit_of(kFilled) : 0;
  if (all.track.ages.empty()) return of_time;
  const bool is_overdue =
      std::ranges::any_of(all.track.overdue, [&](const std::vector<bool>& own) { return own[row]; });
  const unsigned marks = of_time | (is_overdue ? bit_of(kFilledHistory) : 0);
  if (all.track.ages[row] < all.warm_up) return marks | bit_of(kWarmingUp);
  return marks | (all.track.is_uneven[row] ? bit_of(kUnevenSteps) : 0);
}

}  // namespace

RowMarks RowExaminer::marks(std::span<const RowIndex> rows, int threads) const {
  RowMarks result(rows.size());
  Workers(threads, table.cells()).for_each((rows.size() + kStripRows - 1) / kStripRows, [&](std::size_t strip) {
    const std::size_t begin = strip * kStripRows, end = std::min(rows.size(), begin + kStripRows);
    for (std::size_t at = begin; at < end; ++at) result[at] = marks_of_row(*this, rows[at]);
    for (std::size_t i = 0; i < schema.features.size(); ++i) {
      const std::pair<double, double> range = usual_range(schema.features[i]);
      const bool is_plain =
          schema.features[i].kind != ColumnKind::kCategory && (track.cells.empty() || track.cells[i].empty());
      const Cells& cells = table.columns[i].cells;
      for (std::size_t at = begin; at < end; ++at) {
        const double cell = cells[rows[at]];
        if (!is_plain || !(cell >= range.first && cell <= range.second))
          result[at] |= marks_of_cell(*this, i, rows[at], range);
      }
    }
  });
  return result;
}

std::string RowExaminer::status(RowIndex row) const {
  std::array<std::vector<std::string>, kCauses> names;
  for (std::size_t i = 0; i < schema.features.size(); ++i) {
    const unsigned own = marks_of_cell(*this, i, row, usual_range(schema.features[i]));
    for (int cause = 0; own >> cause != 0; ++cause) {
      if ((own >> cause & 1) != 0) names[cause].push_back(schema.features[i].name);
    }
  }
  const unsigned of_row = marks_of_row(*this, row);
  if ((of_row & bit_of(kFilled)) != 0) names[kFilled].push_back(schema.keys.time_name());
  for (std::size_t t = 0; t < track.overdue.size(); ++t) {
    if (track.overdue[t][row]) names[kFilledHistory].push_back(schema.targets[t].name);
  }
  std::string text;
  for (int cause = 0; cause < kCauses; ++cause) {
    if (names[cause].empty() && (of_row >> cause & 1) == 0) continue;
    text += fmt::format("{}{}{}{}", text.empty() ? "" : " | ", kCauseNames[cause], names[cause].empty() ? "" : ": ",
                        fmt::join(names[cause], " + "));
  }
  return text.empty() ? "ok" : text;
}

void StatusCounts::add(std::uint8_t marks) {
  ++rows_;
  marked_ += marks != 0 ? 1 : 0;
  for (int cause = 0; marks >> cause != 0; ++cause) by_cause_[cause] += marks >> cause & 1;
}

std::string StatusCounts::text() const {
  std::vector<std::string> parts;
  for (int cause = 0; cause < kCauses; ++cause) {
    if (by_cause_[cause] > 0) parts.push_back(fmt::format("{} {}", count_text(by_cause_[cause]), kCauseNames[cause]));
  }
  return fmt::format("{} of {} ({})", count_text(marked_), counted(rows_, "row"), fmt::join(parts, ", "));
}

}  // namespace mlptrain
