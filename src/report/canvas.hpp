#pragma once

#include <cairo.h>

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "report/chart.hpp"

namespace mlptrain::report {

struct Color {
  double red, green, blue;
};

constexpr Color rgb(unsigned hex) { return {(hex >> 16) / 255.0, (hex >> 8 & 255) / 255.0, (hex & 255) / 255.0}; }

struct Box {
  double left, top, width, height;

  [[nodiscard]] double right() const { return left + width; }
  [[nodiscard]] double bottom() const { return top + height; }
};

struct TextStyle {
  double size;
  Color color;
  double anchor = 0.5;     // Which part of the text stands at the given place: 0 its start, 1 its end.
  double max_width = 1e9;  // Wider text is shortened in the middle.
  bool upward = false;
};

// A surface to draw on, measured in points from its top left corner.
class Canvas {
 public:
  using Painter = std::function<void(Canvas&)>;

  static Png to_png(double width, double height, double zoom, const Painter& paint);
  static std::string to_svg(double width, double height, const Painter& paint);

  void fill(const Box& box, Color color);
  void line(std::span<const Point> points, Color color, double width, bool dashed = false);
  void dot(Point centre, Color color, double radius);

  // Small discs inside `box`, darker where many overlap. They are counted into pixels, so the result's size does not
  // grow with their number.
  void cloud(std::span<const Point> points, const Box& box, Color color);

  void text(std::string_view text, Point baseline, const TextStyle& style);
  double text_width(std::string_view text, double size);

 private:
  Canvas(cairo_surface_t* surface, double zoom);
  void paint_with(const Painter& paint);
  void set_color(Color color);

  std::unique_ptr<cairo_t, decltype(&cairo_destroy)> cairo_;
  double zoom_;
};

}  // namespace mlptrain::report
