// A self-contained HTML page as plain data. Every string in it is text: none can become markup.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "report/chart.hpp"
#include "table/words.hpp"

namespace mlptrain::report {

struct Heading {
  std::string text;
};

struct Paragraph {
  std::string text;
};

struct Warning {
  std::string text;
};

struct Command {
  std::string text;
};

struct BulletList {
  std::vector<std::string> items;
};

struct Fact {
  std::string name, value;
};

// A few headline figures.
struct Tiles {
  std::vector<Fact> facts;
};

struct FactList {
  std::vector<Fact> facts;
};

struct Table {
  struct Row {
    std::vector<std::string> cells;
    bool strong = false;
    double bar = 0;  // The length of the row's bar, from 0 to 1.
  };
  std::vector<std::string> header;
  std::vector<Row> rows = {};
  std::size_t text_columns = 1;  // The columns after these hold numbers.
  bool bars = false;             // Adds a last column with each row's bar.
};

struct Figure {
  std::string description, media_type, bytes;
};

Figure make_figure(const Chart& chart);                  // Draws SVG, or PNG for a cloud of points.
Figure make_figure(const Chart& chart, const Png& png);  // Uses an image that is already drawn.

// Figures that stand side by side where the window is wide enough.
struct Figures {
  std::vector<Figure> figures;
};

using Block = std::variant<Heading, Paragraph, Warning, Command, BulletList, Tiles, FactList, Table, Figures>;

struct Page {
  std::string title, subtitle;
  std::vector<Block> blocks = {};
};

std::string render_html(const Page& page);

// These format numbers for people to read. A value that is not finite becomes "n/a".
std::string readable_number(double value);  // Four significant digits.
std::string readable_r2(double r2);
std::string readable_seconds(double seconds);

}  // namespace mlptrain::report
