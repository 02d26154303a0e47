#include "model/predict.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/setting.hpp"
#include "engines/cpu/cpu_engine.hpp"
#include "features/encoder.hpp"
#include "mlptrain/error.hpp"
#include "table/words.hpp"

namespace mlptrain {

Prediction predict(const Model& model, const Device& device, const Dataset& encoded) {
  std::vector<RowIndex> rows(encoded.rows);
  std::iota(rows.begin(), rows.end(), 0);
  return predict(model, *make_resident(device, encoded), rows);
}

Prediction predict(const Model& model, const Device& device, const Table& table, const Schema& schema) {
  Encoder encoder(schema, /*strict=*/false, device.threads);
  Dataset encoded;
  std::vector<double> no_targets;
  encoder.encode(table, encoder.usable_rows(table), encoded, no_targets);
  Prediction predicted = predict(model, device, encoded);
  std::vector<std::int64_t> numbers(table.rows);
  std::iota(numbers.begin(), numbers.end(), table.first_row + 1);
  require_finite(model, encoded, predicted.values, numbers);
  return predicted;
}

std::function<Prediction()> make_live_predictor(const Model& model, const Dataset& encoded) {
  std::vector<RowPredictor> members;
  members.reserve(model.members.size());
  for (const Network& member : model.members)
    members.push_back(make_row_predictor(encoded, member.shape, member.weights));
  return [&model, members = std::move(members)] {
    return combine_members(model, 1, [&](std::size_t member) {
      std::vector<float> outputs(model.outputs());
      members[member](outputs.data());
      return outputs;
    });
  };
}

void require_finite(const Model& model, const Dataset& encoded, std::span<const double> predicted,
                    std::span<const std::int64_t> numbers) {
  const auto found = std::ranges::find_if(predicted, [](double value) { return !std::isfinite(value); });
  if (found == predicted.end()) return;
  const std::size_t row = (found - predicted.begin()) / model.outputs();
  const auto inputs = std::span(encoded.x).subspan(row * encoded.inputs, encoded.inputs);
  const auto farthest = std::ranges::max_element(inputs, {}, [](float value) { return std::abs(value); });
  throw InputError(fmt::format(
      "data row {}: the prediction overflows, since {} lies too far outside the training rows. If its value marks a "
      "missing one, name it with {}",
      numbers[row], quote(model.schema.input_names()[farthest - inputs.begin()]), setting("na")));
}

}  // namespace mlptrain
