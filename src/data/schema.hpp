// How the columns of a file become a network's inputs and outputs. It is stored with the model.
#pragma once

#include <string>
#include <vector>

namespace mlptrain {

enum class ColumnKind { kNumber, kBoolean, kCategory };

// The network sees (value - offset) / scale.
struct Scaling {
  double offset = 0;
  double scale = 1;
};

struct Column {
  std::string name;
  ColumnKind kind = ColumnKind::kNumber;
  std::vector<std::string> levels;  // Of a category, which becomes one 0/1 input for each, in this order.
  double fill = 0;                  // Stands in for a missing cell.
  double min = 0, max = 0;          // Over the training rows.
  std::vector<Scaling> scaling;     // One for each input that the column becomes.
};

struct Schema {
  std::vector<Column> features;  // In the order of the network's inputs.
  std::vector<Column> targets;

  [[nodiscard]] int inputs() const;
  [[nodiscard]] std::vector<std::string> input_names() const;  // "speed", "load=light", "load=heavy"
};

}  // namespace mlptrain
