#include "model/evaluation_json.hpp"

#include <nlohmann/json.hpp>

namespace mlptrain {

std::string evaluation_json(const Schema& schema, const Scores& scores, std::int64_t rows, std::int64_t dropped_rows) {
  const auto object = [](const Score& score) {
    return nlohmann::ordered_json{{"mse", score.mse}, {"rmse", score.rmse}, {"mae", score.mae}, {"r2", score.r2}};
  };
  nlohmann::ordered_json json = object(scores.overall);
  for (std::size_t i = 0; i < schema.targets.size(); ++i) {
    json["per_target"][schema.targets[i].name] = object(scores.per_target[i]);
  }
  json["rows"] = {{"scored", rows}, {"dropped", dropped_rows}};
  return json.dump(2, ' ', /*ensure_ascii=*/true) + '\n';  // Escaped, no name can steer a terminal.
}

}  // namespace mlptrain
