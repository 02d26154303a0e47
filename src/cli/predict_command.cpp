#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <optional>
#include <string>

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "cli/signals.hpp"
#include "core/atomic_file.hpp"
#include "core/text.hpp"
#include "csv/batch_reader.hpp"
#include "model/predict.hpp"
#include "options/shared_flags.hpp"
#include "run/run_folder.hpp"

namespace mlptrain::cli {
namespace {

namespace fs = std::filesystem;

struct PredictOptions : ModelUseOptions {
  std::string out;
};

Flags predict_flags(PredictOptions& options) {
  return model_use_flags(
      options,
      {flag("out", "FILE", "Where to write the predictions", options.out, path_value()).default_is("standard output")});
}

bool is_input(const fs::path& output, const PredictOptions& options) {
  std::vector<fs::path> inputs = {options.model, fs::path(options.model) / kModelFileName};
  for (const InputFile& file : list_files(options.data.paths)) inputs.push_back(file_of(file.path));
  std::error_code absent;
  return fs::is_regular_file(output, absent) &&
         std::ranges::any_of(inputs, [&](const fs::path& input) { return fs::equivalent(output, input, absent); });
}

// The file takes the place of whatever has its name, so that must not be an input, a folder or a device.
void open_output(const PredictOptions& options, std::optional<AtomicFile>& file) {
  if (is_input(options.out, options))
    throw InputError(fmt::format("--out: {} is being read, and would be lost", options.out));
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

std::string header_line(const Schema& schema) {
  std::string line;
  for (const Column& target : schema.targets) line.append(csv_cell("predicted_" + target.name)).push_back(',');
  line.back() = '\n';
  return line;
}

void run_predict(const PredictOptions& options) try {
  const Device device = choose_device(options.compute);
  announce(device);
  const Model model = load_model(options.model);
  BatchReader reader(options.data, model.schema, Targets::kIgnored, device.threads);

  // Deferring signals lets the unfinished file be removed. They are not deferred for a pipe, which may block for ever.
  std::optional<DeferredSignals> deferred;
  std::optional<AtomicFile> file;
  if (!options.out.empty() && options.out != "-") {
    if (can_be_read_twice(list_files(options.data.paths))) deferred.emplace();
    open_output(options, file);
  } else if (is_input("/dev/stdout", options)) {
    throw InputError("standard output goes to the file that is being read; send it elsewhere");
  }
  std::string text = header_line(model.schema);
  const auto write = [&] {
    file ? file->write(text) : write_output(text);
    text.clear();
  };
  const std::size_t targets = model.schema.targets.size();
  for (Batch batch; reader.next(batch);) {
    const std::vector<double> predicted = predict(model, device, batch.data);
    require_finite(model, batch.data, predicted, batch.numbers);
    if (stop_requested()) throw Interrupted(fmt::format("interrupted; {} was not written", options.out));
    for (std::size_t i = 0; i < predicted.size(); ++i) {
      fmt::format_to(std::back_inserter(text), "{}{}", predicted[i], (i + 1) % targets == 0 ? '\n' : ',');
    }
    write();
  }
  write();
  file ? file->commit() : flush_output();
  print_notes(reader.notes());
} catch (const BrokenPipe&) {
  throw OutputClosed();  // As after `| head`, the reader has all that it wants.
}

}  // namespace

Command predict_command() {
  return make_command<PredictOptions>({"predict",
                                       "Predict with a trained model: one CSV row for each row of a file",
                                       {"mlptrain predict --model runs/motor --data new.csv --out predictions.csv"}},
                                      predict_flags, run_predict);
}

}  // namespace mlptrain::cli
