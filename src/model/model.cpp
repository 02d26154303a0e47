#include "model/model.hpp"

#include <algorithm>

namespace mlptrain {

std::vector<double> predict(const Model& model, ResidentData& data, std::span<const RowIndex> rows) {
  const std::size_t targets = model.schema.targets.size();
  std::vector<double> result(rows.size() * targets);
  if (rows.empty()) return result;
  for (const std::vector<float>& weights : model.members) {
    const std::vector<float> outputs = data.predict(model.shape, weights, rows);
    for (std::size_t i = 0; i < result.size(); ++i) result[i] += outputs[i];
  }
  const auto members = static_cast<double>(model.members.size());
  for (std::size_t i = 0; i < result.size(); ++i) {
    const Scaling& scaling = model.schema.targets[i % targets].scaling.front();
    result[i] = result[i] / members * scaling.scale + scaling.offset;
  }
  return result;
}

}  // namespace mlptrain
