#include <fmt/core.h>

#include <array>
#include <utility>

#include "core/atomic_file.hpp"
#include "report/chart.hpp"
#include "run/run_folder.hpp"
#include "run/runs.hpp"
#include "run/sweep_folder.hpp"
#include "table/words.hpp"

namespace mlptrain {
namespace {

constexpr const char *kCurveTable = "curve.csv", *kCurvePlot = "curve.png", *kCurveSummary = "curve.json";

report::Chart curve_chart(const Curve& curve, const TrainingSet& set) {
  report::Series scores{"", report::Mark::kDottedLine};
  for (const CurvePoint& point : curve.points)
    scores.points.push_back({static_cast<double>(point.rows), point.test.r2});
  constexpr std::array kHeadlines = {"More data would help", "Whether more data would help is unclear",
                                     "More data is unlikely to help"};
  const std::vector<Column>& targets = set.schema.targets;
  return {targets.size() == 1 ? "Learning curve for " + targets.front().name : "Learning curve",
          kHeadlines.at(static_cast<std::size_t>(curve.verdict.more_data)),
          {"Training rows", report::AxisKind::kWholeNumbers},
          {"R² on " + counted(std::ssize(*set.test), "test row")},
          {scores}};
}

void write_curve(const CurveRun& curve, const TrainingSet& set, RunObserver& observer) {
  std::string table = "fraction,rows,r2\n";
  for (const auto& [fraction, rows, epochs, test] : curve.points) {
    table += fmt::format("{},{},{}\n", fraction, rows, score_cell(test.r2));
  }
  write_file(curve.folder / kCurveTable, table);
  write_file(curve.folder / kCurveSummary, curve.summary);
  try {
    const report::Chart chart = curve_chart(curve, set);
    write_file(curve.folder / kCurvePlot, report::render_png({&chart, 1}).bytes);
  } catch (const Error& error) {
    observer.warning(fmt::format("{} was not written ({})", kCurvePlot, error.what()));
    std::error_code ignored;
    std::filesystem::remove(curve.folder / kCurvePlot, ignored);  // It would show an earlier curve.
  }
}

}  // namespace

std::optional<CurveRun> run_curve(const TrainOptions& options, const Destination& destination, RunObserver& observer) {
  const ModelSpec spec = options.spec();
  const FolderClaim claim = claim_new_folder(destination, "curve-" + run_name(options));
  for (const char* name : {kCurveTable, kCurveSummary})
    refuse_to_overwrite(claim.path() / name, options.files.all_paths());
  TrainingData data = load_training_data(options, {});
  note_clamped_batch(options.batch_size, data.set);
  TrainingDevice& device = data.devices.front();
  bool started = false;
  const auto progress = [&](const FitGroup& group) {
    if (!std::exchange(started, true)) observer.starting(data, device.choice(spec.architectures()));
    observer.progress("training on 25, 50, 75 and 100% of the rows", share_done(group.all_members()));
  };
  const std::optional<Curve> curve =
      learning_curve(data, spec, data.set.split, {progress, [&] { return observer.should_stop(); }});
  if (!curve) return std::nullopt;
  CurveRun run = {*curve, claim.path(), ""};
  run.summary = curve_summary_text(run, device.info(), device.choice(spec.architectures()), std::ssize(*data.set.test));
  claim.require_held();
  claim.remove_unfinished_files();
  write_curve(run, data.set, observer);
  return run;
}

}  // namespace mlptrain
