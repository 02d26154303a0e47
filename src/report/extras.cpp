#include "report/extras.hpp"

#include <fmt/core.h>

#include <cmath>
#include <exception>
#include <functional>

#include "core/atomic_file.hpp"
#include "export/export.hpp"
#include "report/analysis.hpp"
#include "report/page.hpp"
#include "report/run_charts.hpp"
#include "report/run_page.hpp"
#include "report/stored_run.hpp"

namespace mlptrain {
namespace {

using namespace report;

constexpr const char* kPageFile = "report.html";
constexpr double kGridZoom = 1.25;  // A grid of charts is large enough without the usual zoom.

// Runs one step that makes the named file, and decides what a failure means for the steps after it.
using Attempt = std::function<void(const std::string& file, const std::function<void()>& step)>;

// Returns the scatter plot, which is empty where there is none.
Png write_report(const std::filesystem::path& folder, const StoredRun& run, const Attempt& attempt) {
  Figures plots;
  Png scatter;
  attempt("scatter.png", [&] {
    const std::vector<Chart> charts = scatter_charts(run);
    if (charts.empty()) return;
    scatter = charts.size() == 1 ? render_png(charts) : render_png(charts, kGridZoom);
    // The page takes them one by one, so that they can stack in a narrow window.
    for (const Chart& chart : charts)
      plots.figures.push_back(charts.size() == 1 ? make_figure(chart, scatter) : make_figure(chart));
    write_file(folder / "scatter.png", scatter.bytes);
  });
  attempt("loss.png", [&] {
    const Chart chart = loss_chart(run);
    const Png png = render_png({&chart, 1});
    plots.figures.push_back(make_figure(chart, png));
    write_file(folder / "loss.png", png.bytes);
  });
  attempt(kPageFile, [&] { write_file(folder / kPageFile, render_html(run_page(run, std::move(plots)))); });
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
                    const std::string& pt_name, TensorBoardWriter* log) {
  Extras extras;
  const Attempt attempt = [&](const std::string& file, const std::function<void()>& step) {
    std::error_code ignored;
    try {
      step();
    } catch (const std::exception& error) {
      extras.warnings.push_back(fmt::format("{} was not written ({}); the model is safe", file, error.what()));
      std::filesystem::remove(folder / file, ignored);  // One from before a resume would describe another model.
    }
  };

  if (model.members.size() == 1) {
    attempt(pt_name, [&] {
      const std::string warning = export_model(model, folder / pt_name);
      if (!warning.empty()) extras.warnings.push_back(fmt::format("{}: {}", pt_name, warning));
    });
  }
  attempt(kAnalysisFile, [&] {
    const Analysis analysis = analyse(model, set);
    if (!set.test->empty()) extras.linear = analysis.linear;
    write_analysis(folder, analysis);
  });
  attempt(kPageFile, [&] {
    const StoredRun run = read_run(folder);
    const Png scatter = write_report(folder, run, attempt);
    if (log == nullptr) return;
    if (!scatter.bytes.empty()) log->add_image("Scatter", scatter);
    log->add_hyperparameters(run.summary.options, final_metrics(run));
  });
  if (log != nullptr && !log->failure().empty()) {
    extras.warnings.push_back(fmt::format("the TensorBoard log is incomplete ({}); the model is safe", log->failure()));
  }
  return extras;
}

std::filesystem::path rebuild_run_report(const std::filesystem::path& folder) {
  write_report(folder, read_run(folder), [](const std::string&, const std::function<void()>& step) { step(); });
  return folder / kPageFile;
}

}  // namespace mlptrain
