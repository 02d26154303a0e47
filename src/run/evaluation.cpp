#include "run/evaluation.hpp"

#include <fmt/core.h>

#include <optional>

#include "core/atomic_file.hpp"
#include "csv/batch_reader.hpp"
#include "mlptrain/error.hpp"
#include "report/extras.hpp"
#include "report/json.hpp"
#include "run/evaluator.hpp"
#include "run/run_folder.hpp"
#include "run/sweep_folder.hpp"
#include "table/words.hpp"

namespace mlptrain {
namespace {

constexpr const char* kEvaluationFile = "evaluation.json";

FolderClaim claim_report_folder(const Destination& destination, const Source& source) {
  FolderClaim folder(destination.out);
  if (is_run_folder(folder.path()) || is_sweep_folder(folder.path())) {
    throw InputError(
        fmt::format("{} holds a run, whose own report would be lost; choose another --out", destination.out));
  }
  if (!destination.force && !folder.contents().empty() && !std::filesystem::exists(folder.path() / kEvaluationFile)) {
    throw InputError(
        fmt::format("{} is not empty; choose another --out, or add --force to write into it", destination.out));
  }
  refuse_to_overwrite(folder.path() / kEvaluationFile, source.paths);
  return folder;
}

}  // namespace

NewScores evaluate_files(const Model& model, const Source& source, const Device& device, const Destination& destination,
                         std::optional<double> interval_level) {
  Evaluator evaluator(model, device, interval_level, /*for_report=*/!destination.out.empty());
  BatchReader reader({source.paths, source.read, source.keys, /*finds_time=*/true}, model.schema, Targets::kRequired,
                     device.threads);
  std::optional<FolderClaim> folder;
  if (!destination.out.empty()) folder.emplace(claim_report_folder(destination, source));
  for (Batch batch; reader.next(batch);) evaluator.add(batch);
  if (evaluator.rows() == 0)
    throw InputError(fmt::format("{} has no row with a target to score", describe_files(source.paths)));
  NewScores result = {evaluator.scores(reader.group_names()), reader.notes(), "", ""};
  const std::vector<Drift> drift = evaluator.drift();
  std::vector<std::string> drifted;
  for (const Drift& each : drift) {
    if (each.drifted) drifted.push_back(each.feature);
  }
  if (!drifted.empty())
    result.notes.facts.push_back(fmt::format("Drifted from the training rows: {}.", listed(drifted)));

  report::Json json = report::scores_json(result.scores, names_of(model.schema.targets));
  json["rows"] = {{"scored", evaluator.rows()}, {"dropped", reader.dropped_rows()}};
  json["drift"] = report::drift_json(drift);
  result.json = report::json_text(json);
  if (!folder) return result;

  report::StoredRun run = evaluator.stored_run(reader.group_names(), reader.keys());
  run.summary.dropped_rows = reader.dropped_rows();
  run.summary.options = {{"data", describe_files(source.paths)}};
  run.summary.notes = result.notes;
  folder->require_held();
  write_file(folder->path() / kEvaluationFile, result.json);
  result.page = write_report(folder->path(), run, device.threads);
  return result;
}

}  // namespace mlptrain
