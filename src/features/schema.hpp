// How the columns of a file become a network's inputs and outputs. It is stored with the model.
#pragma once

#include <string>
#include <vector>

#include "table/column_type.hpp"
#include "table/keys.hpp"
#include "table/text_format.hpp"

namespace mlptrain {

inline constexpr int kMaxSpan = 1'000'000, kMaxLag = 4096;

enum class ColumnKind { kNumber, kBoolean, kCategory };

// The network sees (value - offset) / scale.
struct Scaling {
  double offset = 0;
  double scale = 1;

  bool operator==(const Scaling&) const = default;
};

struct Column {
  std::string name;
  ColumnKind kind = ColumnKind::kNumber;
  // Each becomes a 0/1 input, in this order. In a column of numbers they are states such as "Off", after the number.
  std::vector<std::string> levels;
  double fill = 0;          // Stands in for a missing cell. Of a category, the index of a level.
  double min = 0, max = 0;  // Over the training rows.
  // One for each input that the column becomes: the number, its levels, its averages and its lags.
  std::vector<Scaling> scaling;
  std::vector<int> spans = {}, lags = {};  // Of its exponential averages, and in rows. Both ascend.

  [[nodiscard]] std::size_t history_inputs() const { return spans.size() + lags.size(); }
  [[nodiscard]] std::size_t first_history_input() const { return scaling.size() - history_inputs(); }

  bool operator==(const Column&) const = default;
};

std::vector<std::string> names_of(const std::vector<Column>& columns);

// The standard deviation, or a stand-in for it where the column was not standardised.
double spread_of(const Column& column);

// Which inputs are made from the time column. They follow those of the features.
struct Calendar {
  bool time_of_day = false, weekday = false, season = false;

  [[nodiscard]] std::vector<std::string> input_names() const;  // "day_sin"
  bool operator==(const Calendar&) const = default;
};

// A column of the file, and the inputs that it becomes.
struct InputSource {
  std::string name;
  std::size_t first_input, inputs;
};

struct Schema {
  std::vector<Column> features;  // In the order of the network's inputs.
  std::vector<Column> targets;
  std::vector<std::string> na = {};  // What --na marked as missing in training; it holds for new files too.
  bool exact_levels = false;         // Levels match only as they are spelled, and "NA" is one of them.
  TextFormat text_format = {};
  KeyColumns keys = {};
  Calendar calendar = {};
  bool binned = false;  // Some network has bins, which are flat outside the training range. It is not stored.

  [[nodiscard]] int inputs() const;
  [[nodiscard]] std::vector<std::string> input_names() const;  // "speed", "speed_ewm30", "load=heavy"
  [[nodiscard]] std::vector<Scaling> input_scalings() const;
  [[nodiscard]] std::vector<InputSource> sources() const;  // The features, and then the time if it makes inputs.
  [[nodiscard]] bool has_history() const;
  [[nodiscard]] bool has_calendar() const { return calendar != Calendar(); }
  bool operator==(const Schema&) const = default;
};

TimeUse time_use_of(const Schema& schema);

std::vector<std::string> usual_layout(const Schema& schema);  // The features, and then the targets.

}  // namespace mlptrain
