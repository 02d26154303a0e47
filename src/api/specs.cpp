#include "api/specs.hpp"

#include "api/member_words.hpp"
#include "api/settings.hpp"

namespace mlptrain {
namespace {

// `names` are in the order of the enumerators, from 0.
template <class Enum>
Enum enum_named(const std::string& name, std::span<const std::string_view> names) {
  return static_cast<Enum>(parse_choice(name, names));
}

template <class Fields>
KeyOptions key_options(const Fields& fields) {
  return {fields.group, false, fields.time,
          fields.date_order.empty() ? DateOrder::kUnknown : date_order_named(fields.date_order), fields.zone};
}

HistoryOptions history_options(const LogOptions& log) {
  HistoryOptions history = {{}, {}, log.history_of, log.calendar};
  for (const auto& [rows, seconds] : log.history)
    seconds > 0 ? history.span_seconds.push_back(seconds) : history.spans.push_back(rows);
  for (const auto& [rows, seconds] : log.lags)
    seconds > 0 ? history.lag_seconds.push_back(seconds) : history.lags.push_back(rows);
  history.lag_columns = log.lags_of;
  history.target_delay = log.target_delay.rows;
  history.target_delay_seconds = log.target_delay.seconds;
  history.feedback = log.feedback;
  return history;
}

}  // namespace

ModelSpec model_spec(const FitOptions& options) {
  ModelSpec spec = {options.hidden,
                    {.seed = options.seed,
                     .epochs = options.epochs,
                     .batch_size = options.batch_size,
                     .learning_rate = options.learning_rate,
                     .dropout = options.dropout,
                     .weight_decay = options.weight_decay,
                     .schedule = enum_named<Schedule>(options.schedule, kScheduleNames),
                     .warmup = options.warmup.value_or(0),
                     .patience = options.patience,
                     .shuffle = options.shuffle,
                     .drop_last = options.drop_last,
                     .loss = enum_named<Loss>(options.loss, kLossNames)},
                    options.ensemble,
                    enum_named<Activation>(options.activation, kActivationNames),
                    options.bins};
  spec.linear = options.linear;
  spec.preparation = {options.rank, options.whiten, options.pairs};
  std::ranges::transform(options.member, std::back_inserter(spec.mix), parse_member);
  return spec;
}

void set_model(FitOptions& options, const ModelSpec& spec) {
  const Hyperparameters& settings = spec.settings;
  options.hidden = spec.hidden;
  options.seed = settings.seed;
  options.epochs = settings.epochs;
  options.batch_size = settings.batch_size;
  options.learning_rate = settings.learning_rate;
  options.dropout = settings.dropout;
  options.weight_decay = settings.weight_decay;
  options.schedule = kScheduleNames.at(static_cast<std::size_t>(settings.schedule));
  options.warmup = settings.warmup;
  options.patience = settings.patience;
  options.shuffle = settings.shuffle;
  options.drop_last = settings.drop_last;
  options.loss = kLossNames.at(static_cast<std::size_t>(settings.loss));
  options.ensemble = spec.ensemble;
  options.activation = kActivationNames.at(static_cast<std::size_t>(spec.activation));
  options.bins = spec.bins;
  options.linear = spec.linear;
  options.rank = spec.preparation.rank;
  options.whiten = spec.preparation.whiten;
  options.pairs = spec.preparation.pairs;
  options.member.clear();
  std::ranges::transform(spec.mix, std::back_inserter(options.member), member_text);
}

void set_split(FitOptions& options, const SplitOptions& split) {
  options.split = kSplitNames.at(static_cast<std::size_t>(split.kind));
  options.together = split.together;
}

TuneSpec tune_spec(const TuneOptions& options) {
  const auto unless_zero = [](auto value) { return value != 0 ? std::optional(value) : std::nullopt; };
  return {.time_limit = options.time_limit,
          .trials = unless_zero(options.trials),
          .seed = options.seed,
          .hidden = options.hidden,
          .max_epochs = options.max_epochs,
          .ensemble = unless_zero(options.ensemble),
          .choose_history = options.choose_history,
          .max_weights = unless_zero(options.max_weights),
          .keeps_lags = !options.log.lags.empty(),
          .keeps_feedback = options.log.feedback > 0};
}

LoadOptions load_options(const FitOptions& options) {
  const LogOptions& log = options.log;
  return {.targets = options.target,
          .features = options.features,
          .ignore = options.ignore,
          .include = options.include,
          .exact_levels = options.exact_levels,
          .na = options.na,
          .strict = options.strict,
          .keys = key_options(log),
          .history = history_options(log),
          .split = {.test_fraction = options.test_fraction,
                    .val_fraction = options.val_fraction.value_or(0),
                    .kind = enum_named<SplitKind>(options.split, kSplitNames),
                    .seed = options.split_seed.value_or(options.seed),
                    .standardize = options.standardize,
                    .validated_later = std::ranges::any_of(
                        model_spec(options).mix, [](const MemberSpec& each) { return each.holdout.folds > 0; }),
                    .calibrate = options.calibrate,
                    .together = options.together},
          .not_na = options.not_na,
          .categories = options.category,
          .long_columns = options.long_,
          .sample_weight = options.sample_weight,
          .quantiles = options.quantiles};
}

// The search cuts its own validation rows from the training rows, and its model learns from them too.
LoadOptions load_options(const TuneOptions& options) {
  LoadOptions load = load_options(common_settings(options));
  load.history.choose_spans = options.choose_history;
  load.history.choose_lags = options.choose_history && options.log.lags.empty();
  load.split.validated_later = true;
  return load;
}

ModelReadOptions read_options(const InferenceOptions& options, int threads) {
  return {.keys = key_options(options),
          .na = options.na,
          .strict = options.strict,
          .threads = threads,
          .not_na = options.not_na,
          .long_columns = options.long_,
          .adapt = options.adapt};
}

}  // namespace mlptrain
