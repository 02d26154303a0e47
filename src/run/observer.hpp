#pragma once

#include <span>
#include <string>

#include "fit/training_data.hpp"

namespace mlptrain {

// Told what a command is doing, by one thread at a time. Texts hold users' words, unescaped.
class RunObserver {
 public:
  virtual ~RunObserver() = default;

  // Comes first, once the work can no longer be refused. From here on, should_stop is heeded.
  virtual void starting(const TrainingData& /*data*/, const EngineChoice& /*choice*/) {}
  virtual void notice(const std::string& /*text*/) {}
  virtual void warning(const std::string& /*text*/) {}
  virtual void milestone(const std::string& /*text*/) {}  // A trial or a round is done.

  // After each chunk of steps, a single run gives its epochs and any other command its progress.
  virtual void epochs(std::span<const MemberRecord> /*members*/, std::span<const EpochRecord> /*loss_curve*/) {}
  virtual void progress(const std::string& /*stage*/, double /*share_done*/) {}
  virtual bool should_stop() { return false; }
};

}  // namespace mlptrain
