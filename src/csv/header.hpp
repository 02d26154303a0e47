// Finding the header and the first data row among a file's first records.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "csv/record_reader.hpp"
#include "table/cell.hpp"

namespace mlptrain {

// What the data rows show about the table's shape.
struct Body {
  std::size_t width = 0;           // The usual number of cells in a row.
  std::size_t used = 0;            // The cells beyond this many are empty in every row.
  std::vector<bool> holds_values;  // For each column: mostly numbers, booleans or times, where it is not empty.
  int most_values = 0;             // The most values that any one row has.
  double digits_per_row = 0;       // Counts only digits in values. A wrong delimiter breaks values up, and finds fewer.
};

struct HeaderHints {
  const CellClassifier& classifier;
  std::optional<std::int64_t> line;       // As ReadOptions::header_row. The records start there.
  std::set<std::string> names = {};       // The names that the user or the model expects, normalized.
  std::set<std::string> categories = {};  // Those of the names that the model knows to be text columns.
  bool headerless = false;                // The model's training file had no header.
};

// How many of a record's cells are of each kind. count_cells looks only at the columns that hold values.
struct CellCounts {
  int values = 0, labels = 0, statuses = 0;
};

CellCounts count_cells(const Record& record, const std::vector<bool>& holds_values, const CellClassifier& classifier);
CellCounts count_all_cells(const Record& record, const CellClassifier& classifier);

// The result of find_header. `header` and `first_row` are indices into the records searched.
struct HeaderSearch {
  Body body;
  std::optional<std::size_t> header;
  std::size_t first_row = 0;
  bool fits = false;       // There is a header, and it is as wide as the rows.
  bool row_names = false;  // The header fits once it is given an empty first name, as R writes it.
  int names_found = 0;
  bool doubtful = false;  // The first row could be names or data.
};

// `records` must hold no blank record. If the header is commented out, its comment mark is removed in place.
HeaderSearch find_header(std::span<StoredRecord> records, char delimiter, const HeaderHints& hints);

bool has_comment_mark(const Record& record);

}  // namespace mlptrain
