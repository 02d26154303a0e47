// History, the calendar, groups and time, from text to a network's inputs.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <set>

#include "data/loading.hpp"
#include "features/history_subset.hpp"

namespace mlptrain {
namespace {

using testing::ElementsAre;
using testing::FloatNear;
using testing::HasSubstr;
using testing::Pointwise;

DataOptions with_history(std::vector<int> spans, std::vector<int> lags = {}, std::string group = "") {
  DataOptions options = plain_options();
  options.history = {std::move(spans), std::move(lags), {}};
  options.keys.group = std::move(group);
  return options;
}

struct LogRow {
  int unit, second;
  double a, b;

  [[nodiscard]] std::string line() const {
    return "u" + std::to_string(unit) + "," + std::to_string(1'700'000'000 + second) + "," +
           (std::isnan(a) ? "" : std::to_string(a)) + "," + std::to_string(b) + "," + std::to_string(second % 7) + "\n";
  }
};

// One unit after another, each in time order.
std::vector<LogRow> make_log(int units, int rows_each, std::uint32_t seed) {
  std::mt19937 random(seed);
  std::vector<LogRow> rows;
  rows.reserve(static_cast<std::size_t>(units) * rows_each);
  for (int i = 0; i < units * rows_each; ++i) {
    rows.push_back({i / rows_each, i % rows_each, random() % 10 == 0 ? NAN : static_cast<double>(random() % 1000),
                    static_cast<double>(random() % 50)});
  }
  return rows;
}

std::string text_of(const std::vector<LogRow>& rows) {
  std::string text = "unit,timestamp,a,b,y\n";
  for (const LogRow& row : rows) text += row.line();
  return text;
}

Schema log_schema() {
  DataOptions options = with_history({3, 400}, {1, 7}, "unit");
  options.split.standardize = true;
  return load_text(text_of(make_log(3, 50, 0)), options).schema;
}

TEST(History, AveragesAndLagsAreWorkedByHand) {
  // The third row lacks a target but is part of the past. The fill is the mean of 4, 8 and 12, and the fourth row holds
  // the third's value.
  const TrainingSet set = load_text("x,y\n,1\n4,1\n0,\n,2\n8,3\n12,4\n", with_history({3}, {2}));
  EXPECT_THAT(set.schema.input_names(), ElementsAre("x", "x_ewm3", "x_lag2"));
  EXPECT_THAT(set.data.x, ElementsAre(8, 8, 8, 4, 4, 8, 0, 1, 4, 8, 4.5, 0, 12, 8.25, 0));
}

TEST(History, StartsAgainForEachGroup) {
  const TrainingSet set = load_text("g,x,y\nb,4,1\na,20,2\nb,8,3\na,10,4\nb,2,5\n", with_history({3}, {2}, "g"));
  EXPECT_THAT(set.data.x, ElementsAre(4, 4, 4, 20, 20, 20, 8, 6, 4, 10, 15, 20, 2, 4, 4));
}

TEST(History, NoLaterRowAndNoOtherGroupChangesAnInput) {
  const Schema schema = log_schema();
  const std::vector<LogRow> rows = make_log(3, 40, 1), others = make_log(3, 40, 2);
  const std::vector<float> inputs = predict_inputs(text_of(rows), schema);
  const auto of_row = [&](const std::vector<float>& all, std::size_t row) {
    return std::vector(&all[row * schema.inputs()], &all[(row + 1) * schema.inputs() - 1] + 1);
  };
  for (std::size_t row = 0; row < rows.size(); ++row) {
    std::vector<LogRow> changed = others;
    std::copy_n(&rows[row - rows[row].second], rows[row].second + 1, &changed[row - rows[row].second]);
    ASSERT_EQ(of_row(predict_inputs(text_of(changed), schema), row), of_row(inputs, row)) << row;
    if (rows[row].second == 0) continue;
    changed[row - 1].b += 1;
    ASSERT_NE(of_row(predict_inputs(text_of(changed), schema), row), of_row(inputs, row)) << "its own past counts";
  }
}

TEST(History, TheOrderOfTheFileAndItsBatchesDoNotMatter) {
  const Schema schema = log_schema();
  const std::vector<LogRow> rows = make_log(3, 12'000, 1);  // Three batches.
  const std::vector<float> expected = predict_inputs(text_of(rows), schema);
  std::vector<std::size_t> interleaved(rows.size()), reversed(rows.size());
  std::iota(interleaved.begin(), interleaved.end(), 0);
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  std::vector<std::size_t> shuffled = interleaved, late = interleaved;
  std::ranges::stable_sort(interleaved, {}, [&](std::size_t row) { return rows[row].second; });
  std::ranges::shuffle(shuffled, std::mt19937(rows.size()));
  std::ranges::rotate(late, late.begin() + 1);
  for (const std::vector<std::size_t>& order : {interleaved, reversed, shuffled, late}) {
    std::vector<LogRow> file;
    std::vector<float> wanted;
    for (const std::size_t row : order) {
      file.push_back(rows[row]);
      std::copy_n(&expected[row * schema.inputs()], schema.inputs(), std::back_inserter(wanted));
    }
    EXPECT_TRUE(predict_inputs(text_of(file), schema) == wanted) << order[1];
  }
}

TEST(History, TrainingAndPredictionMakeTheSameInputsOnAnyThreads) {
  std::string text;
  for (int row = -1; row < 4000; ++row) {
    for (int i = 0; i < 20; ++i)
      text += row < 0 ? "c" + std::to_string(i) + "," : std::to_string((row * (i + 3)) % 97) + ",";
    text += row < 0 ? "y\n" : std::to_string(row % 5) + "\n";
  }
  DataOptions options = with_history({5, 30}, {1});
  options.split = {};
  const MemoryFile file(text);
  options.paths = {file.path()};
  const TrainingSet set = load_training_set(options, nullptr, 3);
  EXPECT_TRUE(set.data.x == load_training_set(options).data.x);
  EXPECT_TRUE(set.data.x == predict_inputs(text, set.schema));
}

TEST(History, RowsWithEqualTimesAreNewestFirstWhereTheFileIs) {
  const TrainingSet set =
      load_text("date,x,y\n2023-01-03,5,1\n2023-01-02,3,2\n2023-01-02,9,3\n2023-01-01,1,4\n", with_history({}, {1}));
  EXPECT_THAT(set.data.x, ElementsAre(5, 3, 3, 9, 9, 1, 1, 1));
}

TEST(History, AClockThatStartsAgainIsFollowedOnlyWhereItIsNamed) {
  std::string text = "time,x,y\n";
  for (int row = 0; row < 60; ++row) text += std::to_string(row % 30) + "," + std::to_string(row * row) + ",1\n";
  DataOptions options = with_history({}, {1});
  const TrainingSet found = load_text(text, options);
  EXPECT_EQ(found.data.x[2 * 31 + 1], 30 * 30);
  EXPECT_THAT(joined(found.notes.warnings), HasSubstr("starts again 1 time"));
  options.keys.time = {"time"};
  EXPECT_EQ(load_text(text, options).data.x[2 * 31 + 1], 1);
}

TEST(History, KeepingSomeSpansGivesTheSetThatHadOnlyThose) {
  const std::string text = text_of(make_log(4, 200, 0));
  DataOptions options = with_history({}, {}, "unit");
  options.split = {};
  options.history.choose_spans = true;
  const TrainingSet all = load_text(text, options);
  ASSERT_THAT(history_options_of(all.schema).spans, ElementsAre(3, 12, 50, 200));
  for (const std::vector<int>& spans : {std::vector{3, 12}, std::vector{3}}) {
    options.history = {spans, {}, {}};
    const TrainingSet direct = load_text(text, options), kept = mlptrain::with_history(all, {spans});
    EXPECT_TRUE(kept.schema == direct.schema && kept.data.x == direct.data.x);
    EXPECT_EQ(kept.fingerprint, direct.fingerprint);
    const auto is_warming_up = [](std::uint8_t marks) { return (marks >> kWarmingUp & 1) != 0; };
    EXPECT_EQ(std::ranges::count_if(kept.marks, is_warming_up), std::ranges::count_if(direct.marks, is_warming_up));
  }
  EXPECT_FALSE(mlptrain::with_history(all, {}).schema.has_history());
}

TEST(History, ASchemaGivesBackItsOptions) {
  DataOptions options = with_history({9, 3}, {2, 2, 1}, "unit");
  options.history.columns = {"b*"};
  const HistoryOptions found = history_options_of(load_text(text_of(make_log(2, 20, 0)), options).schema);
  EXPECT_THAT(found.spans, ElementsAre(3, 9));
  EXPECT_THAT(found.lags, ElementsAre(1, 2));
  EXPECT_THAT(found.columns, ElementsAre("b"));
  EXPECT_FALSE(found.calendar);
}

TEST(History, IsStoredAsWholeNumbersAndCheckedWhenRead) {
  const std::string stored = schema_to_json(log_schema()), lags = R"("lags":[1,7])";
  ASSERT_THAT(stored, testing::AllOf(HasSubstr(lags), HasSubstr(R"("spans":[3,400])")));
  for (const std::string damaged : {"[7,1]", "[0,7]", "[1,7.5]", "[1,4097]", "[1]", "[1,2,7]", "[]", "7"}) {
    const std::string text = std::string(stored).replace(stored.find(lags), lags.size(), R"("lags":)" + damaged);
    EXPECT_THROW(schema_from_json(text), InputError) << damaged;
  }
}

TEST(History, ARowWithoutATargetIsPartOfTheFingerprint) {
  EXPECT_NE(load_text("x,y\n1,1\n2,\n3,2\n", with_history({2})).fingerprint,
            load_text("x,y\n1,1\n9,\n3,2\n", with_history({2})).fingerprint);
}

TEST(History, IsRefusedForTargetsAndBeyondTheLimitOnInputs) {
  DataOptions options = with_history({2});
  options.history.columns = {"y"};
  EXPECT_THAT(refusal("x,y\n1,1\n2,3\n", options), HasSubstr("--history-of names \"y\""));
  options = with_history({}, std::vector<int>(4096));
  std::iota(options.history.lags.begin(), options.history.lags.end(), 1);
  EXPECT_THAT(refusal("x,y\n1,1\n2,3\n", options), HasSubstr("would make 4097 inputs"));
}

TEST(Calendar, HasThePartsThatTheTrainingRowsSpan) {
  DataOptions options = plain_options();
  options.history.calendar = true;
  const std::string start = "Date;Time;x;y\n14.04.2023;06.00.00;1;1\n";
  EXPECT_THAT(describe_history(load_text(start + "15.04.2023;12.00.00;2;2\n", options).schema),
              ElementsAre(testing::EndsWith(": time of day.")));
  EXPECT_THAT(describe_history(load_text(start + "15.04.2024;06.00.00;2;2\n", options).schema),
              ElementsAre(testing::EndsWith(": day of the week, season.")));
  const TrainingSet set = load_text(start + "23.04.2023;12.00.00;2;2\n", options);
  EXPECT_THAT(set.data.x, Pointwise(FloatNear(1e-6F), std::vector<float>{1, 1, 0,  0, -1, 0, 0, 0, 0, 1, 0, 0,  //
                                                                         2, 0, -1, 0, 1,  0, 0, 0, 0, 0, 0, 1}));
  EXPECT_THAT(refusal("x,y\n1,1\n2,3\n", options), HasSubstr("--calendar needs a column of timestamps"));
}

TEST(Groups, FallWholeOnOneSideOfEverySplitAndFold) {
  for (std::uint32_t seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    const auto groups = static_cast<int>(5 + random() % 20);
    SplitKeys keys;
    for (int row = 0; row < 300; ++row)
      keys.groups.push_back(row < groups ? row : static_cast<int>(random() % (1 + random() % groups)));
    const SplitOptions options = {0.2, 0.2, seed % 2 == 0 ? SplitKind::kRandom : SplitKind::kTail, seed};
    const Split split = split_rows(300, keys, options);
    const auto count_groups = [&](const std::vector<RowIndex>& rows) {
      std::set<int> seen;
      for (const RowIndex row : rows) seen.insert(keys.groups[row]);
      EXPECT_FALSE(seen.empty()) << seed;
      return std::ssize(seen);
    };
    ASSERT_EQ(count_groups(split.train) + count_groups(split.val) + count_groups(split.test), groups);
    std::size_t rows = 0;
    for (const Fold& fold : FoldCutter(split.train, keys, options).folds(std::min<int>(3, count_groups(split.train)))) {
      ASSERT_EQ(count_groups(*fold.chosen) + count_groups(*fold.others), count_groups(split.train));
      rows += fold.chosen->size();
    }
    ASSERT_EQ(rows, split.train.size());
  }
}

}  // namespace
}  // namespace mlptrain
