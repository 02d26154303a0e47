#pragma once

#include <span>
#include <string>

#include "data/training_set.hpp"
#include "engines/backend.hpp"

namespace mlptrain {

// Told what a sweep, a curve or a search is doing, by one thread at a time. Texts hold users' words, unescaped.
class SearchObserver {
 public:
  virtual ~SearchObserver() = default;

  // Comes first, once nothing can refuse the work any more. From here on, should_stop is heeded.
  virtual void starting(std::span<const Device> devices, const EngineChoice& choice, const TrainingSet& set) = 0;
  virtual void notice(const std::string& text) = 0;
  virtual void warning(const std::string& text) = 0;
  virtual void milestone(const std::string& text) = 0;                     // A trial or a round is done.
  virtual void progress(const std::string& stage, double share_done) = 0;  // After each chunk of steps.
  virtual bool should_stop() = 0;
};

}  // namespace mlptrain
