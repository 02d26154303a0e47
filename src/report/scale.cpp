#include "report/scale.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace mlptrain::report {
namespace {

// For values between these sizes, an axis's range and margins neither overflow nor underflow.
constexpr double kLargest = 1e290, kSmallest = 1e-290;
constexpr double kMargin = 0.04;
constexpr double kMostTicks = 7;

// The least of 1, 2 and 5 times a power of ten that is at least `least`.
double round_step(double least) {
  const double power = std::pow(10, std::floor(std::log10(least)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power >= least) return factor * power;
  }
  return 10 * power;
}

int decade_of(double value) { return static_cast<int>(std::floor(std::log10(value) + 1e-9)); }

// Formats `value` with digits down to the place of `step`. `largest` chooses one notation for the whole axis.
std::string tick_label(double value, double step, double largest) {
  if (value == 0) return "0";
  const int digits = std::max(0, decade_of(std::abs(value)) - decade_of(step));
  const bool plain = largest >= 1e-3 && (largest < 1e7 || digits > 4);
  const std::string label = plain ? fmt::format("{:.{}f}", std::abs(value), std::max(0, -decade_of(step)))
                                  : fmt::format("{:.{}e}", std::abs(value), digits);
  return value < 0 ? "−" + label : label;
}

std::vector<Tick> even_ticks(double low, double high, double least_step) {
  const double step = round_step(std::max(least_step, (high - low) / kMostTicks));
  std::vector<Tick> ticks;
  for (long long i = std::llround(std::ceil(low / step)); static_cast<double>(i) * step <= high; ++i) {
    const double value = static_cast<double>(i) * step;
    ticks.push_back({value, tick_label(value, step, std::max(-low, high))});
  }
  return ticks;
}

std::vector<Tick> logarithmic_ticks(double low, double high) {
  if (high - low < 1) return even_ticks(std::pow(10, low), std::pow(10, high), 0);
  const int stride = static_cast<int>(std::ceil((high - low) / kMostTicks));
  const std::vector<double> factors = high - low < 3 ? std::vector<double>{1, 2, 5} : std::vector<double>{1};
  std::vector<Tick> ticks;
  for (int decade = static_cast<int>(std::floor(low)); decade <= high; ++decade) {
    for (const double factor : factors) {
      const double place = decade + std::log10(factor), value = factor * std::pow(10, decade);
      if (decade % stride != 0 || place < low || place > high) continue;
      ticks.push_back({value, low > -5 && high < 6 ? fmt::format("{:g}", value) : fmt::format("{:.0e}", value)});
    }
  }
  return ticks;
}

}  // namespace

void Extent::include(double value) {
  if (!(std::abs(value) <= kLargest)) return;
  min = std::min(min, value);
  max = std::max(max, value);
  if (value >= kSmallest) min_positive = std::min(min_positive, value);
}

Scale::Scale(const Extent& extent, AxisKind kind) : kind_(kind), low_(extent.min), high_(extent.max) {
  if (kind_ == AxisKind::kLogarithmic && extent.min_positive > extent.max) kind_ = AxisKind::kLinear;
  if (low_ > high_) low_ = high_ = 0;
  double margin = 0;  // Gives the axis some length when all values are equal.
  if (kind_ == AxisKind::kLogarithmic) {
    low_ = std::log10(extent.min_positive);
    high_ = std::log10(high_);
    if (high_ - low_ < 1e-9) margin = 0.55;
  } else if (const double size = std::max(-low_, high_); high_ - low_ <= std::max(1e-14 * size, kSmallest)) {
    margin = kind_ == AxisKind::kWholeNumbers || size <= kSmallest ? std::max(1.0, size / 10) : size / 10;
  }
  margin += kMargin * (high_ - low_);
  low_ -= margin;
  high_ += margin;
}

bool Scale::shows(double value) const {
  return std::abs(value) <= kLargest && (kind_ != AxisKind::kLogarithmic || value >= kSmallest);
}

double Scale::fraction(double value) const {
  return ((kind_ == AxisKind::kLogarithmic ? std::log10(value) : value) - low_) / (high_ - low_);
}

std::vector<Tick> Scale::ticks() const {
  if (kind_ == AxisKind::kLogarithmic) return logarithmic_ticks(low_, high_);
  return even_ticks(low_, high_, kind_ == AxisKind::kWholeNumbers ? 1 : 0);
}

}  // namespace mlptrain::report
