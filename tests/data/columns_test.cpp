// Typing, filling, splitting and scaling.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <functional>

#include "data/arrays.hpp"
#include "data/loading.hpp"
#include "table/column_choice.hpp"
#include "table/number.hpp"

namespace mlptrain {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

// Without order or pattern, from 0 to 1008.
int scattered(int row, int column = 0) { return (row * row * (31 + 2 * column) + row * 577 + column * 101) % 1009; }

// Columns a, `name` and y.
std::string table_with(const std::string& name, const std::function<std::string(int)>& cell, int rows = 60) {
  std::string text = "a," + name + ",y\n";
  for (int i = 0; i < rows; ++i) text += fmt::format("{},{},{}\n", scattered(i, 1), cell(i), scattered(i, 2));
  return text;
}

TEST(Number, ReadsEverySpelling) {
  for (const char* text : {"-1234.5", "-1,234.50", "\u22121 234.5", "-1'234.5", "-1.2345E+03", "-1.2345D+03"}) {
    EXPECT_EQ(parse_number(text, '.'), -1234.5) << text;
  }
  for (const char* text : {"1234,5", "+1.234,5", "1\u202f234,5", "123450e\u22122"}) {
    EXPECT_EQ(parse_number(text, ','), 1234.5) << text;
  }
  EXPECT_EQ(parse_number("12,34,567", '.'), 1234567);
  EXPECT_EQ(parse_number("1e-999", '.'), 0);
  EXPECT_EQ(parse_number("1e999", '.'), HUGE_VAL);
}

TEST(Number, NeverReadsPartOfACell) {
  for (const char* text :
       {"", "-", ".", "1,5", "12.3.4", "1O5", "0x10", "1e", "1 2", "0,123", "1,2345", "--1", "-inf"}) {
    EXPECT_EQ(parse_number(text, '.'), std::nullopt) << text;
    EXPECT_THAT(mark_evidence(text), testing::AnyOf(MarkEvidence::kNotNumber, MarkEvidence::kComma)) << text;
  }
}

TEST(Columns, TextAmongNumbersIsAnErrorWithItsPlace) {
  for (const std::string cell : {"12.3.4", "1O5", "oops", "3 kWh", "<0.1", "FALSE", "\"2,5\"", "over 100"}) {
    const std::string text = table_with("b", [&](int i) { return i == 7 ? cell : fmt::format("{}.5", scattered(i)); });
    EXPECT_THAT(refusal(text), HasSubstr(":9: column \"b\": expected a number, found")) << cell;
    DataOptions options = plain_options();
    options.ignore = {"B"};
    EXPECT_EQ(load_text(text, options).data.inputs, 1);
  }
  EXPECT_THAT(refusal("a,y\noops,1\n2,3\n4,5\n"), HasSubstr(":2: column \"a\": expected a number"));
}

TEST(Columns, ReadingsWithUnitsAreNeitherLevelsNorFreeText) {
  EXPECT_THAT(refusal(table_with("b", [](int i) { return fmt::format("{} kWh", scattered(i)); })),
              HasSubstr("without units"));
  EXPECT_EQ(load_text(table_with("b", [](int i) { return i % 3 == 0 ? "50 Hz" : "60 Hz"; })).data.inputs, 3);
}

TEST(Columns, AnUnclearMarkNeedsTheFlag) {
  for (const std::string text : {"x;y\n1.234;5\n987;6\n", "x;y\n1,234;5\n987;6\n", "x,y\n\"1,234\",5\n987,6\n"}) {
    EXPECT_THAT(refusal(text), AllOf(HasSubstr(":2: column \"x\""), HasSubstr("--decimal")));
  }
  DataOptions options = plain_options();
  options.read.decimal = ",";
  EXPECT_THAT(load_text("x;y\n1.234;5\n1,234;6\n", options).data.x, ElementsAre(1234, 1.234F));
  EXPECT_THAT(load_text("x,y\n1.234,5\n987,6\n").data.x, ElementsAre(1.234F, 987));

  std::string grouped = "x\ty\n987\t1\n";
  for (int i = 0; i < 30; ++i) grouped += fmt::format("{}.{}\t{}\n", 1 + i % 9, 100 + scattered(i) % 900, i % 4);
  EXPECT_THAT(refusal(grouped), HasSubstr("--decimal"));
}

TEST(Columns, OneStrayCommaDoesNotTurnFractionsIntoThousands) {
  EXPECT_THAT(refusal("x;y\n2,5;1\n1.234;5\n3.456;6\n7.125;2\n4.750;3\n5.001;9\n"),
              HasSubstr(":2: column \"x\": expected a number, found \"2,5\""));
}

TEST(Columns, TheMarkMayFirstShowFarDown) {
  std::string text = "x;y\n";
  for (int i = 0; i < 3000; ++i) text += fmt::format("{};{}\n", scattered(i), i % 7);
  EXPECT_EQ(load_text(text + "2,5;1\n").data.x.back(), 2.5);
  EXPECT_THAT(load_text(text + "15,281;1\n3;2,5\n").data.x, testing::Contains(15.281F));
  EXPECT_THAT(load_text(text + "15.281;1\n3;2,5\n").data.x, testing::Contains(15281));

  std::ranges::replace(text, ';', '\t');
  for (int i = 0; i < 30; ++i) text += fmt::format("1.{}\t1\n", 100 + i);
  EXPECT_THAT(refusal(text), AllOf(HasSubstr(":3002:"), HasSubstr("--decimal")));
}

TEST(Columns, MissingFeaturesAreFilledAndMissingTargetsDropped) {
  for (const std::string cell : {"", "NA", "nan", "#N/A", "-Inf", "1e999", "Bad", "I/O Timeout", "---", "-999.0"}) {
    DataOptions options = plain_options();
    options.na = {"-999"};
    const std::string text = fmt::format("x,y\n1,5\n{0},6\n100,{0}\n4,7\n", cell);
    const TrainingSet set = load_text(text, options);
    EXPECT_THAT(set.data.x, ElementsAre(1, 2.5, 4)) << cell;
    EXPECT_THAT(set.source_rows, ElementsAre(1, 2, 4));
    EXPECT_EQ(set.dropped_rows, 1);
    EXPECT_THAT(joined(set.notes.facts), AllOf(HasSubstr("missing target: y (1 cell"), HasSubstr("rows: x (1 cell")));
    options.strict = true;
    EXPECT_THAT(refusal(text, options), AllOf(HasSubstr(":3: column \"x\""), HasSubstr("--strict")));
  }
}

TEST(Columns, LevelsIgnoreCasePaddingAndUnicodeForm) {
  const TrainingSet set = load_text("m,y\nrun,1\n \u00c9T\u00c9 ,2\nRUN,3\ne\u0301te\u0301,4\n,5\nRun.,6\nNone,7\n");
  EXPECT_THAT(set.schema.input_names(), ElementsAre("m=None", "m=run", "m=\u00c9T\u00c9"));
  EXPECT_THAT(set.data.x, ElementsAre(0, 1, 0, 0, 0, 1, 0, 1, 0, 0, 0, 1, 0, 1, 0, 0, 1, 0, 1, 0, 0));
}

TEST(Columns, UpTo32LevelsHaveAnInputEachAndMoreShareOne) {
  const auto inputs = [](int levels) {
    return load_text(table_with("m", [=](int i) { return fmt::format("level{}", i % levels); }, 200)).data.inputs;
  };
  EXPECT_EQ(inputs(32), 33);
  EXPECT_EQ(inputs(33), 2);
  const TrainingSet gears =
      load_text(table_with("gear", [](int i) { return i % 3 == 0 ? "R" : std::to_string(i % 3); }));
  EXPECT_THAT(gears.schema.features[1].levels, ElementsAre("1", "2", "R"));
}

TEST(Columns, BooleansAreOneAndZero) {
  const TrainingSet set = load_text("b,y\nTRUE,1\nfalse,2\nTrue,3\n");
  EXPECT_EQ(set.schema.features[0].kind, ColumnKind::kBoolean);
  EXPECT_THAT(set.data.x, ElementsAre(1, 0, 1));
}

TEST(Columns, LeavesOutWhatSaysNothingOfARow) {
  const auto expect_left_out = [](const std::string& name, const std::string& why, auto cell) {
    const TrainingSet set = load_text(table_with(name, cell, 600));
    EXPECT_THAT(set.schema.input_names(), ElementsAre("a")) << name;
    EXPECT_THAT(joined(set.notes.facts), HasSubstr(fmt::format("Left out: {} ({}", name, why)));
  };
  for (const char* format : {"2024-01-02T03:{:02}:05.1Z", "{:02}/01/2024", "1.2.24 3:{:02} PM", "{}-Oct-2022"}) {
    expect_left_out("when", "timestamp", [=](int i) { return fmt::format(fmt::runtime(format), i % 12 + 1); });
  }
  expect_left_out("when", "timestamp", [](int i) { return fmt::format("2024-01-02 03:{:02}:{:02}", i / 60, i % 60); });
  expect_left_out("Time (s)", "timestamp", [](int i) { return fmt::format("{}", i * 0.25); });
  expect_left_out("at", "timestamp", [](int i) { return std::to_string(1'700'000'000 + 15 * i); });
  expect_left_out("Unnamed: 0", "row counter", [](int i) { return std::to_string(scattered(i)); });
  expect_left_out("RECORD", "row counter", [](int i) { return std::to_string(3 * i); });
  expect_left_out("Sample", "row counter", [](int i) { return std::to_string(i + 5); });
  expect_left_out("when", "timestamp", [](int i) { return fmt::format("201801{:02}:{:02}00", i / 24 + 1, i % 24); });
  expect_left_out("ID", "ID", [](int i) { return std::to_string(1001 + i * 277 % 600); });
  expect_left_out("PartId", "ID", [](int i) { return std::to_string(i * 7919 % 100'003); });
  expect_left_out("Run no", "ID", [](int i) { return std::to_string(i * 277 % 600); });
  expect_left_out("c", "constant but for round-off", [](int i) { return i % 9 == 0 ? "0.30000000000000004" : "0.3"; });
  expect_left_out("c", "constant but for round-off", [](int i) { return i % 9 == 0 ? "17.364222" : "17.36422"; });
  expect_left_out("note", "free text", [](int i) { return fmt::format("note {}", i); });
  expect_left_out("c", "constant", [](int) { return "0.1"; });
  expect_left_out("e", "empty", [](int) { return ""; });
}

TEST(Columns, KeepsSignalsThatOnlyResembleThose) {
  EXPECT_EQ(load_text(table_with("T", [](int i) { return fmt::format("{}", 20 + i * 0.25); })).data.inputs, 2);
  EXPECT_EQ(load_text(table_with("time", [](int i) { return std::to_string(scattered(i)); })).data.inputs, 2);
  EXPECT_EQ(load_text(table_with("cycle", [](int i) { return std::to_string(i / 10); })).data.inputs, 2);
  EXPECT_EQ(load_text("x,y\n1,2\n2,4\n3,6\n4,8\n5,10\n6,12\n").data.inputs, 1);  // There is no other.
}

TEST(Columns, WhatCountsLikeRowsIsKeptUnlessItsNameSaysSo) {
  const auto warnings = [](const std::string& name, auto value) {
    const TrainingSet set = load_text(table_with(name, [&](int i) { return fmt::format("{}", value(i)); }, 360));
    EXPECT_THAT(set.schema.input_names(), ElementsAre("a", name));
    return joined(set.notes.warnings);
  };
  EXPECT_EQ(warnings("Hour", [](int i) { return i % 24; }), "");
  EXPECT_EQ(warnings("time_in_cycles", [](int i) { return i % 120; }), "");
  EXPECT_THAT(warnings("unit_id", [](int i) { return i / 60; }), HasSubstr("--group"));
  EXPECT_EQ(warnings("n", [](int i) { return 500 + 10 * i; }), "");
  EXPECT_EQ(warnings("Reynolds number", [](int i) { return i * 7919 % 100'003; }), "");
  EXPECT_EQ(warnings("offset", [](int i) { return 1e9 + 0.5 * (i % 3); }), "");
  EXPECT_THAT(warnings("angle", [](int i) { return i; }), AllOf(HasSubstr(": angle."), HasSubstr("--ignore")));
}

TEST(Columns, CommonMissingTextIsALevel) {
  const TrainingSet set = load_text("m,y\nTurbo,1\nNA,2\nSuper,3\nNA,4\nTurbo,5\n");
  EXPECT_THAT(set.schema.input_names(), ElementsAre("m=Super", "m=Turbo", "m=NA"));
  EXPECT_THAT(set.data.x, ElementsAre(0, 1, 0, 0, 0, 1, 1, 0, 0, 0, 0, 1, 0, 1, 0));
  EXPECT_EQ(set.schema.features[0].fill, 2);
}

TEST(Columns, MergedSpellingsAreNamedAndCanBeKeptApart) {
  const std::string text = "m,y\nmW,1\nMW,2\nNA,3\n,4\nmW,5\n,6\n";
  EXPECT_THAT(joined(load_text(text).notes.warnings),
              HasSubstr("\"mW\" and \"MW\" in m, \"NA\" and a missing cell in m. --exact-levels"));
  DataOptions options = plain_options();
  options.exact_levels = true;
  const TrainingSet set = load_text(text, options);
  EXPECT_THAT(set.schema.features[0].levels, ElementsAre("MW", "NA", "mW", ""));
  EXPECT_THAT(predict_inputs("m,x\nMW,1\nmw,1\nNA,1\n,1\n", set.schema),
              ElementsAre(1, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 1));
}

TEST(Columns, ACommonStateAmongNumbersHasAnInputOfItsOwn) {
  DataOptions options = plain_options();
  const TrainingSet set = load_text("v,y\n1.5,1\nOff,2\n4.5,3\nOFF,4\nBad,5\nBad,6\n", options);
  EXPECT_THAT(set.schema.input_names(), ElementsAre("v", "v=Off"));
  EXPECT_THAT(set.data.x, ElementsAre(1.5, 0, 3, 1, 4.5, 0, 3, 1, 3, 0, 3, 0));
  EXPECT_THAT(joined(set.notes.facts), HasSubstr("v (2 cells, such as \"Bad\")"));
  EXPECT_THAT(predict_inputs("v\noff\n2\n", set.schema), ElementsAre(3, 1, 2, 0));
  options.strict = true;
  EXPECT_EQ(load_text("v,y\n1.5,1\nOff,2\n4.5,3\nOFF,4\n", options).data.inputs, 2);
}

TEST(Columns, ReadingsBesideACommonerWordAreStillNumbers) {
  for (const int rows : {60, 600}) {
    const std::string text =
        table_with("b", [](int i) { return i % 4 == 1 ? fmt::format("{}.5", scattered(i)) : "idle"; }, rows);
    EXPECT_THAT(refusal(text),
                AllOf(HasSubstr(":2: column \"b\": expected a number, found \"idle\""), HasSubstr("--na")));
    DataOptions options = plain_options();
    options.na = {"idle"};
    EXPECT_THAT(load_text(text, options).schema.input_names(), ElementsAre("a", "b"));
  }
}

TEST(Columns, IncludeAndPatternsChooseColumns) {
  const auto inputs = [](const ColumnChoice& choice) {
    DataOptions options = plain_options();
    options.features = choice.features;
    options.ignore = choice.ignore;
    options.include = choice.include;
    return load_text("row,T_in,T_out,a*b,arb,T_y\n1,5,2,9,7,3\n2,3,8,1,4,6\n", options).schema.input_names();
  };
  EXPECT_THAT(inputs({{}, {}, {}, {"ROW"}}), ElementsAre("row", "T_in", "T_out", "a*b", "arb"));
  EXPECT_THAT(inputs({{}, {"t*"}, {}, {"r*"}}), ElementsAre("T_in", "T_out", "row"));
  EXPECT_THAT(inputs({{}, {}, {"*_out", "a*b"}}), ElementsAre("T_in", "arb"));
  EXPECT_THROW(inputs({{}, {}, {}, {"z*"}}), InputError);
}

TEST(Columns, FeaturesBringsANumericColumnBack) {
  DataOptions options = plain_options();
  options.features = {"num", "a"};
  EXPECT_THAT(load_text(table_with("Num", [](int i) { return std::to_string(i); }), options).schema.input_names(),
              ElementsAre("Num", "a"));
  EXPECT_THAT(refusal(table_with("Num", [](int i) { return fmt::format("note {}", i); }), options),
              HasSubstr("cannot be a feature"));
}

TEST(Columns, NamesAreFoundOrRefused) {
  const std::string text = "T,t,v,v,y\n1,5,2,9,7\n3,2,8,1,4\n";
  DataOptions options = plain_options();
  options.targets = {" Y ", "t"};
  const TrainingSet set = load_text(text, options);
  EXPECT_THAT(set.schema.input_names(), ElementsAre("T", "v (1)", "v (2)"));
  EXPECT_THAT(set.actual, ElementsAre(7, 5, 4, 2));
  options.targets = {"v"};
  EXPECT_THAT(refusal(text, options), HasSubstr("could be column \"v (1)\" or \"v (2)\""));
  options.targets = {"amps"};
  EXPECT_THAT(refusal(text, options), AllOf(HasSubstr("no column \"amps\""), HasSubstr("\"y\"")));
  EXPECT_THAT(refusal("a,m\n1,x\n2,y\n"), HasSubstr("--target: \"a\""));
}

TEST(Columns, RefusesMoreInputsThanAModelHas) {
  for (const int inputs : {kMaxInputs + 1, 2 * kMaxInputs}) {
    std::string header, first, second;
    for (int i = 0; i <= inputs; ++i) {
      header += fmt::format("c{},", i);
      first += "1,";
      second += "3,";
    }
    EXPECT_THAT(refusal(joined({header, first, second})), HasSubstr("the limit is 4096"));
  }
}

TEST(Scaling, NeitherSizeNorOffsetChangesWhatTheNetworkSees) {
  DataOptions options;
  const auto seen = [&](double offset, double step) {
    return load_text(table_with("b", [=](int i) { return fmt::format("{}", offset + step * scattered(i)); }), options)
        .data.x;
  };
  const std::vector<float> plain = seen(0, 1);
  EXPECT_THAT(seen(0, 1e-15), testing::Pointwise(testing::FloatNear(1e-6), plain));
  EXPECT_THAT(seen(1e9, 0x1p-20), testing::Pointwise(testing::FloatNear(1e-3), plain));
  EXPECT_THAT(seen(0, 1e300), testing::Pointwise(testing::FloatNear(1e-6), plain));
}

TEST(Scaling, ComesFromTheTrainingRowsAlone) {
  const std::vector<double> x = {1, 3, 1000, NAN}, y = {10, 30, 7, 8};
  const TrainingSet set = make_training_set(table_of(x, y, {"x"}, {"y"}), {{0.25, 0.34, SplitKind::kTail}});
  EXPECT_THAT(*set.train, ElementsAre(0, 1));
  EXPECT_THAT(*set.val, ElementsAre(2));
  EXPECT_THAT(*set.test, ElementsAre(3));
  EXPECT_THAT(set.data.x, ElementsAre(-1, 1, 998, 0));
  EXPECT_THAT(set.schema.targets[0].scaling, ElementsAre(Scaling{20, 10}));
}

TEST(Split, TestRowsDependOnTheSeedButNotOnValidation) {
  const std::string text = table_with("b", [](int i) { return std::to_string(scattered(i)); }, 100);
  DataOptions options;
  const TrainingSet first = load_text(text, options);
  options.split.val_fraction = 0.25;
  const TrainingSet second = load_text(text, options);
  options.split.seed = 1;
  EXPECT_EQ(first.test->size(), 20);
  EXPECT_EQ(second.val->size(), 20);
  EXPECT_EQ(*first.test, *second.test);
  EXPECT_NE(*first.test, *load_text(text, options).test);
}

TEST(Split, ATestFileIsMatchedByName) {
  const MemoryFile test("Y;X\n8;2,5\n");
  DataOptions options = plain_options();
  options.test_paths = {test.path()};
  const TrainingSet set = load_text("x,y\n1,5\n4,6\n", options);
  EXPECT_THAT(set.data.x, ElementsAre(1, 4, 2.5));
  EXPECT_THAT(*set.test, ElementsAre(2));
  EXPECT_THAT(set.source_rows, ElementsAre(1, 2, 1));
}

// Stored checkpoints hold the fingerprint.
TEST(Fingerprint, FollowsTheValuesAndNeverChanges) {
  constexpr std::uint64_t kStored = 0xd18249ff9a6b1dc0;
  EXPECT_EQ(load_text("x,m,y\n1,a,5\n4,b,6\n").fingerprint, kStored);
  EXPECT_NE(load_text("x,m,y\n1,a,5\n4,b,6.000000000001\n").fingerprint, kStored);
}

TEST(Advice, WarnsOnlyWhereThereIsCause) {
  const auto warnings = [](const std::string& text, SplitKind kind = SplitKind::kRandom) {
    DataOptions options;
    options.split.kind = kind;
    return joined(load_text(text, options).notes.warnings);
  };
  EXPECT_THAT(warnings(table_with("b", [](int i) { return std::to_string(scattered(i)); })), IsEmpty());
  EXPECT_THAT(warnings(table_with("b", [](int i) { return std::to_string(i % 20 == 3 ? -87654 : scattered(i)); })),
              AllOf(HasSubstr("-87654 in b (3 cells)"), HasSubstr("--na")));
  EXPECT_THAT(warnings(table_with("b", [](int i) { return std::to_string(2 * scattered(i, 2) + i % 3); })),
              HasSubstr("nearly equals the target: b"));
}

}  // namespace
}  // namespace mlptrain
