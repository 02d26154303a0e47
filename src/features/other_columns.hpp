// Columns that the model does not read, but that may say which rows belong together, such as an ignored ID.
#pragma once

#include <string>
#include <vector>

#include "split/split.hpp"
#include "table/source.hpp"

namespace mlptrain {

// It has them read as text, through Selection::kept, so that they bear on nothing else.
class OtherColumns {
 public:
  OtherColumns() = default;  // Reads none.
  explicit OtherColumns(const SplitOptions& split);

  // Call these two for each source, and for each of its tables. The first source settles the columns, and one that
  // a later source lacks is empty there.
  void select(const TableSource& source, Selection& selection);
  void complete(Table& table) const;

  [[nodiscard]] std::vector<TableColumn> take(Table& joined, const std::vector<std::string>& na) const;

 private:
  std::vector<std::string> names_;
  std::vector<std::size_t> absent_;  // Places among the names.
  bool looks_for_ids_ = false, is_settled_ = false;
};

}  // namespace mlptrain
