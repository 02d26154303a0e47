#include "table/timestamp.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

namespace mlptrain {
namespace {

using testing::ElementsAre;

constexpr double kMidnight = 1'681'430'400;  // Friday, 14 April 2023, in UTC.

Times read(const std::vector<std::string>& texts, DateOrder hint = DateOrder::kUnknown) {
  TextCells cells;
  for (const std::string& text : texts) cells.push_back(text);
  return parse_times(cells, std::nullopt, hint, '.', 1);
}

TEST(Timestamps, OneInstantHasManySpellings) {
  for (const char* text : {"2023-04-14 15:04:00",
                           "2023-04-14T15:04:00Z",
                           "\"2023-04-14T15:04:00.000Z\"",
                           "2023-04-14T17:04:00+02:00",
                           "2023-04-14 10:04:00 -0500",
                           "2023/04/14 15:04",
                           "2023.04.14 15:04:00",
                           "14/04/2023 15:04",
                           "4/14/2023 3:04 PM",
                           "4/14/23 3:04:00 pm",
                           "4/14/2023, 3:04:00\u202fPM",
                           "14.04.2023 15.04.00",
                           "14.04.23, 15:04",
                           "14-Apr-2023 15:04:00",
                           "14-APR-23 15:04",
                           "14 April 2023 15:04",
                           "Apr 14, 2023 3:04 PM",
                           "Fri, 14 Apr 2023 15:04:00 GMT",
                           "Fri Apr 14 15:04:00 2023",
                           "20230414:1504",
                           "20230414_150400",
                           "20230414T150400Z",
                           "202304141504",
                           "20230414150400",
                           "2023-04-14_15-04-00",
                           "1681484640",
                           "1681484640000",
                           "1681484640000000000"}) {
    const Times times = read({text});
    EXPECT_EQ(times.format.kind, TimeKind::kDate) << text;
    EXPECT_THAT(times.instants, ElementsAre(kMidnight + 15 * 3600 + 240)) << text;
  }
}

TEST(Timestamps, FractionsMidnightAndNoonAreRight) {
  EXPECT_THAT(read({"2023-04-14", "2023-04-13 24:00", "2023-04-14 12:00 AM", "2023-04-14 12:00 PM",
                    "2023-04-14 00:00:01,5", "2023-04-14 00:00:01:500"})
                  .instants,
              ElementsAre(kMidnight, kMidnight, kMidnight, kMidnight + 43200, kMidnight + 1.5, kMidnight + 1.5));
}

TEST(Timestamps, AnOffsetIsKeptAndAZonesNameIsNot) {
  for (const char* text :
       {"2023-04-14T02:00+02:00", "2023-04-14 02:00+02:00 Berlin", "2023-04-14T02:00+02:00[Europe/Berlin]"}) {
    EXPECT_THAT(read({text}).instants, ElementsAre(kMidnight)) << text;
    EXPECT_THAT(read({text}).offsets, ElementsAre(7200)) << text;
  }
  EXPECT_THAT(read({"2023-04-14 02:00 CEST"}).offsets, testing::IsEmpty());
}

TEST(Timestamps, ADayThatDoesNotExistIsUnreadableAndAGapIsNot) {
  const Times times =
      read({"2024-02-29", "", "NA", "2023-02-29", "2023-04-14 25:00", "2023-04-14 and more", "2023-04-14"});
  EXPECT_EQ(times.unreadable, 3);
  EXPECT_EQ(times.first_unreadable, 3U);
  EXPECT_EQ(std::ranges::count_if(times.instants, [](double time) { return std::isnan(time); }), 5);
}

TEST(Timestamps, AllCellsDecideTheOrderOfDayAndMonth) {
  EXPECT_EQ(read({"01/02/2023", "13/02/2023"}, DateOrder::kMonthFirst).format.order, DateOrder::kDayFirst);
  EXPECT_EQ(read({"01/02/2023", "01/13/2023"}).format.order, DateOrder::kMonthFirst);
  EXPECT_EQ(read({"01/02/2023"}, DateOrder::kMonthFirst).format.order, DateOrder::kMonthFirst);
  const auto order_of = [](const std::vector<std::string>& texts) {
    const TimeFormat format = read(texts).format;
    return format.tie == DateTie::kNone ? format.order : DateOrder::kUnknown;
  };
  EXPECT_EQ(order_of({"01/02/2023 23:00", "01/03/2023 00:00"}), DateOrder::kMonthFirst);
  EXPECT_EQ(order_of({"01.02.2023", "01.03.2023"}), DateOrder::kDayFirst);
  EXPECT_EQ(order_of({"24/03/18 23:00", "24/03/19 00:00"}), DateOrder::kYearFirst);
  EXPECT_EQ(order_of({"01/11/2023", "01/12/2023", "01/01/2024", "01/02/2024"}), DateOrder::kDayFirst) << "even months";
  EXPECT_EQ(read({"01/02/2023 10:00", "01/02/2023 11:00"}).format.tie, DateTie::kSameSteps);
  EXPECT_EQ(read({"01/02/2023", "02/01/2023"}).format.tie, DateTie::kOtherSteps);
}

TEST(Timestamps, OtherClocksAreNoDates) {
  EXPECT_EQ(read({"12:00:01"}).format.kind, TimeKind::kTimeOfDay);
  EXPECT_THAT(read({"123:00:01"}).instants, ElementsAre(123 * 3600 + 1));
  const Times counter = read({"20230101", "20230199"});
  EXPECT_EQ(counter.format.kind, TimeKind::kNumber);
  EXPECT_THAT(counter.instants, ElementsAre(20230101, 20230199));
}

}  // namespace
}  // namespace mlptrain
