// However a table is saved, the same values come out, or an error that names the cause.
#include <gmock/gmock.h>

#include "data/loading.hpp"

namespace mlptrain {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

struct Saving {
  const char* name;
  std::string text;
};

class SameTable : public testing::TestWithParam<Saving> {};

TEST_P(SameTable, GivesTheSameValuesWithAndWithoutTheTargetsName) {
  for (const bool named : {false, true}) {
    DataOptions options = plain_options();
    if (named) options.targets = {"amps"};
    const TrainingSet set = load_text(GetParam().text, options);
    EXPECT_THAT(set.schema.input_names(), ElementsAre("speed", "slip"));
    EXPECT_THAT(set.data.x, ElementsAre(1500, -0.5, 980, 2.25, 2210, 0.75, 640, 3));
    EXPECT_THAT(set.actual, ElementsAre(3.5, 4.25, 12, 1.5));
    EXPECT_THAT(set.source_rows, ElementsAre(1, 2, 3, 4));
  }
}

const std::string kHeader = "speed,slip,amps\n";
const std::string kTop = "1500,-0.5,3.5\n980,2.25,4.25\n";
const std::string kBottom = "2210,0.75,12\n640,3,1.5\n";
const std::string kRows = kTop + kBottom;
const std::string kClean = kHeader + kRows;

std::string replaced(std::string_view text, char from, std::string_view to) {
  std::string result;
  for (const char c : text) result += c == from ? to : std::string_view(&c, 1);
  return result;
}

const std::vector<Saving> kSavings = {
    {"Clean", kClean},
    {"Semicolons", replaced(kClean, ',', ";")},
    {"Tabs", replaced(kClean, ',', "\t")},
    {"Pipes", replaced(kClean, ',', " | ")},
    {"Spaces", replaced(kClean, ',', "   ")},
    {"SpaceAfterComma", replaced(kClean, ',', ", ")},
    {"SpaceBeforeComma", replaced(kClean, ',', " ,")},
    {"SepLine", "sep=:\n" + replaced(kClean, ',', ":")},
    {"CrLf", replaced(kClean, '\n', "\r\n")},
    {"Cr", replaced(kClean, '\n', "\r")},
    {"CrCrLf", replaced(kClean, '\n', "\r\r\n")},
    {"NoLastLineEnd", kClean.substr(0, kClean.size() - 1)},
    {"ByteOrderMarkAndEndOfFileMark", "\ufeff" + kClean + "\x1a"},
    {"Quoted", "\"speed\",\"slip\",\"amps\"\n\"1,500\",\"-0.5\",\"3.5\"\n\"980\",2.25,4.25\n" + kBottom},
    {"DecimalCommas", replaced(replaced(kClean, ',', ";"), '.', ",")},
    {"DecimalCommasAndSpaces", replaced(replaced(kClean, ',', " "), '.', ",")},
    {"ThousandsPoints", "speed;slip;amps\n1.500;\u22120,5;3,5\n980;2,25;4,25\n2.210;7,5E-1;12\n640;3;1,5\n"},
    {"ThousandsSpaces", "speed;slip;amps\n1 500;-,5;3,5\n980;2,25;4,25\n2\u00a0210,0;0,75;+12\n640;3;1,5\n"},
    {"MarksDifferByColumn", "speed;slip;amps\n1500;-0,5;3.5\n980;2,25;4.25\n2210;0,75;12\n640;3;1.5\n"},
    {"Title", "Motor test, bench 3, final\n\n" + kClean},
    {"PaddedExportDetails", "Report,,\nExported,2024-01-02,\nRate,1000,\n,,\n" + kClean},
    {"Comments", "# one\n# two, three\n" + kHeader + kTop + "#1,2,3\n# paused\n" + kBottom},
    {"CommentedHeader", "# " + kClean},
    {"GroupNames", "Drive,,Supply\n" + kClean},
    {"Units", kHeader + "rpm,%,A\n" + kRows},
    {"UnitsThatAreDashes", kHeader + ",-,-\n" + kRows},
    {"BlankRows", "\n" + kHeader + "\n" + kTop + " \n,,\n" + kBottom + ",,\n\n"},
    {"TrailingSeparator", replaced(kClean, '\n', ",\n")},
    {"TrailingSeparatorInRows", kHeader + replaced(kRows, '\n', ",\n")},
    {"TrailingSeparatorInHeader", "speed,slip,amps,\n" + kRows},
    {"JoinedFiles", "Log\n" + kHeader + "rpm,%,A\n" + kTop + "\ufeffLog\nSPEED,SLIP,AMPS\nrpm,%,A\n" + kBottom},
    {"CutShort", kClean + "1200,0."},
    {"CutShortInExponent", kClean + "1200,0.5,1.5e"},
    {"CutShortInQuote", kClean + "\"1200\",\"0."},
    {"Totals", kClean + "Total,5.5,21.25\nAverage,1.375,5.3\n"},
    {"UnlabelledTotals", kClean + "5330,5.5,21.25\n"},
    {"Footer", "```\n" + kClean + "End of report, thank you\n```\n"},
    {"FrameIndex", ",speed,slip,amps\n7,1500,-0.5,3.5\n2,980,2.25,4.25\n9,2210,0.75,12\n0,640,3,1.5\n"},
    {"NotesWithLineBreaksAndQuotes",
     "note,speed,slip,amps\n\"a,\n\"\"b\"\"\",1500,-0.5,3.5\n\"a,\r\n\"\"b\"\"\",980,2.25,4.25\n,2210,0.75,12\n,640,3,"
     "1.5\n"},
};

INSTANTIATE_TEST_SUITE_P(, SameTable, testing::ValuesIn(kSavings),
                         [](const auto& saving) { return saving.param.name; });

TEST(FindTable, LoggerAndSpreadsheetFilesReadAsTheCleanOne) {
  const auto load = [](const std::string& name, const std::vector<std::string>& features = {}) {
    DataOptions options;
    options.path = MLPTRAIN_FIXTURES "/tables/" + name;
    options.features = features;
    return load_training_set(options);
  };
  const TrainingSet clean = load("clean.csv");
  for (const char* name : {"toa5.dat", "spreadsheet.csv", "aligned.txt"}) {
    const TrainingSet set = load(name);
    EXPECT_EQ(set.schema.input_names(), clean.schema.input_names()) << name;
    EXPECT_EQ(set.data.x, clean.data.x) << name;
    EXPECT_EQ(set.fingerprint, clean.fingerprint) << name;
  }
  const TrainingSet labview = load("labview.lvm");
  EXPECT_EQ(labview.schema, load("clean.csv", {"speed", "slip"}).schema);
  EXPECT_EQ(labview.actual, clean.actual);
}

TEST(FindTable, SaysWhatItSkipped) {
  const TrainingSet set = load_text("Log\n" + kHeader + "rpm,%,A\n" + kTop + "\n" + kHeader + kBottom + "Sum,1,2\n7,");
  EXPECT_THAT(joined(set.notes.facts),
              HasSubstr("Skipped 1 line above the table, 1 unit row below the header, 1 blank row, 1 repeated header "
                        "line, 1 totals row."));
  EXPECT_THAT(joined(set.notes.warnings), HasSubstr(":11: the last line is cut short"));
}

TEST(FindTable, WithoutAHeaderTheFirstRowIsData) {
  for (const std::string& text : {kRows, "Bench 3\n" + kRows, replaced(replaced(kRows, ',', ";"), '.', ",")}) {
    const TrainingSet set = load_text(text);
    EXPECT_THAT(set.schema.input_names(), ElementsAre("column1", "column2"));
    EXPECT_THAT(set.actual, ElementsAre(3.5, 4.25, 12, 1.5));
  }
}

TEST(FindTable, NamesMayBeNumbers) {
  EXPECT_THAT(load_text("1,2,y\n" + kRows).schema.input_names(), ElementsAre("1", "2"));
  EXPECT_THAT(load_text("0,1,2\n1.5,.2,9.1\n0.5,7.1,2.5\n4.5,1.1,0.3\n").schema.input_names(), ElementsAre("0", "1"));
  const std::string spectra = "kind,400,410,420,430,440\na,5,3,8,1,2\nb,1,9,2,7,3\na,4,4,0,2,9\nb,7,1,6,3,5\n";
  EXPECT_THAT(load_text(spectra).actual, ElementsAre(2, 3, 9, 5));

  DataOptions options = plain_options();
  options.targets = {"17"};
  options.features = {"3"};
  const TrainingSet set = load_text("17.0,3,8\n" + kRows, options);
  EXPECT_THAT(set.actual, ElementsAre(1500, 980, 2210, 640));
  EXPECT_THAT(set.data.x, ElementsAre(-0.5, 2.25, 0.75, 3));
}

TEST(FindTable, AsksWhenTheFirstRowCouldBeEither) {
  const std::string text = "1,2,3\n5,1,2\n2,7,1\n0,0,4\n9,3,3\n";
  EXPECT_THAT(refusal(text), HasSubstr("--header-row 1 (names) or --header-row 0 (data)"));
  DataOptions options = plain_options();
  options.read.header_row = 0;
  EXPECT_THAT(load_text(text, options).actual, ElementsAre(3, 2, 1, 4, 3));
  options.read.header_row = 1;
  EXPECT_THAT(load_text(text, options).actual, ElementsAre(2, 1, 4, 3));
}

TEST(FindTable, TagNumbersAboveFractionsAreNotTakenForData) {
  const std::string rows = "1.5,.2,9.1\n0.5,7.1,2.5\n4.5,1.1,0.3\n";
  EXPECT_THAT(refusal("305,101,207\n" + rows), HasSubstr("--header-row 1"));
  EXPECT_THAT(load_text("305,101,amps\n" + rows).actual, ElementsAre(9.1, 2.5, 0.3));
  EXPECT_THAT(load_text("0,0,0\n" + rows).actual, ElementsAre(0, 9.1, 2.5, 0.3));
}

TEST(FindTable, HeaderRowReachesPastAnyPreamble) {
  DataOptions options = plain_options();
  options.read.header_row = 3001;
  EXPECT_EQ(load_text(replaced(std::string(3000, 'x'), 'x', "7,8,9\n") + kClean, options).data.rows, 4);
  EXPECT_THAT(refusal(kClean, options), HasSubstr(":3001: --header-row"));
}

TEST(FindTable, ALastValueWithTooFewDecimalsAndNoLineEndIsCutShort) {
  std::string text = "x,y\n";
  for (int i = 0; i < 12; ++i) text += std::to_string(i * 7 % 5) + ",12.50\n";
  EXPECT_EQ(load_text(text + "3,1").data.rows, 12);
  EXPECT_EQ(load_text(text + "3,11.50").data.rows, 13);
}

TEST(FindTable, TotalIsALevelWhereDataFollowsIt) {
  EXPECT_THAT(load_text("kind,y\nPart,1\nTotal,2\nPart,4\nTotal,8\n").actual, ElementsAre(1, 2, 4, 8));
  EXPECT_THAT(load_text("kind,y\nMin,1\nMin,2\nMax,4\n").actual, ElementsAre(1, 2, 4));
  EXPECT_THAT(load_text("kind,y\nA,1\nB,2\nTotal:,3\n").actual, ElementsAre(1, 2));
}

TEST(FindTable, ASpreadsheetErrorOpeningARowIsNoComment) {
  EXPECT_EQ(load_text(kClean + "#N/A,1,2\n#####,1,2\n#VALOR!,1,2\n").data.rows, 7);
}

TEST(FindTable, RefusesRaggedRows) {
  EXPECT_THAT(refusal(kHeader + kTop + "5,6\n" + kBottom),
              HasSubstr(":4: expected 3 columns, found 2: the row ends before column 3 \"amps\""));
  EXPECT_THAT(refusal(kClean + "5,6\n"), HasSubstr(":6: expected 3 columns, found 2"));
  EXPECT_THAT(refusal(kClean + "1,500,6,7"), HasSubstr(":6: expected 3 columns, found 4"));
  EXPECT_THAT(refusal("a,y\n1,5,2,5\n3,5,4,5\n7,5,1,5\n"), HasSubstr(":2: expected 2 columns, found 4"));
  EXPECT_THAT(refusal(kHeader + kTop + "paused\n" + kBottom), HasSubstr(":4: expected 3 columns, found 1"));
}

TEST(FindTable, AStrayQuoteNeverSwallowsRows) {
  EXPECT_THAT(refusal(kHeader + kTop + "\"" + kBottom), HasSubstr(":4: a quote opens"));
  EXPECT_THAT(refusal("n,a,y\nx,1,2\n\"y,3,4\nz,5,6\nw\",7,8\nx,9,1\n"), HasSubstr(":3: a quote opens"));
}

TEST(FindTable, RefusesWhatIsNoTable) {
  EXPECT_THAT(refusal(""), HasSubstr("is empty"));
  EXPECT_THAT(refusal(kHeader), HasSubstr("no data rows"));
  EXPECT_THAT(refusal(kClean + std::string(kMaxLineBytes + 1, '1')), HasSubstr(":6: this line is longer than"));
  EXPECT_THAT(refusal("\x1f\x8b\x08"), HasSubstr("gzip data is damaged or cut short"));
}

TEST(FindTable, DecodesOnlyWhatEncodingNames) {
  const std::string text =
      "Log\n\xb0"
      "C,slip,amps\n" +
      kRows;
  EXPECT_THAT(refusal(text), AllOf(HasSubstr(":2: this is not UTF-8"), HasSubstr("--encoding")));
  DataOptions options = plain_options();
  options.read.encoding = "WINDOWS-1252";
  EXPECT_EQ(load_text(text, options).schema.features[0].name, "\u00b0C");

  std::string wide;
  for (const char c : kClean) wide += {c, '\0'};
  EXPECT_THAT(refusal(wide), HasSubstr("--encoding"));
  options.read.encoding = "UTF-16";
  EXPECT_THAT(load_text("\xff\xfe" + wide, options).actual, ElementsAre(3.5, 4.25, 12, 1.5));
}

TEST(FindTable, CharactersAndLineEndsMayStraddleBlocks) {
  std::string text = "x,y\r\n";
  for (int i = 0; i < 70'000; ++i) text += i % 2 == 0 ? "\u22121,20\r\n" : "\u22122,1\r\n";  // 17 bytes a pair.
  EXPECT_THAT(refusal(text + "1,x\r\n"), HasSubstr(":70002: column \"y\": expected a number"));
}

}  // namespace
}  // namespace mlptrain
