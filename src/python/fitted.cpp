#include "python/fitted.hpp"

#include <algorithm>
#include <numeric>

#include "mlptrain/error.hpp"
#include "model/predict.hpp"
#include "report/extras.hpp"
#include "run/evaluator.hpp"
#include "table/keys.hpp"

namespace mlptrain::python {
namespace {

struct Rows {
  Batch batch;
  std::vector<std::string> group_names;
  KeyColumns keys;
  DataNotes notes;
};

Rows encode(Schema schema, Columns& x, Columns* y, const std::string& groups, int threads, const Listener& listener) {
  if (!groups.empty()) schema.keys.group = groups;
  Rows rows;
  Table table = x.model_table(schema, y, rows.notes);
  KeyReader keys(schema.keys, time_use_of(schema), threads);
  keys.read(table);
  Encoder encoder(schema, /*strict=*/false, threads);
  fill_batch(encoder, table, 0, rows.batch);
  keys.add_notes(rows.notes);
  encoder.add_notes(rows.notes);
  std::ranges::for_each(rows.notes.warnings, listener.warning);
  rows.group_names = keys.group_names();
  if (keys.time_format()) rows.keys = schema.keys;
  return rows;
}

}  // namespace

Prediction Fitted::predict(Columns& x, const std::string& groups, int threads, const Listener& listener) const {
  const Device cpu = choose_device({.device = "cpu", .threads = threads});
  const Batch batch = encode(model.schema, x, nullptr, groups, cpu.threads, listener).batch;
  const auto data = make_resident(cpu, batch.data);
  constexpr std::size_t kBlockMultiplications = 4'000'000'000;  // A fraction of a second, so that Ctrl-C is heard.
  const auto block = static_cast<std::int64_t>(kBlockMultiplications / model.parameter_count() + 1);
  Prediction all;
  for (std::int64_t first = 0; first < batch.data.rows; first += block) {
    listener.progress("", 0);
    std::vector<RowIndex> rows(std::min(block, batch.data.rows - first));
    std::iota(rows.begin(), rows.end(), first);
    all.append(mlptrain::predict(model, *data, rows));
  }
  require_finite(model, batch.data, all.values, batch.numbers);
  return all;
}

void Fitted::report(Columns* x, Columns* y, const std::string& groups, const std::filesystem::path& folder,
                    const Listener& listener) const {
  const Device cpu = choose_device({.device = "cpu"});
  const Rows rows =
      x != nullptr ? encode(model.schema, *x, y, groups, cpu.threads, listener) : Rows{sample, {}, {}, {}};
  if (rows.batch.data.rows == 0) {
    throw InputError(x != nullptr ? "y has no value to score"
                                  : "a model that was loaded or unpickled has no rows of its own; give X and y");
  }
  const bool has_intervals = x != nullptr && model.calibration.supports(kUsualLevel);
  Evaluator evaluator(model, cpu, has_intervals ? std::optional(kUsualLevel) : std::nullopt, /*for_report=*/true);
  evaluator.add(rows.batch);
  report::StoredRun run = evaluator.stored_run(rows.group_names, rows.keys);
  run.summary.notes = rows.notes;
  if (x == nullptr) {
    run.summary.notes.warnings = {
        "These are rows that the model was trained on, so nothing here says how well it predicts new data. Give "
        "report() an X and a y for that."};
    run.analysis->scored_on = "training";
    run.analysis->drift.clear();
  }
  write_report(folder, run, cpu.threads);
}

}  // namespace mlptrain::python
