#include "run/sweep_json.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <system_error>

#include "core/atomic_file.hpp"
#include "mlptrain/error.hpp"
#include "model/safetensors.hpp"
#include "report/json.hpp"
#include "run/plan_json.hpp"
#include "run/run_folder.hpp"

namespace mlptrain {
namespace {

namespace fs = std::filesystem;
using report::Json, report::json_text, report::number_in, report::read_json, report::score_json;

constexpr std::array kStatusNames = {"finished", "pending", "diverged"};

Json trial_fields(const Trial& trial) {
  const Hyperparameters& settings = trial.settings;
  return {{"run", trial.run},
          {"hidden", trial.hidden},
          {"epochs", settings.epochs},
          {"bs", settings.batch_size},
          {"lr", settings.learning_rate},
          {"dropout", settings.dropout},
          {"weight_decay", settings.weight_decay},
          {"seed", settings.seed}};
}

Trial parse_trial(const Json& fields) {
  Trial trial;
  fields.at("run").get_to(trial.run);
  // The name is checked strictly, since it becomes a path that is read and cleared, and a cell of the leaderboard.
  if (trial.run.find_first_of("0123456789") != 0 ||
      trial.run.find_first_not_of("0123456789abcdefghijklmnopqrstuvwxyz_+-.") != std::string::npos) {
    throw InputError(fmt::format("\"{}\" is not the name of a trial", trial.run));
  }
  fields.at("hidden").get_to(trial.hidden);
  fields.at("epochs").get_to(trial.settings.epochs);
  fields.at("bs").get_to(trial.settings.batch_size);
  fields.at("lr").get_to(trial.settings.learning_rate);
  fields.at("dropout").get_to(trial.settings.dropout);
  fields.at("weight_decay").get_to(trial.settings.weight_decay);
  fields.at("seed").get_to(trial.settings.seed);
  return trial;
}

Json result_fields(const Trial& trial, const TrialResult& result) {
  Json fields = trial_fields(trial);
  fields["status"] = name_of(result.status);
  fields["val"] = result.status == TrialStatus::kFinished ? score_json(result.val) : Json();
  if (!result.fold_r2.empty()) fields["fold_r2"] = result.fold_r2;
  if (!result.message.empty()) fields["message"] = result.message;
  return fields;
}

TrialResult parse_result(const Json& fields) {
  if (fields.at("status") == name_of(TrialStatus::kDiverged)) {
    return {.status = TrialStatus::kDiverged, .message = fields.at("message")};
  }
  TrialResult result = {TrialStatus::kFinished, report::score_in(fields.at("val"))};
  for (const Json& r2 : fields.value("fold_r2", Json::array())) result.fold_r2.push_back(number_in(r2));
  return result;
}

bool has_run_files(const fs::path& folder, bool with_test_rows) {
  std::vector<const char*> names = {kConfigFile, kModelFileName, kMetricsFile,
                                    fs::exists(folder / kPreviousSummaryFile) ? kPreviousSummaryFile : kSummaryFile};
  if (with_test_rows) names.push_back(kPredictionsFile);
  return std::ranges::all_of(names, [&](const char* name) {
    std::error_code absent;
    return fs::file_size(folder / name, absent) > 0 && !absent;
  });
}

}  // namespace

const char* name_of(TrialStatus status) { return kStatusNames.at(static_cast<std::size_t>(status)); }

SweepManifest make_manifest(const SweepOptions& options, const TrainingSet& set) {
  SweepManifest manifest;
  manifest.data = fmt::format("{:016x}", set.fingerprint);
  // The settings go through JSON text, so that a value that is not UTF-8 equals what will later be read back.
  Json::parse(json_text(sweep_settings(options))).get_to(manifest.settings);
  const std::string identity = manifest.data + json_text(manifest.settings);
  manifest.id = fmt::format("{:08x}", extend_crc32(0, identity));
  manifest.command = sweep_command_line(options);
  manifest.targets = names_of(set.schema.targets);
  manifest.folds = options.folds;
  manifest.ranking_rows = std::ssize(options.folds > 0 ? *set.train : *set.val);
  manifest.test_rows = std::ssize(*set.test);
  manifest.plan = set.plan();
  manifest.trials = make_trials(options);
  return manifest;
}

void write_manifest(const fs::path& folder, const SweepManifest& manifest) {
  Json fields = {
      {"format", kSweepFormat},        {"id", manifest.id},
      {"data", manifest.data},         {"command", manifest.command},
      {"settings", manifest.settings}, {"target", manifest.targets},
      {"folds", manifest.folds},       {"rows", {{"ranking", manifest.ranking_rows}, {"test", manifest.test_rows}}}};
  for (const Trial& trial : manifest.trials) fields["trials"].push_back(trial_fields(trial));
  if (manifest.plan) fields["plan"] = Json::parse(plan_to_json(*manifest.plan));
  write_file(folder / kSweepFile, json_text(fields));
}

SweepManifest read_manifest(const fs::path& folder) {
  SweepManifest manifest;
  read_json(folder / kSweepFile, [&](const Json& fields) {
    if (const int format = fields.at("format"); format > kSweepFormat) {
      throw InputError(
          fmt::format("it has format {}, and this mlptrain reads up to {}; use a newer one", format, kSweepFormat));
    }
    fields.at("id").get_to(manifest.id);
    fields.at("data").get_to(manifest.data);
    fields.at("command").get_to(manifest.command);
    fields.at("settings").get_to(manifest.settings);
    fields.at("target").get_to(manifest.targets);
    fields.at("folds").get_to(manifest.folds);
    fields.at("rows").at("ranking").get_to(manifest.ranking_rows);
    fields.at("rows").at("test").get_to(manifest.test_rows);
    if (fields.contains("plan")) manifest.plan = plan_from_json(fields.at("plan").dump());
    for (const Json& trial : fields.at("trials")) manifest.trials.push_back(parse_trial(trial));
    if (manifest.trials.empty()) throw InputError("it lists no trials");
  });
  return manifest;
}

void write_trial_result(const fs::path& folder, const SweepManifest& sweep, const Trial& trial,
                        const TrialResult& result) {
  Json fields = result_fields(trial, result);
  fields["sweep"] = sweep.id;
  write_file(folder / kTrialFile, json_text(fields));
}

TrialResult read_trial_result(const fs::path& folder, const SweepManifest& sweep, const Trial& trial) {
  try {
    TrialResult result;
    read_json(folder / kTrialFile, [&](const Json& fields) {
      if (fields.at("sweep") == sweep.id && fields.at("run") == trial.run) result = parse_result(fields);
    });
    const bool whole = result.status == TrialStatus::kDiverged || has_run_files(folder, sweep.test_rows > 0);
    return whole ? result : TrialResult{};
  } catch (const InputError&) {
    return {};
  }
}

std::int64_t SweepState::count(TrialStatus status) const {
  return std::ranges::count_if(ranking, [&](const RankedTrial& each) { return each.result.status == status; });
}

const RankedTrial* SweepState::best() const {
  return ranking.front().result.status == TrialStatus::kFinished ? &ranking.front() : nullptr;
}

std::string sweep_summary_text(const SweepState& sweep) {
  Json summary = {{"out", sweep.folder.string()}, {"trials", sweep.ranking.size()}};
  for (const TrialStatus status : {TrialStatus::kFinished, TrialStatus::kPending, TrialStatus::kDiverged}) {
    summary[name_of(status)] = sweep.count(status);
  }
  summary["best"] = sweep.best() != nullptr ? Json(sweep.best()->trial.run) : Json();
  summary["test"] = sweep.test ? score_json(sweep.test->overall) : Json();
  for (const RankedTrial& each : sweep.ranking)
    summary["leaderboard"].push_back(result_fields(each.trial, each.result));
  return json_text(summary);
}

void copy_summary(const fs::path& from_folder, const fs::path& to_folder) {
  Json summary;
  read_json(from_folder / kSummaryFile, [&](const Json& stored) { (summary = stored)["out"] = to_folder.string(); });
  write_file(to_folder / kSummaryFile, json_text(summary));
}

}  // namespace mlptrain
