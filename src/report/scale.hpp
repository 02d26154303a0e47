#pragma once

#include <limits>
#include <string>
#include <vector>

#include "report/chart.hpp"

namespace mlptrain::report {

// The range of the values that an axis must show.
struct Extent {
  double min = std::numeric_limits<double>::infinity(), max = -min;
  double min_positive = min;

  void include(double value);  // Ignores what no axis could show.
};

struct Tick {
  double value;
  std::string label;
};

// Maps values to [0, 1] along an axis, with a margin at both ends. Any extent will do, an empty one too.
class Scale {
 public:
  Scale(const Extent& extent, AxisKind kind);

  [[nodiscard]] bool shows(double value) const;
  [[nodiscard]] double fraction(double value) const;
  [[nodiscard]] std::vector<Tick> ticks() const;  // Round values, with labels that tell them apart.

 private:
  AxisKind kind_;
  double low_, high_;  // The axis's ends, or their logarithms on a logarithmic axis.
};

}  // namespace mlptrain::report
