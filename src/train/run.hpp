// A run from its data file to its finished folder, with checkpoints on the way.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "train/options.hpp"
#include "train/outcome.hpp"
#include "train/timings.hpp"

namespace mlptrain {

// Told what a run is doing, in this order. Texts hold users' words, unescaped.
class RunObserver {
 public:
  virtual ~RunObserver() = default;

  // Nothing can refuse the run any more. From here on, should_stop is heeded.
  virtual void starting(const Device& device, const EngineChoice& choice, const TrainingSet& set) = 0;
  virtual void notice(const std::string& text) = 0;
  virtual void warning(const std::string& text) = 0;
  // Before the first chunk, and after each. `history` is as extend_history gives it.
  virtual void progress(std::span<const Track> members, std::span<const EpochRecord> history) = 0;
  virtual bool should_stop() = 0;
};

struct FinishedRun {
  Outcome outcome;
  std::optional<Scores> linear;  // The baseline, on the test rows.
  Timings seconds;
  std::string summary;  // The content of summary.json.
};

struct RunResult {
  std::filesystem::path folder;
  std::int64_t epochs = 0;              // Those finished.
  std::optional<FinishedRun> finished;  // None: the observer stopped it, and it has a checkpoint.
};

struct NewRun {
  TrainOptions options;
  std::optional<Model> initial;  // What options.init holds; see adopt_initial_model.
  std::string out;               // Empty: a new folder under runs/.
  bool force = false;
};

// Loads options.init, and takes from it the --hidden and --ensemble that `flags` does not have as given.
// Throws InputError where given ones contradict it.
Model adopt_initial_model(TrainOptions& options, const Flags& flags);

// A run that is refused leaves nothing behind, and has replaced nothing.
RunResult start_run(const NewRun& run, RunObserver& observer);

// Goes on from the folder's last checkpoint. `amend` may change the epochs, the paths of the data, the compute options
// and the time between checkpoints. Changed data is refused.
RunResult resume_run(const std::filesystem::path& folder, const std::function<void(TrainOptions&)>& amend,
                     RunObserver& observer);

}  // namespace mlptrain
