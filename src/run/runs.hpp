// train, resume, tune and curve: each from a data file to one finished folder.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "fit/curve.hpp"
#include "run/results.hpp"

namespace mlptrain {

struct RunResult {
  std::filesystem::path folder;
  std::int64_t epochs = 0;              // Those finished.
  std::optional<FinishedRun> finished;  // None: the observer stopped it, and it has a checkpoint.
};

// `given` says which options the user chose: --init supplies those of the networks that were not. A run that is
// refused leaves nothing behind, and has replaced nothing.
RunResult start_run(TrainOptions options, const Flags& given, const Destination& destination, RunObserver& observer);

// Goes on from the folder's last checkpoint. `amend` may change the epochs, the paths of the data, the compute options
// and the time between checkpoints. Changed data is refused.
RunResult resume_run(const std::filesystem::path& folder, const std::function<void(TrainOptions&)>& amend,
                     RunObserver& observer);

struct TunedRun : FinishedRun {
  std::string choice;    // A sentence on what was chosen, and how.
  bool stopped = false;  // By the observer; this is then the best model so far.
};

// None if the observer stopped it before there was a model. An earlier run in the folder stays whole until the new one
// is ready to be written.
std::optional<TunedRun> run_tune(TuneRunOptions options, const Flags& given, const Destination& destination,
                                 RunObserver& observer);

struct CurveRun : Curve {
  std::filesystem::path folder;
  std::string summary;  // The content of curve.json.
};

// `options` are resolved. None where the observer stopped it; nothing is then written. Throws DivergedError.
std::optional<CurveRun> run_curve(const TrainOptions& options, const Destination& destination, RunObserver& observer);

std::string curve_summary_text(const CurveRun& curve, const Device& device, const EngineChoice& choice,
                               std::int64_t test_rows);

}  // namespace mlptrain
