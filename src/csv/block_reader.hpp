// Parsing a file's data rows on several threads.
//
// A block of text is cut into chunks at line ends. Each chunk is parsed on its own, as if it began with a record, and
// keeps its runs of plain rows. One thread then goes through the block in order. It takes a run if it arrives exactly
// at the run's first byte, and reads everything else itself. So a chunk that begins inside a quoted cell costs only
// time, and rows, line numbers and errors are those of a reader that has one thread.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "csv/record_reader.hpp"
#include "csv/row_reader.hpp"
#include "table/column_builder.hpp"
#include "table/table.hpp"
#include "table/workers.hpp"

namespace mlptrain {

struct SelectedColumn {
  std::size_t index;  // The column's position in the file.
  ColumnBuilder builder;
  char decimal_mark = kUnknownMark;  // Fixed once any of the column's numbers have been converted with it.
};

// Rows of the selected columns, with their numbers parsed and their other cells kept as text.
class ParsedRows {
 public:
  void clear();
  void add(const Record& record, std::span<const SelectedColumn> columns);
  [[nodiscard]] std::size_t size() const { return lines_.size(); }

  // Appends one column's rows [begin, end) to `target`, adding `line_offset` to their line numbers.
  void append_column(std::size_t column, std::size_t begin, std::size_t end, std::int64_t line_offset,
                     ColumnBuilder& builder, TableColumn& target) const;

 private:
  std::vector<double> cells_;           // [columns, capacity_]: a number, or the word_cell of an index into text_ends_.
  std::vector<MarkEvidence> evidence_;  // One for each cell; kNotNumber marks text.
  std::size_t capacity_ = 0;
  std::vector<std::int64_t> lines_;
  std::string text_;
  std::vector<std::size_t> text_ends_ = {0};
};

class BlockReader {
 public:
  // `rows` and `columns` must outlive the reader.
  BlockReader(RowReader& rows, std::vector<SelectedColumn>& columns, int threads);

  // Appends up to `rows` rows, but no more than a block holds, and returns how many. A fault in the file is thrown once
  // the rows before it have been appended.
  std::int64_t append_to(Table& table, std::int64_t rows);

  [[nodiscard]] bool finished() const { return at_end_ && next_ == pending_.size(); }

 private:
  // Consecutive plain rows of a chunk. Bytes and lines count from the chunk's start.
  struct Run {
    Dialect dialect;
    std::size_t first_byte = 0, end_byte = 0, first_row = 0, end_row = 0;
    std::int64_t lines_before = 0, last_line = 0;
  };

  struct alignas(64) Chunk {
    std::size_t first_byte = 0;  // The chunk's offset in the file's decoded text.
    std::string_view text;
    ParsedRows rows;
    std::vector<Run> runs;
  };

  struct RowRange {
    const ParsedRows* rows;
    std::size_t begin, end;
    std::int64_t line_offset;
  };

  void read_until_pending(bool whole_file);
  void read_block(bool whole_file);
  void parse(Chunk& chunk, const Dialect& dialect) const;
  void join(std::span<const Chunk> chunks, std::size_t end_byte);

  RowReader& rows_;
  std::vector<SelectedColumn>& columns_;
  Workers workers_;
  std::vector<Chunk> chunks_;
  ParsedRows other_rows_;          // The block's rows that are in no run.
  std::vector<RowRange> pending_;  // All of the block's rows, in order.
  std::size_t next_ = 0;           // The first range of pending_ that is not yet in a table.
  std::exception_ptr fault_;       // An error to throw once all pending rows have been appended.
  bool at_end_ = false;
};

}  // namespace mlptrain
