#include "report/run_page.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "report/diagnosis.hpp"
#include "report/run_charts.hpp"

namespace mlptrain::report {
namespace {

using Blocks = std::vector<Block>;

constexpr std::size_t kMostTitleTargets = 3, kMostListedItems = 40;

std::string join(const std::vector<std::string>& names, std::size_t most) {
  std::string text;
  for (std::size_t i = 0; i < std::min(names.size(), most); ++i) text += (i > 0 ? ", " : "") + names[i];
  return names.size() > most ? fmt::format("{} and {} more", text, names.size() - most) : text;
}

std::string option_text(const HyperparameterList::value_type& option) {
  if (const auto* flag = std::get_if<bool>(&option.second)) return *flag ? "on" : "off";
  if (const auto* number = std::get_if<double>(&option.second)) return fmt::format("{}", *number);
  return std::get<std::string>(option.second);
}

std::string subtitle_of(const RunSummary& summary) {
  std::string text = summary.members > 1 ? fmt::format("An ensemble of {} networks", summary.members) : "A network";
  text += fmt::format(" of shape {}, trained for {} on {}", summary.network, counted(summary.epochs, "epoch"),
                      counted(summary.train_rows, "row"));
  const auto data = std::ranges::find(summary.options, "data", &HyperparameterList::value_type::first);
  if (data == summary.options.end()) return text + ".";
  const std::string file = std::filesystem::path(option_text(*data)).filename();
  return fmt::format("{} of {}.", text, file == "-" ? "standard input" : file);
}

void add_headline(Blocks& blocks, const StoredRun& run, const std::optional<Scores>& scores) {
  if (scores) {
    const std::string rows = ", " + run.scored_on() + " rows";
    Tiles tiles{{{(scores->per_target.size() > 1 ? "Mean R²" : "R²") + rows, readable_r2(scores->overall.r2)},
                 {"RMSE" + rows, readable_number(scores->overall.rmse)},
                 {"MAE" + rows, readable_number(scores->overall.mae)}}};
    const bool has_linear = run.analysis && run.analysis->linear;
    if (has_linear) tiles.facts.push_back({"R² of a linear fit", readable_r2(run.analysis->linear->overall.r2)});
    blocks.emplace_back(std::move(tiles));
    if (const std::string advice = diagnose(run); !advice.empty()) blocks.emplace_back(Warning{advice});
  }
  if (!run.summary.test) {
    blocks.emplace_back(Warning{"This run kept no test rows, so nothing here says how well it predicts new data."});
  }
  for (const std::string& warning : run.summary.notes.warnings) blocks.emplace_back(Warning{warning});
}

Table score_table(const StoredRun& run, const Scores& scores, std::size_t target) {
  const std::vector<std::string>& targets = run.summary.targets;
  Table table{{targets.size() > 1 ? targets[target] : "Model", "R²", "RMSE", "MAE", "MSE"}};
  const auto add_row = [&](const char* model, const Scores& of) {
    const Score& score = of.per_target[target];
    table.rows.push_back({{model, readable_r2(score.r2), readable_number(score.rmse), readable_number(score.mae),
                           readable_number(score.mse)},
                          &of == &scores});
  };
  add_row("Network", scores);
  if (run.analysis && run.analysis->linear) add_row("Linear fit", *run.analysis->linear);
  if (run.analysis) add_row("The mean", run.analysis->mean);
  return table;
}

void add_scores(Blocks& blocks, const StoredRun& run, const Scores& scores) {
  const std::optional<Analysis>& analysis = run.analysis;
  const std::int64_t rows = analysis ? analysis->scored_rows : run.summary.test_rows;
  std::string text = fmt::format("Scored on {}, in the target's own units.", counted(rows, run.scored_on() + " row"));
  if (analysis && analysis->linear) {
    text += fmt::format(
        " The baselines are least squares on the same inputs, fitted to {}, and the mean of the training rows.",
        counted(analysis->linear_fit_rows, "training row"));
  } else if (analysis) {
    text += " The baseline is the mean of the training rows; there are too many inputs for a quick linear fit.";
  }
  const std::size_t targets = run.summary.targets.size();
  if (targets > kMostListedItems)
    text += fmt::format(" These are the first {} of {} targets.", kMostListedItems, targets);
  blocks.insert(blocks.end(), {Heading{"Scores"}, Paragraph{text}});
  for (std::size_t target = 0; target < std::min(targets, kMostListedItems); ++target) {
    blocks.emplace_back(score_table(run, scores, target));
  }
}

void add_plots(Blocks& blocks, const StoredRun& run, Figures plots, Figures residuals) {
  blocks.emplace_back(Heading{"Predictions and loss"});
  std::string text =
      "Points on the dashed line are predicted exactly. Training loss is measured with dropout on, and so tends to lie "
      "above the other scores.";
  if (run.summary.targets.size() > kMostPlottedTargets)
    text += fmt::format(" The first {} targets are plotted.", kMostPlottedTargets);
  blocks.emplace_back(Paragraph{text});
  blocks.emplace_back(std::move(plots));

  if (residuals.figures.empty()) return;
  blocks.emplace_back(Heading{"Residuals"});
  blocks.emplace_back(
      Paragraph{"A shapeless band around zero is good; a curve or a slope is something that the network has not "
                "learned. The histogram leaves out the farthest 0.2% on each side."});
  blocks.emplace_back(std::move(residuals));
}

void add_importance(Blocks& blocks, const Analysis& analysis) {
  blocks.emplace_back(Heading{"Feature importance"});
  if (analysis.importance.empty()) {
    blocks.emplace_back(Paragraph{
        "Not measured: the target does not vary over these rows, or the model is too large to measure quickly."});
    return;
  }
  std::string text = fmt::format(
      "How far R² falls on {} when one feature's values are shuffled among them. This shows what the network leans on, "
      "not what causes "
      "the target: features that carry the same information can share the credit or hide each other.",
      counted(analysis.importance_rows, analysis.scored_on + " row"));
  if (analysis.importance.size() > kMostListedItems) {
    text += fmt::format(" These are the top {} of {}; {} has them all.", kMostListedItems, analysis.importance.size(),
                        kAnalysisFile);
  }
  Table table{.header = {"Feature", "Fall in R²"}, .bars = true};
  const double largest = analysis.importance.front().r2_drop;
  for (const Importance& entry :
       std::span(analysis.importance).first(std::min(analysis.importance.size(), kMostListedItems))) {
    table.rows.push_back(
        {.cells = {entry.feature, readable_r2(entry.r2_drop)}, .bar = largest > 0 ? entry.r2_drop / largest : 0});
  }
  blocks.insert(blocks.end(), {Paragraph{text}, std::move(table)});
}

void add_data(Blocks& blocks, const RunSummary& summary) {
  blocks.insert(blocks.end(), {Heading{"Data"}, FactList{{{"Training rows", grouped(summary.train_rows)},
                                                          {"Validation rows", grouped(summary.val_rows)},
                                                          {"Test rows", grouped(summary.test_rows)},
                                                          {"Dropped rows", grouped(summary.dropped_rows)}}}});
  if (!summary.notes.facts.empty()) blocks.emplace_back(BulletList{summary.notes.facts});
}

void add_run(Blocks& blocks, const RunSummary& summary) {
  FactList device{{{"Device", summary.device_name},
                   {"Engine", fmt::format("{}, {} precision", summary.engine, summary.precision)},
                   {"CPU threads", grouped(summary.threads)},
                   {"Steps", grouped(summary.steps)}}};
  for (const auto& [phase, seconds] : summary.seconds)
    device.facts.push_back({"Time: " + phase, readable_seconds(seconds)});
  FactList options;
  for (const auto& option : summary.options) {
    options.facts.push_back({"--" + option.first, option_text(option)});
    std::ranges::replace(options.facts.back().name, '_', '-');
  }
  blocks.insert(blocks.end(), {Heading{"Device and timings"}, std::move(device), Heading{"Repeat this run"},
                               Command{summary.command}, std::move(options)});
}

}  // namespace

Page run_page(const StoredRun& run, Figures plots, Figures residuals) {
  Page page{"Predicting " + join(run.summary.targets, kMostTitleTargets), subtitle_of(run.summary)};
  const std::optional<Scores> scores = run.scores();
  add_headline(page.blocks, run, scores);
  if (scores) add_scores(page.blocks, run, *scores);
  add_plots(page.blocks, run, std::move(plots), std::move(residuals));
  if (run.analysis) add_importance(page.blocks, *run.analysis);
  add_data(page.blocks, run.summary);
  add_run(page.blocks, run.summary);
  return page;
}

}  // namespace mlptrain::report
