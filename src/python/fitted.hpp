// What the estimators ask of the library. None of it touches Python.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "csv/batch_reader.hpp"
#include "fit/result.hpp"
#include "python/columns.hpp"

namespace mlptrain::python {

using Parameters = std::map<std::string, std::vector<std::string>>;  // By the flags' names, and as they would be typed.

struct Listener {
  std::function<void(const std::string& stage, double share_done)> progress;  // It may throw, which ends the work.
  std::function<void(const std::string&)> warning;
};

// A model, and what is known of its training if that was in this process.
struct Fitted {
  Model model;
  std::vector<EpochRecord> history = {};
  std::string device = {}, engine = {};
  double train_seconds = 0;
  Batch sample = {};  // Of the training rows, for a report.

  // With `groups`, that column of x has the groups, whatever the model's was called.
  [[nodiscard]] Prediction predict(Columns& x, const std::string& groups, int threads, const Listener& listener) const;

  // Writes report.html into the folder: of these rows or, without any, of `sample`.
  void report(Columns* x, Columns* y, const std::string& groups, const std::filesystem::path& folder,
              const Listener& listener) const;
};

std::string spell_as_parameter(std::string_view field, std::string_view value);

Fitted fit_columns(Columns& x, Columns& y, const Parameters& parameters, const Listener& listener);
Fitted tune_columns(Columns& x, Columns& y, const Parameters& parameters, const Listener& listener);

}  // namespace mlptrain::python
