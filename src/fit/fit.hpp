// Training models to their end, with cross-validation if that is wanted.
#pragma once

#include <cmath>
#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "fit/result.hpp"
#include "mlptrain/error.hpp"
#include "split/split.hpp"

namespace mlptrain {

class FitGroup;

// All are called on the training thread. `model` is a position in the group.
struct FitObserver {
  // Before the first chunk of steps, and after each. It must not read the members' states.
  std::function<void(const FitGroup&)> progress = [](const FitGroup&) {};
  std::function<bool()> should_stop = [] { return false; };

  // When this many seconds have passed, on stopping, and before a model is scored; but only if it has taken new steps.
  double checkpoint_seconds = INFINITY;
  std::function<void(FitGroup&, std::size_t model)> checkpoint = [](FitGroup&, std::size_t) {};

  // Each model ends with one of these. If `diverged` returns, the other models go on.
  std::function<void(std::size_t model, FitResult)> finished = {};
  std::function<void(std::size_t model, const DivergedError&)> diverged = [](std::size_t, const DivergedError& error) {
    throw error;
  };
};

// Models that train side by side in one engine. Each is finished as soon as its own members have ended.
class FitGroup {
 public:
  // `models` lists each model's members, the same number for all. For each fold, a model also gets a copy of them that
  // trains on the other rows.
  FitGroup(TrainingDevice& device, const std::vector<std::vector<Member>>& models, std::vector<Fold> folds = {});

  // False if the observer stopped it before every model had ended.
  bool run(const FitObserver& observer);

  // Before run, for restoring members.
  Trainer& trainer() { return trainer_; }

  [[nodiscard]] std::span<const MemberRecord> all_members() const { return trainer_.records(); }
  // A model's own members, followed by those of its folds. They start at first_member(model) in the trainer.
  [[nodiscard]] std::span<const MemberRecord> members(std::size_t model) const;
  [[nodiscard]] std::size_t first_member(std::size_t model) const { return model * ensemble_ * (1 + folds_.size()); }
  StateSource states(std::size_t first);  // It throws DivergedError for a state that is not finite.

  [[nodiscard]] bool has_ended(std::size_t model) const;
  [[nodiscard]] std::span<const EpochRecord> loss_curve(std::size_t model) const { return models_[model].loss_curve; }
  [[nodiscard]] Timings seconds(std::size_t model) const;  // Since construction. The models share their training time.

 private:
  struct ModelProgress {
    std::vector<EpochRecord> loss_curve;
    Timings seconds;
    std::int64_t saved_steps = 0;  // Summed over its members, at its last checkpoint.
    bool open = true;              // Not yet reported as finished or diverged.
  };

  [[nodiscard]] std::int64_t steps(std::size_t model) const;
  void report_progress(const FitObserver& observer);
  void checkpoint_or_finish(std::size_t model, const FitObserver& observer);
  FitResult finish(std::size_t model);

  Stopwatch clock_;
  TrainingDevice& device_;
  std::vector<Fold> folds_;
  std::size_t ensemble_;
  Trainer trainer_;
  std::vector<ModelProgress> models_;
  double setup_seconds_ = clock_.seconds();
};

// One model, cross-validated if there are folds. None if the observer stopped it; its `finished` is not used.
std::optional<FitResult> fit(TrainingData& data, const ModelSpec& spec, FitObserver observer = {},
                             std::vector<Fold> folds = {});

}  // namespace mlptrain
