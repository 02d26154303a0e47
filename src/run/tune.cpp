#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "core/atomic_file.hpp"
#include "fit/tune.hpp"
#include "mlptrain/error.hpp"
#include "report/page.hpp"
#include "run/run_folder.hpp"
#include "run/runs.hpp"
#include "table/words.hpp"

namespace mlptrain {
namespace {

// A generous guess at the time to write a model's folder, plots and report.
double writing_seconds(const TrainingSet& set, double weights) {
  // The costs of: plots and syncing files; a test value formatted and read back; a weight in the model and the
  // checkpoint; and a multiplication in the report's analysis, whose work is bounded.
  constexpr double kFixed = 0.7, kPerTestValue = 1e-6, kPerWeight = 2e-7, kPerReportProduct = 1e-10;
  constexpr double kMostImportanceProducts = 2e10, kMostLinearInputs = 1024, kResponseRows = 4000;
  const double analysis = std::min((100 * static_cast<double>(set.schema.features.size()) + kResponseRows) * weights,
                                   kMostImportanceProducts);
  const double linear_fit = set.data.inputs <= kMostLinearInputs ? 10 * std::pow(set.data.inputs, 3) : 0;
  return kFixed + kPerTestValue * static_cast<double>(set.test->size()) * set.data.outputs + kPerWeight * weights +
         kPerReportProduct * (analysis + linear_fit);
}

std::string round_sentence(int round, const CandidatePool& pool) {
  return fmt::format("round {}: validation R² {} with {} of {}", round, report::readable_r2(pool.mixture_score().r2),
                     pool.chosen().size(), counted(std::ssize(pool.attempts()), "candidate"));
}

std::string choice_sentence(const TuneResult& tuned) {
  const auto chosen = std::ranges::count_if(tuned.attempts, [](const Attempt& each) { return each.weight > 0; });
  const Attempt& heaviest = *std::ranges::max_element(tuned.attempts, {}, &Attempt::weight);
  return fmt::format(
      "Of {}, {} had R² {} on {}. The model is {}, with {}{} {}.", counted(std::ssize(tuned.attempts), "candidate"),
      chosen > 1 ? fmt::format("a mixture of {}", chosen) : "the best", report::readable_r2(tuned.val.r2),
      counted(tuned.validation_rows, "validation row"), counted(tuned.spec.ensemble, "network"),
      counted(static_cast<std::int64_t>(tuned.fit.model.parameter_count()), "weight"),
      chosen > 1 ? "; the leading recipe is" : ":",
      heaviest.candidate.linear == Linear::kAlone
          ? "ridge regression alone"
          : describe_recipe(heaviest.candidate.architecture, heaviest.member.settings) +
                (heaviest.candidate.linear == Linear::kBeside ? ", with a linear path" : ""));
}

std::string tuning_table(std::vector<Attempt> attempts) {
  std::ranges::stable_sort(attempts, {}, [](const Attempt& each) { return std::pair(each.round, each.error); });
  std::string text =
      "round,trial,hidden,epochs,rows,bs,lr,dropout,weight_decay,val_r2,val_rmse,val_mae,error,status,activation,bins,"
      "weight,linear,rank,whiten,pairs\n";
  for (const Attempt& attempt : attempts) {
    const Hyperparameters& settings = attempt.member.settings;
    const auto& [hidden, activation, bins, preparation, bounds] = attempt.candidate.architecture;
    const Score val = attempt.val.value_or(Score{NAN, NAN, NAN, NAN});
    text += fmt::format(
        "{},{},{},{},{},{},{},{},{},{},{},{},{},{},{},{},{:.3g},{},{},{},{}\n", attempt.round, attempt.candidate.number,
        hidden_text(hidden), settings.epochs, attempt.member.train_rows->size(), settings.batch_size,
        settings.learning_rate, settings.dropout, settings.weight_decay, score_cell(val.r2), score_cell(val.rmse),
        score_cell(val.mae), score_cell(attempt.val ? attempt.error : NAN), attempt.val ? "finished" : "diverged",
        kActivationNames.at(static_cast<std::size_t>(activation)), bins, attempt.weight,
        kLinearNames.at(static_cast<std::size_t>(attempt.candidate.linear)), preparation.rank, preparation.whiten,
        preparation.pairs);
  }
  return text;
}

// A search whose result cannot be written is lost, so this throws Error before it begins.
void require_room(const std::filesystem::path& folder) {
  constexpr std::uintmax_t kLeastBytes = 16 << 20;
  write_file(folder / ".room", "Whether this folder can be written.\n");
  std::filesystem::remove(folder / ".room");
  std::error_code unknown;
  if (const std::filesystem::space_info space = std::filesystem::space(folder, unknown);
      !unknown && space.capacity > 0 && space.available < kLeastBytes)
    throw Error(fmt::format("the disk of {} has only {} bytes free, which is too few for the result", folder.string(),
                            count_text(static_cast<std::int64_t>(space.available))));
}

}  // namespace

std::optional<TunedRun> run_tune(TuneRunOptions options, const Flags& given, const Destination& destination,
                                 RunObserver& observer) {
  const Stopwatch clock;
  if (options.trials > 0 && find_flag(given, "time-limit").given) {
    throw InputError("--trials takes the place of --time-limit; give only one of them");
  }
  options.TuneOptions::operator=(resolved(options, !options.files.val_paths.empty()));
  const FolderClaim claim = claim_new_folder(destination, "tune");
  const std::filesystem::path& folder = claim.path();
  protect_inputs(folder, options.files);
  require_room(folder);
  TrainingData data = load_training_data(options, clock);
  // A short search is soon repeated, and has no time to spare for saving.
  constexpr double kSecondsBetweenSaves = 10;
  double next_save = options.trials > 0 || options.time_limit > 2 * kSecondsBetweenSaves ? 0 : kSecondsBetweenSaves;
  const auto keep_best = [&](const std::function<Model()>& best) {
    if (clock.seconds() < next_save) return;
    claim.require_held();
    try {
      save_model(best(), folder / kInterimModelFileName);
    } catch (const Error& error) {
      observer.warning(fmt::format("the best model so far was not saved: {}", error.what()));
    }
    next_save = clock.seconds() + kSecondsBetweenSaves;
  };
  std::optional<TuneResult> tuned =
      tune(data, tune_spec(options), options.val_fraction,
           {.starting = [&](const EngineChoice& choice) { observer.starting(data, choice); },
            .progress = [&](const std::string& stage, double share_done) { observer.progress(stage, share_done); },
            .round_finished =
                [&](int round, const CandidatePool& pool) {
                  if (std::has_single_bit(static_cast<unsigned>(round)))
                    observer.milestone(round_sentence(round, pool));
                },
            .has_model = keep_best,
            .notice = [&](const std::string& text) { observer.notice(text); },
            .warning = [&](const std::string& text) { observer.warning(text); },
            .should_stop = [&] { return observer.should_stop(); },
            .seconds_to_reserve = [&](double weights) { return writing_seconds(data.set, weights); }});
  if (!tuned) return std::nullopt;
  const bool stopped = observer.should_stop();
  const std::string choice = choice_sentence(*tuned);
  data.set.notes.facts.push_back("Chosen by `mlptrain tune`. " + choice);

  // The folder is the one that `train` would make with the chosen members.
  TrainOptions chosen;
  chosen.FitOptions::operator=(common_settings(options));
  chosen.files = options.files;
  set_model(chosen, tuned->spec);
  set_split(chosen, data.set.split);
  if (options.choose_history) {
    const HistoryOptions history = history_options_of(data.set.schema);
    chosen.log.history = history.spans;
    chosen.log.lags = history.lags;
    chosen.log.lags_of = history.lag_columns;
    chosen.log.feedback = history.feedback;
    if (history.spans.empty()) chosen.log.history_of.clear();
  }
  chosen.resolve();
  claim.require_held();
  claim.remove_unfinished_files();
  remove_results(folder);
  write_config(folder, chosen);
  write_file(folder / kTuningFile,
             tuning_table(tuned->attempts));  // It marks the recipe as tune's, even if the rest fails.
  RunWriter writer(claim, chosen, data.devices.front(), data.seconds);
  if (CheckpointStore store(folder); !tuned->members.empty()) {
    writer.save_checkpoint(store, tuned->fit.seconds, tuned->members,
                           [&](std::size_t i) { return std::move(tuned->states[i]); });
  }
  TunedRun run = {writer.write_results(std::move(tuned->fit)), choice, stopped};
  writer.write_extras(run, observer);
  if (options.trials == 0 && clock.seconds() > options.time_limit) {
    observer.warning(
        fmt::format("this took {:.1f} s, more than --time-limit; {:.1f} s went on reading the data and starting",
                    clock.seconds(), data.seconds.total));
  }
  return run;
}

}  // namespace mlptrain
