#include "report/stored_run.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <fstream>
#include <system_error>

#include "data/words.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain::report {
namespace {

constexpr std::int64_t kMostOutcomes = 200'000;  // Rows times targets.
constexpr std::int64_t kLeastOutcomeRows = 2000;

// Appends the `columns` numbers of a line. An empty cell is NaN.
bool parse_numbers(std::string_view line, std::size_t columns, std::vector<double>& numbers) {
  if (line.ends_with('\r')) line.remove_suffix(1);
  for (std::size_t column = 1; column <= columns; ++column) {
    const std::size_t comma = line.find(',');
    if ((comma == line.npos) != (column == columns)) return false;
    const std::string_view cell = line.substr(0, comma);
    double& number = numbers.emplace_back(NAN);
    if (std::from_chars(cell.begin(), cell.end(), number).ptr != cell.end()) return false;
    line.remove_prefix(std::min(line.size(), cell.size() + 1));
  }
  return true;
}

// Every `stride`th row below the header of a table of numbers that mlptrain wrote, [rows, columns]. `rows` is
// the number that the summary gives.
std::vector<double> read_numbers(const std::filesystem::path& file, std::size_t columns, std::int64_t rows,
                                 std::int64_t stride) {
  std::ifstream stream(file);
  std::string line;
  std::int64_t line_number = 0;
  for (std::ptrdiff_t quotes = 0; (line_number == 0 || quotes % 2 == 1) && std::getline(stream, line); ++line_number) {
    quotes += std::ranges::count(line, '"');  // A name in the header may hold line breaks.
  }
  if (!stream.is_open() || stream.bad()) {
    throw InputError(fmt::format("cannot read {}: {}", file.string(), std::generic_category().message(errno)));
  }
  std::vector<double> numbers;
  std::int64_t row = 0;
  for (; std::getline(stream, line); ++row) {
    if (stream.eof()) throw InputError(fmt::format("{} is cut short: its last line has no end", file.string()));
    if (row % stride == 0 && !parse_numbers(line, columns, numbers)) {
      throw InputError(fmt::format("{}:{}: expected {} numbers", file.string(), line_number + row + 1, columns));
    }
  }
  if (row == rows) return numbers;
  throw InputError(fmt::format("{} has {}, but summary.json says {}; `mlptrain resume` writes the run's files again",
                               file.string(), counted(row, "row"), grouped(rows)));
}

// row, then actual and predicted for each target.
Outcomes read_test_predictions(const std::filesystem::path& folder, const RunSummary& summary) {
  const std::size_t columns = 1 + 2 * summary.targets.size();
  const std::int64_t most_rows = std::max(kLeastOutcomeRows, kMostOutcomes / std::ssize(summary.targets));
  const std::vector<double> numbers = read_numbers(folder / "test_predictions.csv", columns, summary.test_rows,
                                                   (summary.test_rows - 1) / most_rows + 1);
  Outcomes outcomes;
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    if (i % columns != 0) (i % columns % 2 == 1 ? outcomes.actual : outcomes.predicted).push_back(numbers[i]);
  }
  return outcomes;
}

}  // namespace

std::optional<Scores> StoredRun::scores() const {
  if (summary.test || outcomes.actual.empty()) return summary.test;
  return score(outcomes.actual, outcomes.predicted, static_cast<int>(summary.targets.size()));
}

LossCurves read_losses(const std::filesystem::path& folder) {
  constexpr std::size_t kColumns = 4;  // epoch, train_loss, val_loss, seconds
  const std::vector<double> numbers = read_numbers(folder / "metrics.csv", kColumns, read_summary(folder).epochs, 1);
  LossCurves losses;
  for (std::size_t i = 0; i < numbers.size(); i += kColumns) {
    losses.train.push_back({numbers[i], numbers[i + 1]});
    if (!std::isnan(numbers[i + 2])) losses.val.push_back({numbers[i], numbers[i + 2]});
  }
  return losses;
}

StoredRun read_run(const std::filesystem::path& folder) {
  StoredRun run;
  run.summary = read_summary(folder);
  run.losses = read_losses(folder);
  run.analysis = read_analysis(folder, run.summary.targets.size());
  if (run.summary.test_rows > 0) {
    run.outcomes = read_test_predictions(folder, run.summary);
  } else if (run.analysis) {
    run.outcomes = run.analysis->sample;
  }
  return run;
}

}  // namespace mlptrain::report
