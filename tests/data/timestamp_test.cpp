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

TEST(Timestamps, TheWallClockIgnoresTheOffset) {
  EXPECT_THAT(read({"2023-04-14T00:00+02:00"}).wall_clock, ElementsAre(kMidnight));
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
  const TimeFormat guessed = read({"01/02/2023 23:00", "01/03/2023 00:00"}).format;
  EXPECT_EQ(guessed.order, DateOrder::kMonthFirst);
  EXPECT_TRUE(guessed.order_is_guess);
  EXPECT_FALSE(read({"01.02.2023", "01.03.2023"}).format.order_is_guess);
}

TEST(Timestamps, OtherClocksAreNoDates) {
  EXPECT_EQ(read({"12:00:01"}).format.kind, TimeKind::kTimeOfDay);
  const Times counter = read({"20230101", "20230199"});
  EXPECT_EQ(counter.format.kind, TimeKind::kNumber);
  EXPECT_THAT(counter.instants, ElementsAre(20230101, 20230199));
}

}  // namespace
}  // namespace mlptrain
