#include "model/predict.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/setting.hpp"
#include "data/encoder.hpp"
#include "data/words.hpp"
#include "mlptrain/error.hpp"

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
  std::vector<double> predicted = predict(model, device, encoded);
  std::vector<std::int64_t> numbers(table.rows);
  std::iota(numbers.begin(), numbers.end(), table.first_row + 1);
  require_finite(model, encoded, predicted, numbers);
  return predicted;
}

void require_finite(const Model& model, const Dataset& encoded, std::span<const double> predicted,
                    std::span<const std::int64_t> numbers) {
  const auto found = std::ranges::find_if(predicted, [](double value) { return !std::isfinite(value); });
  if (found == predicted.end()) return;
  const std::size_t row = (found - predicted.begin()) / model.shape.outputs;
  const auto inputs = std::span(encoded.x).subspan(row * encoded.inputs, encoded.inputs);
  const auto farthest = std::ranges::max_element(inputs, {}, [](float value) { return std::abs(value); });
  throw InputError(fmt::format(
      "data row {}: the prediction overflows, since {} lies too far outside the training rows. If its value marks a "
      "missing one, name it with {}",
      numbers[row], quote(model.schema.input_names()[farthest - inputs.begin()]), setting("na")));
}

}  // namespace mlptrain
