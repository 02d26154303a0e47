#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "fit/training_data.hpp"
#include "options/config.hpp"
#include "report/run_charts.hpp"
#include "report/stored_run.hpp"
#include "run/sweep.hpp"
#include "table/words.hpp"

namespace mlptrain {
namespace {

using namespace report;

constexpr std::size_t kMostListedTrials = 200, kMostCurves = 6;

struct VariedSetting {
  const char* flag;
  std::string (*value)(const Trial&);
};

template <auto Field>
std::string field_text(const Trial& trial) {
  return fmt::format("{}", trial.settings.*Field);
}

std::vector<VariedSetting> varied_settings(const std::vector<Trial>& trials) {
  std::vector<VariedSetting> settings = {{"hidden", [](const Trial& trial) { return hidden_text(trial.hidden); }},
                                         {"epochs", field_text<&Hyperparameters::epochs>},
                                         {"bs", field_text<&Hyperparameters::batch_size>},
                                         {"lr", field_text<&Hyperparameters::learning_rate>},
                                         {"dropout", field_text<&Hyperparameters::dropout>},
                                         {"weight-decay", field_text<&Hyperparameters::weight_decay>},
                                         {"seed", field_text<&Hyperparameters::seed>}};
  std::erase_if(settings, [&](const VariedSetting& setting) {
    return std::ranges::count(trials, setting.value(trials.front()), setting.value) == std::ssize(trials);
  });
  return settings;
}

std::span<const RankedTrial> finished_trials(const SweepState& sweep) {
  return std::span(sweep.ranking).first(sweep.count(TrialStatus::kFinished));
}

// For each value of each setting, how the trials that had it did.
report::Table effects_table(const SweepState& sweep) {
  report::Table table{.header = {"Setting", "Value", "Trials", "Best R²", "Median R²", "Worst R²"}, .text_columns = 2};
  for (const VariedSetting& setting : varied_settings(sweep.manifest.trials)) {
    std::vector<std::string> values;  // The setting's values, ordered by their best trial.
    std::map<std::string, std::vector<double>> scores;
    for (const auto& [trial, result] : finished_trials(sweep)) {
      const std::string value = setting.value(trial);
      if (!scores.contains(value)) values.push_back(value);
      scores[value].push_back(result.val.r2);
    }
    for (const std::string& value : values) {
      const std::vector<double>& r2 = scores[value];
      const bool leads = &value == values.data();
      const double median = (r2[(r2.size() - 1) / 2] + r2[r2.size() / 2]) / 2;
      table.rows.push_back({{leads ? fmt::format("--{}", setting.flag) : "", value, count_text(std::ssize(r2)),
                             readable_r2(r2.front()), readable_r2(median), readable_r2(r2.back())},
                            leads});
    }
  }
  return table;
}

Chart ranking_chart(const SweepState& sweep) {
  Series errors{"", Mark::kLine};
  for (const RankedTrial& each : finished_trials(sweep)) {
    errors.points.push_back({static_cast<double>(errors.points.size() + 1), each.result.val.rmse});
  }
  return {
      "Error by rank", "", {"Rank", AxisKind::kWholeNumbers}, {"Validation RMSE", AxisKind::kLogarithmic}, {errors}};
}

Chart leaders_chart(const SweepState& sweep) {
  Chart chart{"", "", {"Epoch", AxisKind::kWholeNumbers}, {"MSE", AxisKind::kLogarithmic}};
  for (const RankedTrial& each : finished_trials(sweep)) {
    if (chart.series.size() == kMostCurves) break;
    const std::string& run = each.trial.run;
    const LossCurves losses = read_losses(sweep.folder / run);
    chart.title = losses.val.empty() ? "Training loss of the leaders" : "Validation loss of the leaders";
    chart.series.push_back(
        {"Trial " + run.substr(0, run.find('-')), Mark::kLine, losses.val.empty() ? losses.train : losses.val});
  }
  return chart;
}

void add_headline(Page& page, const SweepState& sweep) {
  Tiles tiles{
      {{"Trials finished", fmt::format("{} of {}", sweep.count(TrialStatus::kFinished), sweep.ranking.size())}}};
  if (const RankedTrial* best = sweep.best())
    tiles.facts.push_back({"Best validation R²", readable_r2(best->result.val.r2)});
  if (sweep.test) {
    tiles.facts.push_back({"Its test R²", readable_r2(sweep.test->overall.r2)});
    tiles.facts.push_back({"Its test RMSE", readable_number(sweep.test->overall.rmse)});
  }
  page.blocks.emplace_back(std::move(tiles));
  if (const std::int64_t pending = sweep.count(TrialStatus::kPending); pending > 0) {
    page.blocks.emplace_back(
        Warning{fmt::format("The ranking may still change: {} not finished. The command below "
                            "trains what is left.",
                            counted(pending, "trial"))});
  }
  if (sweep.count(TrialStatus::kDiverged) > 0) {
    const RankedTrial& last = sweep.ranking.back();
    page.blocks.emplace_back(
        Warning{fmt::format("{} diverged. In {}, {}.", counted(sweep.count(TrialStatus::kDiverged), "trial"),
                            last.trial.run, last.result.message)});
  }
}

void add_comparison(Page& page, const SweepState& sweep) {
  page.blocks.emplace_back(Figures{{make_figure(ranking_chart(sweep)), make_figure(leaders_chart(sweep))}});
  if (report::Table effects = effects_table(sweep); !effects.rows.empty()) {
    page.blocks.insert(page.blocks.end(),
                       {Heading{"What each setting did"},
                        Paragraph{"The validation scores of the finished trials that had each value. Differences no "
                                  "larger than those between seeds are chance."},
                        std::move(effects)});
  }
}

void add_best(Page& page, const SweepState& sweep) {
  const std::string& name = sweep.best()->trial.run;
  const StoredRun run = read_run(sweep.folder / name);
  Figures plots;
  for (const Chart& chart : scatter_charts(run)) plots.figures.push_back(make_figure(chart));
  plots.figures.push_back(make_figure(loss_chart(run)));
  page.blocks.insert(page.blocks.end(),
                     {Heading{"The best trial"},
                      Paragraph{fmt::format("{} is copied to best/, which has its full report.html. Having been "
                                            "chosen for it, its validation score is optimistic; its test score is not.",
                                            name)},
                      std::move(plots), Command{run.summary.command}});
}

}  // namespace

report::Table leaderboard_table(const SweepState& sweep, std::size_t most_rows) {
  const std::vector<VariedSetting> settings = varied_settings(sweep.manifest.trials);
  report::Table table{{"Trial"}};
  for (const VariedSetting& setting : settings) table.header.emplace_back(setting.flag);
  table.header.insert(table.header.end(), {"Validation R²", "RMSE"});
  for (const auto& [trial, result] : std::span(sweep.ranking).first(std::min(most_rows, sweep.ranking.size()))) {
    report::Table::Row row{{trial.run}, sweep.best() != nullptr && table.rows.empty()};
    for (const VariedSetting& setting : settings) row.cells.push_back(setting.value(trial));
    const bool finished = result.status == TrialStatus::kFinished;
    row.cells.emplace_back(finished ? readable_r2(result.val.r2) : name_of(result.status));
    row.cells.emplace_back(finished ? readable_number(result.val.rmse) : "");
    table.rows.push_back(std::move(row));
  }
  return table;
}

Page sweep_page(const SweepState& sweep) {
  const SweepManifest& manifest = sweep.manifest;
  const std::string ranked = manifest.folds > 0 ? fmt::format("by {}-fold cross-validation on {}", manifest.folds,
                                                              counted(manifest.ranking_rows, "training row"))
                                                : "on " + counted(manifest.ranking_rows, "validation row");
  Page page{"Sweep for " + listed(manifest.targets),
            fmt::format("{}, ranked {}. Test rows played no part in the ranking.",
                        counted(std::ssize(manifest.trials), "trial"), ranked)};
  add_headline(page, sweep);
  page.blocks.insert(page.blocks.end(), {Heading{"Leaderboard"}, leaderboard_table(sweep, kMostListedTrials)});
  if (sweep.ranking.size() > kMostListedTrials) {
    page.blocks.emplace_back(
        Paragraph{fmt::format("These are the first {}; {} has them all.", kMostListedTrials, kLeaderboardFile)});
  }
  if (sweep.best() != nullptr) {
    add_comparison(page, sweep);
    add_best(page, sweep);
  }
  const std::string out = shell_quoted(std::filesystem::absolute(sweep.folder).string());
  page.blocks.insert(page.blocks.end(),
                     {Heading{"Finish or repeat this sweep"}, Command{manifest.command + " --out " + out}});
  return page;
}

}  // namespace mlptrain
