#include "report/canvas.hpp"

#include <cairo-svg.h>
#include <fmt/core.h>
#include <png.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <mutex>
#include <numbers>
#include <vector>

#include "mlptrain/error.hpp"
#include "report/font.hpp"

namespace mlptrain::report {
namespace {

using Surface = std::unique_ptr<cairo_surface_t, decltype(&cairo_surface_destroy)>;

void check(cairo_status_t status) {
  if (status != CAIRO_STATUS_SUCCESS)
    throw Error(fmt::format("cannot draw a plot: {}", cairo_status_to_string(status)));
}

Surface image_surface(cairo_format_t format, int width, int height) {
  Surface surface(cairo_image_surface_create(format, width, height), cairo_surface_destroy);
  check(cairo_surface_status(surface.get()));
  return surface;
}

std::span<std::uint32_t> pixels_of(cairo_surface_t* image) {
  cairo_surface_flush(image);
  return {reinterpret_cast<std::uint32_t*>(cairo_image_surface_get_data(image)),
          static_cast<std::size_t>(cairo_image_surface_get_width(image)) * cairo_image_surface_get_height(image)};
}

// cairo's own PNG writer has no fast setting, and would take most of a report's time.
Png encode_png(cairo_surface_t* surface) {
  Png png{cairo_image_surface_get_width(surface), cairo_image_surface_get_height(surface), {}};
  // Packs 0x00RRGGBB words into three bytes each, in place.
  unsigned char* const packed = cairo_image_surface_get_data(surface);
  unsigned char* next = packed;
  for (const std::uint32_t pixel : pixels_of(surface)) {
    *next++ = pixel >> 16;
    *next++ = pixel >> 8;
    *next++ = pixel;
  }
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.width = png.width;
  image.height = png.height;
  image.format = PNG_FORMAT_RGB;
  image.flags = PNG_IMAGE_FLAG_FAST;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  const auto buffer = std::make_unique_for_overwrite<char[]>(size);
  if (png_image_write_to_memory(&image, buffer.get(), &size, 0, packed, 0, nullptr) == 0) {
    throw Error(fmt::format("cannot encode a PNG image: {}", image.message));
  }
  png.bytes.assign(buffer.get(), size);
  return png;
}

// For each pixel, how many discs cover it, with soft edges.
std::vector<float> disc_coverage(std::span<const Point> points, const Box& box, double zoom, int width, int height) {
  const auto radius = static_cast<float>(zoom * std::clamp(4.6 - 0.75 * std::log10(points.size() + 1), 1.0, 3.4));
  std::vector<float> coverage(static_cast<std::size_t>(width) * height);
  for (const Point& point : points) {
    const auto x = static_cast<float>((point.x - box.left) * zoom), y = static_cast<float>((point.y - box.top) * zoom);
    const int last_row = std::min(height - 1, static_cast<int>(y + radius));
    const int last_column = std::min(width - 1, static_cast<int>(x + radius));
    for (int row = std::max(0, static_cast<int>(y - radius)); row <= last_row; ++row) {
      for (int column = std::max(0, static_cast<int>(x - radius)); column <= last_column; ++column) {
        const float dx = column + 0.5F - x, dy = row + 0.5F - y;
        coverage[row * width + column] += std::clamp(radius + 0.5F - std::sqrt(dx * dx + dy * dy), 0.0F, 1.0F);
      }
    }
  }
  return coverage;
}

// All canvases share one FreeType face, which only one thread may use at a time. Encoding takes longer than painting,
// and needs no lock.
std::mutex painting;

}  // namespace

Canvas::Canvas(cairo_surface_t* surface, double zoom) : cairo_(cairo_create(surface), cairo_destroy), zoom_(zoom) {
  cairo_font_options_t* const options = cairo_font_options_create();
  cairo_font_options_set_hint_metrics(options, CAIRO_HINT_METRICS_OFF);  // Keeps the layout the same at any zoom.
  cairo_font_options_set_antialias(options, CAIRO_ANTIALIAS_GRAY);
  cairo_set_font_options(cairo_.get(), options);
  cairo_font_options_destroy(options);
  cairo_set_line_join(cairo_.get(), CAIRO_LINE_JOIN_BEVEL);
}

void Canvas::paint_with(const Painter& paint) {
  set_color(rgb(0xFFFFFF));
  cairo_paint(cairo_.get());
  paint(*this);
  check(cairo_status(cairo_.get()));
}

Png Canvas::to_png(double width, double height, double zoom, const Painter& paint) {
  const Surface surface = image_surface(CAIRO_FORMAT_RGB24, std::lround(width * zoom), std::lround(height * zoom));
  {
    const std::scoped_lock lock(painting);
    Canvas canvas(surface.get(), zoom);
    cairo_scale(canvas.cairo_.get(), zoom, zoom);
    canvas.paint_with(paint);
  }
  return encode_png(surface.get());
}

std::string Canvas::to_svg(double width, double height, const Painter& paint) {
  const std::scoped_lock lock(painting);
  std::string svg;
  const auto append = [](void* text, const unsigned char* bytes, unsigned size) {
    static_cast<std::string*>(text)->append(reinterpret_cast<const char*>(bytes), size);
    return CAIRO_STATUS_SUCCESS;
  };
  const Surface surface(cairo_svg_surface_create_for_stream(append, &svg, width, height), cairo_surface_destroy);
  Canvas(surface.get(), 2).paint_with(paint);
  cairo_surface_finish(surface.get());
  check(cairo_surface_status(surface.get()));
  return svg;
}

void Canvas::set_color(Color color) { cairo_set_source_rgb(cairo_.get(), color.red, color.green, color.blue); }

void Canvas::fill(const Box& box, Color color) {
  set_color(color);
  cairo_rectangle(cairo_.get(), box.left, box.top, box.width, box.height);
  cairo_fill(cairo_.get());
}

void Canvas::line(std::span<const Point> points, Color color, double width, bool dashed) {
  constexpr double kDashes[] = {6, 4};
  set_color(color);
  cairo_set_line_width(cairo_.get(), width);
  cairo_set_dash(cairo_.get(), kDashes, dashed ? 2 : 0, 0);
  for (const Point& point : points) cairo_line_to(cairo_.get(), point.x, point.y);
  cairo_stroke(cairo_.get());
}

void Canvas::dot(Point centre, Color color, double radius) {
  set_color(color);
  cairo_arc(cairo_.get(), centre.x, centre.y, radius, 0, 2 * std::numbers::pi);
  cairo_fill(cairo_.get());
}

void Canvas::cloud(std::span<const Point> points, const Box& box, Color color) {
  const int width = std::lround(box.width * zoom_), height = std::lround(box.height * zoom_);
  const std::vector<float> coverage = disc_coverage(points, box, zoom_, width, height);
  const double densest = std::log(std::max(8.0F, std::ranges::max(coverage)));
  const Surface image = image_surface(CAIRO_FORMAT_ARGB32, width, height);
  const std::span<std::uint32_t> pixels = pixels_of(image.get());
  for (std::size_t i = 0; i < pixels.size(); ++i) {
    if (coverage[i] == 0) continue;
    // A lone disc is translucent. Overlaps first become opaque, then darken with the logarithm of their number.
    const double depth = coverage[i] > 1 ? std::log(coverage[i]) / densest : 0;
    const double alpha = 255 * std::min(1.0, 0.55 * std::min(1.0F, coverage[i]) + depth);
    const auto channel = [&](double level) {
      return static_cast<std::uint32_t>(alpha * level * (1 - 0.8 * depth * depth));
    };
    pixels[i] = static_cast<std::uint32_t>(alpha) << 24 | channel(color.red) << 16 | channel(color.green) << 8 |
                channel(color.blue);
  }
  cairo_surface_mark_dirty(image.get());
  cairo_save(cairo_.get());
  cairo_scale(cairo_.get(), 1 / zoom_, 1 / zoom_);
  cairo_set_source_surface(cairo_.get(), image.get(), std::round(box.left * zoom_), std::round(box.top * zoom_));
  cairo_paint(cairo_.get());
  cairo_restore(cairo_.get());
}

void Canvas::text(std::string_view text, Point baseline, const TextStyle& style) {
  cairo_t* const cairo = cairo_.get();
  const std::string line = prepare_text(cairo, text, style.size, style.max_width);
  const double width = text_advance(cairo, line);
  set_color(style.color);
  cairo_save(cairo);
  cairo_translate(cairo, baseline.x, baseline.y);
  if (style.upward) cairo_rotate(cairo, -std::numbers::pi / 2);
  cairo_move_to(cairo, -style.anchor * width, 0);
  cairo_show_text(cairo, line.c_str());
  cairo_new_path(cairo);
  cairo_restore(cairo);
}

double Canvas::text_width(std::string_view text, double size) {
  return text_advance(cairo_.get(), prepare_text(cairo_.get(), text, size, TextStyle{}.max_width));
}

}  // namespace mlptrain::report
