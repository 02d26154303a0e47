// Seeded, so that a failure repeats. RC_PARAMS="seed=N max_success=M" tries other cases.
#include <fmt/core.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>
#include <rapidcheck/gtest.h>

#include <cstdlib>
#include <fstream>
#include <iterator>

#include "data/loading.hpp"
#include "table/number.hpp"

namespace mlptrain {
namespace {

[[maybe_unused]] const int kSeeded = setenv("RC_PARAMS", "seed=1 max_success=300", /*overwrite=*/0);

int below(std::size_t limit) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(0, static_cast<int>(limit)));
}

std::string one_of(const std::vector<std::string>& choices) { return choices[below(choices.size())]; }

// A way of saving a table.
struct Style {
  std::string delimiter = one_of({",", ";", "\t", "|", "  ", ", "});
  std::string line_end = one_of({"\n", "\r\n", "\r"});
  bool decimal_comma = below(2) == 0;
  bool quoted = below(3) == 0 || (decimal_comma && delimiter[0] == ',');
  bool trailing_delimiter = below(4) == 0;

  [[nodiscard]] std::string number(double value) const {
    std::string text = fmt::format(fmt::runtime(one_of({"{:.2f}", "{:.4f}", "{:+.2f}", "{:.8e}"})), value);
    if (decimal_comma) std::ranges::replace(text, '.', ',');
    return text;
  }

  [[nodiscard]] std::string line(const std::vector<std::string>& cells) const {
    std::string text;
    for (const std::string& cell : cells) text += fmt::format("{0}{1}{0}{2}", quoted ? "\"" : "", cell, delimiter);
    if (!trailing_delimiter) text.resize(text.size() - delimiter.size());
    return text + line_end;
  }
};

RC_GTEST_PROP(TableProperty, AnySavingGivesBackTheValues, ()) {
  const Style style;
  const int features = 1 + below(5), rows = 2 + below(12);
  DataOptions options = plain_options();
  std::vector<std::string> header = {"when"};
  for (int i = 0; i < features; ++i) header.push_back(fmt::format("sensor{}", i));
  header.emplace_back("amps");
  std::string text = one_of({"", "\ufeff"}) + one_of({"", "Motor log" + style.line_end, "# v1, raw" + style.line_end});
  text += style.line(header);
  if (below(3) == 0) text += style.line(std::vector<std::string>(header.size(), "[V]"));

  std::vector<float> x;
  std::vector<double> y;
  for (int row = 0; row < rows; ++row) {
    std::vector<std::string> cells = {fmt::format("2024-01-{:02}", row + 1)};
    for (int i = 0; i <= features; ++i) {
      const double value = (below(4000) - 2000) * 4 + row / 4.0;  // No two in a column are equal.
      i < features ? x.push_back(static_cast<float>(value)) : y.push_back(value);
      cells.push_back(style.number(value));
    }
    text += style.line(cells) + one_of({"", "", "", style.line_end, style.line(header)});
  }
  RC_LOG() << text;
  const TrainingSet set = load_text(text, options);
  RC_ASSERT(set.data.x == x);
  RC_ASSERT(set.actual == y);
}

// As RFC 4180 and the usual libraries write a line.
std::string csv_line(const std::vector<std::string>& cells, char delimiter, bool quote_all,
                     const std::string& line_end) {
  std::string line;
  for (const std::string& cell : cells) {
    const bool quoted = quote_all || cell.find_first_of({delimiter, '"', '\n'}) != std::string::npos ||
                        (cell.empty() && cells.size() == 1);
    if (quoted) line += '"';
    for (const char c : cell) line.append(c == '"' ? 2 : 1, c);
    if (quoted) line += '"';
    line += delimiter;
  }
  line.pop_back();
  return line + line_end;
}

// The column "x" identifies the rows. Any cell may be missing, and so may a whole row.
RC_GTEST_PROP(TableProperty, TrainingCountsEveryRowAndPredictionAnswersEachInOrder, ()) {
  const std::vector<std::string> awkward = {"Total", "Sum", "Max",  "Average",       "# 1",        "#2",
                                            "#",     "NA",  "None", "Off",           "-",          "a,b",
                                            "a;b",   "a|b", "a\tb", "nail 5\"",      "two\nlines", "kind",
                                            "x",     "rpm", "TOA5", "End of report", "\u00b5m",    "sep=;"};
  const char delimiter = one_of({",", ";", "\t"})[0];
  const bool quote_all = below(3) == 0;
  const std::string line_end = one_of({"\n", "\r\n"}), gap = one_of({"", "", "NA", "NaN"});
  const std::vector<std::string> levels = {"plain", one_of(awkward), one_of(awkward), one_of(awkward)};
  std::vector<std::string> names = {"x"};
  for (const char* name : {"kind", "load", "mode"}) {
    if (below(3) > 0) names.insert(names.begin() + below(names.size() + 1), name);
  }
  const auto line = [&](std::vector<std::string> cells, const std::string& target) {
    const std::string without = csv_line(cells, delimiter, quote_all, line_end);
    cells.push_back(target);
    return std::pair(csv_line(cells, delimiter, quote_all, line_end), without);
  };
  auto [training, unlabelled] = line(names, "y");
  const int rows = 6 + below(40), first_sound = below(rows - 1);
  std::vector<double> x;
  std::vector<std::int32_t> rows_with_target;
  for (int row = 0; row < rows; ++row) {
    const bool sound = row == first_sound || row == first_sound + 1, empty = !sound && below(8) == 0;
    const auto or_gap = [&](const std::string& cell) { return empty || (!sound && below(5) == 0) ? gap : cell; };
    std::vector<std::string> cells;
    for (const std::string& name : names) {
      const std::string number = fmt::format("{}.5", name == "x" ? 100 + row : 100 + below(50));
      cells.push_back(or_gap(name == "x" || name == "load" ? number : one_of(levels)));
      if (name == "x") x.push_back(cells.back() == gap ? NAN : 100.5 + row);
    }
    const std::string target = or_gap(fmt::format("{}.25", 100 + below(50)));
    if (target != gap) rows_with_target.push_back(row + 1);
    const auto [with, without] = line(cells, target);
    training += with;
    unlabelled += without;
  }
  RC_LOG() << training;
  const TrainingSet set = load_text(training);
  RC_ASSERT(set.source_rows == rows_with_target);
  RC_ASSERT(set.data.rows + set.dropped_rows == rows);

  const std::vector<std::string> inputs = set.schema.input_names();
  const std::size_t column = std::ranges::find(inputs, "x") - inputs.begin();
  const double fill = std::ranges::find(set.schema.features, "x", &Column::name)->fill;
  for (const std::string& text : {training, unlabelled}) {
    const std::vector<float> answered = predict_inputs(text, set.schema);
    RC_ASSERT(answered.size() == rows * inputs.size());
    for (int row = 0; row < rows; ++row) {
      RC_ASSERT(answered[row * inputs.size() + column] == static_cast<float>(std::isnan(x[row]) ? fill : x[row]));
    }
  }
}

RC_GTEST_PROP(TableProperty, ShortNumbersAreRoundedAsTheLibraryRoundsThem, ()) {
  const std::string text = fmt::format("{}{}.{}", one_of({"", "-"}), below(1 << below(20)), below(1 << below(24)));
  RC_ASSERT(read_number(text).value == std::strtod(text.c_str(), nullptr));
  const bool is_short = text.size() - text.starts_with('-') <= 8;
  RC_ASSERT(!is_short || read_short_number(text).value == std::strtod(text.c_str(), nullptr));
}

TEST(TableProperty, TheShortPathNeverDisagreesWithTheGeneralOne) {
  constexpr std::string_view kCharacters = "079.,-/:\xb0";
  int numbers = 0;
  for (int code = 0; code < 600'000; ++code) {  // Every text of up to five of those characters, and many of six.
    std::string text;
    for (int rest = code; rest > 0; rest = (rest - 1) / 9) text += kCharacters[(rest - 1) % 9];
    const MarkedNumber fast = read_short_number(text);
    if (fast.evidence == MarkEvidence::kNotNumber) continue;
    ++numbers;
    const MarkedNumber general = read_number("+" + text.substr(text[0] == '-' ? 1 : 0));
    ASSERT_EQ(std::abs(fast.value), general.value) << text;
    ASSERT_EQ(fast.evidence, general.evidence) << text;
  }
  EXPECT_GT(numbers, 3000);
}

// A stored file with a few bytes changed, added, copied or cut.
std::string damaged(const std::string& fixture) {
  std::ifstream file(MLPTRAIN_FIXTURES "/" + fixture, std::ios::binary);
  std::string bytes(std::istreambuf_iterator<char>{file}, {});
  RC_ASSERT(!bytes.empty());
  for (int edits = 1 + below(4); edits > 0 && !bytes.empty(); --edits) {
    const std::size_t at = below(bytes.size());
    const int kind = below(4);
    if (kind == 0) bytes[at] = static_cast<char>(below(256));
    if (kind == 1) bytes.insert(at, one_of({"\"", ",", ";", "\n", "9", "-", "e308", "NaN"}));
    if (kind == 2) bytes.insert(at, bytes.substr(below(bytes.size()), below(40)));
    if (kind == 3) bytes.erase(at, below(40));
  }
  return bytes;
}

RC_GTEST_PROP(TableProperty, DamageIsRefusedOrGivesASoundSet, ()) {
  const std::string name = one_of({"clean.csv", "spreadsheet.csv", "toa5.dat", "labview.lvm", "aligned.txt"});
  RC_TAG(check_table_bytes(damaged("tables/" + name)) ? "read" : "refused");
}

RC_GTEST_PROP(ModelProperty, DamageIsRefusedOrChangesNothing, ()) {
  const std::string bytes = damaged("model_v1.safetensors");
  if (!check_model_bytes(bytes) || bytes.find("\"crc32\"") == std::string::npos) return;
  const Model model = decode_model(bytes, "m"), stored = load_model(MLPTRAIN_FIXTURES "/model_v1.safetensors");
  RC_ASSERT(encode_model(model) == encode_model(stored));
}

RC_GTEST_PROP(ModelProperty, AnyShapeComesBack, ()) {
  Model model;
  const Shape shape = {1 + below(5), std::vector<int>(1 + below(kMaxHiddenLayers), 1 + below(4)), 1 + below(3)};
  const auto column = [] {
    const double offset = std::ldexp(below(1 << 30) / 7.0, below(1800) - 900);
    return Column{
        one_of({"a", "\"\\", "\u00b5\n"}), ColumnKind::kNumber, {}, offset, 0, offset, {{offset, offset + 1}}};
  };
  for (int i = 0; i < shape.inputs; ++i) model.schema.add_feature(column());
  std::generate_n(std::back_inserter(model.schema.targets), shape.outputs, column);
  for (int member = below(3); member >= 0; --member) model.members.push_back({shape, initial_weights(shape, member)});
  const Model again = decode_model(encode_model(model), "m");
  RC_ASSERT((again.schema == model.schema && again.members == model.members));
}

}  // namespace
}  // namespace mlptrain
