#include "report/page.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <kainjow/mustache.hpp>

#include "core/base64.hpp"
#include "core/text.hpp"
#include "report/embedded.hpp"

namespace mlptrain::report {
namespace {

using kainjow::mustache::data;

constexpr double kFigureZoom = 1.5;

// The template escapes markup; control characters have no place in HTML either.
data text(const std::string& value) { return {printable(value)}; }

template <class Items, class Convert>
data list_of(const Items& items, const Convert& convert) {
  data list(data::type::list);
  for (const auto& item : items) list.push_back(convert(item));
  return list;
}

data fact_list(const std::vector<Fact>& facts) {
  return {"facts", list_of(facts, [](const Fact& fact) {
            data fields("name", text(fact.name));
            fields.set("value", text(fact.value));
            return fields;
          })};
}

data table_fields(const Table& table) {
  const auto cells_of = [&](const std::vector<std::string>& cells) {
    std::size_t column = 0;
    return list_of(cells, [&](const std::string& cell) {
      data fields("text", text(cell));
      fields.set("number", column++ >= table.text_columns);
      return fields;
    });
  };
  data fields("header", cells_of(table.header));
  fields.set("bars", table.bars);
  fields.set("rows", list_of(table.rows, [&](const Table::Row& row) {
               data row_fields("cells", cells_of(row.cells));
               row_fields.set("strong", row.strong);
               row_fields.set("percent", fmt::format("{:.1f}", row.bar > 0 ? 100 * std::min(row.bar, 1.0) : 0));
               return row_fields;
             }));
  return fields;
}

data figure_fields(const Figure& figure) {
  data fields("description", text(figure.description));
  fields.set("media_type", figure.media_type);
  fields.set("base64", to_base64(figure.bytes));
  return fields;
}

// Each block becomes an object with one key, which picks its section of the template.
struct BlockFields {
  data operator()(const Heading& block) const { return {"heading", text(block.text)}; }
  data operator()(const Paragraph& block) const { return {"paragraph", text(block.text)}; }
  data operator()(const Warning& block) const { return {"warning", text(block.text)}; }
  data operator()(const Command& block) const { return {"command", text(block.text)}; }
  data operator()(const BulletList& block) const { return {"bullets", data("items", list_of(block.items, text))}; }
  data operator()(const Tiles& block) const { return {"tiles", fact_list(block.facts)}; }
  data operator()(const FactList& block) const { return {"fact_list", fact_list(block.facts)}; }
  data operator()(const Table& block) const { return {"table", table_fields(block)}; }
  data operator()(const Figures& block) const {
    return {"gallery", data("figures", list_of(block.figures, figure_fields))};
  }
};

std::string describe(const Chart& chart) {
  return fmt::format("{}. {} against {}. {}", chart.title, chart.y.label, chart.x.label, chart.subtitle);
}

}  // namespace

Figure make_figure(const Chart& chart) {
  if (std::ranges::count(chart.series, Mark::kCloud, &Series::mark) > 0) {
    return make_figure(chart, render_png({&chart, 1}, kFigureZoom));
  }
  return {describe(chart), "image/svg+xml", render_svg(chart)};
}

Figure make_figure(const Chart& chart, const Png& png) { return {describe(chart), "image/png", png.bytes}; }

std::string render_html(const Page& page) {
  data fields("title", text(page.title));
  fields.set("subtitle", text(page.subtitle));
  fields.set("blocks", list_of(page.blocks, [](const Block& block) { return std::visit(BlockFields{}, block); }));
  return kainjow::mustache::mustache(std::string(embedded_page_template())).render(fields);
}

std::string readable_number(double value) {
  if (!std::isfinite(value)) return "n/a";
  const double size = std::abs(value);
  if (size >= 999.95 && size < 1e9) return count_text(std::llround(value));
  return value == 0 ? "0" : fmt::format("{:#.4g}", value);
}

std::string readable_r2(double r2) {
  if (std::abs(r2) < 5e-5) return "0.0000";  // Without a minus sign.
  return std::abs(r2) < 10 ? fmt::format("{:.4f}", r2) : readable_number(r2);
}

std::string readable_seconds(double seconds) {
  if (!std::isfinite(seconds)) return "n/a";
  if (seconds < 1) return fmt::format("{:.3g} ms", std::min(999.0, 1000 * seconds));
  if (seconds < 120) return fmt::format("{:.3g} s", seconds);
  return seconds < 7200 ? fmt::format("{:.3g} min", seconds / 60) : fmt::format("{:.1f} h", seconds / 3600);
}

}  // namespace mlptrain::report
