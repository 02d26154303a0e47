// From records to data rows: all else below the header is skipped and counted, or refused.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "csv/layout.hpp"
#include "csv/record_reader.hpp"
#include "data/cell.hpp"

namespace mlptrain {

class RowReader {
 public:
  // `layout` and `classifier` must outlive it.
  RowReader(LineReader lines, const Layout& layout, const CellClassifier& classifier, bool strict);

  // Takes a data row, which has a cell for each of the layout's names.
  using Sink = std::function<void(const Record&)>;

  // Reads one record. That gives any number of data rows, since some are held back until what follows is known. False
  // at the file's end.
  bool read_record(const Sink& sink);

  // Is it a data row whatever comes before or after it? Threads may call this together.
  [[nodiscard]] bool is_plain(const Record& record) const;

  // Passes over plain rows that were read elsewhere.
  void skip_plain_rows(std::size_t bytes, std::int64_t lines, const Sink& sink);

  RecordReader& records() { return records_; }
  void count_totals_row() { ++skipped_[Role::kTotals]; }
  [[nodiscard]] std::vector<std::string> skipped() const;  // "2 blank rows", "1 repeated header line"
  [[nodiscard]] std::optional<std::int64_t> cut_short_line() const { return cut_short_line_; }
  [[nodiscard]] const LineReader& lines() const { return records_.lines(); }

 private:
  enum class Role {
    kData,
    kBlank,
    kComment,
    kRepeat,
    kTotals,
    kCutShort,
    kRagged,
    // These two are what they seem only if no data row follows.
    kClosingTotals,
    kFooter,
  };

  [[nodiscard]] bool fits(const Record& record) const;
  [[nodiscard]] bool repeats_top(const Record& record) const;
  [[nodiscard]] bool is_footer(const Record& record, bool whole) const;
  [[nodiscard]] bool is_cut_short(const Record& record) const;
  // `closing`: rows are held back that may be the table's end.
  [[nodiscard]] Role role_of(const Record& record, bool closing) const;
  [[nodiscard]] Role role_by_label(const Record& record, bool closing) const;
  [[noreturn]] void refuse(const Record& record) const;
  void release_held(const Sink& sink);

  RecordReader records_;
  const Layout& layout_;
  const CellClassifier& classifier_;
  bool strict_;
  Record record_;
  std::vector<StoredRecord> held_;  // Rows that may be the table's end.
  bool total_is_level_ = false;
  std::map<Role, std::int64_t> skipped_;
  std::optional<std::int64_t> cut_short_line_;
};

}  // namespace mlptrain
