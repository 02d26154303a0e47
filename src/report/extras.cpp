#include "report/extras.hpp"

#include <fmt/core.h>

#include <cmath>
#include <exception>
#include <functional>
#include <mutex>

#include "core/atomic_file.hpp"
#include "export/export.hpp"
#include "report/analysis.hpp"
#include "report/diagnosis.hpp"
#include "report/page.hpp"
#include "report/run_charts.hpp"
#include "report/run_page.hpp"
#include "report/timeline.hpp"
#include "table/workers.hpp"

namespace mlptrain {
namespace {

using namespace report;

constexpr const char* kPageFile = "report.html";
constexpr double kGridZoom = 1.25;  // A grid of charts is large enough without the usual zoom.

// Runs one step that makes the named file, and decides what a failure means for the steps after it.
using Attempt = std::function<void(const std::string& file, const std::function<void()>& step)>;

// Returns the scatter plot, which is empty where there is none.
Png draw_report(const std::filesystem::path& folder, const StoredRun& run, int threads, const Attempt& attempt) {
  const std::vector<Chart> scatters = scatter_charts(run), residuals = residual_charts(run);
  const std::vector<Chart> timelines = timeline_charts(run), responses = response_charts(run);
  const Chart loss = loss_chart(run);
  RunFigures figures;
  Figures& plots = figures.plots = {std::vector<Figure>(scatters.size() + 1)};
  Png scatter;
  const auto write_scatter = [&] {
    if (scatters.empty()) return;
    scatter = scatters.size() == 1 ? render_png(scatters) : render_png(scatters, kGridZoom);
    if (scatters.size() == 1) plots.figures.front() = make_figure(scatters.front(), scatter);
    write_file(folder / "scatter.png", scatter.bytes);
  };
  const auto write_loss = [&] {
    if (run.is_evaluation()) return;
    const Png png = render_png({&loss, 1});
    plots.figures.back() = make_figure(loss, png);
    write_file(folder / "loss.png", png.bytes);
  };
  std::vector<std::function<void()>> tasks = {[&] { attempt("scatter.png", write_scatter); },
                                              [&] { attempt("loss.png", write_loss); }};
  const auto draw = [&](const std::vector<Chart>& charts, Figures& into) {
    into.figures.resize(std::max(into.figures.size(), charts.size()));
    for (std::size_t i = 0; i < charts.size(); ++i) {
      tasks.emplace_back([&chart = charts[i], &figure = into.figures[i]] { figure = make_figure(chart); });
    }
  };
  if (scatters.size() > 1) draw(scatters, plots);  // Separate figures can stack in a narrow window.
  draw(residuals, figures.residuals);
  draw(timelines, figures.timelines);
  draw(responses, figures.responses);
  Workers(threads).for_each(tasks.size(), [&](std::size_t i) { tasks[i](); });
  std::erase_if(plots.figures, [](const Figure& figure) { return figure.bytes.empty(); });
  attempt(kPageFile, [&] { write_file(folder / kPageFile, render_html(run_page(run, std::move(figures)))); });
  return scatter;
}

MetricList final_metrics(const StoredRun& run) {
  MetricList metrics;
  if (const std::optional<Scores>& test = run.summary.test) {
    metrics = {{"hparam/test_mse", test->overall.mse},
               {"hparam/test_rmse", test->overall.rmse},
               {"hparam/test_mae", test->overall.mae},
               {"hparam/test_r2", test->overall.r2}};
  }
  if (!run.losses.train.empty()) metrics.emplace_back("hparam/train_loss", run.losses.train.back().y);
  if (!run.losses.val.empty()) metrics.emplace_back("hparam/val_loss", run.losses.val.back().y);
  std::erase_if(metrics, [](const auto& metric) { return std::isnan(metric.second); });
  return metrics;
}

}  // namespace

Extras write_extras(const std::filesystem::path& folder, const Model& model, const TrainingSet& set,
                    const std::string& pt_name, TensorBoardWriter& log, int threads, std::future<Analysis> baselines) {
  Extras extras;
  std::mutex mutex;
  const Attempt attempt = [&](const std::string& file, const std::function<void()>& step) {
    std::error_code ignored;
    try {
      step();
    } catch (const std::exception& error) {
      const std::scoped_lock lock(mutex);
      extras.warnings.push_back(fmt::format("{} was not written ({}); the model is safe", file, error.what()));
      std::filesystem::remove(folder / file, ignored);  // A file from before a resume would describe another model.
    }
  };

  if (const std::string obstacle = state_dict_obstacle(model); !obstacle.empty()) {
    if (model.members.size() == 1) extras.notice = fmt::format("There is no .pt file: {}.", obstacle);
  } else {
    attempt(pt_name, [&] {
      const std::string warning = export_model(model, folder / pt_name).warning;
      if (!warning.empty()) extras.warnings.push_back(fmt::format("{}: {}", pt_name, warning));
    });
  }
  attempt(kAnalysisFile, [&] {
    const Analysis analysis = analyse(model, set, baselines.valid() ? baselines.get() : score_baselines(set), threads);
    if (!set.test->empty()) extras.linear = analysis.linear;
    write_analysis(folder, analysis);
  });
  attempt(kPageFile, [&] {
    const StoredRun run = read_run(folder);
    extras.diagnosis = diagnose(run);
    const Png scatter = draw_report(folder, run, threads, attempt);
    if (!scatter.bytes.empty()) log.add_image("Scatter", scatter);
    log.add_hyperparameters(run.summary.options, final_metrics(run));
  });
  if (!log.failure().empty()) {
    extras.warnings.push_back(fmt::format("the TensorBoard log is incomplete ({}); the model is safe", log.failure()));
  }
  return extras;
}

std::filesystem::path rebuild_run_report(const std::filesystem::path& folder) {
  return write_report(folder, read_run(folder), 1);
}

std::filesystem::path write_report(const std::filesystem::path& folder, const StoredRun& run, int threads) {
  draw_report(folder, run, threads, [](const std::string&, const std::function<void()>& step) { step(); });
  return folder / kPageFile;
}

}  // namespace mlptrain
