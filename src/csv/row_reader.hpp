// From records to data rows: all else below the header is skipped and counted, or refused.
#pragma once

#include <cstdint>
#include <deque>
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

  // A row with a cell for each of the layout's names, valid until the next call; null at the end.
  const Record* next();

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
  [[nodiscard]] Role role_of(const Record& record) const;
  [[nodiscard]] Role role_by_label(const Record& record) const;
  [[noreturn]] void refuse(const Record& record) const;
  const Record* release_held();

  RecordReader records_;
  const Layout& layout_;
  const CellClassifier& classifier_;
  bool strict_;
  Record record_;
  std::deque<StoredRecord> held_;  // Rows that may be the table's end, and then the data row that showed otherwise.
  std::optional<StoredRecord> released_;
  bool releasing_ = false;
  bool total_is_level_ = false;
  std::map<Role, std::int64_t> skipped_;
  std::optional<std::int64_t> cut_short_line_;
};

}  // namespace mlptrain
