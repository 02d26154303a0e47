#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <iterator>
#include <optional>
#include <string>

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "cli/signals.hpp"
#include "cli/state_file.hpp"
#include "core/atomic_file.hpp"
#include "core/text.hpp"
#include "csv/live_reader.hpp"
#include "model/predictor.hpp"
#include "model/quantiles.hpp"
#include "run/run_folder.hpp"

namespace mlptrain::cli {
namespace {

namespace fs = std::filesystem;

struct PredictOptions : ModelUseOptions {
  std::string out, state;
  std::vector<std::string> keep;
  std::optional<double> interval;
  bool status = false, live = false;
};

Flags predict_flags(PredictOptions& options) {
  return model_use_flags(
      options,
      {flag("out", "FILE", "Where to write the predictions", options.out, path_value()).default_is("standard output"),
       flag("keep", "A,B", "Columns to copy in front of the predictions; * is all", options.keep, text_value()),
       flag("interval", "LEVEL", "Add bounds that hold this share of the true values, such as 0.9", options.interval,
            fraction()),
       switch_flag("status", "Add a column that says ok, or why a row is not", options.status),
       flag("state", "FILE", "History goes on from this file if it exists, and is saved to it", options.state,
            path_value()),
       switch_flag("live", "Answer each row as it arrives, on the CPU; a bad row does not end it", options.live)});
}

bool writes_file(const PredictOptions& options) { return !options.out.empty() && options.out != "-"; }

bool is_input(const fs::path& output, const PredictOptions& options) {
  std::vector<fs::path> inputs = {options.model, fs::path(options.model) / kModelFileName};
  for (const InputFile& file : list_files(options.files.paths)) inputs.push_back(file_of(file.path));
  std::error_code absent;
  return fs::is_regular_file(output, absent) &&
         std::ranges::any_of(inputs, [&](const fs::path& input) { return fs::equivalent(output, input, absent); });
}

// The file takes the place of whatever has its name, so that must not be a folder or a device.
void open_output(const PredictOptions& options, std::optional<AtomicFile>& file) {
  std::error_code absent;
  const bool exists = fs::exists(options.out, absent);
  if (exists && !fs::is_regular_file(options.out, absent)) {
    throw InputError(
        fmt::format("--out: {} is not a plain file; without --out, predictions go to standard output", options.out));
  }
  try {
    file.emplace(exists ? fs::canonical(options.out) : fs::path(options.out));
  } catch (const Error& error) {
    throw InputError(error.what());
  }
}

std::string header_line(const PredictOptions& options, const Schema& schema, const std::vector<std::string>& kept) {
  std::vector<std::string> own;
  own.reserve(3 * schema.targets.size() + 1);
  for (const Column& target : schema.targets) own.push_back("predicted_" + target.name);
  std::ranges::copy(quantile_names(schema), std::back_inserter(own));
  for (std::size_t i = 0; options.interval && i < schema.targets.size(); ++i) {
    own.insert(own.end(), {"lower_" + schema.targets[i].name, "upper_" + schema.targets[i].name});
  }
  if (options.status) own.emplace_back("status");
  std::string line;
  for (const std::string& name : kept)
    line += csv_cell(std::ranges::count(own, name) > 0 ? "input_" + name : name) + ',';
  for (const std::string& name : own) line += csv_cell(name) + ',';
  line.back() = '\n';
  return line;
}

// Without values, the predictions' cells are empty. So are bounds that would not hold.
void append_rows(const PredictOptions& options, const Schema& schema, const Table& table, const Answers& answers,
                 std::string& text) {
  const std::size_t targets = schema.targets.size(), quantiles = targets * schema.quantiles.size();
  const auto append = [&](const std::vector<double>& values, std::size_t at) {
    if (!values.empty() && !std::isnan(values[at])) fmt::format_to(std::back_inserter(text), "{}", values[at]);
    text += ',';
  };
  for (std::size_t row = 0; std::cmp_less(row, table.rows); ++row) {
    for (const TextCells& column : table.kept) text.append(copied_cell(column[row])) += ',';
    for (std::size_t at = row * targets; at < (row + 1) * targets; ++at) append(answers.prediction.values, at);
    for (std::size_t at = row * quantiles; at < (row + 1) * quantiles; ++at) append(answers.prediction.quantiles, at);
    for (std::size_t at = row * targets; options.interval && at < (row + 1) * targets; ++at) {
      append(answers.bounds.lower, at);
      append(answers.bounds.upper, at);
    }
    if (options.status) text.append(csv_cell(answers.statuses[row])) += ',';
    text.back() = '\n';
  }
}

void predict_batches(const PredictOptions& options, const Model& model, const Device& device,
                     const ModelReadOptions& reading) {
  const Sources sources = file_sources(options.files.paths, options.files.read, device.threads);
  StateFile state(options.state, model);
  BatchPredictor batches(model, device, sources, reading, options.interval, options.status, state.state());

  // Deferring signals lets the unfinished file be removed. They are not deferred for a pipe, which may block for ever.
  std::optional<DeferredSignals> deferred;
  std::optional<AtomicFile> file;
  if (writes_file(options)) {
    if (sources.can_be_read_twice) deferred.emplace();
    open_output(options, file);
  }
  std::string text = header_line(options, model.schema, batches.reader.kept_names());
  const auto write = [&] {
    file ? file->write(text) : write_output(text);
    text.clear();
  };
  const DataNotes notes = batches.run([&](const Table& table, const Answers& answers) {
    if (stop_requested()) throw Interrupted(fmt::format("interrupted; {} was not written", options.out));
    append_rows(options, model.schema, table, answers, text);
    write();
  });
  write();
  file ? file->commit() : flush_output();
  state.save(batches.predictor);
  print_notes(notes);
}

void predict_live(const PredictOptions& options, const Model& model, const Device& device,
                  const ModelReadOptions& reading) {
  LiveReader reader(options.files.paths, options.files.read, model.schema, reading);
  if (options.adapt.seconds > 0 && reader.keys().time.empty())
    throw InputError("--adapt: a duration needs a column of dates or times of day; give rows instead, or see --time");
  StateFile state(options.state, model);
  Predictor predictor(model, device,
                      {reader.keys(), options.strict, options.interval, true, state.state(), options.adapt});
  std::optional<LiveSaver> saver;
  if (state.state() != nullptr) saver.emplace(state, predictor);
  std::unique_lock<std::mutex>
      unsaved;  // It is held until the row's answer is out, so no state is ahead of the answers.
  const HistoryState at_start = saver ? *state.state() : HistoryState();
  reader.on_misread_row = [&] {
    const auto lock = saver ? saver->hold_for_row() : std::unique_lock<std::mutex>();
    predictor.forget_live_rows();
    if (saver) *state.state() = at_start;  // The misread row may have been saved already.
    print_warning("data row 1 was cut short, as the second shows, so its answer is not to be trusted");
  };
  if (writes_file(options) && std::freopen(options.out.c_str(), "w", stdout) == nullptr) {
    throw InputError(fmt::format("cannot write {}: {}", options.out, std::generic_category().message(errno)));
  }
  Answers bad_row;
  const Answers* answers = nullptr;
  const std::function<void(Table&)> answer = [&](Table& row) {
    if (saver) unsaved = saver->hold_for_row();
    answers = &predictor.predict_live(row);
  };
  bool has_begun = false;
  std::string text, last_status = "ok";
  using enum LiveReader::Event;
  for (LiveReader::Event event; (event = reader.next(answer)) != kEnd; text.clear()) {
    if (!std::exchange(has_begun, true)) text = header_line(options, model.schema, reader.kept_names());
    if (event == kBadRow) {
      bad_row.statuses = {};
      bad_row.statuses.push_back("bad row: " + reader.fault());
      answers = &bad_row;
    }
    if (event != kHeader) append_rows(options, model.schema, reader.row(), *answers, text);
    write_output(text);
    flush_output();
    unsaved = {};
    // A stream has no end at which to sum up, so each change is told as it happens.
    if (event == kHeader || options.status || answers->statuses[0] == kLateResultStatus) continue;
    if (std::exchange(last_status, answers->statuses[0]) == answers->statuses[0]) continue;
    if (last_status != "ok") print_warning(fmt::format("data row {}: {}", reader.rows(), last_status));
  }
}

void run_predict(PredictOptions& options) try {
  if (options.live && options.device.starts_with("cuda")) {
    throw InputError("--live runs on the CPU, which answers a single row sooner than a GPU; leave --device out");
  }
  if (options.live && options.device == "auto") options.device = "cpu";
  if (options.live) options.threads = 1;
  const Device device = options.choose_device();
  announce(device);
  const Model model = load_model(options.model);
  if (options.interval) model.calibration.require(*options.interval);
  if (is_input(writes_file(options) ? options.out : "/dev/stdout", options)) {
    throw InputError(writes_file(options) ? fmt::format("--out: {} is being read, and would be lost", options.out)
                                          : "standard output goes to the file that is being read; send it elsewhere");
  }
  if (!options.state.empty() && writes_file(options) &&
      fs::weakly_canonical(options.state) == fs::weakly_canonical(options.out))
    throw InputError("--state and --out name the same file");
  ModelReadOptions reading = options.reading(device);
  reading.keep = options.keep;
  (options.live ? predict_live : predict_batches)(options, model, device, reading);
} catch (const BrokenPipe&) {
  throw OutputClosed();  // As after `| head`, the reader has all that it wants.
}

}  // namespace

Command predict_command() {
  return make_command<PredictOptions>(
      {"predict",
       "Predict with a trained model: one CSV row for each row of a file",
       {"mlptrain predict --model runs/motor --data new.csv --out predictions.csv",
        "logger | mlptrain predict --model runs/motor --data - --live --keep time --status"}},
      predict_flags, run_predict);
}

}  // namespace mlptrain::cli
