// How a file is laid out, as worked out from its first lines.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "csv/line_reader.hpp"
#include "csv/read_options.hpp"
#include "csv/record_reader.hpp"
#include "features/schema.hpp"
#include "table/cell.hpp"
#include "table/number.hpp"

namespace mlptrain {

struct Layout {
  TextFormat format;               // Its decimal mark is the one that the options give.
  std::int64_t header_line = 0;    // 0: there is none.
  std::int64_t first_line = 1;     // Of the data.
  std::int64_t lines_above = 0;    // Titles and export details.
  std::int64_t unit_rows = 0;      // Between the header and the data.
  std::vector<StoredRecord> top;   // The records before the data, which recur where files were joined.
  std::vector<StoredRecord> rows;  // The first few below those.
  std::vector<std::string> names;  // As written; empty where a column has none.
  std::size_t spare_columns = 0;   // The last ones, which the sample's rows leave out or, with no header, leave empty.
  std::vector<bool> holds_values;  // For each column.
  std::vector<MarkCounts> marks;   // For each column, in the sample.
  std::vector<std::string> warnings;
  bool decimal_comma = false;

  std::size_t min_cells = 0, max_cells = 0;  // In a data row. Those beyond the names are empty.
  bool last_cell_filled = false;             // In every row of the sample.
  std::size_t last_cell_decimals = 0;        // Where every row of the sample has the same number.
  bool double_spaced = false;                // A blank line follows each row of the sample.

  [[nodiscard]] std::string describe() const;  // "semicolon-separated, decimal comma, header on line 3"
};

// What is known of a file before it is read.
struct Expectation {
  std::vector<std::string> names;  // That its header should hold.
  const Schema* model = nullptr;   // That it is read for.
};

// Throws InputError, naming the flag that would resolve a doubt.
Layout find_layout(LineReader& lines, const ReadOptions& options, const CellClassifier& classifier,
                   const Expectation& expected);

// The values of --delimiter and --decimal. They throw InputError.
char parse_delimiter(std::string_view text);
char parse_decimal_mark(std::string_view text);

// The digits after a cell's decimal mark, if it ends with them.
std::size_t decimals_of(std::string_view cell);

}  // namespace mlptrain
