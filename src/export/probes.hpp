// Made-up rows, on which an export must give the answers of the Predictor.
#pragma once

#include "model/predictor.hpp"

namespace mlptrain {

struct ProbeCell {
  double number = NAN;    // The value; or the index of the level, which is -1 for an unknown one. NaN for a gap.
  std::string text = {};  // For a level, one of its spellings.
};

struct Probes {
  std::vector<std::vector<ProbeCell>> rows;  // A cell for each feature, and then the local time if there is a calendar.
  std::vector<double> steps;                 // For each row, the usual steps since the row before.
  Answers answers;
  std::vector<std::vector<double>> measured = {};  // The targets' values that each row brings, if those are inputs.
};

// The rows lie within the training range, but for some gaps, codes for missing and unknown levels. With `as_log` they
// are one log, whose steps are uneven where the model follows the clock. Otherwise each is a group by itself.
Probes make_probes(const Model& model, int rows, bool as_log, std::optional<double> interval = {});

// Whether a float32 is too coarse for some target, as it is for 1e7 ± 1.
bool needs_double_outputs(const Schema& schema);

}  // namespace mlptrain
