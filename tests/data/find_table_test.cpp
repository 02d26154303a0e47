// However a table is saved, the same values come out, or an error that names the cause.
#include <gmock/gmock.h>

#include "csv/line_reader.hpp"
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
    {"RuledLine", kHeader + "---,---,---\n" + kRows},
    {"BlankRows", "\n" + kHeader + "\n" + kTop + " \n,\n" + kBottom + "\n\n"},
    {"TrailingSeparator", replaced(kClean, '\n', ",\n")},
    {"TrailingSeparatorInRows", kHeader + replaced(kRows, '\n', ",\n")},
    {"TrailingSeparatorInHeader", "speed,slip,amps,\n" + kRows},
    {"JoinedFiles", "Log\n" + kHeader + "rpm,%,A\n" + kTop + "\ufeffLog\nSPEED,SLIP,AMPS\nrpm,%,A\n" + kBottom},
    {"CutShort", kClean + "1200,0."},
    {"CutShortInExponent", kClean + "1200,0.5,1.5e"},
    {"CutShortInQuote", kClean + "\"1200\",\"0."},
    {"Totals", kClean + "Total,5.5,21.25\nAverage,1.375,5.3\n"},
    {"PaddedTotals", kClean + ",,\nTotal,5.5,21.25\n,,\n"},
    {"Legend", kClean + "\nspeed: of the shaft\nslip: 0 = none, 100 = stalled\n1,light\namps,supply current,A\n"},
    {"JoinedWithOtherDetails", "Log 1\nSerial,17,4\n" + kHeader + kTop + "Log 2\nSerial,18,4\n" + kHeader + kBottom},
    {"RowNames",
     "\"speed\" \"slip\" \"amps\"\n\"4\" 1500 -0.5 3.5\n\"2\" 980 2.25 4.25\n\"7\" 2210 0.75 12\n\"1\" 640 3 1.5\n"},
    {"RowNamesUnquoted",
     "speed\tslip\tamps\n1\t1500\t-0.5\t3.5\n2\t980\t2.25\t4.25\n3\t2210\t0.75\t12\n4\t640\t3\t1.5\n"},
    {"SpareNames", "speed,slip,amps,spare1,spare2\n" + kRows},
    {"Footer", "```\n" + kClean + "End of report, thank you\n```\n"},
    {"FrameIndex", ",speed,slip,amps\n7,1500,-0.5,3.5\n2,980,2.25,4.25\n9,2210,0.75,12\n0,640,3,1.5\n"},
    {"NotesWithLineBreaksAndQuotes",
     "note,speed,slip,amps\n\"a,\n\"\"b\"\"\",1500,-0.5,3.5\n\"a,\r\n\"\"b\"\"\",980,2.25,4.25\n\"a, "
     "\"\"b\"\"\",2210,0.75,12\n,640,3,"
     "1.5\n"},
};

INSTANTIATE_TEST_SUITE_P(, SameTable, testing::ValuesIn(kSavings),
                         [](const auto& saving) { return saving.param.name; });

TEST(FindTable, LoggerAndSpreadsheetFilesReadAsTheCleanOne) {
  const auto load = [](const std::string& name, const std::vector<std::string>& features = {}) {
    DataOptions options;
    options.paths = {MLPTRAIN_FIXTURES "/tables/" + name};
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
  EXPECT_EQ(labview.schema.features, load("clean.csv", {"speed", "slip"}).schema.features);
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

TEST(FindTable, ALastValueWithTooFewDecimalsAndNoLineEndIsWarnedOf) {
  std::string text = "x,y\n";
  for (int i = 0; i < 12; ++i) text += std::to_string(i * 7 % 5) + ",12.50\n";
  const TrainingSet set = load_text(text + "3,1");
  EXPECT_EQ(set.data.rows, 13);
  EXPECT_THAT(joined(set.notes.warnings), HasSubstr("may be cut short"));
  EXPECT_THAT(joined(load_text(text + "3,11.50").notes.warnings), testing::Not(HasSubstr("cut short")));
}

TEST(FindTable, TotalIsALevelWhereDataFollowsIt) {
  EXPECT_THAT(load_text("kind,y\nPart,1\nTotal,2\nPart,4\nTotal,8\n").actual, ElementsAre(1, 2, 4, 8));
  EXPECT_THAT(load_text("kind,y\nMin,1\nMin,2\nMax,4\n").actual, ElementsAre(1, 2, 4));
  EXPECT_THAT(load_text("kind,y\nA,1\nB,2\nTotal:,3\n").actual, ElementsAre(1, 2));
}

TEST(FindTable, RowsThatFitAreTotalsOnlyIfTheyHoldSums) {
  const TrainingSet labelled = load_text("kind,y\nA,1\nB,2\nTotal,7\n");
  EXPECT_THAT(labelled.actual, ElementsAre(1, 2, 7));
  EXPECT_THAT(joined(labelled.notes.warnings), HasSubstr("data row 3 is labelled like a total"));
  EXPECT_THAT(load_text("kind,y\nA,1\nB,2\nAverage,1.5\nSum,3\n,\n").actual, ElementsAre(1, 2));

  const TrainingSet few = load_text(kClean + "5330,5.5,21.25\n");
  EXPECT_EQ(few.data.rows, 5);
  EXPECT_THAT(joined(few.notes.warnings), HasSubstr("data row 5 holds the sums of the rows above, but was read"));
  const std::string text = kClean + kRows + kRows + "15990,16.5,63.75\n";
  const TrainingSet many = load_text(text);
  EXPECT_EQ(many.data.rows, 12);
  EXPECT_THAT(joined(many.notes.warnings), HasSubstr("data row 13 holds the sums of the rows above, and was skipped"));
  EXPECT_EQ(predict_inputs(text, many.schema).size(), 2 * 13);
}

TEST(FindTable, ALevelMayLookLikeAComment) {
  const std::string rows = "# 1,0.5,1\n#2,0.25,2\nmain,0.75,4\n# 1,0.5,8\n";
  for (const std::string& text : {"# plant 3\npump,speed,amps\n# paused\n" + rows, rows}) {
    const TrainingSet set = load_text(text);
    EXPECT_THAT(set.actual, ElementsAre(1, 2, 4, 8));
    EXPECT_THAT(set.schema.features[0].levels, ElementsAre("# 1", "#2", "main"));
  }
  EXPECT_THAT(joined(load_text(kClean + "#7,1,2\n").notes.warnings), HasSubstr(":6: this line holds values"));
}

TEST(FindTable, AnotherTableInTheFileIsRefused) {
  const std::string wider = "speed,slip,temp,amps\n",
                    wide_rows = "1,2.5,3,4\n5,6.5,7,8\n2,1.5,3,9\n7,1.5,1,1\n3,2.5,8,2\n";
  EXPECT_THAT(refusal(kClean + wider + wide_rows + wide_rows), HasSubstr(":6: another table"));
  EXPECT_THAT(refusal(kHeader + "1500,-0.5,3.5\n" + wider + wide_rows), HasSubstr(":3: another table"));
  EXPECT_THAT(refusal(kClean + kRows + kRows + wider + wide_rows), HasSubstr(":14: another table"));
  EXPECT_THAT(refusal(wider + wide_rows + kClean + kRows + kRows), HasSubstr(":7: another table"));
  EXPECT_THAT(refusal(kClean + "slip,speed,amps\n" + kRows), HasSubstr(":6: another table"));
  EXPECT_THAT(refusal(replaced(kClean, ',', ";") + kClean + kRows + kRows), HasSubstr(":6: another table"));
  EXPECT_THAT(refusal("pump,speed,amps\na,1.5,2\npump,speed,temp,amps\na,1,2.5,3\nb,4,5.5,6\na,7,8.5,9\n"),
              HasSubstr(":3: another table"));
  EXPECT_EQ(load_text("Channel,slip,amps\nGain,1,1\nOffset,0,0\nRange,5,5\n" + kClean).data.rows, 4);
  DataOptions options = plain_options();
  options.read.header_row = 6;
  EXPECT_EQ(load_text(kClean + wider + wide_rows, options).data.rows, 5);
}

TEST(FindTable, JoinedLoggerFilesMayDifferInTheirFirstLine) {
  const std::string rest = "TIMESTAMP,x,y\nTS,V,A\n,Avg,Avg\n";
  EXPECT_THAT(load_text("TOA5,Bench,CR1000,4711,old.CR1\n" + rest + "2024-02-01 08:00,1.5,2\n2024-02-01 08:01,2.5,4\n" +
                        "TOA5,Bench,CR1000,4711,new.CR1\n" + rest + "2024-02-02 08:00,3.5,8\n")
                  .actual,
              ElementsAre(2, 4, 8));
}

TEST(FindTable, ALastColumnMayFirstBeFilledFarDown) {
  for (const auto& [header, end] : {std::pair("", ",\n"), std::pair("a,b,y\n", "\n")}) {
    std::string text = header;
    for (int i = 0; i < 1200; ++i) text += std::to_string(i * 7 % 5) + ".5,3" + end;
    EXPECT_THAT(load_text(text + "1.5,2,7\n2.5,4,9\n").actual, ElementsAre(7, 9));
  }
}

TEST(FindTable, NamesReplaceAHeaderOrItsLack) {
  const std::string arff =
      "@relation motor\n@attribute speed numeric\n@attribute slip numeric\n@attribute amps numeric\n@data\n" + kRows;
  DataOptions options = plain_options();
  options.targets = {"amps"};
  EXPECT_THAT(refusal(arff, options), HasSubstr("--names"));
  options.read.names = {"speed", "slip", "amps"};
  for (const std::string& text : {arff, "CH1,CH2,CH3\n" + kRows,
                                  "CH1,CH2,CH3,Start,Step,\nV,V,V,-1.5e-3,1e-4\n" + replaced(kRows, '\n', ",\n")}) {
    const TrainingSet set = load_text(text, options);
    EXPECT_THAT(set.schema.input_names(), ElementsAre("speed", "slip"));
    EXPECT_EQ(predict_inputs(text, set.schema), set.data.x);
  }
  options.read.names.pop_back();
  EXPECT_THAT(refusal(kRows, options), HasSubstr("--names gives 2 names, but the rows"));
}

TEST(FindTable, SaysWhatABinaryFileIs) {
  EXPECT_THAT(refusal("PAR1\x15\x04\xff"), HasSubstr("it is a Parquet file"));
  EXPECT_THAT(refusal("PK\x03\x04\x14"), HasSubstr("xlsx"));
  EXPECT_EQ(load_text("PAR1,PAR2,y\n" + kRows).data.rows, 4);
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
