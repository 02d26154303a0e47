// fit and tune, with their options read by the command line's own flags.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "core/setting.hpp"
#include "features/span_subset.hpp"
#include "fit/fit.hpp"
#include "fit/tune.hpp"
#include "python/fitted.hpp"
#include "run/options.hpp"
#include "table/words.hpp"

namespace mlptrain::python {
namespace {

constexpr std::int64_t kSampleRows = 2000;

void assign(Flags& flags, const Parameters& parameters) {
  for (const auto& [name, items] : parameters) {
    Flag& flag = flags[&find_flag(flags, name) - flags.data()];
    try {
      if (!flag.list && items.size() != 1) throw InputError("expected one value");
      flag.set(items);
      flag.given = true;
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", setting(name), error.what()));
    }
  }
}

// CUDA does not survive a fork, and a call in the child may never return.
Device choose_safely(const ComputeOptions& options) {
  static std::atomic<pid_t> gpu_process = 0;
  if (gpu_process != 0 && gpu_process != getpid() && options.device != "cpu") {
    throw DeviceError(
        "this process was forked from one that has used a GPU, and so cannot use any. Start workers with 'spawn', "
        "'forkserver' or joblib's default, or give device='cpu'");
  }
  Device device = choose_device(options);
  if (device.gpu) gpu_process = getpid();
  return device;
}

TrainingData make_data(Columns& x, Columns& y, DataOptions options, const ComputeOptions& compute,
                       const Listener& listener) {
  options.split.test_fraction = 0;
  return {{choose_safely(compute)}, compute, [&](int threads) {
            TrainingTable table = x.training_table(y, with_options({}, options.keys), options.read.na);
            table.columns.threads = threads;
            table.columns.exact_levels = options.exact_levels;
            TrainingSet set = make_training_set(
                std::move(table), {.split = options.split, .na = options.read.na, .history = options.history});
            std::ranges::for_each(set.notes.warnings, listener.warning);
            if (set.dropped_rows > 0)
              listener.warning(fmt::format("Left out {} without a target.", counted(set.dropped_rows, "row")));
            return set;
          }};
}

Fitted conclude(FitResult result, TrainingData& data, const EngineChoice& choice) {
  Fitted fitted = {std::move(result.model), std::move(result.loss_curve), data.devices.front().info().id(),
                   std::string(name_of(choice.engine)), result.seconds.train + result.seconds.validation};
  std::vector<RowIndex> rows = *sample_rows(data.set.train, kSampleRows, 0);
  std::ranges::sort(rows);
  TrainingSet sample = with_spans(data.set, history_options_of(data.set.schema).spans, &rows);
  fitted.sample.data = std::move(sample.data);
  fitted.sample.actual = std::move(sample.actual);
  for (const RowIndex row : rows) fitted.sample.numbers.push_back(data.set.source_rows[row]);
  return fitted;
}

std::string on_device(const TrainingData& data, const EngineChoice& choice) {
  return fmt::format("{}, engine {}", data.devices.front().info().describe(), name_of(choice.engine));
}

}  // namespace

std::string spell_as_parameter(std::string_view field, std::string_view value) {
  static const std::map<std::string_view, std::string> kOthers = {
      {"bs", "batch_size"},     {"lr", "learning_rate"},     {"seed", "random_state"},          {"threads", "n_jobs"},
      {"max_epochs", "epochs"}, {"group_by_file", "groups"}, {"test_fraction", "val_fraction"}, {"target", "y"},
      {"ignore", "X.drop()"}};
  std::string name = kOthers.contains(field) ? kOthers.at(field) : std::string(field);
  std::ranges::replace(name, '-', '_');
  if (value.empty()) return name;
  if (value == "false") return "no_" + name + "=True";
  if (value.find(',') != value.npos) return fmt::format("{}=({})", name, value);
  return is_number(value) ? fmt::format("{}={}", name, value) : fmt::format("{}='{}'", name, value);
}

Fitted fit_columns(Columns& x, Columns& y, const Parameters& parameters, const Listener& listener) {
  TrainOptions options;
  Flags flags = train_flags(options);
  assign(flags, parameters);
  if (options.data.history.choose_spans)
    throw InputError("history='auto' is for TunedRegressor; here, give the spans, such as (5, 30, 200)");
  apply_dependent_defaults(options, flags);
  check_spec(options, options.data.split);
  TrainingData data = make_data(x, y, options.data, options.compute, listener);
  const EngineChoice choice = data.devices.front().choice(options.architectures());
  if (!choice.notice.empty()) listener.warning(choice.notice);
  const std::string where = on_device(data, choice);
  const auto progress = [&](const FitGroup& group) {
    const std::span<const EpochRecord> history = group.loss_curve(0);
    listener.progress(history.empty()
                          ? where
                          : fmt::format("{}: epoch {}, loss {:.4g}", where, history.size(), history.back().train_loss),
                      share_done(group.members(0)));
  };
  FitResult result = *fit(data, options, {progress});
  std::ranges::for_each(result.warnings, listener.warning);
  return conclude(std::move(result), data, choice);
}

Fitted tune_columns(Columns& x, Columns& y, const Parameters& parameters, const Listener& listener) {
  TuneRunOptions options;
  Flags flags = tune_flags(options);
  assign(flags, parameters);
  SplitOptions& split = options.data.split;
  split.seed = options.seed;
  options.choose_spans = options.data.history.choose_spans;
  check_spec(options, split);
  const double val_fraction = std::exchange(split.val_fraction, 0);
  split.validated_later = true;
  TrainingData data = make_data(x, y, options.data, options.compute, listener);
  EngineChoice choice;
  std::string where;
  const auto starting = [&](const EngineChoice& chosen) {
    where = on_device(data, choice = chosen);
    if (!choice.notice.empty()) listener.warning(choice.notice);
  };
  const auto progress = [&](const std::string& stage, double share) { listener.progress(where + ": " + stage, share); };
  TuneResult result =
      *tune(data, options, val_fraction, {.starting = starting, .progress = progress, .warning = listener.warning});
  return conclude(std::move(result.fit), data, choice);
}

}  // namespace mlptrain::python
