#pragma once

#include <cstdint>
#include <memory>
#include <vector>

namespace mlptrain {

// The numbers that engines see: encoded, scaled and finite. It holds training, validation and test rows alike.
struct Dataset {
  std::int64_t rows = 0;
  int inputs = 0;
  int outputs = 0;
  std::vector<float> x;  // [rows, inputs]
  std::vector<float> y;  // [rows, outputs]; empty in a dataset that is only predicted on.
};

using RowIndex = std::int32_t;

// Rows of a Dataset. Members that hold the same pointer share one copy on the card.
using RowList = std::shared_ptr<const std::vector<RowIndex>>;

inline RowList make_row_list(std::vector<RowIndex> rows = {}) {
  return std::make_shared<const std::vector<RowIndex>>(std::move(rows));
}

}  // namespace mlptrain
