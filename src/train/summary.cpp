#include "train/summary.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "options/config.hpp"

namespace mlptrain {
namespace {

using Json = nlohmann::ordered_json;

Json names_of(const std::vector<Column>& columns) {
  Json names = Json::array();
  for (const Column& column : columns) names.push_back(column.name);
  return names;
}

Json score_fields(const Score& score) {
  return {{"mse", score.mse}, {"rmse", score.rmse}, {"mae", score.mae}, {"r2", score.r2}};
}

Json evaluation_fields(const std::optional<Evaluation>& evaluation, const Schema& schema) {
  if (!evaluation) return nullptr;
  Json fields = score_fields(evaluation->scores.overall);
  for (std::size_t i = 0; i < schema.targets.size(); ++i) {
    fields["per_target"][schema.targets[i].name] = score_fields(evaluation->scores.per_target[i]);
  }
  return fields;
}

Json option_fields(TrainOptions options) {
  Json fields;
  for (Flag& flag : train_flags(options)) {
    const bool literal = flag.kind == ValueKind::kSwitch || flag.kind == ValueKind::kNumber;
    Json values = Json::array();
    for (const std::string& item : recorded_items(flag)) values.push_back(literal ? Json::parse(item) : Json(item));
    std::ranges::replace(flag.name, '-', '_');
    fields[flag.name] = flag.list ? values : values[0];  // Null for an option that is unset.
  }
  return fields;
}

}  // namespace

std::string summary_text(const std::filesystem::path& folder, const RunFacts& run) {
  const TrainingSet& set = run.set;
  const Outcome& outcome = run.outcome;
  Json summary;
  summary["device"] = run.device.id();
  summary["device_name"] = run.device.describe();
  summary["engine"] = name_of(run.choice.engine);
  summary["precision"] = name_of(run.choice.precision);
  summary["threads"] = run.device.threads;
  summary["target"] = names_of(set.schema.targets);
  summary["features"] = names_of(set.schema.features);
  summary["rows"] = {{"train", set.train->size()},
                     {"val", set.val->size()},
                     {"test", set.test->size()},
                     {"dropped", set.dropped_rows}};
  summary["network"] = outcome.model.shape.describe();
  summary["members"] = outcome.model.members.size();
  summary["epochs"] = outcome.history.size();
  summary["steps"] = outcome.steps;
  summary["stopped_early"] = outcome.stopped_early;
  summary["best_epochs"] = outcome.best_epochs;
  summary["val"] = evaluation_fields(outcome.val, set.schema);
  summary["test"] = evaluation_fields(outcome.test, set.schema);
  for (const auto& [name, phase] : kPhases) summary["seconds"][name] = run.seconds.*phase;
  summary["notes"]["facts"] = set.notes.facts;
  summary["notes"]["warnings"] = set.notes.warnings;
  summary["out"] = folder.string();
  summary["command"] = repeat_command(run.options);
  summary["options"] = option_fields(run.options);
  return summary.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + '\n';
}

}  // namespace mlptrain
