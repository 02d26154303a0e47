// Scoring a trained model on batches of rows from any source.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "csv/batch_reader.hpp"
#include "model/drift.hpp"
#include "model/model.hpp"
#include "model/scores.hpp"
#include "report/stored_run.hpp"

namespace mlptrain {

// All throw InputError.
class Evaluator {
 public:
  // `model` must outlive it. With `for_report`, it keeps a bounded sample of the rows.
  Evaluator(const Model& model, Device device, std::optional<double> interval_level, bool for_report);
  ~Evaluator();

  void add(const Batch& batch);

  [[nodiscard]] std::int64_t rows() const { return scorer_.rows(); }
  [[nodiscard]] Scores scores(std::span<const std::string> group_names) const;  // It needs a row.
  [[nodiscard]] std::vector<Drift> drift() const { return meter_.drift(); }

  // For write_report. `keys` are as the rows had them.
  [[nodiscard]] report::StoredRun stored_run(std::span<const std::string> group_names, const KeyColumns& keys) const;

 private:
  class ReportSample;

  const Model& model_;
  Device device_;
  std::optional<double> interval_level_;
  Scorer scorer_;
  GroupScorer group_scorer_;
  DriftMeter meter_;
  std::unique_ptr<ReportSample> sample_;
};

}  // namespace mlptrain
