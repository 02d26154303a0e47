#include <fmt/core.h>

#include <cmath>
#include <string>

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "csv/batch_reader.hpp"
#include "mlptrain/error.hpp"
#include "model/predict.hpp"
#include "options/shared_flags.hpp"
#include "run/results.hpp"

namespace mlptrain::cli {
namespace {

struct EvalOptions : ModelUseOptions {
  bool json = false;
};

Flags eval_flags(EvalOptions& options) {
  return model_use_flags(options, {switch_flag("json", "Print the scores as JSON", options.json)});
}

std::string score_line(std::string_view name, const Score& score) {
  const std::string r2 = std::isnan(score.r2) ? "undefined" : fmt::format("{:.6f}", score.r2);
  return fmt::format("{}: MSE {:.6g}, RMSE {:.6g}, MAE {:.6g}, R² {}\n", name, score.mse, score.rmse, score.mae, r2);
}

std::string scores_text(const Scores& scores, const Schema& schema) {
  std::string text;
  for (std::size_t i = 0; i < schema.targets.size(); ++i)
    text += score_line(schema.targets[i].name, scores.per_target[i]);
  return schema.targets.size() > 1 ? text + score_line("All targets", scores.overall) : text;
}

void run_eval(const EvalOptions& options) {
  const Device device = choose_device(options.compute);
  announce(device);
  const Model model = load_model(options.model);
  BatchReader reader(options.data, options.read, model.schema, Targets::kRequired, device.threads);
  Scorer scorer(model.shape.outputs);
  for (Batch batch; reader.next(batch);) {
    const std::vector<double> predicted = predict(model, device, batch.data);
    require_finite(model, batch.data, predicted, batch.numbers);
    scorer.add(batch.actual, predicted);
  }
  print_notes(reader.notes());
  if (scorer.rows() == 0) throw InputError(fmt::format("{} has no row with a target to score", options.data));
  if (!std::isfinite(scorer.scores().overall.mse)) {
    throw InputError("the errors are too large to square; divide the target by a power of ten, and train again");
  }
  if (options.json) {
    write_output(evaluation_json(model.schema, scorer.scores(), scorer.rows(), reader.dropped_rows()));
  } else {
    print_result(scores_text(scorer.scores(), model.schema));
  }
}

}  // namespace

Command eval_command() {
  return make_command<EvalOptions>({"eval",
                                    "Score a trained model on a file that holds the true values",
                                    {"mlptrain eval --model runs/motor --data labelled.csv --json"}},
                                   eval_flags, run_eval);
}

}  // namespace mlptrain::cli
