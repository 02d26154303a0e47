#include "model/adaptation.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "features/transform.hpp"

namespace mlptrain {
namespace {

using Rules = AdaptationRules;
constexpr std::size_t kGainCount = Rules::kGains.size(), kForecastCount = kGainCount + 1;

// A state is these, then the Kalman filter's coefficients and their covariances, and then the rows that may still get a
// value, oldest first. The delay of the first kDoneRows of those has passed.
enum AdaptationPlace : std::size_t {
  kDelay,
  kNow,
  kDoneRows,
  kWaited,
  kTypicalError,
  kLogWidth,
  kLosses,
  kBiases = kLosses + kForecastCount,
  kCoefficients = kBiases + kGainCount
};
// A row has its time, its measured value, the model's prediction, the answer and margins that were given, each forecast
// of its error, and the terms that the coefficients multiply.
enum RowPlace : std::size_t {
  kTime,
  kMeasuredValue,
  kPredicted,
  kAnswer,
  kBelow,
  kAbove,
  kForecasts,
  kTerms = kForecasts + kForecastCount
};

double dot(std::span<const double> terms, const double* coefficients) {
  return std::inner_product(terms.begin(), terms.end(), coefficients, 0.0);
}

// One step of the Kalman filter. The offset is a random walk, and the slopes fade towards 0, so that their variance
// stays bounded where an input stands still.
void filter(std::span<const double> terms, double residual, double most_error, double* coefficients) {
  const std::size_t count = terms.size();
  double* covariances = coefficients + count;
  const auto memory = [](std::size_t term) { return term == 0 ? 1 : Rules::kSlopeMemory; };
  std::array<double, Rules::kOtherTerms + Rules::kMostSlopeInputs> shifts = {};
  for (std::size_t i = 0; i < count; ++i) {
    double* own = covariances + i * count;
    coefficients[i] *= memory(i);
    for (std::size_t j = 0; j < count; ++j) own[j] *= memory(i) * memory(j);
    own[i] += i == 0 ? Rules::kOffsetDrift : (1 - memory(i) * memory(i)) * Rules::kSlopeVariance;
    shifts[i] = dot(terms, own);
  }
  const double variance = 1 + dot(terms, shifts.data());
  const double surprise = std::clamp(residual - dot(terms, coefficients), -most_error, most_error);
  for (std::size_t i = 0; i < count; ++i) {
    coefficients[i] += shifts[i] * surprise / variance;
    for (std::size_t j = 0; j < count; ++j) covariances[i * count + j] -= shifts[i] * shifts[j] / variance;
  }
}

}  // namespace

std::vector<SlopeInput> slope_inputs(const Schema& schema) {
  std::vector<SlopeInput> inputs;
  for (std::size_t input = 0; const Transform& each : schema.transforms) {
    if (each.kind == &kNumbers && inputs.size() < Rules::kMostSlopeInputs) {
      const Column& feature = schema.features[each.source];
      const Scaling& encoding = each.scaling.front();
      inputs.push_back({input, {encoding(feature.fill), spread_of(feature) / encoding.scale}});
    }
    input += each.scaling.size();
  }
  return inputs;
}

Adapter::Adapter(const Schema& schema, std::size_t target, const Span& delay, double level)
    : inputs_(slope_inputs(schema)),
      target_{schema.targets[target].fill, spread_of(schema.targets[target])},
      delay_(delay.seconds > 0 ? delay.seconds : delay.rows),
      signed_delay_(delay.seconds > 0 ? -delay_ : delay_),
      level_(level),
      terms_(Rules::kOtherTerms + inputs_.size()),
      first_row_(kCoefficients + terms_ + terms_ * terms_),
      row_size_(kTerms + terms_) {}

std::size_t Adapter::rows_in(const std::vector<double>& state) const { return (state.size() - first_row_) / row_size_; }

// A state that is empty, or was made with another delay, starts afresh.
void Adapter::require_valid(std::vector<double>& state) const {
  if (state.size() >= first_row_ && state.size() == state_size(rows_in(state)) && state[kDelay] == signed_delay_ &&
      state[kDoneRows] >= 0 && state[kDoneRows] <= static_cast<double>(rows_in(state)))
    return;
  state.assign(first_row_, 0);
  state[kDelay] = signed_delay_;
  state[kTypicalError] = Rules::kFirstError * target_.scale;
  for (std::size_t i = 0; i < terms_; ++i)
    state[kCoefficients + terms_ + i * terms_ + i] = i == 0 ? 1 : Rules::kSlopeVariance;
}

void Adapter::observe(std::vector<double>& state, double* row, double measured) const {
  if (std::isnan(measured)) return;
  row[kMeasuredValue] = measured;
  const double residual = measured - row[kPredicted], error = std::abs(measured - row[kAnswer]);
  const double typical = state[kTypicalError], most = Rules::kMostError * typical;
  for (std::size_t i = 0; i < kForecastCount; ++i) {
    state[kLosses + i] =
        Rules::kMemory * state[kLosses + i] + std::log1p(std::abs(residual - row[kForecasts + i]) / typical);
  }
  for (std::size_t i = 0; i < kGainCount; ++i)
    state[kBiases + i] += Rules::kGains[i] * std::clamp(residual - state[kBiases + i], -most, most);
  filter({row + kTerms, terms_}, residual, most, &state[kCoefficients]);
  state[kTypicalError] =
      std::max(std::lerp(typical, std::min(error, most), Rules::kErrorRate), Rules::kLeastError * target_.scale);
  const double waited = std::exchange(state[kWaited], 0);
  const Margins margins = {row[kBelow], row[kAbove]};
  if (!margins.exist()) return;
  // Where several values come within one delay, all were answered before the first could help, so each counts for less.
  const double step = Rules::kWidthRate * std::sqrt(std::min(waited / delay_, 1.0)) *
                      ((margins.hold(measured, row[kAnswer]) ? 0 : 1) - (1 - level_));
  state[kLogWidth] = std::clamp(state[kLogWidth] + step, -Rules::kMostLogWidth, Rules::kMostLogWidth);
}

void Adapter::take_due_values(std::vector<double>& state, const AdaptedRow& row) const {
  const std::size_t rows = rows_in(state);
  state[kNow] += row.elapsed;
  state[kWaited] += rows > 0 ? row.elapsed : 0;
  const auto row_at = [&](std::size_t index) { return &state[state_size(index)]; };
  auto done = static_cast<std::size_t>(state[kDoneRows]);
  for (; done < rows && row_at(done)[kTime] + delay_ <= state[kNow]; ++done)
    observe(state, row_at(done), row_at(done)[kMeasuredValue]);
  if (row.is_known_now && done > 0 && std::isnan(row_at(done - 1)[kMeasuredValue]))
    observe(state, row_at(done - 1), row.measured);
  // The last row that is done stays for a value that is known now. Dropping many at once keeps the cost of a row even.
  const std::size_t spent = std::min(done - std::min<std::size_t>(done, 1), rows - std::min(rows, row.open_rows));
  if (4 * spent > rows) {
    state.erase(state.begin() + static_cast<std::ptrdiff_t>(first_row_),
                state.begin() + static_cast<std::ptrdiff_t>(state_size(spent)));
    done -= spent;
  }
  state[kDoneRows] = static_cast<double>(done);
}

void Adapter::correct(std::vector<double>& state, AdaptedRow& row) const {
  require_valid(state);
  take_due_values(state, row);

  state.resize(state.size() + row_size_);
  double* const entry = &state[state.size() - row_size_];
  const std::span terms(entry + kTerms, terms_);
  terms[0] = 1;
  terms[1] = target_(row.predicted);
  for (std::size_t i = Rules::kOtherTerms; const auto& [input, scaling] : inputs_)
    terms[i++] = scaling(row.inputs[input]);
  for (double& term : terms) term = std::clamp(term, -Rules::kLargestTerm, Rules::kLargestTerm);
  std::copy_n(&state[kBiases], kGainCount, entry + kForecasts);
  entry[kForecasts + kGainCount] = dot(terms, &state[kCoefficients]);

  const std::span losses = std::span(state).subspan(kLosses, kForecastCount);
  const double least = std::ranges::min(losses);
  double bias = 0, total = 0;
  for (std::size_t i = 0; i < kForecastCount; ++i) {
    const double weight = std::exp(Rules::kSharpness * (least - losses[i]));
    bias += weight * entry[kForecasts + i];
    total += weight;
  }
  const double factor = std::exp(state[kLogWidth]);
  entry[kTime] = state[kNow];
  entry[kMeasuredValue] = row.is_known_now ? NAN : row.measured;
  entry[kPredicted] = row.predicted;
  entry[kAnswer] = row.predicted += bias / total;
  entry[kBelow] = row.margins.below *= factor;
  entry[kAbove] = row.margins.above *= factor;
}

void Adapter::add_late_result(std::vector<double>& state, std::size_t rows_ago, double measured) const {
  require_valid(state);
  if (std::isnan(measured) || rows_ago >= rows_in(state)) return;
  const std::size_t index = rows_in(state) - 1 - rows_ago;
  double* row = &state[state_size(index)];
  if (static_cast<double>(index) >= state[kDoneRows]) {
    row[kMeasuredValue] = measured;
  } else if (std::isnan(row[kMeasuredValue])) {
    observe(state, row, measured);
  }
}

}  // namespace mlptrain
