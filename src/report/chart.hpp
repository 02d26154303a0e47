// Charts as plain data, and their rendering. All text is drawn as it stands: none of it is markup.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace mlptrain::report {

struct Point {
  double x, y;
};

enum class Mark {
  kLine,        // Points in order of x. Any number of them costs about the same to draw.
  kDottedLine,  // As kLine, with a dot at each point.
  kCloud,       // Unordered points, darker where they are dense.
  kBars,        // Evenly spaced bars, centred on x, from 0 to y.
};

// Points that are not finite, or not positive on a logarithmic axis, are left out.
struct Series {
  std::string name;  // Named series appear in the legend.
  Mark mark = Mark::kLine;
  std::vector<Point> points = {};
};

enum class AxisKind { kLinear, kWholeNumbers, kLogarithmic };

struct Axis {
  std::string label;
  AxisKind kind = AxisKind::kLinear;  // A logarithmic axis with no positive value is drawn as a linear one.
};

// A dashed line to judge the data by. kIdentity also makes the chart square, with one range on both axes.
enum class Guide { kNone, kIdentity, kZero };

struct Chart {
  std::string title, subtitle;
  Axis x, y;
  std::vector<Series> series = {};
  Guide guide = Guide::kNone;
};

struct Png {
  int width = 0, height = 0;
  std::string bytes;
};

// One or more charts, side by side in a grid. `zoom` is pixels per point; a chart is about 520 points wide.
Png render_png(std::span<const Chart> charts, double zoom = 2);

std::string render_svg(const Chart& chart);

}  // namespace mlptrain::report
