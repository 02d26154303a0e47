#include "report/chart.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "report/canvas.hpp"
#include "report/scale.hpp"

namespace mlptrain::report {
namespace {

constexpr double kWidth = 520, kHeight = 390;
constexpr double kTitleSize = 17, kLabelSize = 14, kSmallSize = 12;
constexpr double kEdge = 14, kTickLength = 4, kLegendRow = 18, kLegendSwatch = 22, kLongestLegendName = 200;
constexpr std::size_t kMostDotsOnLine = 12;  // A line this short gets dots, or a single point would not show.

constexpr Color kInk = rgb(0x1F2933), kMuted = rgb(0x5A6572), kGrid = rgb(0xE6E9ED), kGuideColor = rgb(0xD1342F);
constexpr std::array kSeriesColors = {rgb(0x2274C7), rgb(0xE8820C), rgb(0x14976B), rgb(0xC4509B),
                                      rgb(0x6F56C2), rgb(0x8C5A3C), rgb(0x3DB4D8), rgb(0x6B7280)};

Color series_color(std::size_t index) { return kSeriesColors[index % kSeriesColors.size()]; }

double height_of(const Chart& chart) { return chart.guide == Guide::kIdentity ? kWidth + 10 : kHeight; }

// The area inside the axes, and where values fall in it.
struct Plot {
  Scale x, y;
  Box box = {};

  [[nodiscard]] double left_of(double value) const { return box.left + x.fraction(value) * box.width; }
  [[nodiscard]] double top_of(double value) const { return box.bottom() - y.fraction(value) * box.height; }

  [[nodiscard]] std::vector<Point> place(const std::vector<Point>& points) const {
    std::vector<Point> placed;
    placed.reserve(points.size());
    for (const Point& point : points) {
      if (x.shows(point.x) && y.shows(point.y)) placed.push_back({left_of(point.x), top_of(point.y)});
    }
    return placed;
  }
};

Plot fit_scales(const Chart& chart) {
  Extent x, y;
  for (const Series& series : chart.series) {
    for (const Point& point : series.points) {
      x.include(point.x);
      (chart.guide == Guide::kIdentity ? x : y).include(point.y);
    }
    if (series.mark == Mark::kBars) y.include(0);
  }
  if (chart.guide == Guide::kZero) y.include(0);
  return {Scale(x, chart.x.kind), Scale(chart.guide == Guide::kIdentity ? x : y, chart.y.kind)};
}

double widest_label(Canvas& canvas, const std::vector<Tick>& ticks) {
  double widest = 0;
  for (const Tick& tick : ticks) widest = std::max(widest, canvas.text_width(tick.label, kSmallSize));
  return widest;
}

// Draws the title, the subtitle and the legend, and returns where they end.
double draw_heading(Canvas& canvas, const Chart& chart, const Box& panel) {
  const double middle = panel.left + panel.width / 2, room = panel.width - 2 * kEdge;
  double baseline = panel.top + kEdge + kTitleSize - 3;
  canvas.text(chart.title, {middle, baseline}, {.size = kTitleSize, .color = kInk, .max_width = room});
  if (!chart.subtitle.empty()) {
    baseline += kLegendRow;
    canvas.text(chart.subtitle, {middle, baseline}, {.size = kSmallSize, .color = kMuted, .max_width = room});
  }

  struct Entry {
    std::size_t series;
    double left;
  };
  std::vector<Entry> row;
  double row_width = 0;
  const auto draw_row = [&] {
    baseline += kLegendRow;
    for (const Entry& entry : row) {
      const double left = middle - (row_width - kEdge) / 2 + entry.left;
      canvas.fill({left, baseline - 5.5, kLegendSwatch - 6, 3}, series_color(entry.series));
      canvas.text(chart.series[entry.series].name, {left + kLegendSwatch, baseline},
                  {.size = kSmallSize, .color = kInk, .anchor = 0, .max_width = kLongestLegendName});
    }
    row.clear();
    row_width = 0;
  };
  // The legend lists no more series than there are colours, since it could not tell further ones apart.
  for (std::size_t i = 0; i < std::min(chart.series.size(), kSeriesColors.size()); ++i) {
    if (chart.series[i].name.empty()) continue;
    const double width =
        kLegendSwatch + std::min(kLongestLegendName, canvas.text_width(chart.series[i].name, kSmallSize)) + kEdge;
    if (row_width + width > room) draw_row();
    row.push_back({i, row_width});
    row_width += width;
  }
  if (!row.empty()) draw_row();
  return baseline + 11;
}

void draw_axes(Canvas& canvas, const Chart& chart, const Plot& plot, const Box& panel) {
  const Box& box = plot.box;
  for (const Tick& tick : plot.y.ticks()) {
    const double top = plot.top_of(tick.value);
    canvas.fill({box.left, top - 0.5, box.width, 1}, kGrid);
    canvas.fill({box.left - kTickLength, top - 0.5, kTickLength, 1}, kMuted);
    canvas.text(tick.label, {box.left - kTickLength - 3, top + 4}, {.size = kSmallSize, .color = kMuted, .anchor = 1});
  }
  double free_from = panel.left;  // A tick's label is left out if it would overlap the one before.
  for (const Tick& tick : plot.x.ticks()) {
    const double left = plot.left_of(tick.value), half = canvas.text_width(tick.label, kSmallSize) / 2;
    canvas.fill({left - 0.5, box.top, 1, box.height}, kGrid);
    canvas.fill({left - 0.5, box.bottom(), 1, kTickLength}, kMuted);
    if (left - half < free_from || left + half > panel.right()) continue;
    canvas.text(tick.label, {left, box.bottom() + kTickLength + 13}, {.size = kSmallSize, .color = kMuted});
    free_from = left + half + 8;
  }
  canvas.fill({box.left - 0.5, box.top, 1, box.height}, kMuted);
  canvas.fill({box.left - 0.5, box.bottom() - 0.5, box.width, 1}, kMuted);
  canvas.text(chart.x.label, {box.left + box.width / 2, panel.bottom() - kEdge},
              {.size = kLabelSize, .color = kInk, .max_width = box.width});
  canvas.text(chart.y.label, {panel.left + kEdge + 9, box.top + box.height / 2},
              {.size = kLabelSize, .color = kInk, .max_width = box.height, .upward = true});
}

// Keeps the highest and lowest point of every column one point wide, which looks the same as the whole line.
std::vector<Point> envelope(const std::vector<Point>& points) {
  std::vector<Point> kept;
  for (auto first = points.begin(); first != points.end();) {
    const auto last = std::find_if(first, points.end(), [&](const Point& point) { return point.x >= first->x + 1; });
    const auto [low, high] = std::ranges::minmax_element(first, last, {}, &Point::y);
    kept.push_back(*std::min(low, high));
    if (low != high) kept.push_back(*std::max(low, high));
    first = last;
  }
  return kept;
}

void draw_series(Canvas& canvas, const Series& series, const Plot& plot, Color color) {
  const std::vector<Point> points = plot.place(series.points);
  if (series.mark == Mark::kCloud) {
    canvas.cloud(points, plot.box, color);
  } else if (series.mark == Mark::kBars) {
    const double width = std::min(plot.box.width / 15, 0.88 * (points.size() > 1 ? points[1].x - points[0].x : kWidth));
    for (const Point& point : points)
      canvas.fill({point.x - width / 2, point.y, width, plot.top_of(0) - point.y}, color);
  } else {
    canvas.line(envelope(points), color, 1.6);
    if (series.mark == Mark::kDottedLine || points.size() <= kMostDotsOnLine) {
      for (const Point& point : points) canvas.dot(point, color, 3);
    }
  }
}

void draw_chart(Canvas& canvas, const Chart& chart, const Box& panel) {
  Plot plot = fit_scales(chart);
  Box& box = plot.box;
  box.top = draw_heading(canvas, chart, panel);
  box.left = std::round(panel.left + kEdge + kLabelSize + 14 + widest_label(canvas, plot.y.ticks()));
  box.width = panel.right() - kEdge - 6 - box.left;
  box.height = panel.bottom() - kEdge - kLabelSize - 24 - box.top;
  draw_axes(canvas, chart, plot, panel);
  // The first series is drawn last, so that it stays on top.
  for (std::size_t i = chart.series.size(); i-- > 0;) draw_series(canvas, chart.series[i], plot, series_color(i));
  if (chart.guide != Guide::kNone) {
    const bool level = chart.guide == Guide::kZero;
    const std::array<Point, 2> ends = {
        {{box.left, level ? plot.top_of(0) : box.bottom()}, {box.right(), level ? plot.top_of(0) : box.top}}};
    canvas.line(ends, kGuideColor, 1.2, true);
  }
}

}  // namespace

Png render_png(std::span<const Chart> charts, double zoom) {
  const auto columns = static_cast<std::size_t>(std::ceil(std::sqrt(charts.size())));
  const std::size_t rows = (charts.size() + columns - 1) / columns;
  const double height = height_of(charts.front());
  return Canvas::to_png(kWidth * columns, height * rows, zoom, [&](Canvas& canvas) {
    for (std::size_t i = 0; i < charts.size(); ++i) {
      const std::size_t row = i / columns, column = i % columns;
      draw_chart(canvas, charts[i], {kWidth * column, height * row, kWidth, height});
    }
  });
}

std::string render_svg(const Chart& chart) {
  const Box panel = {0, 0, kWidth, height_of(chart)};
  return Canvas::to_svg(panel.width, panel.height, [&](Canvas& canvas) { draw_chart(canvas, chart, panel); });
}

}  // namespace mlptrain::report
