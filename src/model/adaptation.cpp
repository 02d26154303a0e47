#include "model/adaptation.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

namespace mlptrain {
namespace {

using Rules = AdaptationRules;
constexpr std::size_t kGainCount = Rules::kGains.size();

// A state is these, and then the rows that may still get a value, oldest first.
enum AdaptationPlace : std::size_t {
  kDelay,
  kNow,
  kDoneRows,
  kWaited,
  kTypicalError,
  kLogWidth,
  kLosses,
  kBiases = kLosses + kGainCount,
  kFirstRow = kBiases + kGainCount
};
// A row has its time, its measured value, the model's prediction, the answer and margins that were given, and each
// gain's bias at that time.
enum RowPlace : std::size_t {
  kTime,
  kMeasuredValue,
  kPredicted,
  kAnswer,
  kBelow,
  kAbove,
  kBiasesThen,
  kRowSize = kBiasesThen + kGainCount
};

void observe(const Column& target, double level, double* row, double measured, std::vector<double>& state) {
  if (std::isnan(measured)) return;
  row[kMeasuredValue] = measured;
  const double residual = measured - row[kPredicted], error = std::abs(measured - row[kAnswer]);
  const double typical = state[kTypicalError], most = Rules::kMostError * typical;
  for (std::size_t i = 0; i < kGainCount; ++i) {
    state[kLosses + i] =
        Rules::kMemory * state[kLosses + i] + std::log1p(std::abs(residual - row[kBiasesThen + i]) / typical);
    state[kBiases + i] += Rules::kGains[i] * std::clamp(residual - state[kBiases + i], -most, most);
  }
  state[kTypicalError] =
      std::max(std::lerp(typical, std::min(error, most), Rules::kErrorRate), Rules::kLeastError * spread_of(target));
  const double waited = std::exchange(state[kWaited], 0);
  const Margins margins = {row[kBelow], row[kAbove]};
  if (!margins.exist()) return;
  // Where several values come within one delay, all were answered before the first could help, so each counts for less.
  const double step = Rules::kWidthRate * std::sqrt(std::min(waited / std::abs(state[kDelay]), 1.0)) *
                      ((margins.hold(measured, row[kAnswer]) ? 0 : 1) - (1 - level));
  state[kLogWidth] = std::clamp(state[kLogWidth] + step, -Rules::kMostLogWidth, Rules::kMostLogWidth);
}

}  // namespace

void adapt(const Column& target, const Span& delay, double level, std::vector<double>& state, AdaptedRow& row) {
  const double length = delay.seconds > 0 ? delay.seconds : delay.rows,
               signed_length = delay.seconds > 0 ? -length : length;
  const auto rows = [&] { return (state.size() - kFirstRow) / kRowSize; };
  if (state.size() < kFirstRow || (state.size() - kFirstRow) % kRowSize != 0 || state[kDelay] != signed_length ||
      !(state[kDoneRows] >= 0 && state[kDoneRows] <= static_cast<double>(rows()))) {
    state.assign(kFirstRow, 0);
    state[kDelay] = signed_length;
    state[kTypicalError] = Rules::kFirstError * spread_of(target);
  }
  state[kNow] += row.elapsed;
  state[kWaited] += rows() > 0 ? row.elapsed : 0;
  const auto row_at = [&](std::size_t index) { return &state[kFirstRow + index * kRowSize]; };
  auto done = static_cast<std::size_t>(state[kDoneRows]);
  for (; done < rows() && row_at(done)[kTime] + length <= state[kNow]; ++done)
    observe(target, level, row_at(done), row_at(done)[kMeasuredValue], state);
  if (row.is_known_now && done > 0) observe(target, level, row_at(done - 1), row.measured, state);
  // The last row that is done stays for a value that is known now. Dropping many at once keeps the cost of a row even.
  const std::size_t spent = std::min(done - std::min<std::size_t>(done, 1), rows() - std::min(rows(), row.open_rows));
  if (4 * spent > rows()) {
    state.erase(state.begin() + kFirstRow, state.begin() + static_cast<std::ptrdiff_t>(kFirstRow + spent * kRowSize));
    done -= spent;
  }
  state[kDoneRows] = static_cast<double>(done);

  const std::span losses = std::span(state).subspan(kLosses, kGainCount);
  const double predicted = row.predicted, own = row.is_known_now ? NAN : row.measured;
  const double least = std::ranges::min(losses);
  double bias = 0, total = 0;
  for (std::size_t i = 0; i < kGainCount; ++i) {
    const double weight = std::exp(Rules::kSharpness * (least - losses[i]));
    bias += weight * state[kBiases + i];
    total += weight;
  }
  row.predicted += bias / total;
  const double factor = std::exp(state[kLogWidth]);
  row.margins = {factor * row.margins.below, factor * row.margins.above};
  std::array<double, kRowSize> entry = {state[kNow],      own, predicted, row.predicted, row.margins.below,
                                        row.margins.above};
  std::copy_n(&state[kBiases], kGainCount, &entry[kBiasesThen]);
  state.insert(state.end(), entry.begin(), entry.end());
}

void adapt_to_late_result(const Column& target, double level, std::size_t rows_ago, double measured,
                          std::vector<double>& state) {
  if (std::isnan(measured) || state.size() < kFirstRow + (rows_ago + 1) * kRowSize) return;
  const std::size_t index = (state.size() - kFirstRow) / kRowSize - 1 - rows_ago;
  double* row = &state[kFirstRow + index * kRowSize];
  if (static_cast<double>(index) >= state[kDoneRows]) {
    row[kMeasuredValue] = measured;
  } else if (std::isnan(row[kMeasuredValue])) {
    observe(target, level, row, measured, state);
  }
}

}  // namespace mlptrain
