// How the columns of a file become a network's inputs and outputs. It is stored with the model.
#pragma once

#include <string>
#include <vector>

#include "data/text_format.hpp"

namespace mlptrain {

inline constexpr int kMaxLevels = 32;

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
  double fill = 0;               // Stands in for a missing cell. Of a category, the index of a level.
  double min = 0, max = 0;       // Over the training rows.
  std::vector<Scaling> scaling;  // One for each input that the column becomes.

  bool operator==(const Column&) const = default;
};

struct Schema {
  std::vector<Column> features;  // In the order of the network's inputs.
  std::vector<Column> targets;
  std::vector<std::string> na = {};  // What --na marked as missing in training; it holds for new files too.
  bool exact_levels = false;         // Levels match only as they are spelled, and "NA" is one of them.
  TextFormat text_format = {};

  [[nodiscard]] int inputs() const;
  [[nodiscard]] std::vector<std::string> input_names() const;  // "speed", "load=light", "load=heavy"
  bool operator==(const Schema&) const = default;
};

}  // namespace mlptrain
