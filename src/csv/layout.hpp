// How a file is laid out, as worked out from its first lines.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "csv/line_reader.hpp"
#include "csv/read_options.hpp"
#include "csv/record_reader.hpp"
#include "features/sources.hpp"
#include "table/cell.hpp"
#include "table/number.hpp"

namespace mlptrain {

struct Layout {
  TextFormat format;               // Its decimal mark is set only if the options give one.
  std::int64_t header_line = 0;    // 0 if the file has no header.
  std::int64_t first_line = 1;     // The line on which the data starts.
  std::int64_t lines_above = 0;    // Lines of titles and export details above the table.
  std::int64_t unit_rows = 0;      // Rows of units between the header and the data.
  std::vector<StoredRecord> top;   // The records before the data, which recur where files were joined.
  std::vector<StoredRecord> rows;  // The first few data rows.
  std::vector<std::string> names;  // As written; empty where a column has none.
  std::size_t spare_columns = 0;   // Trailing columns that the sample's rows leave out or, with no header, leave empty.
  std::vector<bool> holds_values;  // Whether each column is mostly numbers, booleans or times.
  std::vector<MarkCounts> marks;   // Each column's evidence of its decimal mark, in the sample.
  std::vector<std::string> warnings;
  bool decimal_comma = false;

  std::size_t min_cells = 0, max_cells = 0;  // The widths that a data row may have. Cells beyond the names are empty.
  bool last_cell_filled = false;             // No row of the sample has an empty last cell.
  std::size_t last_cell_decimals = 0;        // The last cell's decimals, if all rows of the sample agree; otherwise 0.
  bool double_spaced = false;                // A blank line follows each row of the sample.

  [[nodiscard]] std::string describe() const;  // "semicolon-separated, decimal comma, header on line 3"
};

// Throws InputError where the layout is in doubt, naming the flag that would settle it.
Layout find_layout(LineReader& lines, const ReadOptions& options, const CellClassifier& classifier,
                   const Expectation& expected);

// Parse the values of --delimiter and --decimal. Both throw InputError.
char parse_delimiter(std::string_view text);
char parse_decimal_mark(std::string_view text);

// Counts the digits after a cell's decimal mark. Returns 0 unless the cell ends with them.
std::size_t decimals_of(std::string_view cell);

}  // namespace mlptrain
