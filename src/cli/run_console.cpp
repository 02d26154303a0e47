#include "cli/run_console.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "cli/console.hpp"
#include "options/config.hpp"

namespace mlptrain::cli {
namespace {

constexpr double kSecondsBetweenRedraws = 0.1;
constexpr double kSecondsBetweenLines = 1;

// With the share of the unfinished one.
double epochs_done(const Track& member) {
  return static_cast<double>(member.cursor.step) / member.recipe.steps_per_epoch;
}

std::string rate_text(double rows_per_second) {
  if (rows_per_second >= 1e6) return fmt::format("{:.1f}M rows/s", rows_per_second / 1e6);
  if (rows_per_second >= 1e4) return fmt::format("{:.0f}k rows/s", rows_per_second / 1e3);
  return fmt::format("{:.0f} rows/s", rows_per_second);
}

std::string losses_text(std::span<const EpochRecord> history) {
  if (history.empty()) return "";
  const EpochRecord& last = history.back();
  return fmt::format("  loss {:#.4g}{}", last.train_loss,
                     std::isnan(last.val_loss) ? "" : fmt::format("  val {:#.4g}", last.val_loss));
}

std::string r2_text(double r2) { return std::isnan(r2) ? "undefined" : fmt::format("{:.6g}", r2); }

std::string training_line(const FinishedRun& run) {
  const Outcome& outcome = run.outcome;
  const std::size_t members = outcome.model.members.size();
  const std::size_t epochs = outcome.history.size();
  std::string line =
      fmt::format("{:12}{}{}, {} epoch{} in {}", "trained", members > 1 ? fmt::format("{} x ", members) : "",
                  outcome.model.shape.describe(), epochs, epochs == 1 ? "" : "s",
                  duration_text(run.seconds.train + run.seconds.validation));
  if (outcome.stopped_early) line += ", stopped early";
  if (outcome.best_epochs.size() == 1) line += fmt::format(", kept epoch {}", outcome.best_epochs.front());
  return line + '\n';
}

}  // namespace

void add_console_flags(Flags& flags, ConsoleOptions& options) {
  add_flags(flags, "Output",
            {switch_flag("json", "Print the summary as JSON", options.json).unrecorded(),
             switch_flag("quiet", "Show no progress", options.quiet).unrecorded()});
}

void add_folder_flags(Flags& flags, std::string& out, bool& force, const std::string& default_out) {
  add_flags(flags, "Output",
            {flag("out", "DIR", "The folder to write", out, path_value())
                 .default_is(default_out + ", numbered if taken")
                 .unrecorded(),
             switch_flag("force", "Write into a folder that is not empty, replacing an earlier run's files", force)
                 .unrecorded()});
}

std::string duration_text(double seconds) {
  if (seconds < 10) return fmt::format("{:.2f} s", seconds);
  const std::int64_t whole = std::llround(std::min(seconds, 1e15));
  if (whole < 60) return fmt::format("{} s", whole);
  if (whole < 3600) return fmt::format("{} min {:02} s", whole / 60, whole % 60);
  return fmt::format("{} h {:02} min", whole / 3600, whole / 60 % 60);
}

std::string score_line(std::string_view label, const Score& score) {
  return fmt::format("{:12}R² {}  RMSE {:.6g}  MAE {:.6g}  MSE {:.6g}\n", label, r2_text(score.r2), score.rmse,
                     score.mae, score.mse);
}

std::string run_summary(const FinishedRun& run, const std::filesystem::path& folder) {
  const Outcome& outcome = run.outcome;
  const std::vector<Column>& targets = outcome.model.schema.targets;
  std::string text = training_line(run);
  if (outcome.val) text += score_line("validation", outcome.val->scores.overall);
  if (outcome.test) {
    const Scores& test = outcome.test->scores;
    text += score_line("test", test.overall);
    for (std::size_t i = 0; targets.size() > 1 && i < targets.size(); ++i) {
      text += score_line(fmt::format("  {} ", targets[i].name), test.per_target[i]);
    }
    if (run.linear) text += score_line("linear fit", run.linear->overall);
    if (run.linear && run.linear->overall.r2 > test.overall.r2) {
      text += "The network did worse than a linear fit: train longer or with less dropout, or use the linear fit.\n";
    }
  } else {
    text += fmt::format("{:12}no rows were held out\n", "test");
  }
  return text + fmt::format("{:12}{}\n", "saved in", folder.string());
}

void RunConsole::starting(const Device& device, const EngineChoice& choice, const TrainingSet& set) {
  deferred_.emplace();
  announce(device, choice);
  print_notes(set.notes);
}

void RunConsole::notice(const std::string& text) { print_notice(text); }

void RunConsole::warning(const std::string& text) { print_warning(text); }

void RunConsole::progress(std::span<const Track> members, std::span<const EpochRecord> history) {
  const Track& leader = *std::ranges::max_element(members, {}, epochs_done);
  const double done = epochs_done(leader);
  const auto total = static_cast<double>(leader.recipe.epochs);
  const auto tenths = static_cast<int>(10 * done / total);
  if (!first_epochs_) {
    first_epochs_ = done;
    tenths_shown_ = tenths;
    since_start_.lap();
    return;
  }
  if (options_.quiet || ended_) return;
  ended_ = std::ranges::none_of(members, &Track::running);
  const bool live = has_status_line() && !ended_;
  const bool due = live ? since_line_.seconds() >= kSecondsBetweenRedraws
                        : tenths > tenths_shown_ && since_line_.seconds() >= kSecondsBetweenLines;
  if (leader.cursor.status == Status::kDiverged || (!due && !ended_)) return;
  since_line_.lap();
  tenths_shown_ = tenths;

  const double epochs_per_second = (done - *first_epochs_) / since_start_.seconds();
  std::string line = fmt::format("epoch {}/{}{}  {}", history.size(), leader.recipe.epochs, losses_text(history),
                                 rate_text(epochs_per_second * leader.recipe.epoch_rows));
  if (!ended_) line += fmt::format("  {} left", duration_text((total - done) / epochs_per_second));
  if (live) {
    show_status(line);
  } else {
    print_notice(line);
  }
}

void RunConsole::conclude(const RunResult& result) const {
  if (!result.finished) {
    throw Interrupted(fmt::format("interrupted after epoch {}; `mlptrain resume {}` goes on from there", result.epochs,
                                  shell_quoted(result.folder.string())));
  }
  print_result(options_.json ? result.finished->summary : run_summary(*result.finished, result.folder));
}

}  // namespace mlptrain::cli
