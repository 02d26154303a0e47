// A 0/1 input for each level of a category, or for each state such as "Off" among numbers. An unseen level is none.
#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <unordered_map>

#include "features/graph.hpp"
#include "features/schema_fit.hpp"
#include "features/transform.hpp"
#include "table/number.hpp"
#include "table/words.hpp"

namespace mlptrain {
namespace {

struct Level {
  std::string text;
  double rows = 0;
};

// Whether a level has enough rows for an input of its own to be learnt.
bool is_common(double count, std::size_t rows) {
  const double share = count / static_cast<double>(rows);
  return (count >= 5 && share >= 0.005) || (count >= 2 && share >= 0.1);
}

void add_level(Column& column, const Level& level, std::size_t rows) {
  const double share = level.rows / static_cast<double>(rows);
  column.levels.push_back(level.text);
  column.scaling.push_back({share, share < 1 ? std::sqrt(share * (1 - share)) : 1});
}

// Counts the cells that pass the test. The levels are sorted, so that neither the order of the rows nor a level's
// spelling changes the model.
template <class Test>
std::map<std::string, Level> count_levels(const TableColumn& source, std::span<const RowIndex> rows, bool exact,
                                          const Test& is_level) {
  std::map<std::string, Level> levels;
  std::unordered_map<std::uint64_t, Level*> level_of_cell;
  for (const RowIndex row : rows) {
    const double cell = source.cells[row];
    if (!is_level(cell)) continue;
    Level*& level = level_of_cell[std::bit_cast<std::uint64_t>(cell)];
    if (level == nullptr) {
      const std::string text = level_text(source, cell);
      level = &levels.try_emplace(exact ? text : normalized(text), Level{text}).first->second;
    }
    ++level->rows;
  }
  return levels;
}

template <class Value>
int index_of_level(const std::vector<Value>& levels, const Value& value) {
  const auto found = std::ranges::find(levels, value);
  return found == levels.end() ? LevelFinder::kUnseen : static_cast<int>(found - levels.begin());
}

// A graph cannot normalise text as `predict` does, so it lists the spellings that are likely.
std::map<std::string, int> spellings_of(const Schema& schema, const Column& column) {
  std::map<std::string, int> indices;
  for (int index = 0; const std::string& level : column.levels) indices[level] = index++;
  for (int index = 0; index < std::ssize(column.levels) && !schema.exact_levels; ++index) {
    std::string upper = column.levels[index], lower = upper;
    std::ranges::transform(upper, upper.begin(), [](unsigned char c) { return std::toupper(c); });
    std::ranges::transform(lower, lower.begin(), [](unsigned char c) { return std::tolower(c); });
    indices.insert({{upper, index}, {lower, index}, {lower.empty() ? "" : upper.front() + lower.substr(1), index}});
  }
  if (column.kind == ColumnKind::kCategory) {
    std::vector<std::string> missing = schema.na;
    missing.emplace_back();
    if (!schema.exact_levels) missing.insert(missing.end(), {"NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null"});
    for (const std::string& text : missing) indices.try_emplace(text, static_cast<int>(column.fill));
  }
  return indices;
}

struct OneHotKind final : TransformKind {
  std::span<const Scaling> own_inputs(const Column& column) const override {
    return std::span(column.scaling).last(column.levels.size());
  }

  InputText input(const Schema& schema, const Transform& transform, std::size_t index) const override {
    return {schema.name_of_source(transform) + "=" + schema.features[transform.source].levels[index]};
  }

  void encode(const Transform& transform, const Strip& strip) const override {
    const Column& column = strip.schema.features[transform.source];
    for (const StripRow row : strip.rows) {
      int level = strip.levels[transform.source](strip.table.columns[transform.source].cells[row.index]);
      if (level == LevelFinder::kMissing && column.kind == ColumnKind::kCategory) level = static_cast<int>(column.fill);
      for (int i = 0; i < std::ssize(transform.scaling); ++i)
        row.inputs[strip.first_input + i] = static_cast<float>(transform.scaling[i](i == level ? 1 : 0));
    }
  }

  std::string c_code() const override { return "y = k == level ? 1 : 0;"; }

  // Looks the inputs up in a table that has a row for each level, and a last one for any other text.
  std::string add_nodes(const Schema& schema, const Transform& transform, Graph& graph) const override {
    const Column& column = schema.features[transform.source];
    const std::string text =
        graph.input(column.name + (column.kind == ColumnKind::kCategory ? "" : "_state"), Graph::kString);
    const auto count = static_cast<int>(column.levels.size());
    std::vector<float> table;
    for (int level = 0; level <= count; ++level) {
      for (int i = 0; i < count; ++i) table.push_back(static_cast<float>(transform.scaling[i](i == level ? 1 : 0)));
    }
    const std::string row =
        graph.add({"LabelEncoder", {text}, {{"default_int64", count}}, spellings_of(schema, column)});
    return graph.add({"Gather", {graph.constant<float>(table, {count + 1, count}), row}});
  }
};

}  // namespace

const TransformKind& kOneHot = OneHotKind();

LevelFinder::LevelFinder(const TableColumn& source, const Column& column, bool exact_levels) {
  if (column.levels.empty()) return;
  const bool category = column.kind == ColumnKind::kCategory;
  const auto key_of = [&](const std::string& text) { return exact_levels && category ? text : normalized(text); };
  std::vector<std::string> keys;
  for (const std::string& level : column.levels) {
    keys.push_back(key_of(level));
    const MarkedNumber number = read_number(level);
    values_.push_back(number.evidence == MarkEvidence::kNotNumber ? NAN : number.value);
  }
  const int fill = category ? static_cast<int>(column.fill) : 0;
  const int missing = category && column.levels.at(fill) == missing_level(exact_levels) ? fill : kMissing;
  for (std::size_t word = 0; word < source.words.size(); ++word) {
    const bool is_missing = is_missing_level(source, word_cell(word), exact_levels);
    level_of_word_.push_back(is_missing ? missing : index_of_level(keys, key_of(source.words[word].text)));
  }
}

int LevelFinder::operator()(double cell) const {
  if (values_.empty()) return kMissing;
  return std::isnan(cell) ? level_of_word_[word_of(cell)] : index_of_level(values_, cell);
}

void add_states(Column& column, const TableColumn& source, std::span<const RowIndex> rows) {
  if (source.seen(CellKind::kStatus).count == 0) return;
  const auto is_status = [&](double cell) {
    return std::isnan(cell) && source.words[word_of(cell)].kind == CellKind::kStatus;
  };
  for (const auto& [key, level] : count_levels(source, rows, false, is_status)) {
    if (column.levels.size() < kMaxLevels && is_state(key) && is_common(level.rows, rows.size())) {
      add_level(column, level, rows.size());
    }
  }
}

std::optional<Column> fit_levels(const TableColumn& source, std::span<const RowIndex> rows, bool exact) {
  const auto is_level = [&](double cell) { return !is_missing_level(source, cell, exact); };
  std::vector<Level> levels;
  Level missing = {std::string(missing_level(exact)), static_cast<double>(rows.size())};
  for (auto& [key, level] : count_levels(source, rows, exact, is_level)) {
    missing.rows -= level.rows;
    levels.push_back(std::move(level));
  }
  if (levels.empty()) return std::nullopt;
  auto fill = std::ranges::max_element(levels, {}, &Level::rows);
  if (levels.size() < kMaxLevels && is_common(missing.rows, rows.size()) && is_common(fill->rows, rows.size())) {
    fill = levels.insert(levels.end(), missing);
  } else {
    fill->rows += missing.rows;
  }
  Column column;
  column.fill = static_cast<double>(fill - levels.begin());
  column.max = static_cast<double>(levels.size() - 1);
  for (const Level& level : levels) add_level(column, level, rows.size());
  return column;
}

std::vector<std::string> merged_spellings(const Column& column, const TableColumn& source) {
  if (column.kind != ColumnKind::kCategory) return {};
  std::map<std::string, std::vector<std::string>> spellings;
  const std::string missing_key = normalized(missing_level(false));
  for (const Word& word : std::span(source.words).subspan(1)) {
    if (word.kind == CellKind::kBoolean) continue;
    spellings[word.kind == CellKind::kMissing ? missing_key : normalized(word.text)].push_back(quote(word.text));
  }
  // "NA" beside empty cells may well be a level.
  for (std::size_t row = 0; spellings.contains(missing_key) && row < source.cells.size(); ++row) {
    if (!is_missing_level(source, source.cells[row], true)) continue;
    spellings[missing_key].emplace_back("a missing cell");
    break;
  }
  std::vector<std::string> merged;
  for (const auto& [key, texts] : spellings) {
    if (texts.size() > 1) merged.push_back(fmt::format("{} and {} in {}", texts[0], texts[1], source.name));
  }
  return merged;
}

}  // namespace mlptrain
