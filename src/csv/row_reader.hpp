// From records to data rows. A row with the table's width whose cells fit their columns is data. All else below the
// header is skipped and counted, or refused.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "csv/layout.hpp"
#include "csv/record_reader.hpp"
#include "table/cell.hpp"
#include "table/notes.hpp"

namespace mlptrain {

class RowReader {
 public:
  // `layout` and `classifier` must outlive the reader.
  RowReader(LineReader lines, const Layout& layout, const CellClassifier& classifier, bool strict);

  using Sink = std::function<void(const Record&)>;  // Takes a data row.

  // Reads one record, and returns false at the file's end. `sink` may get any number of data rows, since some records
  // are held back until what follows them is known.
  bool read_record(const Sink& sink);

  // Whether the record is a data row whatever comes before or after it. Several threads may call this at once.
  [[nodiscard]] bool is_plain(const Record& record) const;

  // Skips plain rows that another thread has already parsed.
  void skip_plain_rows(std::size_t bytes, std::int64_t lines, const Sink& sink);

  // How many of the last data rows have a label such as "Total", where no row above them has one.
  [[nodiscard]] std::int64_t closing_labelled_rows() const { return label_is_level_ ? 0 : labelled_rows_; }
  void count_totals_rows(std::int64_t rows) { skipped_[Role::kTotals] += rows; }

  void add_notes(DataNotes& notes) const;  // Adds notes on the lines that were skipped.

  RecordReader& records() { return records_; }
  [[nodiscard]] const LineReader& lines() const { return records_.lines(); }

 private:
  enum class Role {
    kData,
    kRagged,
    kCutShort,
    kBlank,
    kComment,
    // Records with the roles below are held back until what follows them is known.
    kEmptyRow,   // Data, unless it pads the totals or remarks that close a table.
    kEmptyLine,  // In a table of one column: data, if a data row follows.
    kRepeat,
    kTotals,
    kRemark,  // Skipped at the file's end or above a repeated header; elsewhere it must be data.
  };

  struct Held {
    StoredRecord record;
    Role role;
  };

  [[nodiscard]] bool is_full(const Record& record) const;
  [[nodiscard]] bool repeats_top(const Record& record) const;
  [[nodiscard]] bool opens_like_line_above(const Record& record) const;
  [[nodiscard]] bool is_remark(const Record& record) const;
  [[nodiscard]] bool is_cut_short(const Record& record) const;
  [[nodiscard]] Role role_of(const Record& record) const;
  [[noreturn]] void refuse_width(const Record& record) const;
  void note_cut(const Record& record, std::string_view message);
  void give(const Record& record, const Sink& sink);
  void skip(const Record& record, Role role, bool doubtful);
  void release_held(bool data_follows, const Sink& sink);

  RecordReader records_;
  const Layout& layout_;
  const CellClassifier& classifier_;
  bool strict_;
  Record record_;
  std::vector<Held> held_;
  bool after_gap_ = false;  // The last record was not a data row.
  std::int64_t labelled_rows_ = 0;
  bool label_is_level_ = false;
  std::map<Role, std::int64_t> skipped_;
  std::int64_t doubtful_lines_ = 0, first_doubtful_line_ = 0;  // Skipped lines that hold values, as data would.
  std::string cut_warning_;
};

}  // namespace mlptrain
