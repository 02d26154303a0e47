#include <gtest/gtest.h>
#include <png.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "report/chart.hpp"
#include "report/page.hpp"
#include "report/scale.hpp"

namespace mlptrain::report {
namespace {

using Labels = std::vector<std::string>;

Scale scale_of(double min, double max, AxisKind kind = AxisKind::kLinear) {
  Extent extent;
  extent.include(min);
  extent.include(max);
  return {extent, kind};
}

Labels labels_of(const Scale& scale) {
  Labels labels;
  for (const Tick& tick : scale.ticks()) labels.push_back(tick.label);
  return labels;
}

TEST(Scale, TicksAreRound) {
  EXPECT_EQ(labels_of(scale_of(-0.21, 0.83)), (Labels{"−0.2", "0", "0.2", "0.4", "0.6", "0.8"}));
  EXPECT_EQ(labels_of(scale_of(1, 3, AxisKind::kWholeNumbers)), (Labels{"1", "2", "3"}));
  EXPECT_EQ(labels_of(scale_of(1e-12, 5e-12)), (Labels{"1e-12", "2e-12", "3e-12", "4e-12", "5e-12"}));
  EXPECT_EQ(labels_of(scale_of(1e9, 1e9 + 0.2)).back(), "1000000000.20");
  EXPECT_EQ(labels_of(scale_of(0.009, 20, AxisKind::kLogarithmic)), (Labels{"0.01", "0.1", "1", "10"}));
  EXPECT_EQ(labels_of(scale_of(0.9, 11, AxisKind::kLogarithmic)), (Labels{"1", "2", "5", "10"}));
}

TEST(Scale, AnyRangeGetsDistinctTicksWithinTheAxis) {
  const double values[] = {NAN, -1e308,    -1e200,    -3,    0, 5e-324, 1e-200,
                           1,   1 + 1e-15, 1 + 1e-11, 1.001, 7, 1e200,  INFINITY};
  for (const AxisKind kind : {AxisKind::kLinear, AxisKind::kLogarithmic}) {
    for (const double a : values) {
      for (const double b : values) {
        SCOPED_TRACE(testing::Message() << a << " to " << b << ", kind " << static_cast<int>(kind));
        const Scale scale = scale_of(a, b, kind);
        const Labels labels = labels_of(scale);
        EXPECT_GE(labels.size(), 2U);
        EXPECT_LE(labels.size(), 10U);
        EXPECT_EQ(std::set(labels.begin(), labels.end()).size(), labels.size());
        for (const Tick& tick : scale.ticks()) EXPECT_NEAR(scale.fraction(tick.value), 0.5, 0.51);
        EXPECT_TRUE(!scale.shows(a) || std::abs(scale.fraction(a) - 0.5) < 0.5);
      }
    }
  }
}

// Where the pixels in the first series' blue are, as shares of the image's width and height.
std::vector<Point> blue_pixels(const Chart& chart) {
  const Png png = render_png({&chart, 1}, 1);
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  EXPECT_NE(png_image_begin_read_from_memory(&image, png.bytes.data(), png.bytes.size()), 0);
  image.format = PNG_FORMAT_RGB;
  std::vector<unsigned char> bytes(PNG_IMAGE_SIZE(image));
  EXPECT_NE(png_image_finish_read(&image, nullptr, bytes.data(), 0, nullptr), 0);
  std::vector<Point> found;
  for (int row = 0; row < png.height; ++row) {
    for (int column = 0; column < png.width; ++column) {
      const unsigned char* pixel = &bytes[3 * (row * png.width + column)];
      if (pixel[2] > pixel[0] + 60) found.push_back({1.0 * column / png.width, 1.0 * row / png.height});
    }
  }
  return found;
}

TEST(Chart, PutsHighPredictionsOfLowValuesAtTheTopLeft) {
  const std::vector<Point> drawn = blue_pixels({"", "", {}, {}, {{"", Mark::kCloud, {{0, 10}}}}, Guide::kIdentity});
  ASSERT_FALSE(drawn.empty());
  for (const Point& pixel : drawn) EXPECT_LT(std::max(pixel.x, pixel.y), 0.2);
}

TEST(Chart, KeepsOneSpikeAmongManyEpochs) {
  Series line;
  for (int epoch = 1; epoch <= 100'000; ++epoch) line.points.push_back({1.0 * epoch, epoch == 50'001 ? 100.0 : 1.0});
  const std::vector<Point> drawn = blue_pixels({"", "", {}, {"", AxisKind::kLogarithmic}, {line}});
  ASSERT_FALSE(drawn.empty());
  const Point highest = std::ranges::min(drawn, {}, &Point::y);
  EXPECT_LT(highest.y, 0.2);
  EXPECT_NEAR(highest.x, 0.55, 0.05);
}

TEST(Chart, ShowsASingleEpochWhateverItsLoss) {
  for (const double loss : {0.0, 1e-40, 3.0, 1e250}) {
    EXPECT_FALSE(blue_pixels({"", "", {}, {"", AxisKind::kLogarithmic}, {{"", Mark::kLine, {{1, loss}}}}}).empty())
        << loss;
  }
}

TEST(Chart, NoNameBreaksADrawingOrBecomesMarkup) {
  for (const std::string& name : {std::string("</svg><script>"), std::string("\xff\xc3 \xef\xbf\xbf\n\x1b"),
                                  std::string("电流 Ω"), std::string(100'000, 'w')}) {
    const std::string svg = render_svg({name, name, {name}, {name}, {{name, Mark::kDottedLine, {{0, 1}, {1, NAN}}}}});
    EXPECT_TRUE(svg.ends_with("</svg>\n"));
    EXPECT_EQ(svg.find("<script"), std::string::npos);
  }
}

TEST(Page, EveryKindOfBlockEscapesItsText) {
  const std::string text = "<x a=\"{{title}}\">&\x1b", escaped = "&lt;x a=&quot;{{title}}&quot;&gt;&amp;\\x1b";
  const std::string html = render_html(
      {text,
       text,
       {Heading{text}, Paragraph{text}, Warning{text}, Command{text}, BulletList{{text}}, Tiles{{{text, text}}},
        FactList{{{text, text}}}, Table{{text}, {{{text}}}}, Figures{{{text, "image/png", "abcd"}}}}});
  int count = 0;
  for (auto at = html.find(escaped); at != std::string::npos; at = html.find(escaped, at + 1)) ++count;
  EXPECT_EQ(count, 15);  // The title stands twice.
  EXPECT_EQ(html.find("<x"), std::string::npos);
  EXPECT_NE(html.find("\"data:image/png;base64,YWJjZA==\""), std::string::npos);
}

TEST(Page, FiguresReadWell) {
  EXPECT_EQ(readable_number(0.5), "0.5000");
  EXPECT_EQ(readable_number(-123456.7), "-123,457");
  EXPECT_EQ(readable_number(999.97), "1,000");
  EXPECT_EQ(readable_number(2e30), "2.000e+30");
  EXPECT_EQ(readable_r2(NAN), "n/a");
  EXPECT_EQ(readable_r2(-1e-9), "0.0000");
  EXPECT_EQ(counted(1, "row"), "1 row");
  EXPECT_EQ(readable_seconds(0.0123), "12.3 ms");
}

}  // namespace
}  // namespace mlptrain::report
