#include "search/curve.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/atomic_file.hpp"
#include "data/words.hpp"
#include "mlptrain/error.hpp"
#include "report/chart.hpp"
#include "search/folds.hpp"
#include "search/search_json.hpp"
#include "search/sweep_folder.hpp"
#include "search/workbench.hpp"
#include "train/loading.hpp"
#include "train/run_folder.hpp"

namespace mlptrain {
namespace {

constexpr std::array kFractions = {0.25, 0.5, 0.75, 1.0};
constexpr const char *kCurveTable = "curve.csv", *kCurvePlot = "curve.png", *kCurveSummary = "curve.json";

// A doubling of the data that takes less than this off the error is hardly worth collecting.
constexpr double kWorthwhileFall = 0.05;

// Every part gets about the steps of the whole. With equal epochs, a network that had merely not finished learning
// would look like one that wants more data.
Member on_part(Member member, const RowList& rows, int outputs) {
  const double full_steps = make_recipe(member, outputs).steps_per_epoch;
  if (rows->size() == member.train_rows->size()) return member;
  member.train_rows = rows;
  // A last batch of a few rows makes a noisy step, and which part has one is an accident.
  if (!member.settings.drop_last) {
    member.settings.batch_size =
        ceil_div<std::int64_t>(std::ssize(*rows), make_recipe(member, outputs).steps_per_epoch);
  }

  const double ratio = full_steps / make_recipe(member, outputs).steps_per_epoch;
  for (std::int64_t* epochs : {&member.settings.epochs, &member.settings.patience}) {
    *epochs = std::llround(std::min<double>(static_cast<double>(*epochs) * ratio, kMaxEpochs));
  }
  return member;
}

// Each part holds the one before it, and the last is the plain run.
std::vector<Member> curve_members(const TrainOptions& options, const TrainingSet& set) {
  if (set.test->empty()) throw InputError("a curve is scored on test rows: give --test-fraction a share above 0");
  if (set.train->size() < kFractions.size()) {
    throw InputError(fmt::format("a curve needs at least {} training rows, and the data has {}", kFractions.size(),
                                 set.train->size()));
  }
  std::vector<Member> members;
  for (const double fraction : kFractions) {
    const std::int64_t count = std::llround(fraction * static_cast<double>(set.train->size()));
    const RowList rows = make_fold(*set.train, options.data.split, 0, count).chosen;
    for (const Member& member : make_members(options, set)) members.push_back(on_part(member, rows, set.data.outputs));
  }
  return members;
}

// In the units that the network trains in, so that several targets count alike.
std::vector<double> squared_errors(const TrainingSet& set, const std::vector<double>& predicted) {
  const std::size_t targets = set.data.outputs;
  std::vector<double> errors(set.test->size());
  for (std::size_t i = 0; i < errors.size(); ++i) {
    for (std::size_t t = 0; t < targets; ++t) {
      const double miss = predicted[i * targets + t] - set.actual[(*set.test)[i] * targets + t];
      errors[i] += std::pow(miss / set.schema.targets[t].scaling.front().scale, 2);
    }
  }
  return errors;
}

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

void write_curve(const Curve& curve, const TrainingSet& set, SearchObserver& observer) {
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

Flags curve_flags(TrainOptions& options) {
  Flags flags = train_flags(options);
  std::erase_if(flags, [](const Flag& each) { return each.name == "init"; });
  std::ranges::find(flags, "checkpoint-every", &Flag::name)->help = "Has no effect; a run's config.toml holds it";
  std::ranges::find(flags, "epochs", &Flag::name)->help = "Passes over all training rows; a part gets as many steps";
  return flags;
}

Verdict judge_more_data(const std::vector<std::vector<double>>& errors) {
  const auto sum = [](const std::vector<double>& each) { return std::accumulate(each.begin(), each.end(), 0.0); };
  // One unlucky network among the small ones must not pass for a trend.
  const std::vector<double>& few = std::ranges::min(errors.at(0), errors.at(1), {}, sum);
  const std::vector<double>& all = errors.at(3);
  const auto rows = static_cast<double>(all.size());
  const double ratio = sum(all) / sum(few);
  if (!std::isfinite(ratio) || rows < 2) return {MoreData::kUnclear, NAN, NAN};
  // The standard error of a ratio of two means over the same rows.
  double scatter = 0;
  for (std::size_t i = 0; i < all.size(); ++i) scatter += std::pow(all[i] - ratio * few[i], 2);
  Verdict verdict = {MoreData::kUnclear, 1 - ratio, 2 * std::sqrt(scatter * rows / (rows - 1)) / sum(few)};
  if (verdict.fall > std::max(verdict.margin, kWorthwhileFall) && sum(errors.at(2)) < sum(few)) {
    verdict.more_data = MoreData::kWouldHelp;
  } else if (verdict.fall < kWorthwhileFall && verdict.fall + verdict.margin < 2 * kWorthwhileFall) {
    verdict.more_data = MoreData::kWouldNotHelp;
  }
  return verdict;
}

std::string Verdict::sentence() const {
  if (std::isnan(fall)) return "It is unclear whether more data would help: the test rows cannot tell.";
  const std::string change =
      fmt::format("with all rows, the test MSE is {:.0f}% (± {:.0f}) {} than the best with up to half",
                  100 * std::abs(fall), 100 * margin, fall >= 0 ? "lower" : "higher");
  if (more_data == MoreData::kWouldHelp) return fmt::format("More data would help: {}.", change);
  if (more_data == MoreData::kWouldNotHelp) {
    return fmt::format(
        "More data is unlikely to help: {}. These settings may be the limit: try more --epochs, or `mlptrain tune`.",
        change);
  }
  return fmt::format(
      "It is unclear whether more data would help: {}. More test rows or an --ensemble would steady the curve.",
      change);
}

std::optional<Curve> run_curve(const CurveRequest& request, SearchObserver& observer) {
  const TrainOptions& options = request.options;
  check_options(options);
  const FolderClaim claim = claim_new_folder(request.out, request.force, "curve-" + run_name(options.settings));
  for (const char* name : {kCurveTable, kCurveSummary}) refuse_to_overwrite(claim.path() / name, options.data);
  const Device device = choose_device(options.compute);
  const TrainingSet set =
      load_while_starting({&device, 1}, [&](int /*threads*/) { return load_training_set(options.data); });
  const std::vector<Member> members = curve_members(options, set);
  Workbench bench(device, options.compute, set);
  Trainer trainer = bench.make_trainer(options.hidden, members);
  observer.starting({&device, 1}, bench.choice(options.hidden), set);

  trainer.run([&] {
    require_not_diverged(trainer.tracks(), set.schema);
    observer.progress("training on 25, 50, 75 and 100% of the rows", share_done(trainer.tracks()));
    return observer.should_stop() ? Next::kPause : Next::kGoOn;
  });
  if (!trainer.done()) return std::nullopt;

  Curve curve;
  curve.folder = claim.path();
  std::vector<std::vector<double>> errors;
  for (const double fraction : kFractions) {
    const std::size_t first = curve.points.size() * options.ensemble;
    const Outcome outcome = make_outcome(trainer, first, options.ensemble, set, bench.data());
    const Evaluation test = *evaluate(outcome.model, set, bench.data(), *set.test);
    curve.points.push_back(
        {fraction, std::ssize(*members[first].train_rows), std::ssize(outcome.history), test.scores.overall});
    errors.push_back(squared_errors(set, test.predicted));
  }
  curve.verdict = judge_more_data(errors);
  curve.summary = curve_summary_text(curve, device, bench.choice(options.hidden), std::ssize(*set.test));
  claim.remove_unfinished_files();
  write_curve(curve, set, observer);
  return curve;
}

}  // namespace mlptrain
