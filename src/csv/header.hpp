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

// The table as its data rows show it.
struct Body {
  std::size_t width = 0;           // The usual number of cells in a row.
  std::size_t used = 0;            // Any further cells are empty in every row.
  std::vector<bool> holds_values;  // For each column: mostly numbers, booleans or times, where it is not empty.
  int most_values = 0;             // In one row.
  double digits_per_row = 0;       // In its values. The wrong delimiter breaks values up, and so finds fewer.
};

struct HeaderHints {
  const CellClassifier& classifier;
  std::optional<std::int64_t> line;       // As ReadOptions::header_row. The records start there.
  std::set<std::string> names = {};       // Folded; those that the user or the model expects.
  std::set<std::string> categories = {};  // Those of them that the model knows to be text.
  bool headerless = false;                // The model's training file had no header.
};

// Of a record's cells in the columns that hold values.
struct CellCounts {
  int values = 0, labels = 0, statuses = 0;
};

CellCounts count_cells(const Record& record, const std::vector<bool>& holds_values, const CellClassifier& classifier);
CellCounts count_all_cells(const Record& record, const CellClassifier& classifier);

// Indices are into the records searched.
struct HeaderSearch {
  Body body;
  std::optional<std::size_t> header;
  std::size_t first_row = 0;
  bool fits = false;       // There is a header, and it is as wide as the rows.
  bool row_names = false;  // The header fits once it is given an empty first name, as R writes it.
  int names_found = 0;
  bool doubtful = false;  // The first row could be names or data.
};

// `records` holds no blank ones. A header that is commented out loses its mark.
HeaderSearch find_header(std::span<StoredRecord> records, char delimiter, const HeaderHints& hints);

bool has_comment_mark(const Record& record);

}  // namespace mlptrain
