#include "model/predict.hpp"

#include <numeric>

#include "data/encoder.hpp"

namespace mlptrain {

std::vector<double> predict(const Model& model, const Device& device, const Dataset& encoded) {
  std::vector<RowIndex> rows(encoded.rows);
  std::iota(rows.begin(), rows.end(), 0);
  return predict(model, *make_resident(device, encoded), rows);
}

std::vector<double> predict(const Model& model, const Device& device, const Table& table, const Schema& schema) {
  Encoder encoder(schema, /*strict=*/false, device.threads);
  Dataset encoded;
  std::vector<double> no_targets;
  encoder.encode(table, encoder.usable_rows(table), encoded, no_targets);
  return predict(model, device, encoded);
}

}  // namespace mlptrain
