#include "model/evaluation_json.hpp"

#include <nlohmann/json.hpp>

namespace mlptrain {

std::string evaluation_json(const Schema& schema, const Scores& scores, std::int64_t rows, std::int64_t dropped_rows) {
  const auto object = [](const Score& score) {
    return nlohmann::ordered_json{{"mse", score.mse}, {"rmse", score.rmse}, {"mae", score.mae}, {"r2", score.r2}};
  };
  nlohmann::ordered_json json = object(scores.overall);
  for (const Column& target : schema.targets) json["target"].push_back(target.name);
  for (const Score& score : scores.per_target) json["per_target"].push_back(object(score));
  json["rows"] = {{"scored", rows}, {"dropped", dropped_rows}};
  return json.dump(2, ' ', /*ensure_ascii=*/true) + '\n';  // Escaped, no name can steer a terminal.
}

}  // namespace mlptrain
